import { Refusal } from '@brine/runtime';
import { LruCache } from '@brine/value';

/** A minion sends one large result at a time, and the last chunks of one that it has given up may trail it. */
const MAX_UPLOADS = 16;

/** The chunks of results that one session has stored. The last chunk says how many there are, which is only a claim. */
export class Uploads {
  /** Most sessions never send a large result. */
  #chunks: LruCache<string, Set<number>> | undefined;

  note(jid: string, index: number): void {
    this.#chunks ??= new LruCache(MAX_UPLOADS);
    this.#chunks.remember(jid, () => new Set()).add(index);
  }

  /** Refuses unless every chunk before the last has come. */
  end(jid: string, last: number): void {
    const chunks = this.#chunks?.get(jid);
    this.#chunks?.delete(jid);
    for (let index = 0; index < last; index++) {
      if (!chunks?.has(index)) throw new Refusal('incomplete', `Piece ${index} of the result has not arrived`);
    }
  }
}
