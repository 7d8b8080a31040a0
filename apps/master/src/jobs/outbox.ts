import { randomUUID } from 'node:crypto';
import { type Exported, type JobSummary, mebibytes, type Records, type Write } from '@brine/cache';
import { type MasterConfig, returnersOf } from '@brine/config';
import { describeFault, type Logger, nextJid } from '@brine/runtime';
import { saltForm } from '@brine/sdk';
import { type Dict, dict, str } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import type { BusEvent, EventBus } from '../cluster/events.ts';
import { retryStore } from '../cluster/retry.ts';

const RUNNER_RESULTS = 'salt/run/*/ret';
const RECOUNT_MS = 60_000;
/** Few, since an entry can be large. */
export const OUTBOX_PAGE_ROWS = 20;

interface OutboxParts {
  config: MasterConfig;
  records: Records;
  events: Pick<EventBus, 'subscribeHere'>;
  log: Logger;
}

export const outboxKey = (returner: string): string => `${returner}/${nextJid()}-${randomUUID()}`;

/**
 * Keeps the masked view of jobs, results and events in the store until the returners that export them have them.
 * A `keep` method gives writes for the commit that stores the thing itself, so no crash comes between the two.
 */
export class Outbox {
  /** Every returner that gets something. */
  readonly returners: string[];
  readonly #parts: OutboxParts;
  readonly #master: string;
  readonly #forJobs: string[];
  readonly #forEvents: string[];
  readonly #kept = new WeakSet<BusEvent>();
  /** An estimate, as other masters add and remove entries unseen. */
  #bytes = 0;
  #countedAt = Number.NEGATIVE_INFINITY;

  constructor(parts: OutboxParts) {
    const { settings, opts } = parts.config;
    const named = (names: string[]): string[] => [...new Set(names)].filter((name) => name && name !== 'local_cache');
    this.#parts = parts;
    this.#master = str(opts.get('id') ?? null);
    this.#forJobs = named(
      [settings.master_job_cache, settings.ext_job_cache].flatMap((name) => returnersOf(name, settings)),
    );
    this.#forEvents = named(settings.event_return);
    this.returners = named([...this.#forJobs, ...this.#forEvents]);
  }

  get keepsJobs(): boolean {
    return this.#forJobs.length > 0;
  }

  start(): void {
    const { events } = this.#parts;
    if (this.#forEvents.length > 0) events.subscribeHere(['*'], (event) => this.#store(this.keepEvent(event)));
    if (this.keepsJobs) events.subscribeHere([RUNNER_RESULTS], (event) => this.#store(this.#keepRun(event)));
    this.#recount();
  }

  wantsEvent(tag: string): boolean {
    const { event_return_whitelist: allowed, event_return_blacklist: denied } = this.#parts.config.settings;
    const matches = (glob: string): boolean => matchesGlob(tag, glob);
    return this.#forEvents.length > 0 && (allowed.length === 0 || allowed.some(matches)) && !denied.some(matches);
  }

  keepEvent(event: BusEvent): Write[] {
    if (this.#kept.has(event) || !this.wantsEvent(event.tag)) return [];
    this.#kept.add(event);
    const { tag, data } = event.masked();
    return this.#keep(this.#forEvents, { kind: 'event', name: tag, data });
  }

  keepJob(jid: string, { user, calls, target, targetType }: JobSummary, minions: string[]): Write[] {
    if (!this.keepsJobs) return [];
    const load = { cmd: 'publish', jid, user, tgt: target, tgt_type: targetType, ...saltForm(calls), ret: '' };
    return this.#keep(this.#forJobs, { kind: 'job', name: jid, data: dict(load), minions });
  }

  /** `load` is the masked data of the result's event. */
  keepResult(jid: string, load: Dict): Write[] {
    return this.#keep(this.#forJobs, { kind: 'result', name: jid, data: load });
  }

  /** Tells of entries that have left the store. */
  freed(bytes: number): void {
    this.#bytes = Math.max(0, this.#bytes - bytes);
  }

  /** As in Salt, a runner is a job whose one result is the master's. */
  #keepRun(event: BusEvent): Write[] {
    const record = event.masked().data;
    const [jid = null, fun, user, success] = ['jid', 'fun', 'user', 'success'].map((field) => record.get(field));
    const head = { id: this.#master, tgt: this.#master, jid, fun, user };
    const load = dict({ ...head, tgt_type: 'list', arg: record.get('fun_args') });
    return [
      ...this.#keep(this.#forJobs, { kind: 'job', name: str(jid), data: load, minions: [] }),
      ...this.keepResult(str(jid), dict({ ...head, return: record, success })),
    ];
  }

  #keep(returners: string[], entry: Omit<Exported, 'at' | 'master'>): Write[] {
    const { config, records, log } = this.#parts;
    const limit = config.settings.job_cache_max_bytes;
    if (this.#bytes > limit) {
      log.error(
        `Over ${mebibytes(limit)} (job_cache_max_bytes) wait for ${this.returners.join(' and ')}. ` +
          'Further jobs and events are not exported until there is room.',
      );
      this.#recount();
      return [];
    }
    const stamped = { ...entry, at: Date.now(), master: this.#master };
    const writes = returners.map((returner) => records.outbox.put(outboxKey(returner), stamped));
    for (const write of writes) this.#bytes += write.kind === 'put' ? write.value.length : 0;
    return writes;
  }

  #store(writes: Write[]): void {
    const { records, log } = this.#parts;
    if (writes.length === 0) return;
    retryStore(log, 'Exported events are', () => records.store.commit(writes)).catch((error) =>
      log.error(`An event could not be kept for export: ${describeFault(error)}`),
    );
  }

  #recount(): void {
    const { records, log } = this.#parts;
    if (performance.now() - this.#countedAt < RECOUNT_MS) return;
    this.#countedAt = performance.now();
    const count = async (): Promise<void> => {
      let bytes = 0;
      for (const returner of this.returners) {
        for await (const { size } of records.outbox.rows(`${returner}/`, undefined, OUTBOX_PAGE_ROWS)) bytes += size;
      }
      this.#bytes = bytes;
    };
    count().catch((error) => log.error(`What waits for export could not be counted: ${describeFault(error)}`));
  }
}
