import { setTimeout as sleep } from 'node:timers/promises';
import { Script } from 'node:vm';
import { errorCode } from './fs.ts';

/** Delays that double up to a ceiling, with jitter so that a fleet does not retry in step. */
export class Backoff {
  readonly #firstMs: number;
  readonly #ceilingMs: number;
  #failures = 0;

  constructor(firstMs: number, ceilingMs: number) {
    this.#firstMs = firstMs;
    this.#ceilingMs = ceilingMs;
  }

  next(): number {
    return Math.min(this.#ceilingMs, this.#firstMs * 2 ** this.#failures++) * (0.5 + Math.random() / 2);
  }

  wait(signal?: AbortSignal): Promise<void> {
    return pause(this.next(), signal);
  }

  reset(): void {
    this.#failures = 0;
  }
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Waits for any length of time, and returns early, without an error, when `signal` aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  try {
    for (let left = ms; left > 0; left -= MAX_TIMER_MS) await sleep(Math.min(left, MAX_TIMER_MS), null, { signal });
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

/** The result of `work`, or `undefined` if that takes longer than `ms`. The work itself carries on. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, Math.min(ms, MAX_TIMER_MS), undefined);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** A token bucket. */
export class RateLimit {
  readonly #perSecond: number;
  readonly #burst: number;
  #tokens: number;
  #countedAt = performance.now();

  constructor(perSecond: number, burst: number) {
    this.#perSecond = perSecond;
    this.#burst = burst;
    this.#tokens = burst;
  }

  allows(cost = 1): boolean {
    const now = performance.now();
    this.#tokens = Math.min(this.#burst, this.#tokens + ((now - this.#countedAt) * this.#perSecond) / 1000);
    this.#countedAt = now;
    if (this.#tokens < cost) return false;
    this.#tokens -= cost;
    return true;
  }
}

/** Lets a fixed number of callers work at once. The others wait in the order they came. */
export class Slots {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(size: number) {
    this.#free = size;
  }

  get areAllTaken(): boolean {
    return this.#free <= 0;
  }

  async take(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (this.#free > 0) {
      this.#free--;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      this.#waiting.add(resolve);
      signal?.addEventListener('abort', () => this.#waiting.delete(resolve) && reject(signal.reason), { once: true });
    });
  }

  give(): void {
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
    else this.#free++;
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    await this.take();
    return work().finally(() => this.give());
  }
}

/** Runs work that shares a key one piece at a time, in the order asked. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const turn = this.#last.get(key)?.then(work, work) ?? work();
    const forget = (): void => {
      if (this.#last.get(key) === turn) this.#last.delete(key);
    };
    this.#last.set(key, turn);
    turn.then(forget, forget);
    return turn;
  }
}

const SLICE_MS = 10;

/** Spreads a flood of short pieces of work over turns of the event loop, so that other work gets through. */
export class Pacer {
  readonly #waiting: (() => void)[] = [];
  /** Those that came before `#waiting`, in reverse. */
  #due: (() => void)[] = [];
  #sliceEnd: number | undefined;

  /** `undefined` if the work may start at once. Callers go in the order in which they came. */
  turn(): Promise<void> | undefined {
    if (this.#due.length + this.#waiting.length === 0 && this.#hasTime()) return undefined;
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #hasTime(): boolean {
    if (this.#sliceEnd === undefined) {
      this.#sliceEnd = performance.now() + SLICE_MS;
      setImmediate(() => void this.#nextSlice());
    }
    return performance.now() < this.#sliceEnd;
  }

  async #nextSlice(): Promise<void> {
    this.#sliceEnd = undefined;
    while (this.#due.length + this.#waiting.length > 0 && this.#hasTime()) {
      if (this.#due.length === 0) this.#due = this.#waiting.splice(0).reverse();
      this.#due.pop()?.();
      // The work runs here, and so counts towards the slice.
      await undefined;
    }
  }
}

let callWork: Script | undefined;

/** Runs synchronous work, such as a user's regular expression, and gives `undefined` if it had to be cut off. */
export function cutOffAfter<T>(ms: number, work: () => T): T | undefined {
  callWork ??= new Script('work()');
  try {
    return callWork.runInNewContext({ work }, { timeout: ms });
  } catch (error) {
    if (errorCode(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return undefined;
    throw error;
  }
}

const SECONDS_IN = { s: 1, m: 60, h: 3600, d: 86_400 };

/** Seconds, from a length of time such as `90`, `15m` or `1h30m`. */
export function parseDuration(text: string): number | undefined {
  if (!/^(\d+[dhms])*\d+[dhms]?$/.test(text)) return undefined;
  const parts = Array.from(
    text.matchAll(/(\d+)([dhms]?)/g),
    ([, count, unit]) => Number(count) * SECONDS_IN[(unit || 's') as 's'],
  );
  return parts.reduce((sum, seconds) => sum + seconds);
}
