import { commitInParts, type Records, type ResultStatus, type TargetStatus, type Write } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import type { StatusReport } from '@brine/protocol/admin';
import { type Logger, Refusal } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { unpack } from '@brine/value/codec';
import type { StoreClock } from '../cluster/clock.ts';
import type { Membership } from '../cluster/membership.ts';
import { removePostings } from './postings.ts';
import type { Job, JobSpecs } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

const PRUNE_EVERY_MS = 60_000;
const INDEX_EVERY_MS = 5000;
/** What a target's own records take, beside its result. */
const TARGET_BYTES = 300;
const DELETED_AT_ONCE_BYTES = 4 * 2 ** 20;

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
  /** Gives the bytes that it has added, or `undefined` if it can do nothing now. */
  indexSomeJobs(history: History): Promise<number | undefined>;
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
  #isRecountDue = false;
  #isAgeDue = true;
  /** The last failure, which is logged once. */
  #trouble: string | undefined;
  #pruning: Promise<void> | undefined;

  constructor(parts: HistoryParts) {
    this.#parts = parts;
  }

  startPruning(): void {
    const { settings, records } = this.#parts;
    this.#pruneSoon({ recount: true });
    const everyMs = Math.min(PRUNE_EVERY_MS, settings.keep_jobs_seconds * 1000 || PRUNE_EVERY_MS);
    // Other masters add to a shared store unseen.
    setInterval(() => {
      this.#isAgeDue = true;
      this.#pruneSoon({ recount: records.store.shared });
    }, everyMs).unref();
    setInterval(() => this.#pruneSoon({ recount: false }), INDEX_EVERY_MS).unref();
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

  /** Pruning and indexing take turns, so that no job is indexed as it is deleted. */
  #pruneSoon({ recount }: { recount: boolean }): void {
    const { membership, log } = this.#parts;
    this.#isRecountDue ||= recount;
    if (!membership.leads) return;
    this.#pruning ??= this.#pruneAndIndex()
      .catch((error) => {
        if (messageOf(error) !== this.#trouble)
          log.error(`The job history could not be pruned or indexed: ${messageOf(error)}`);
        this.#trouble = messageOf(error);
      })
      .finally(() => {
        this.#pruning = undefined;
      });
  }

  async #pruneAndIndex(): Promise<void> {
    const { records, membership } = this.#parts;
    while (membership.leads) {
      await this.#prune();
      const isWaiting = (await records.store.list(records.closedJobs.name, { limit: 1 })).length > 0;
      const added = isWaiting ? await this.#parts.indexSomeJobs(this) : undefined;
      this.#trouble = undefined;
      if (added === undefined) return;
      this.#bytes += added;
    }
  }

  /** The oldest first, as jobs are indexed in that order. */
  async *#closedJobs(): AsyncGenerator<{ key: string; bytes: number; digests: string[]; removal: Write }> {
    const { indexedJobs, closedJobs } = this.#parts.records;
    for await (const { key, value } of indexedJobs.rows()) yield { key, ...value, removal: indexedJobs.delete(key) };
    for await (const { key, value } of closedJobs.rows()) {
      yield { key, bytes: value, digests: [], removal: closedJobs.delete(key) };
    }
  }

  /** A few targets at a time, as one commit for a whole fleet's results would hold up the store. */
  async #deleteResults(jid: string, bytes: number): Promise<void> {
    const { specs, results, store } = this.#parts.records;
    const writes = ((await specs.get(jid))?.targets ?? []).map(([id]) =>
      results.deletePrefix(`${targetKey(jid, id)}/`),
    );
    const count = Math.ceil((writes.length * DELETED_AT_ONCE_BYTES) / bytes);
    for (let at = 0; at < writes.length; at += count) await commitInParts(store, writes.slice(at, at + count));
  }

  async #prune(): Promise<void> {
    const { records, settings, watchers, clock, log } = this.#parts;
    const { jobs, specs, deliveryStatuses, resultStatuses, results, store } = records;
    const { keep_jobs_seconds } = settings;
    if (this.#isRecountDue) {
      let counted = 0;
      for await (const { bytes } of this.#closedJobs()) counted += bytes;
      this.#bytes = counted;
      this.#isRecountDue = false;
    }
    if (!this.#isAgeDue && !this.#excess()) return;
    this.#isAgeDue = false;
    const oldest = keep_jobs_seconds > 0 ? clock.now() - keep_jobs_seconds * 1000 : 0;
    for await (const { key, bytes, digests, removal } of this.#closedJobs()) {
      const [time, jid = ''] = key.split('/');
      const tooOld = Number(time) < oldest;
      const excess = tooOld ? undefined : this.#excess();
      if (!tooOld && !excess) return;
      if (watchers.isWatchedAnywhere(jid)) continue;
      if (excess) log.warning(`${excess}, so the oldest jobs are deleted early`);
      if (bytes > DELETED_AT_ONCE_BYTES) await this.#deleteResults(jid, bytes);
      const perTarget = [deliveryStatuses, resultStatuses, results].map((table) => table.deletePrefix(`${jid}/`));
      // The job's row goes last, so that a prune that is cut off leaves no entry behind.
      await Promise.all([
        commitInParts(store, removePostings(records, jid, digests)),
        store.commit([removal, jobs.delete(jid), specs.delete(jid), records.rollouts.delete(jid), ...perTarget]),
      ]);
      this.#parts.specs.forget(jid);
      this.#bytes -= bytes;
    }
  }
}
