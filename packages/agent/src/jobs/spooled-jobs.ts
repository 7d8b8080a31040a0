import { type Store, Table, type Write } from '@brine/cache';
import type { Call } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { MissingPieceError, type ResultBody } from './result-body.ts';
import type { Spool } from './spool.ts';
import { chunkCount, type SpooledResult } from './upload.ts';

const MAX_ENTRIES = 10_000;
/** How many reported jobs are still recognised if they are delivered again. */
const REMEMBERED_JOBS = 2000;
const CHUNKS_PER_COMMIT = 8;
/** How long the note that a small result was stored waits to share the sync of the next job. */
const REPORTED_WAIT_MS = 1000;

export interface SpooledJob {
  /** The store that the job came from. A job that began on this minion has none, and any master may take it. */
  store?: string | undefined;
  jid: string;
  calls: Call[];
  user: string;
  /** Without one, the job is running or was interrupted. */
  result?: SpooledResult | undefined;
}

const keyOf = ({ store = 'own', jid }: Pick<SpooledJob, 'store' | 'jid'>): string => `${store}/${jid}`;

/** The jobs that this minion has taken, and their results until a master has stored them. */
export class SpooledJobs {
  readonly #store: Store;
  readonly #entries: Table<SpooledJob>;
  readonly #chunks: Table<Uint8Array>;
  readonly #reported: Table<number>;
  /** For each store, the latest jid that is no longer recognised. */
  readonly #forgotten: Table<string>;
  readonly #latestForgotten = new Map<string, string>();
  readonly #maxBytes: number;
  /** The size of each unreported job's result. */
  readonly #unreported = new Map<string, number>();
  readonly #recentlyReported = new Set<string>();
  /** Each writes such a note. */
  readonly #waitingNotes = new Set<() => void>();
  #isStopping = false;
  #bytes = 0;

  private constructor({ store, sealer }: Spool, prefix: string, maxBytes: number) {
    this.#store = store;
    this.#entries = new Table(store, `${prefix}entries`, sealer);
    this.#chunks = new Table(store, `${prefix}chunks`, sealer);
    this.#reported = new Table(store, `${prefix}reported`);
    this.#forgotten = new Table(store, `${prefix}forgotten`);
    this.#maxBytes = maxBytes;
  }

  /** Also gives what the last run left unreported. `prefix` keeps apart the minions that share a spool. */
  static async open(
    spool: Spool,
    prefix: string,
    maxBytes: number,
  ): Promise<{ jobs: SpooledJobs; unreported: SpooledJob[] }> {
    const jobs = new SpooledJobs(spool, prefix, maxBytes);
    return { jobs, unreported: await jobs.#load() };
  }

  has(job: Pick<SpooledJob, 'store' | 'jid'>): boolean {
    return this.#unreported.has(keyOf(job)) || this.#recentlyReported.has(keyOf(job));
  }

  wasReported(job: Pick<SpooledJob, 'store' | 'jid'>): boolean {
    return this.#recentlyReported.has(keyOf(job));
  }

  mayBeForgotten({ store, jid }: { store: string; jid: string }): boolean {
    return jid <= (this.#latestForgotten.get(store) ?? '');
  }

  checkRoom(): void {
    if (this.#bytes >= this.#maxBytes || this.#unreported.size >= MAX_ENTRIES) {
      throw new Refusal(
        'spool-full',
        `The spool is full: ${this.#unreported.size} results (${this.#bytes} bytes) wait for a master to store them. ` +
          `The limits are ${MAX_ENTRIES} results and spool_max_bytes, ${this.#maxBytes}.`,
      );
    }
  }

  /** Once this resolves the job may start: after any crash it is known, and so is never run again. */
  async add(job: SpooledJob): Promise<void> {
    this.checkRoom();
    this.#writeNotes();
    const key = keyOf(job);
    this.#unreported.set(key, 0);
    await this.#store.commit([this.#entries.put(key, job)]).catch((error) => {
      this.#unreported.delete(key);
      throw error;
    });
  }

