import { hashBytes } from '@brine/runtime';
import { deepCopy, LruCache, type Value } from '@brine/value';
import { parseYaml } from '@brine/value/yaml';

/** Counted in characters of YAML. The parsed form takes several times as much. */
const CAPACITY = 8 * 1024 * 1024;
/** So that a flood of tiny documents is bounded too. */
const ENTRY_OVERHEAD = 256;

/** What a fleet's pillars give for one minion only passes through this much, and displaces nothing else. */
const NEWCOMERS_CAPACITY = 512 * 1024;
const REMEMBERED_HASHES = 1000;

type Parsed = { value: Value };

const parsed = new LruCache<string, Parsed>(CAPACITY);
let newcomers: { parsed: LruCache<string, Parsed>; hashes: LruCache<string, true> } | undefined;

/** For a thread that renders for many minions. It then keeps a text for long only when it has come up twice. */
export function expectOneOffYaml(): void {
  newcomers ??= { parsed: new LruCache(NEWCOMERS_CAPACITY), hashes: new LruCache(REMEMBERED_HASHES) };
}

/** Most renders give the same text as the last one did. Each caller gets its own copy, which it may change. */
export function parseYamlCached(text: string, copy: (value: Value) => Value = deepCopy): Value {
  const hash = hashBytes(text);
  const entry = parsed.get(hash) ?? newcomers?.parsed.get(hash) ?? { value: parseYaml(text) };
  if (!parsed.has(hash)) {
    const cache = !newcomers || newcomers.hashes.has(hash) ? parsed : newcomers.parsed;
    cache.set(hash, entry, text.length + ENTRY_OVERHEAD);
    newcomers?.hashes.set(hash, true);
  }
  return copy(entry.value);
}
