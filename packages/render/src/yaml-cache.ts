import { hashBytes } from '@brine/runtime';
import { deepCopy, LruCache, type Value } from '@brine/value';
import { parseYaml } from '@brine/value/yaml';

/** Counted in characters of YAML. The parsed form takes several times as much. */
const CAPACITY = 8 * 1024 * 1024;
/** So that a flood of tiny documents is bounded too. */
const ENTRY_OVERHEAD = 256;

const parsed = new LruCache<string, { value: Value }>(CAPACITY);

/** Most renders give the same text as the last one did. Each caller gets its own copy, which it may change. */
export function parseYamlCached(text: string, copy: (value: Value) => Value = deepCopy): Value {
  const entry = parsed.remember(hashBytes(text), () => ({ value: parseYaml(text) }), text.length + ENTRY_OVERHEAD);
  return copy(entry.value);
}
