import { changesSince, type FileSource, type Reading } from '@brine/files';
import type { CompiledPillar } from '@brine/sdk';
import { LruCache } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';

const CAPACITY_BYTES = 64 * 2 ** 20;

interface Entry {
  pillar: CompiledPillar;
  readings: Reading[];
}

/** Pillars that depend on nothing but their key and their files, in memory only. Each caller gets its own copy. */
export class PillarCache {
  readonly #roots: FileSource;
  readonly #packed = new LruCache<string, Uint8Array>(CAPACITY_BYTES);

  constructor(roots: FileSource) {
    this.#roots = roots;
  }

  /** Only if everything that the render read is still as it was. */
  async get(key: string): Promise<CompiledPillar | undefined> {
    const packed = this.#packed.get(key);
    if (!packed) return undefined;
    const { pillar, readings } = unpack(packed) as Entry;
    // A file that cannot be read counts as changed, and the render says why.
    const firstChange = await changesSince(this.#roots, readings)
      .next()
      .catch(() => undefined);
    if (firstChange?.done) return pillar;
    this.#packed.delete(key);
    return undefined;
  }

  set(key: string, entry: Entry): void {
    const packed = pack(entry);
    this.#packed.set(key, packed, packed.length);
  }

  clear(): void {
    this.#packed.clear();
  }
}