  async saveResult(job: SpooledJob, body: ResultBody): Promise<void> {
    const key = keyOf(job);
    this.#count(key, body.size);
    let writes: Write[] = [];
    let index = 0;
    try {
      for await (const chunk of body.chunks()) {
        if (writes.length === CHUNKS_PER_COMMIT) {
          await this.#store.commit(writes);
          writes = [];
        }
        writes.push(this.#chunks.put(`${key}/${index++}`, chunk));
      }
      await this.#store.commit([...writes, this.#entries.put(key, job)]);
    } catch (error) {
      // Part of a result is of no use, and the disk is likely to be full.
      if (index > CHUNKS_PER_COMMIT) await this.#store.commit([this.#chunks.deletePrefix(`${key}/`)]).catch(() => {});
      throw error;
    }
  }

  bodyOf(job: SpooledJob, size: number): ResultBody {
    const table = this.#chunks;
    return {
      size,
      async *chunks() {
        for (let index = 0; index < chunkCount(size); index++) {
          const chunk = await table.get(`${keyOf(job)}/${index}`);
          if (!chunk) throw new MissingPieceError(`Piece ${index} of the result is missing from the spool`);
          yield chunk;
        }
      },
    };
  }

  /** A master has stored the outcome. */
  async markReported(job: SpooledJob): Promise<void> {
    const key = keyOf(job);
    const writes = [
      this.#entries.delete(key),
      this.#chunks.deletePrefix(`${key}/`),
      this.#reported.put(key, Date.now()),
    ];
    this.#recentlyReported.add(key);
    this.#count(key, 0);
    this.#unreported.delete(key);
    for (const oldest of this.#recentlyReported) {
      if (this.#recentlyReported.size <= REMEMBERED_JOBS) break;
      this.#recentlyReported.delete(oldest);
      writes.push(this.#reported.delete(oldest));
      const cut = oldest.lastIndexOf('/');
      const dropped = { store: oldest.slice(0, cut), jid: oldest.slice(cut + 1) };
      if (this.mayBeForgotten(dropped)) continue;
      this.#latestForgotten.set(dropped.store, dropped.jid);
      writes.push(this.#forgotten.put(dropped.store, dropped.jid));
    }
    // Without the note, a result is sent again after a crash. A store knows that from its own jobs only.
    const mayWait = job.store !== undefined && job.result && chunkCount(job.result.size) === 1 && !this.#isStopping;
    if (mayWait) await this.#nextJob();
    await this.#store.commit(writes);
  }

  /** From now on, nothing waits to be written. */
  stop(): void {
    this.#isStopping = true;
    this.#writeNotes();
  }

  #nextJob(): Promise<void> {
    return new Promise((resolve) => {
      const write = (): void => {
        clearTimeout(timer);
        this.#waitingNotes.delete(write);
        resolve();
      };
      const timer = setTimeout(write, REPORTED_WAIT_MS);
      this.#waitingNotes.add(write);
    });
  }

  #writeNotes(): void {
    for (const write of this.#waitingNotes) write();
  }

  #count(key: string, size: number): void {
    this.#bytes += size - (this.#unreported.get(key) ?? 0);
    this.#unreported.set(key, size);
  }

  async #load(): Promise<SpooledJob[]> {
    for await (const { key, value } of this.#forgotten.rows()) this.#latestForgotten.set(key, value);
    const reported = [];
    for await (const row of this.#reported.rows()) reported.push(row);
    for (const { key } of reported.sort((a, b) => a.value - b.value)) this.#recentlyReported.add(key);
    const unreported: SpooledJob[] = [];
    for await (const { key, value } of this.#entries.rows()) {
      this.#count(key, value.result?.size ?? 0);
      unreported.push(value);
    }
    return unreported;
  }
}
