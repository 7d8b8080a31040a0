import { decode, encode } from '@msgpack/msgpack';
import { messageOf } from './diagnostics.ts';
import { CodecError, DICT, deeper, ORDERED_DICT } from './tree.ts';
import { Dict, float, HostObject, int, isDict, isFloat, type Value, WholeFloat } from './value.ts';

// Msgpack as other programs know it. The library does the scalars, but would lose `1.0` and the type and order of keys.

const FIXED_MAP = 0x80;
const FIXED_ARRAY = 0x90;
const FLOAT_32 = 0xca;
const FLOAT_64 = 0xcb;
const ARRAY_32 = 0xdd;
const MAP_32 = 0xdf;

/** The bytes after the type byte, for each type of a fixed size from 0xca to 0xd3. */
const NUMBER_SIZES = [4, 8, 1, 2, 4, 8, 1, 2, 4, 8];
/** For the types with a length field: its size, and how many items each unit of length stands for. */
const SIZED_TYPES = new Map<number, [field: number, items: number]>([
  [0xc4, [1, 0]],
  [0xc5, [2, 0]],
  [0xc6, [4, 0]],
  [0xd9, [1, 0]],
  [0xda, [2, 0]],
  [0xdb, [4, 0]],
  [0xdc, [2, 1]],
  [0xdd, [4, 1]],
  [0xde, [2, 2]],
  [0xdf, [4, 2]],
]);

/** How many bytes after this type byte hold a length. */
export const lengthFieldOf = (type: number): number => SIZED_TYPES.get(type)?.[0] ?? 0;

/** Steps through msgpack without building anything. */
export class MsgpackCursor {
  readonly bytes: Buffer;
  at = 0;

  constructor(bytes: Uint8Array) {
    this.bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Passes a scalar or the head of a collection, and gives the number of items that belong to it. */
  step(): number {
    const type = this.bytes[this.at++];
    if (type === undefined) throw new CodecError('The data is cut short');
    if (type < FIXED_MAP || type >= 0xe0 || (type >= 0xc0 && type <= 0xc3)) return 0;
    if (type < FIXED_ARRAY) return 2 * (type - FIXED_MAP);
    if (type < 0xa0) return type - FIXED_ARRAY;
    if (type < 0xc0) this.at += type - 0xa0;
    else if (type >= FLOAT_32 && type <= 0xd3) this.at += NUMBER_SIZES[type - FLOAT_32] as number;
    else {
      const [field, items] = SIZED_TYPES.get(type) ?? [];
      if (field === undefined) throw new CodecError('The data uses a msgpack extension');
      const length = this.bytes.readUIntBE(this.at, field);
      this.at += items ? field : field + length;
      return (items ?? 0) * length;
    }
    return 0;
  }

  /** Passes an item with all that it holds. */
  skip(): void {
    for (let owed = 1; owed > 0; owed--) owed += this.step();
  }

  /** As `skip`, and gives the bytes. */
  item(): Buffer {
    const start = this.at;
    this.skip();
    return this.bytes.subarray(start, this.at);
  }

  /** In a value that `pack` wrote: passes the head of a Dict and gives its size, or `undefined` for anything else. */
  enterMapping(): number | undefined {
    const items = this.step();
    const tag = items > 0 ? this.bytes[this.at++] : undefined;
    return tag === DICT || tag === ORDERED_DICT ? (items - 1) / 2 : undefined;
  }
}

/** Turns whatever `read` throws into a CodecError. */
export function decoding<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw cause instanceof CodecError ? cause : new CodecError(`The data is malformed: ${messageOf(cause)}`, { cause });
  }
}

function head(count: number, fixedType: number, longType: number): Uint8Array {
  if (count < 16) return Uint8Array.of(fixedType + count);
  const size = count < 0x10000 ? 2 : 4;
  const bytes = Buffer.alloc(1 + size, size === 2 ? longType - 1 : longType);
  bytes.writeUIntBE(count, 1, size);
  return bytes;
}

function scalar(value: Exclude<Value, Dict | Value[]>): Uint8Array {
  if (value instanceof HostObject) throw new CodecError(`A value of type ${value.typeName} has no msgpack form`);
  if (typeof value === 'bigint' && (value >= 2n ** 64n || value < -(2n ** 63n))) {
    throw new CodecError('An integer of more than 64 bits has no msgpack form');
  }
  const options = {
    useBigInt64: typeof value === 'bigint',
    forceIntegerToFloat: isFloat(value),
    initialBufferSize: 16,
  };
  return encode(value instanceof WholeFloat ? value.value : value, options);
}

function write(value: Value, parts: Uint8Array[], depth: number): void {
  if (isDict(value)) {
    parts.push(head(value.size, FIXED_MAP, MAP_32));
    for (const entry of value) for (const item of entry) write(item, parts, deeper(depth));
  } else if (Array.isArray(value)) {
    parts.push(head(value.length, FIXED_ARRAY, ARRAY_32));
    for (const item of value) write(item, parts, deeper(depth));
  } else parts.push(scalar(value));
}

/** Reads the item at the cursor if another program writes it in a way of its own, and otherwise leaves it. */
type Dialect = (cursor: MsgpackCursor) => Value | undefined;

function read(cursor: MsgpackCursor, depth: number, dialect?: Dialect): Value {
  const own = dialect?.(cursor);
  if (own !== undefined) return own;
  const start = cursor.at;
  const type = cursor.bytes[start] ?? 0;
  let owed = cursor.step();
  if (type >> 4 === FIXED_MAP >> 4 || type === MAP_32 - 1 || type === MAP_32) {
    const dict = new Dict();
    for (; owed > 0; owed -= 2) dict.set(read(cursor, deeper(depth), dialect), read(cursor, deeper(depth), dialect));
    return dict;
  }
  if (type >> 4 === FIXED_ARRAY >> 4 || type === ARRAY_32 - 1 || type === ARRAY_32) {
    const list: Value[] = [];
    for (; owed > 0; owed--) list.push(read(cursor, deeper(depth), dialect));
    return list;
  }
  const value = decode(cursor.bytes.subarray(start, cursor.at), { useBigInt64: true }) as Value;
  if (type === FLOAT_32 || type === FLOAT_64) return float(value as number);
  return typeof value === 'bigint' ? int(value) : value;
}

export function dumpMsgpack(value: Value): Uint8Array {
  const parts: Uint8Array[] = [];
  write(value, parts, 0);
  return Buffer.concat(parts);
}

/** Throws nothing but CodecError, whatever the bytes are. */
export function parseMsgpack(bytes: Uint8Array, dialect?: Dialect): Value {
  const cursor = new MsgpackCursor(bytes);
  const value = decoding(() => read(cursor, 0, dialect));
  if (cursor.at < bytes.length) throw new CodecError('The data goes on after its value');
  return value;
}
