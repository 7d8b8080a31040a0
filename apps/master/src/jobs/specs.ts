import type { Condition, DeliveryStatus, JobSpec, JobSummary, Records } from '@brine/cache';
import type { JobOrder } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { LruCache } from '@brine/value';

const CACHED_JOBS = 16;
const CACHED_MS = 10_000;
const CACHED_REVISIONS = 1000;
const MAX_TARGET_TEXT = 1024;

/** What never changes about a job. */
export interface Job {
  summary: JobSummary;
  spec: JobSpec;
}

export interface StoredJob extends Job {
  /** Each target with the state that it began in. */
  targets: Map<string, DeliveryStatus>;
}

export const noSuchJob = (jid: string): Refusal =>
  new Refusal(
    'unknown-job',
    `There is no job ${jid}. It may have left the history, or the store was emptied or restored from a backup.`,
  );

/** Reads a job once for all of its targets, which tend to need it at about the same time. */
export class JobSpecs {
  readonly #records: Records;
  readonly #cached = new LruCache<string, Promise<StoredJob | undefined>>(CACHED_JOBS);
  readonly #revisions = new LruCache<string, Condition>(CACHED_REVISIONS);

  constructor(records: Records) {
    this.#records = records;
  }

  find(jid: string): Promise<StoredJob | undefined> {
    const cached = this.#cached.get(jid);
    if (cached) return cached;
    const read = this.#read(jid);
    const forget = (): void => {
      if (this.#cached.get(jid) === read) this.#cached.delete(jid);
    };
    read.then((job) => (job ? setTimeout(forget, CACHED_MS).unref() : forget()), forget);
    this.#cached.set(jid, read);
    return read;
  }

  async get(jid: string): Promise<StoredJob> {
    const job = await this.find(jid);
    if (!job) throw noSuchJob(jid);
    return job;
  }

  /** Holds for as long as the store has the job. Refuses one that it is known not to have. */
  async stillStored(jid: string): Promise<Condition> {
    const known = this.#revisions.get(jid);
    if (known) return known;
    const row = await this.#records.jobs.row(jid);
    if (!row) throw noSuchJob(jid);
    const condition = this.#records.jobs.unchanged(jid, row);
    this.#revisions.set(jid, condition);
    return condition;
  }

  forget(jid: string): void {
    this.#cached.delete(jid);
    this.#revisions.delete(jid);
  }

  forgetAll(): void {
    this.#cached.clear();
    this.#revisions.clear();
  }

  async #read(jid: string): Promise<StoredJob | undefined> {
    const [summary, spec] = await Promise.all([this.#records.jobs.get(jid), this.#records.specs.get(jid)]);
    return summary && spec && { summary, spec, targets: new Map(spec.targets) };
  }
}

export function orderFor(jid: string, { summary, spec }: Job, id: string): JobOrder {
  const { user, target, targetType } = summary;
  // A long list, sent to everyone on it, would grow with the square of the fleet.
  const isShort = typeof target === 'string' && target.length <= MAX_TARGET_TEXT;
  const named = isShort ? { target, targetType } : { target: [id], targetType: 'list' };
  return { jid, calls: spec.calls, user, follow: spec.follow, returning: spec.returning, ...named };
}
