import { BrineError, Dict, float, HostObject, int, isTuple, tuple, type Value, WholeFloat } from './value.ts';

/** Data that cannot be sent or stored, or bytes that are not such data. */
export class CodecError extends BrineError {}

export const MAX_DEPTH = 600;

// These numbers are part of the wire protocol and of every stored format.
const LIST = 0;
const TUPLE = 1;
export const DICT = 2;
export const ORDERED_DICT = 3;
const WHOLE_FLOAT = 4;
const BIG_INT = 5;
export const LONG_TEXT = 6;

/** From here on, Node converts text to bytes much faster than the msgpack library does. */
const LONG_TEXT_LENGTH = 4096;
const MAX_INT_DIGITS = 100_000;

export function deeper(depth: number): number {
  if (depth >= MAX_DEPTH) throw new CodecError(`The data nests more than ${MAX_DEPTH} deep, or holds itself`);
  return depth + 1;
}

/** Data that is held in its packed form. `pack` takes that over as it is, so it arrives as what `unpack` gives. */
export abstract class Packed {
  abstract bytes(): Uint8Array;
  abstract unpack(): unknown;
}

/**
 * Rewrites values, and records that hold them, in the few types that msgpack and worker messages keep intact.
 * Every array in the tree starts with a tag that says what it stands for.
 */
export function toTree(data: unknown, depth = 0, splice?: (bytes: Uint8Array) => unknown): unknown {
  if (typeof data === 'string') return data.length < LONG_TEXT_LENGTH ? data : [LONG_TEXT, Buffer.from(data)];
  if (typeof data === 'bigint') return [BIG_INT, String(data)];
  if (typeof data !== 'object' || data === null || data instanceof Uint8Array) return data ?? null;
  if (data instanceof WholeFloat) return [WHOLE_FLOAT, Object.is(data.value, -0) ? '-0' : String(data.value)];
  if (data instanceof HostObject) throw new CodecError(`A value of type ${data.typeName} cannot be sent or stored`);
  const below = deeper(depth);
  if (data instanceof Dict) {
    const tree: unknown[] = [data.ordered ? ORDERED_DICT : DICT];
    for (const [key, item] of data) tree.push(toTree(key, below), toTree(item, below));
    return tree;
  }
  if (Array.isArray(data)) {
    const tree: unknown[] = [isTuple(data) ? TUPLE : LIST];
    for (const item of data) tree.push(toTree(item, below, splice));
    return tree;
  }
  if (data instanceof Packed) return splice ? splice(data.bytes()) : toTree(data.unpack(), depth);
  const record: Record<string, unknown> = {};
  for (const key of Object.keys(data)) {
    const item = (data as Record<string, unknown>)[key];
    if (item !== undefined) record[key] = toTree(item, below, splice);
  }
  return record;
}

function dictFrom(tree: unknown[], depth: number): Dict {
  if (tree.length % 2 === 0) throw new CodecError('A mapping has a key without a value');
  const dict = new Dict();
  dict.ordered = tree[0] === ORDERED_DICT;
  for (let at = 1; at < tree.length; at += 2) {
    dict.set(fromTree(tree[at], depth, true) as Value, fromTree(tree[at + 1], depth, true) as Value);
  }
  return dict;
}

function fromTagged(tree: unknown[], depth: number, valuesOnly: boolean): unknown {
  const [tag, content] = tree;
  if (tag === LIST) return tree.slice(1).map((item) => fromTree(item, depth, valuesOnly));
  if (tag === TUPLE) return tuple(tree.slice(1).map((item) => fromTree(item, depth, true) as Value));
  if (tag === DICT || tag === ORDERED_DICT) return dictFrom(tree, depth);
  if (tag === LONG_TEXT && content instanceof Uint8Array) {
    return Buffer.from(content.buffer, content.byteOffset, content.length).toString();
  }
  if (typeof content === 'string') {
    if (tag === WHOLE_FLOAT) return float(Number(content));
    if (tag === BIG_INT && content.length <= MAX_INT_DIGITS && /^-?\d+$/.test(content)) return int(BigInt(content));
  }
  throw new CodecError('The data holds a value of an unknown kind');
}

/** Undoes `toTree`. Whatever the input, a Dict or tuple in the result holds nothing but values. */
export function fromTree(tree: unknown, depth = 0, valuesOnly = false): unknown {
  if (typeof tree !== 'object' || tree === null || tree instanceof Uint8Array) return tree;
  const below = deeper(depth);
  if (Array.isArray(tree)) return fromTagged(tree, below, valuesOnly);
  if (valuesOnly) throw new CodecError('The data holds a record where a value belongs');
  // A spread makes own fields, so `__proto__` is set like any other.
  const record: Record<string, unknown> = { ...tree };
  for (const key of Object.keys(record)) record[key] = fromTree(record[key], below);
  return record;
}
