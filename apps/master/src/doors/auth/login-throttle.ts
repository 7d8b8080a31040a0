import { isRefusal, Refusal, Turns } from '@brine/runtime';

const WINDOW_MS = 60_000;

/** Limits the failed logins a minute under one key, such as an address or a name. */
export class LoginThrottle {
  readonly #limit: number;
  readonly #turns = new Turns();
  readonly #failures = new Map<string, number>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** One at a time, or many that were sent at once would all be tried before the first had failed. */
  make<T>(key: string, attempt: () => Promise<T>): Promise<T> {
    return this.#turns.take(key, async () => {
      if ((this.#failures.get(key) ?? 0) >= this.#limit)
        throw new Refusal('too-many-logins', 'Too many logins have failed. Try again in a minute.');
      try {
        return await attempt();
      } catch (error) {
        if (isRefusal(error, 'unauthenticated')) this.#count(key);
        throw error;
      }
    });
  }

  #count(key: string): void {
    const earlier = this.#failures.get(key) ?? 0;
    if (earlier === 0) setTimeout(() => this.#failures.delete(key), WINDOW_MS).unref();
    this.#failures.set(key, earlier + 1);
  }
}
