// Values as JSON, which is all that a bare Python reads. The other side is python/brine/codec.py.
import { Dict, float, HostObject, int, isDict, isFloat, isTuple, toNumber, tuple, type Value } from '@brine/value';

export function encode(value: Value | undefined): unknown {
  if (typeof value === 'string') return value;
  if (value instanceof HostObject) return value.str();
  if (typeof value === 'bigint') return ['int', String(value)];
  if (isFloat(value)) return ['float', Object.is(toNumber(value), -0) ? '-0' : String(toNumber(value))];
  if (value instanceof Uint8Array) return ['bytes', Buffer.from(value).toString('base64')];
  if (Array.isArray(value)) return [isTuple(value) ? 'tuple' : 'list', value.map(encode)];
  if (isDict(value)) return [value.ordered ? 'ordered' : 'dict', Array.from(value, (pair) => pair.map(encode))];
  return value ?? null;
}

export function decode(tree: unknown): Value {
  if (!Array.isArray(tree)) return tree as Value;
  const [tag, content] = tree;
  if (tag === 'int') return int(BigInt(content));
  if (tag === 'float') return float(Number(content));
  if (tag === 'bytes') return new Uint8Array(Buffer.from(content, 'base64'));
  if (tag === 'list') return content.map(decode);
  if (tag === 'tuple') return tuple(content.map(decode));
  const pairs = content.map((pair: unknown[]) => pair.map(decode));
  return tag === 'ordered' ? Dict.ordered(pairs) : new Dict(pairs);
}

/** Makes `original` like `changed`, and keeps the identity of the lists and mappings in it that are still there. */
export function updateInPlace(original: Value | undefined, changed: Value): Value {
  if (isDict(original) && isDict(changed)) {
    const before = original.copy();
    original.clear();
    for (const [key, item] of changed) original.set(key, updateInPlace(before.get(key), item));
    return original;
  }
  if (!Array.isArray(original) || !Array.isArray(changed) || isTuple(original)) return changed;
  original.length = 0;
  for (const item of changed) original.push(item);
  return original;
}
