import { type Logger, pause } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { Commit } from '../remote.ts';
import { bytesOf, mebibytes, type Space, StoreFullError } from '../store.ts';
import type { Gateway } from './gateway.ts';

/** Shares of the quota: where old revisions are dropped, where results stop, and where every put stops. */
const SHARES = { compact: 0.5, results: 0.7, all: 0.85 };
/** What a put takes beside its value: its key, its entry in the feed, and pages that are half full. */
const PUT_BYTES = 1024;
const MEASURE_MS = 10_000;
/** Near the quota, both measuring and compacting are done this often. */
const TIGHT_MS = 1000;
/** etcd's figures leave out what it has not yet moved from its log to its file, which it does every 100 ms. */
const SETTLE_MS = 150;

interface Usage {
  quota: number;
  /** The size of the file, which is what etcd holds against the quota. Only a defragmentation shrinks it. */
  size: number;
  used: number;
}

/**
 * Keeps this client's writes below etcd's space quota. etcd charges nothing for puts in a nested transaction, and
 * whoever next writes past the quota raises an alarm that stops all of its clients.
 */
export class Quota {
  readonly #gateway: Gateway;
  readonly #makeRoom: () => Promise<void>;
  readonly #log: Logger | undefined;
  #usage: Usage | undefined;
  #measuredAt = Number.NEGATIVE_INFINITY;
  #measuring: Promise<void> | undefined;
  /** Since the last measurement. */
  #charged = 0;

  constructor(gateway: Gateway, makeRoom: () => Promise<void>, log: Logger | undefined) {
    this.#gateway = gateway;
    this.#makeRoom = makeRoom;
    this.#log = log;
  }

  async space(): Promise<Space> {
    await this.#refresh();
    if (!this.#usage) return { free: Number.POSITIVE_INFINITY };
    const { quota, size } = this.#usage;
    // The free pages of such a file may be too scattered for a large value.
    const free = size > quota * SHARES.all ? 0 : this.#below(SHARES.results);
    return { free: Math.max(0, free), quota };
  }

  /** Counts a commit that is about to be sent, or gives the reason why it must not be. Deletions always pass. */
  async charge(commit: Commit): Promise<StoreFullError | undefined> {
    const cost = bytesOf(commit) + PUT_BYTES * commit.writes.filter(({ kind }) => kind === 'put').length;
    if (cost === 0) return undefined;
    await this.#refresh();
    if (this.#usage && cost > this.#below(SHARES.all)) {
      return new StoreFullError(
        `The etcd store is too near its quota of ${mebibytes(this.#usage.quota)} to take more. ` +
          'Raise --quota-backend-bytes, or lower job_cache_max_bytes or keep_jobs_seconds.',
      );
    }
    this.#charged += cost;
    return undefined;
  }

  #below(share: number): number {
    return this.#usage ? this.#usage.quota * share - this.#usage.used - this.#charged : Number.POSITIVE_INFINITY;
  }

  /** Other masters write unseen, so each measures again after a small share of the quota. */
  async #refresh(): Promise<void> {
    const age = performance.now() - this.#measuredAt;
    const wroteMuch = this.#usage !== undefined && this.#charged > this.#usage.quota / 16;
    const isTight = this.#below(SHARES.compact) < 0;
    if (!wroteMuch && age < (isTight ? TIGHT_MS : MEASURE_MS)) return;
    this.#measuring ??= this.#measure(isTight, wroteMuch).finally(() => {
      this.#measuring = undefined;
    });
    // Writes wait for the figures only where those may stop them.
    if (wroteMuch || age === Number.POSITIVE_INFINITY || this.#below(SHARES.results) < 0) await this.#measuring;
  }

  async #measure(isTight: boolean, wroteMuch: boolean): Promise<void> {
    const charged = this.#charged;
    if (isTight) await this.#makeRoom();
    if (isTight || wroteMuch) await pause(SETTLE_MS);
    try {
      this.#usage = usageIn(await this.#gateway.metrics());
    } catch (error) {
      if (this.#usage) this.#usage.used += charged;
      else this.#log?.warning(`etcd's /metrics cannot be read, so its quota is not known: ${messageOf(error)}`);
    }
    this.#charged -= charged;
    this.#measuredAt = performance.now();
  }
}

/** `undefined` if the quota is switched off. */
function usageIn(metrics: string): Usage | undefined {
  const figure = (name: string): number => {
    const found = new RegExp(`^${name} (\\S+)`, 'm').exec(metrics);
    if (!found) throw new Error(`it has no ${name}`);
    return Number(found[1]);
  };
  const quota = figure('etcd_server_quota_backend_bytes');
  if (quota <= 0) return undefined;
  return {
    quota,
    size: figure('etcd_mvcc_db_total_size_in_bytes'),
    used: figure('etcd_mvcc_db_total_size_in_use_in_bytes'),
  };
}
