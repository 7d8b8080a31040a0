import { changesSince, type FileSource, type Reading } from '@brine/files';
import { revisionOf } from '@brine/protocol';
import { Shared } from '@brine/runtime';
import { LruCache } from '@brine/value';
import type { PackedPillar } from './packed.ts';

const CAPACITY_BYTES = 64 * 2 ** 20;
const ENTRY_BYTES = 500;
const READING_BYTES = 200;

interface Entry {
  pillar: PackedPillar;
  readings: Reading[];
}

/** Pillars that depend on nothing but their key and their files, in memory only. */
export class PillarCache {
  readonly #roots: FileSource;
  readonly #entries = new LruCache<string, Entry>(CAPACITY_BYTES);
  readonly #readings = new Shared<Reading[]>();
  #latest: Entry | undefined;

  constructor(roots: FileSource) {
    this.#roots = roots;
  }

  /** Only if everything that the render read is still as it was. */
  async get(key: string): Promise<PackedPillar | undefined> {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    // A file that cannot be read counts as changed, and the render says why.
    const firstChange = await changesSince(this.#roots, entry.readings)
      .next()
      .catch(() => undefined);
    if (firstChange?.done) return entry.pillar;
    this.#entries.delete(key);
    return undefined;
  }

  /** What an entry shares with the one before it does not count again. */
  set(key: string, pillar: PackedPillar, read: Reading[]): void {
    const readings = this.#readings.get(revisionOf(read), () => read);
    const bytes =
      ENTRY_BYTES +
      pillar.compact.bytesBeside(this.#latest?.pillar.compact) +
      pillar.allSecrets.reduce((sum, secret) => sum + secret.length, 0) +
      (readings === this.#latest?.readings ? 0 : readings.length * READING_BYTES);
    this.#latest = { pillar, readings };
    this.#entries.set(key, this.#latest, bytes);
  }

  clear(): void {
    this.#entries.clear();
    this.#latest = undefined;
  }
}
