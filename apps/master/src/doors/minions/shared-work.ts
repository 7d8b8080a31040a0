import { Pacer, Turns } from '@brine/runtime';

/**
 * Does the same work once for all the minions that ask for it together. They share it only if it has not begun, so
 * each sees every edit that was made before it asked.
 */
export class SharedWork<T> {
  readonly #next = new Map<string, Promise<T>>();
  readonly #turns = new Turns();
  readonly #answers = new Pacer();

  async get(key: string, work: () => Promise<T>): Promise<T> {
    const shared =
      this.#next.get(key) ??
      this.#turns.take(key, async () => {
        // Those who asked in this turn of the event loop join in.
        await new Promise(setImmediate);
        this.#next.delete(key);
        return work();
      });
    this.#next.set(key, shared);
    const result = await shared;
    await this.#answers.turn();
    return result;
  }
}
