import { str } from './repr.ts';
import { Dict, HostObject, isDict, isTuple, tuple, type Value, WholeFloat } from './value.ts';

/**
 * A value that may be written with object literals. Use those for keys fixed in the source only: an object reorders
 * numeric keys and mishandles `__proto__`, so keys that come from data belong in a Dict.
 */
export type Plain = Value | readonly Plain[] | PlainRecord;
export type PlainRecord = { readonly [key: string]: Plain | undefined };

/** Leaves out the fields that are `undefined`. */
export function dict(record: PlainRecord = {}): Dict {
  const result = new Dict();
  for (const [key, value] of Object.entries(record)) if (value !== undefined) result.set(key, toValue(value));
  return result;
}

/** Turns object literals into Dicts. What is a value already keeps its identity. */
export function toValue(plain: Plain): Value {
  if (typeof plain !== 'object' || plain === null) return plain;
  if (Array.isArray(plain)) {
    const items = plain.map(toValue);
    return items.every((item, index) => Object.is(item, plain[index])) ? plain : items;
  }
  if (isDict(plain) || plain instanceof WholeFloat || plain instanceof Uint8Array || plain instanceof HostObject) {
    return plain;
  }
  return dict(plain as PlainRecord);
}

/** Ordinary JavaScript data, for schema checks and test assertions. Loses key types and the `.0` of a float. */
export function toJs(value: Value): unknown {
  if (Array.isArray(value)) return value.map(toJs);
  if (isDict(value)) return Object.fromEntries(Array.from(value, ([key, item]) => [str(key), toJs(item)]));
  return value instanceof WholeFloat ? value.value : value;
}

/** Copies every list and dict, so that a template cannot change what is cached. */
export function deepCopy<T extends Value>(value: T): T;
export function deepCopy(value: Value): Value {
  if (Array.isArray(value)) {
    const items = value.map(deepCopy);
    return isTuple(value) ? tuple(items) : items;
  }
  if (!isDict(value)) return value;
  const copy = new Dict();
  copy.ordered = value.ordered;
  for (const [key, item] of value) copy.set(key, deepCopy(item));
  return copy;
}

/** A value as it arrives over Salt's network: tuples are lists, and no dict is an OrderedDict. */
export function asTransmitted<T extends Value>(value: T): T;
export function asTransmitted(value: Value): Value {
  if (Array.isArray(value)) return value.map(asTransmitted);
  if (!isDict(value)) return value;
  const sent = new Dict();
  for (const [key, item] of value) sent.set(key, asTransmitted(item));
  return sent;
}
