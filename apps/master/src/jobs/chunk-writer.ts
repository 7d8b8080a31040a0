import { mebibytes, type Records, StoreFullError, type Write } from '@brine/cache';
import { CHUNK_BYTES } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { LruCache } from '@brine/value';
import { chunkKey, targetKey } from './history.ts';

/** A result of up to this size may go into the room that the store keeps in reserve. */
const SMALL_BYTES = 8192;
const REMEMBERED_RESULTS = 10_000;

type OnRefused = (jid: string, id: string, reason: string) => void;

/**
 * Lets the chunks of results into the store while it has room. A result that does not fit is taken out again, so
 * that it stops no other job, and is refused until there is more room. Its minion keeps it meanwhile.
 */
export class ChunkWriter {
  readonly #records: Records;
  readonly #onRefused: OnRefused;
  /** For each result that did not fit, the room that makes another try worth its traffic. */
  readonly #waiting = new LruCache<string, number>(REMEMBERED_RESULTS);

  /** `onRefused` is called when a result is first refused. */
  constructor(records: Records, onRefused: OnRefused) {
    this.#records = records;
    this.#onRefused = onRefused;
  }

  /** Calls `commit` with the write of that chunk, or throws a refusal. */
  async admit<T>(
    jid: string,
    id: string,
    index: number,
    data: Uint8Array,
    commit: (write: Write) => Promise<T>,
  ): Promise<T> {
    const { results, store } = this.#records;
    const key = targetKey(jid, id);
    const isSmall = index === 0 && data.length <= SMALL_BYTES;
    const free = isSmall ? Number.POSITIVE_INFINITY : (await store.space()).free;
    const needed = this.#waiting.get(key);
    // Only a new upload may go on: the earlier chunks of the last one are gone.
    if (needed !== undefined && (index > 0 || free < needed)) throw refusal(needed);
    this.#waiting.delete(key);
    try {
      if (free >= data.length) return await commit(results.put(chunkKey(jid, id, index), data));
    } catch (error) {
      if (isSmall || !(error instanceof StoreFullError)) throw error;
    }
    throw await this.#takeOut(jid, id, index * CHUNK_BYTES * 1.25 + data.length);
  }

  async #takeOut(jid: string, id: string, needed: number): Promise<Refusal> {
    const { results, resultStatuses, store } = this.#records;
    const key = targetKey(jid, id);
    if (this.#waiting.has(key)) return refusal(needed);
    this.#waiting.set(key, needed);
    await store.commit([results.deletePrefix(`${key}/`)], [resultStatuses.unchanged(key)]);
    this.#onRefused(jid, id, refusal(needed).message);
    return refusal(needed);
  }
}

const refusal = (needed: number): Refusal =>
  new Refusal(
    'store-full',
    "The master's store has no room for the result. The minion keeps it, and sends it again when the store has " +
      `${mebibytes(Math.max(needed, CHUNK_BYTES))} free beyond its reserve.`,
  );
