import { createHash, randomBytes } from 'node:crypto';
import { isInt, type Value, ValueError } from '@brine/value';
import { toBytes } from './text.ts';

const WORDS = 624;
const SHIFT = 397;

function seedWords(seed: Value): number[] {
  let number: bigint;
  if (isInt(seed)) number = BigInt(seed) < 0n ? -BigInt(seed) : BigInt(seed);
  else {
    const bytes = seed === null ? randomBytes(32) : toBytes(seed);
    number = BigInt(`0x${bytes.toString('hex')}${createHash('sha512').update(bytes).digest('hex')}`);
  }
  const words: number[] = [];
  do {
    words.push(Number(number & 0xffffffffn));
    number >>= 32n;
  } while (number > 0n);
  return words;
}

/**
 * The Mersenne Twister, seeded and drawn from as Python's `random` is. Trees derive cron minutes and the like from a
 * seed, and these must not move when a machine changes from Salt to Brine. Not for secrets.
 */
export class SeededRandom {
  readonly #state = new Uint32Array(WORDS);
  #next = 0;

  /** None gives an unpredictable sequence. */
  constructor(seed: Value) {
    const state = this.#state;
    const spread = (at: number, factor: number): number => Math.imul(this.#word(at) ^ (this.#word(at) >>> 30), factor);
    state[0] = 19650218;
    for (let at = 1; at < WORDS; at++) state[at] = spread(at - 1, 1812433253) + at;
    const key = seedWords(seed);
    let at = 1;
    const stir = (factor: number, added: number): void => {
      state[at] = (this.#word(at) ^ spread(at - 1, factor)) + added;
      if (++at === WORDS) {
        state[0] = this.#word(WORDS - 1);
        at = 1;
      }
    };
    for (let step = 0; step < Math.max(WORDS, key.length); step++) {
      stir(1664525, (key[step % key.length] ?? 0) + (step % key.length));
    }
    for (let step = 1; step < WORDS; step++) stir(1566083941, -at);
    state[0] = 0x80000000;
  }

  /** A whole number from 0 up to, but not including, `limit`. */
  below(limit: number): number {
    if (!(limit >= 1)) throw new ValueError('the range to choose from is empty');
    const bits = limit.toString(2).length;
    for (;;) {
      const drawn = bits <= 32 ? this.#draw() >>> (32 - bits) : this.#draw() + (this.#draw() >>> (64 - bits)) * 2 ** 32;
      if (drawn < limit) return drawn;
    }
  }

  sample<T>(items: readonly T[], size: number): T[] {
    if (size < 0 || size > items.length) throw new ValueError(`cannot take ${size} of ${items.length} items`);
    // Python draws in one of two ways, by which would take less memory, and the results differ.
    const poolLimit = 21 + (size > 5 ? 4 ** Math.ceil(Math.log(size * 3) / Math.log(4)) : 0);
    if (items.length > poolLimit) {
      const chosen = new Set<number>();
      while (chosen.size < size) chosen.add(this.below(items.length));
      return Array.from(chosen, (index) => items[index] as T);
    }
    const pool = [...items];
    return Array.from({ length: size }, () => {
      const index = this.below(pool.length);
      const item = pool[index] as T;
      pool[index] = pool.at(-1) as T;
      pool.pop();
      return item;
    });
  }

  #word(at: number): number {
    return this.#state[at % WORDS] ?? 0;
  }

  #draw(): number {
    const at = this.#next;
    this.#next = (at + 1) % WORDS;
    const joined = (this.#word(at) & 0x80000000) | (this.#word(at + 1) & 0x7fffffff);
    let word = this.#word(at + SHIFT) ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    this.#state[at] = word;
    word ^= word >>> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return (word ^ (word >>> 18)) >>> 0;
  }
}

/** Salt's `random.sample`, which seeds with the SHA-512 of the seed, in hex. */
export function sampleWithSeed(items: readonly Value[], size: number, seed: Value): Value[] {
  const digest = seed === null ? null : createHash('sha512').update(toBytes(seed)).digest('hex');
  return new SeededRandom(digest).sample(items, size);
}
