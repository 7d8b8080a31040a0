import { type Store, Table, type Write } from '@brine/cache';
import type { Call } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { type Body, MissingPieceError } from './body.ts';
import type { Spool } from './spool.ts';
import { chunkCount, type SpooledResult } from './upload.ts';

const MAX_ENTRIES = 10_000;
/** How many reported jobs are still recognised if they are delivered again. */
const REMEMBERED_JOBS = 2000;
const CHUNKS_PER_COMMIT = 8;

export interface Entry {
  /** The store that the job came from. A job that began on this minion has none, and any master may take it. */
  store?: string | undefined;
  jid: string;
  calls: Call[];
  user: string;
  /** Without one, the job is running or was interrupted. */
  result?: SpooledResult | undefined;
}

const entryKey = ({ store = 'own', jid }: Pick<Entry, 'store' | 'jid'>): string => `${store}/${jid}`;

/** The jobs that this minion has taken, and their results until a master has stored them. */
export class Ledger {
  readonly #store: Store;
  readonly #entries: Table<Entry>;
  readonly #chunks: Table<Uint8Array>;
  readonly #reported: Table<number>;
  /** For each store, the latest jid that is no longer recognised. */
  readonly #forgotten: Table<string>;
  readonly #latestForgotten = new Map<string, string>();
  readonly #maxBytes: number;
  /** The size of each unreported job's result. */
  readonly #open = new Map<string, number>();
  readonly #recent = new Set<string>();
  #bytes = 0;

  private constructor({ store, sealer }: Spool, shelf: string, maxBytes: number) {
    this.#store = store;
    this.#entries = new Table(store, `${shelf}entries`, sealer);
    this.#chunks = new Table(store, `${shelf}chunks`, sealer);
    this.#reported = new Table(store, `${shelf}reported`);
    this.#forgotten = new Table(store, `${shelf}forgotten`);
    this.#maxBytes = maxBytes;
  }

  /** Also gives what the last run left unreported. `shelf` keeps apart the ledgers that share a spool. */
  static async open(spool: Spool, shelf: string, maxBytes: number): Promise<{ ledger: Ledger; left: Entry[] }> {
    const ledger = new Ledger(spool, shelf, maxBytes);
    return { ledger, left: await ledger.#load() };
  }

  has(job: Pick<Entry, 'store' | 'jid'>): boolean {
    return this.#open.has(entryKey(job)) || this.#recent.has(entryKey(job));
  }

  wasReported(job: Pick<Entry, 'store' | 'jid'>): boolean {
    return this.#recent.has(entryKey(job));
  }

  mayBeForgotten({ store, jid }: { store: string; jid: string }): boolean {
    return jid <= (this.#latestForgotten.get(store) ?? '');
  }

  /** Once this resolves the job may start: after any crash it is known, and so is never run again. */
  async take(entry: Entry): Promise<void> {
    if (this.#bytes >= this.#maxBytes || this.#open.size >= MAX_ENTRIES) {
      throw new Refusal(
        'spool-full',
        `The spool is full: ${this.#open.size} results (${this.#bytes} bytes) wait for a master to store them. ` +
          `The limits are ${MAX_ENTRIES} results and spool_max_bytes, ${this.#maxBytes}.`,
      );
    }
    const key = entryKey(entry);
    this.#open.set(key, 0);
    await this.#store.commit([this.#entries.put(key, entry)]).catch((error) => {
      this.#open.delete(key);
      throw error;
    });
  }

  async keep(entry: Entry, body: Body): Promise<void> {
    const key = entryKey(entry);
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
      await this.#store.commit([...writes, this.#entries.put(key, entry)]);
    } catch (error) {
      // Part of a result is of no use, and the disk is likely to be full.
      if (index > CHUNKS_PER_COMMIT) await this.#store.commit([this.#chunks.deletePrefix(`${key}/`)]).catch(() => {});
      throw error;
    }
  }

  bodyOf(entry: Entry, size: number): Body {
    const table = this.#chunks;
    return {
      size,
      async *chunks() {
        for (let index = 0; index < chunkCount(size); index++) {
          const chunk = await table.get(`${entryKey(entry)}/${index}`);
          if (!chunk) throw new MissingPieceError(`Piece ${index} of the result is missing from the spool`);
          yield chunk;
        }
      },
    };
  }

  /** A master has stored the outcome. */
  async settle(entry: Entry): Promise<void> {
    const key = entryKey(entry);
    const writes = [
      this.#entries.delete(key),
      this.#chunks.deletePrefix(`${key}/`),
      this.#reported.put(key, Date.now()),
    ];
    this.#recent.add(key);
    this.#count(key, 0);
    this.#open.delete(key);
    for (const oldest of this.#recent) {
      if (this.#recent.size <= REMEMBERED_JOBS) break;
      this.#recent.delete(oldest);
      writes.push(this.#reported.delete(oldest));
      const cut = oldest.lastIndexOf('/');
      const job = { store: oldest.slice(0, cut), jid: oldest.slice(cut + 1) };
      if (this.mayBeForgotten(job)) continue;
      this.#latestForgotten.set(job.store, job.jid);
      writes.push(this.#forgotten.put(job.store, job.jid));
    }
    await this.#store.commit(writes);
  }

  #count(key: string, size: number): void {
    this.#bytes += size - (this.#open.get(key) ?? 0);
    this.#open.set(key, size);
  }

  async #load(): Promise<Entry[]> {
    for await (const { key, value } of this.#forgotten.rows()) this.#latestForgotten.set(key, value);
    const reported = [];
    for await (const row of this.#reported.rows()) reported.push(row);
    for (const { key } of reported.sort((a, b) => a.value - b.value)) this.#recent.add(key);
    const left: Entry[] = [];
    for await (const { key, value } of this.#entries.rows()) {
      this.#count(key, value.result?.size ?? 0);
      left.push(value);
    }
    return left;
  }
}
