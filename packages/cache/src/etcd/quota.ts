import { type Logger, pause } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { Commit } from '../remote.ts';
import { bytesOf, mebibytes, type Space, StoreFullError } from '../store.ts';
import type { Gateway } from './gateway.ts';
import { REQUEST_BYTES } from './values.ts';

/**
 * A compaction copies each page that it takes a key from, a thousand keys at a time, and so grows the file by up to
 * all that is in use. This much of the quota is left to it, or half if that is less.
 */
const COMPACTION_BYTES = 512 * 2 ** 20;
/** Shares of the rest: where old revisions are dropped, where results stop, and where other puts stop. */
const SHARES = { compact: 0.65, results: 0.8, all: 0.9 };
/** A lease or a beat is this small. It passes up to this share of the whole quota, so that a master can start. */
const VITAL_BYTES = 256;
const VITAL_SHARE = 0.9;
/** The share that may be written between two measurements, or between two compactions. */
const STEP = 1 / 16;
/** What a put takes beside its value: its key, its entry in the feed, and pages that are half full. */
const PUT_BYTES = 1024;
const MEASURE_MS = 10_000;
/** How often it measures near the quota. */
const TIGHT_MS = 1000;
/** etcd's figures leave out what it has not yet moved from its log to its file, which it does every 100 ms. */
const SETTLE_MS = 150;

interface Usage {
  quota: number;
  usable: number;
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
  /** Whether a range was deleted since the last compaction. */
  #deleted = false;
  /** What was in use after the last compaction, or less if it has been less since. */
  #leastUsed = 0;

  constructor(gateway: Gateway, makeRoom: () => Promise<void>, log: Logger | undefined) {
    this.#gateway = gateway;
    this.#makeRoom = makeRoom;
    this.#log = log;
  }

  async space(): Promise<Space> {
    await this.#refresh();
    if (!this.#usage) return { free: Number.POSITIVE_INFINITY };
    const { quota, usable } = this.#usage;
    return { free: Math.max(0, this.#below(SHARES.results)), quota, capacity: usable * SHARES.results };
  }

  /** Counts a commit that is about to be sent, or gives the reason why it must not be. Deletions always pass. */
  async charge(commit: Commit): Promise<StoreFullError | undefined> {
    const cost = bytesOf(commit) + PUT_BYTES * commit.writes.filter(({ kind }) => kind === 'put').length;
    this.#deleted ||= commit.writes.some(({ kind }) => kind === 'delete-prefix');
    if (cost === 0) return undefined;
    await this.#refresh();
    // The first measurement could not know that a compaction was due.
    if (cost > this.#below(SHARES.all)) await this.#refresh();
    const isVital = bytesOf(commit) <= VITAL_BYTES && this.#below(VITAL_SHARE, 'quota') > cost;
    if (this.#usage && cost > this.#below(SHARES.all) && !isVital) {
      return new StoreFullError(
        `The etcd store is too near its quota of ${mebibytes(this.#usage.quota)} to take more. ` +
          'Raise --quota-backend-bytes, or lower job_cache_max_bytes or keep_jobs_seconds.',
      );
    }
    this.#charged += cost;
    return undefined;
  }

  #below(share: number, of: 'usable' | 'quota' = 'usable'): number {
    return this.#usage ? this.#usage[of] * share - this.#usage.used - this.#charged : Number.POSITIVE_INFINITY;
  }

  /** Other masters write unseen, so each measures again after a small share of the quota. */
  async #refresh(): Promise<void> {
    const age = performance.now() - this.#measuredAt;
    const wroteMuch = this.#usage !== undefined && this.#charged > this.#usage.usable * STEP;
    const isTight = this.#below(SHARES.compact) < 0;
    const isShort = this.#below(SHARES.results) < REQUEST_BYTES;
    const isDue = wroteMuch || (isShort && this.#shouldCompact());
    if (!isDue && age < (isTight ? TIGHT_MS : MEASURE_MS)) return;
    this.#measuring ??= this.#measure(wroteMuch).finally(() => {
      this.#measuring = undefined;
    });
    // Writes wait for the figures only where those may stop them.
    if (wroteMuch || age === Number.POSITIVE_INFINITY || isShort) await this.#measuring;
  }

  /** Other programs may need the history, so it goes early only when that gives room back. */
  #shouldCompact(): boolean {
    if (!this.#usage || this.#below(SHARES.compact) >= 0) return false;
    const grown = this.#usage.used + this.#charged - this.#leastUsed;
    return grown > this.#usage.usable * STEP || this.#deleted;
  }

  async #measure(wroteMuch: boolean): Promise<void> {
    const charged = this.#charged;
    const compacts = this.#shouldCompact();
    if (compacts) {
      this.#deleted = false;
      await this.#makeRoom();
    }
    if (compacts || wroteMuch) await pause(SETTLE_MS);
    try {
      this.#usage = usageIn(await this.#gateway.metrics());
    } catch (error) {
      if (this.#usage) this.#usage.used += charged;
      else this.#log?.warning(`etcd's /metrics cannot be read, so its quota is not known: ${messageOf(error)}`);
    }
    const used = this.#usage?.used ?? 0;
    this.#leastUsed = compacts ? used : Math.min(used, this.#leastUsed);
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
    usable: quota - Math.min(quota / 2, COMPACTION_BYTES),
    used: figure('etcd_mvcc_db_total_size_in_use_in_bytes'),
  };
}
