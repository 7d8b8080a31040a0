import type { Records, ResultStatus, TargetStatus, Write } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import type { StatusReport } from '@brine/protocol/admin';
import { type Logger, Refusal } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { unpack } from '@brine/value/codec';
import type { StoreClock } from '../cluster/clock.ts';
import type { Membership } from '../cluster/membership.ts';
import type { Job, JobSpecs } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

const PRUNE_EVERY_MS = 60_000;
/** What a target's own records take, beside its result. */
const TARGET_BYTES = 300;

export const targetKey = (jid: string, id: string): string => `${jid}/${id}`;
/** Beside a result's chunks: the secrets in it that only its minion knew to be such. */
export const secretsKey = (jid: string, id: string): string => `${jid}/${id}/secrets`;
export const chunkKey = (jid: string, id: string, index: number): string => `${jid}/${id}/${index}`;

/** Whether the minion has reported. Until then there is only what the master knows of the delivery. */
export const isResultStatus = (status: TargetStatus): status is ResultStatus => 'at' in status;

export function toReport(id: string, status: TargetStatus): StatusReport {
  return { id, ...status };
}

interface HistoryParts {
  records: Records;
  specs: Pick<JobSpecs, 'get' | 'forget'>;
  membership: Pick<Membership, 'leads'>;
  clock: Pick<StoreClock, 'now'>;
  watchers: Pick<JobWatchers, 'isWatched' | 'isWatchedAnywhere' | 'note'>;
  settings: MasterSettings;
  log: Logger;
}

export interface JobState extends Job {
  targets: Map<string, TargetStatus>;
}

/** Reads jobs back, and keeps the closed ones within their bounds of age and size. */
export class History {
  readonly #parts: HistoryParts;
  #bytes = 0;
  #pruning: Promise<void> | undefined;

  constructor(parts: HistoryParts) {
    this.#parts = parts;
  }

  startPruning(): void {
    const { settings, records } = this.#parts;
    this.#pruneSoon({ recount: true });
    const everyMs = Math.min(PRUNE_EVERY_MS, settings.keep_jobs_seconds * 1000 || PRUNE_EVERY_MS);
    // Other masters add to a shared store unseen.
    setInterval(() => this.#pruneSoon({ recount: records.store.shared }), everyMs).unref();
  }

  /** Each target of a job with where it stands. */
  async read(jid: string): Promise<JobState> {
    const { specs, watchers } = this.#parts;
    const job = await specs.get(jid);
    const targets = new Map([...job.targets, ...(await this.statuses(jid))]);
    if (watchers.isWatched(jid))
      watchers.note(
        jid,
        Array.from(targets, ([id, status]) => toReport(id, status)),
      );
    return { ...job, targets };
  }

  /** The targets that have moved on from the state that they began in. */
  async statuses(jid: string): Promise<Map<string, TargetStatus>> {
    const { deliveryStatuses, resultStatuses } = this.#parts.records;
    const statuses = new Map<string, TargetStatus>();
    for (const table of [deliveryStatuses, resultStatuses]) {
      for await (const { key, value } of table.rows(`${jid}/`)) statuses.set(key.slice(jid.length + 1), value);
    }
    return statuses;
  }

  async chunk(jid: string, id: string, index: number): Promise<Uint8Array> {
    const data = await this.#parts.records.results.get(chunkKey(jid, id, index));
    if (!data) throw new Refusal('unknown-job', `The history has no result of ${id} for job ${jid}`);
    return data;
  }

  async secrets(jid: string, id: string): Promise<string[]> {
    const packed = await this.#parts.records.results.get(secretsKey(jid, id));
    return packed ? (unpack(packed) as string[]) : [];
  }

  /** The write that puts a job, or a late part of one, in line to be pruned. */
  closeJob(jid: string, bytes: number, targets: number): Write {
    const size = bytes + targets * TARGET_BYTES;
    this.#bytes += size;
    if (this.#excess()) setImmediate(() => this.#pruneSoon({ recount: false }));
    const time = String(this.#parts.clock.now()).padStart(15, '0');
    return this.#parts.records.closedJobs.put(`${time}/${jid}/${size}`, size);
  }

  /** Why jobs must go before their time, if they must. */
  #excess(): string | undefined {
    const { records, settings } = this.#parts;
    const limit = settings.job_cache_max_bytes;
    if (this.#bytes > limit) return `The job history is over job_cache_max_bytes (${limit})`;
    return records.store.isRunningOut?.() ? "The store's disk is full and half of its reserve is spent" : undefined;
  }

  #pruneSoon({ recount }: { recount: boolean }): void {
    if (!this.#parts.membership.leads) return;
    this.#pruning ??= this.#prune(recount)
      .catch((error) => this.#parts.log.error(`The job history could not be pruned: ${messageOf(error)}`))
      .finally(() => {
        this.#pruning = undefined;
      });
  }

  async #prune(recount: boolean): Promise<void> {
    const { records, settings, watchers, clock, log } = this.#parts;
    const { closedJobs, jobs, specs, deliveryStatuses, resultStatuses, results, store } = records;
    const { keep_jobs_seconds } = settings;
    if (recount) {
      let counted = 0;
      for await (const { value } of closedJobs.rows()) counted += value;
      this.#bytes = counted;
    }
    const oldest = keep_jobs_seconds > 0 ? clock.now() - keep_jobs_seconds * 1000 : 0;
    for await (const row of closedJobs.rows()) {
      const [time, jid = ''] = row.key.split('/');
      const tooOld = Number(time) < oldest;
      const excess = tooOld ? undefined : this.#excess();
      if (!tooOld && !excess) return;
      if (watchers.isWatchedAnywhere(jid)) continue;
      if (excess) log.warning(`${excess}, so the oldest jobs are deleted early`);
      const perTarget = [deliveryStatuses, resultStatuses, results].map((table) => table.deletePrefix(`${jid}/`));
      await store.commit([
        closedJobs.delete(row.key),
        jobs.delete(jid),
        specs.delete(jid),
        records.rollouts.delete(jid),
        ...perTarget,
      ]);
      this.#parts.specs.forget(jid);
      this.#bytes -= row.value;
    }
  }
}
