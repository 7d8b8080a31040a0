import { Refusal } from '@brine/runtime';
import { LruCache } from '@brine/value';

/** A minion sends one large result at a time, and the last pieces of one that it has given up may trail it. */
const MAX_UPLOADS = 16;

/** The pieces of results that one session has stored. The last piece says how many there are, which is only a claim. */
export class Uploads {
  readonly #pieces = new LruCache<string, Set<number>>(MAX_UPLOADS);

  note(jid: string, index: number): void {
    this.#pieces.remember(jid, () => new Set()).add(index);
  }

  /** Refuses unless every piece before the last has come. */
  end(jid: string, last: number): void {
    const pieces = this.#pieces.get(jid);
    this.#pieces.delete(jid);
    for (let index = 0; index < last; index++) {
      if (!pieces?.has(index)) throw new Refusal('incomplete', `Piece ${index} of the result has not arrived`);
    }
  }
}
