import type { Call } from '@brine/cache';
import type { AdminApi, Result } from '@brine/protocol/admin';
import { describeFault, type Logger, nextJid, Refusal, type Secrets } from '@brine/runtime';
import { BrineError, type Dict, dict, isDict, messageOf, str, traverse, type Value } from '@brine/value';
import type { EventBus } from '../../cluster/events.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { ActiveRuns } from '../../jobs/active-runs.ts';
import { ResultReader } from '../../jobs/gather.ts';
import type { History } from '../../jobs/history.ts';
import type { RunHistory } from '../../jobs/run-history.ts';
import { maskRun } from './masking.ts';
import type { Origin, PrepareCall, Run } from './origin.ts';

const MAX_OPEN_RUNS = 10_000;
const MAX_DEPTH = 8;

type Client = 'runner' | 'wheel';
type Answer = Result<AdminApi, 'runner.run'>;

interface Ended {
  answer: Answer;
  /** Salt's record of the run. */
  record: Dict;
  /** What the function threw. The answer then has its message. */
  error?: unknown;
}

interface RunsParts {
  events: Pick<EventBus, 'fire'>;
  roster: Pick<Roster, 'ids' | 'secretsOf' | 'traitsOn'>;
  activeRuns: Pick<ActiveRuns, 'size' | 'add' | 'remove'>;
  runHistory: Pick<RunHistory, 'open' | 'close'>;
  history: Pick<History, 'chunk' | 'secrets'>;
  log: Logger;
  prepare: Record<Client, PrepareCall>;
}

const argumentsOf = ({ args, kwargs }: Call): Value[] => (kwargs.size > 0 ? [...args, kwargs] : args);

/** Calls runners and wheel functions, each with a jid and Salt's events. */
export class Runs {
  readonly #parts: RunsParts;

  constructor(parts: RunsParts) {
    this.#parts = parts;
  }

  /** For whoever waits for the answer. Throws what the function does. */
  async call(client: Client, call: Call, origin: Origin): Promise<Answer & { jid: string }> {
    const { jid, ended } = await this.start(client, call, origin);
    const { answer, error } = await ended;
    if (error) throw error;
    return { ...answer, jid };
  }

  /** `ended` never rejects. */
  async start(client: Client, call: Call, origin: Origin): Promise<{ jid: string; ended: Promise<Ended> }> {
    const { events, roster, activeRuns, runHistory, prepare } = this.#parts;
    const { user, parent, limits, untrustedInput } = origin;
    const depth = parent ? parent.depth + 1 : 0;
    if (depth > MAX_DEPTH)
      throw new Refusal('too-deep', `Runners are nested over ${MAX_DEPTH} deep. Does one call itself?`);
    if (activeRuns.size >= MAX_OPEN_RUNS) throw new Refusal('queue-full', `${MAX_OPEN_RUNS} runners are open already`);
    const prepared = prepare[client](call, origin.saltenv);
    const secrets = parent?.secrets ?? roster.secretsOf([]);
    const fun = `${client}.${call.fun}`;
    const { masked, hidden } = maskRun({ ...call, fun }, prepared, secrets, roster);
    const recorded = origin.recorded ?? prepared.acts;
    const jid = recorded ? await runHistory.open(masked, user, origin.sameCommit) : nextJid();
    const killed = activeRuns.add({ jid, fun, user });
    const signal = AbortSignal.any([killed, ...[origin.signal, parent?.signal].filter((one) => one !== undefined)]);
    const run: Run = {
      jid,
      user,
      signal,
      secrets,
      depth,
      untrustedInput,
    };
    const tag = `salt/${client === 'runner' ? 'run' : 'wheel'}/${jid}`;
    const head = { fun, jid, user, fun_args: argumentsOf(masked) };
    const trueHead = { ...head, fun_args: argumentsOf(call) };

    const finish = async (): Promise<Ended> => {
      const { answer, error } = await this.#attempt(
        () => prepared.run(run, limits),
        recorded || origin.whole === true,
        secrets,
      );
      const { value, retcode, outputter } = answer;
      const tail = { success: retcode === 0, retcode: retcode || undefined };
      const record = dict({ ...head, return: value, ...tail });
      if (recorded) await runHistory.close(jid, record, retcode, outputter);
      activeRuns.remove(jid);
      const isSecret = hidden && !error;
      if (isSecret && parent) secrets.add(value);
      events.fire(`${tag}/ret`, () => ({ ...trueHead, return: value, ...tail }), {
        secrets: () => roster.secretsOf(isDict(value) ? Array.from(value.keys(), str) : [], secrets.list()),
        fields: (known) => ({ fun_args: known.maskValue(head.fun_args), return: known.maskValue(value, isSecret) }),
      });
      return { answer, record, error };
    };

    events.fire(`${tag}/new`, () => trueHead, { secrets: () => secrets, fields: () => head });
    return { jid, ended: finish() };
  }

  /** For a run that nobody waits for, whose failure only the log can tell of. */
  async launch(client: Client, call: Call, origin: Origin): Promise<{ jid: string; ended: Promise<void> }> {
    const { jid, ended } = await this.start(client, call, { recorded: true, ...origin });
    const report = ({ answer, error }: Ended): void => {
      const why = error ? str(answer.value) : `See 'salt-run jobs.lookup_jid ${jid}'.`;
      if (answer.retcode !== 0) this.#parts.log.error(`The ${client} ${call.fun} of ${origin.user} failed. ${why}`);
    };
    return { jid, ended: ended.then(report) };
  }

  async #attempt(work: () => Promise<Answer>, whole: boolean, secrets: Secrets): Promise<Omit<Ended, 'record'>> {
    const { history, log, roster } = this.#parts;
    try {
      const answer = await work();
      const reader = new ResultReader(history);
      for (const { path, ...place } of whole ? answer.stored.splice(0) : []) {
        const holder = traverse(answer.value, path.slice(0, -1));
        secrets.add(roster.secretsOf([place.id], await history.secrets(place.jid, place.id)).list());
        if (isDict(holder)) holder.set(path.at(-1) ?? null, await reader.read(place));
      }
      return { answer };
    } catch (error) {
      if (!(error instanceof BrineError)) log.error(secrets.mask(describeFault(error)));
      return { answer: { value: secrets.mask(messageOf(error)), retcode: 1, stored: [] }, error };
    }
  }
}
