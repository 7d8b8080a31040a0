import { type Logger, Turns } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';
import { Dict, equals, isDict, messageOf, str, truthy, type Value } from '@brine/value';
import { Alarm } from './alarm.ts';
import { type Entry, readEntry, SCHEDULE_SETTINGS } from './entry.ts';
import type { SkipReason } from './timing.ts';

export interface Run {
  name: string;
  entry: Entry;
  /** The entry's function, or its `skip_function`. */
  call: { fun: string; args: Value[]; kwargs: Dict };
  /** When it was due, before the splay, in milliseconds. With `aligned`, every process finds the same. */
  due: number;
  /** It is the run of `run_on_start`, and `due` is only when this process came to it. */
  onStart: boolean;
}

interface SchedulerOptions {
  /** Counts towards `maxrunning` until it settles. A rejection is logged. */
  run(run: Run): Promise<unknown>;
  log: Logger;
  /** Count intervals from 1970 and not from now, so that several processes can claim a run by its name and `due`. */
  aligned?: boolean;
  /** For the entries without a `timezone`. Default: the machine's. */
  zone?: string | undefined;
}

/** Times are what the clocks of the entry's zone show, as ISO 8601 without an offset. */
interface EntryStatus {
  next: string | undefined;
  lastRun: string | undefined;
  running: number;
  skipReason: string | undefined;
  error: string | undefined;
}

interface Kept {
  /** All that the entry was read from. */
  source: Value;
  entry?: Entry | undefined;
  alarm?: Alarm | undefined;
  error?: string | undefined;
  skipReason?: SkipReason | 'maxrunning' | 'missed' | undefined;
  lastRun?: number;
  started?: boolean;
}

/** An entry with the schedule's own settings filled in. */
function withSettings(schedule: Dict, declared: Value): Value {
  if (!isDict(declared)) return declared;
  const filled = new Dict([...schedule].filter(([key]) => SCHEDULE_SETTINGS.includes(key)));
  for (const [key, value] of declared) filled.set(key, value);
  if (schedule.has('enabled') && !truthy(schedule.get('enabled'))) filled.set('enabled', false);
  return filled;
}

/** Runs the entries of a `schedule` mapping when they are due. With none, it has no timer. */
export class Scheduler {
  readonly #options: SchedulerOptions;
  readonly #kept = new Map<string, Kept>();
  readonly #running = new Map<string, number>();
  readonly #updates = new Turns();
  #stopped = false;

  constructor(options: SchedulerOptions) {
    this.#options = options;
  }

  /** Replaces the schedule. An entry that is as it was keeps its timing, and one that is wrong costs only itself. */
  update(schedule: Dict, whens?: Dict): Promise<void> {
    return this.#updates.take('', async () => {
      const entries = new Map(
        [...schedule].filter(([key]) => !SCHEDULE_SETTINGS.includes(key)).map(([key, one]) => [str(key), one]),
      );
      for (const [name, { alarm }] of this.#kept) {
        if (entries.has(name)) continue;
        alarm?.stop();
        this.#kept.delete(name);
      }
      for (const [name, declared] of entries) await this.#set(name, withSettings(schedule, declared), whens);
    });
  }

  status(name: string): EntryStatus | undefined {
    const kept = this.#kept.get(name);
    if (!kept) return undefined;
    const { entry, alarm, error, skipReason, lastRun } = kept;
    const shown = (instant: number | undefined): string | undefined =>
      entry && instant !== undefined
        ? new Date(instant + entry.timing.zone(instant)).toISOString().slice(0, 19)
        : undefined;
    return {
      next: shown(alarm?.due),
      lastRun: shown(lastRun),
      running: this.#running.get(name) ?? 0,
      skipReason,
      error,
    };
  }

  /** Starts an entry whatever its timing. Throws if it cannot. */
  runNow(name: string): void {
    const kept = this.#kept.get(name);
    if (!kept?.entry) throw new ExecutionError(`The schedule '${name}' cannot run: ${kept?.error ?? 'there is none'}`);
    this.#start(kept, { name, entry: kept.entry, due: Date.now(), onStart: false });
    if (kept.skipReason) throw new ExecutionError(`The schedule '${name}' cannot run: its last run is still going`);
  }

  /** Runs that have begun carry on. */
  stop(): void {
    this.#stopped = true;
    for (const { alarm } of this.#kept.values()) alarm?.stop();
  }

  async #set(name: string, declared: Value, whens: Dict | undefined): Promise<void> {
    const { log, zone, aligned = false } = this.#options;
    const source = [declared, whens ?? null];
    const kept: Kept = this.#kept.get(name) ?? { source: null };
    if (equals(kept.source, source)) return;
    let error: string | undefined;
    const entry = await readEntry(name, declared, { whens, aligned, zone }).catch((cause): undefined => {
      error = messageOf(cause);
      log.error(`The schedule '${name}' will not run: ${error}`);
    });
    const earlier = kept.alarm;
    earlier?.stop();
    this.#kept.set(name, Object.assign(kept, { source, entry, error, alarm: undefined }));
    if (!entry || this.#stopped) return;
    for (const warning of entry.warnings) log.warning(warning);
    const isFirst = !kept.started;
    kept.started = true;
    if (!entry.enabled) return;
    kept.alarm = new Alarm(entry, aligned, (due, missed) => this.#onDue(name, kept, entry, due, missed));
    if (earlier) kept.alarm.carryOn(earlier);
    if (entry.run_on_start && isFirst) this.#start(kept, { name, entry, due: Date.now(), onStart: true });
  }

  #onDue(name: string, kept: Kept, entry: Entry, due: number, missed: boolean): void {
    const run = { name, entry, due, onStart: false };
    const reason = missed ? 'missed' : entry.timing.whyNot(due, Date.now());
    if (reason === 'in_skip_range' && entry.run_after_skip_range)
      kept.alarm?.alsoAt(entry.timing.afterSkipRange(Date.now()));
    const replaceable = reason === 'in_skip_range' || reason === 'not_in_range' || reason === 'skip_explicit';
    if (!reason) this.#start(kept, run);
    else if (replaceable && entry.skip_function) this.#start(kept, run, entry.skip_function);
    else this.#options.log[missed ? 'warning' : 'debug'](`The schedule '${name}' is skipped: ${reason}`);
    if (reason) kept.skipReason = reason;
  }

  #start(kept: Kept, run: Omit<Run, 'call'>, standIn?: string): void {
    const { log } = this.#options;
    const { name, entry } = run;
    const count = (change: number): void => {
      const running = (this.#running.get(name) ?? 0) + change;
      if (running > 0) this.#running.set(name, running);
      else this.#running.delete(name);
    };
    const isFull = (this.#running.get(name) ?? 0) >= entry.maxrunning;
    kept.skipReason = isFull ? 'maxrunning' : undefined;
    if (isFull || entry.dry_run) {
      log.info(`The schedule '${name}' is skipped: ${isFull ? 'its last run is still going' : 'it is a dry run'}`);
      return;
    }
    const call = standIn
      ? { fun: standIn, args: [], kwargs: new Dict() }
      : { fun: entry.function, args: entry.args, kwargs: entry.kwargs };
    kept.lastRun = Date.now();
    count(1);
    void this.#options
      .run({ ...run, call })
      .catch((error) => log.error(`The schedule '${name}' could not start: ${messageOf(error)}`))
      .finally(() => count(-1));
  }
}
