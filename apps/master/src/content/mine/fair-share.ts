import { pause } from '@brine/runtime';

const COSTLY_MS = 100;
/** So that one minion gets a tenth of the thread at most. */
const REST_FACTOR = 9;

/** Minions write targets, which are matched on the thread that serves them all. After a costly one, its author waits. */
export class FairShare {
  readonly #resting = new Map<string, Promise<void>>();

  async run<T>(id: string, work: () => T): Promise<T> {
    while (this.#resting.has(id)) await this.#resting.get(id);
    const start = performance.now();
    try {
      return work();
    } finally {
      const tookMs = performance.now() - start;
      if (tookMs > COSTLY_MS) this.#resting.set(id, this.#rest(id, tookMs * REST_FACTOR));
    }
  }

  async #rest(id: string, ms: number): Promise<void> {
    await pause(ms);
    this.#resting.delete(id);
  }
}
