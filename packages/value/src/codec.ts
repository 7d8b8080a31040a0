import { Decoder, Encoder, ExtData } from '@msgpack/msgpack';
import { decoding, MsgpackCursor } from './msgpack.ts';
import { CodecError, fromTree, LONG_TEXT, MAX_DEPTH, Packed, toTree } from './tree.ts';
import type { Value } from './value.ts';

export { CodecError, fromTree, Packed, toTree };

/** The library allocates whatever length an array claims, so a few kilobytes of false claims could take gigabytes. */
function checkLengths(bytes: Uint8Array): void {
  const cursor = new MsgpackCursor(bytes);
  for (let owed = 1; owed > 0; owed--) {
    if (owed > bytes.length - cursor.at) throw new CodecError('The data is cut short');
    owed += cursor.step();
  }
}

const REUSED_BUFFER_BYTES = 1024 * 1024;
const newEncoder = (): Encoder => new Encoder({ maxDepth: MAX_DEPTH + 3 });
let encoder = newEncoder();
const decoder = new Decoder();

/** What the library writes for an extension without content. */
const PLACEHOLDER_BYTES = 6;
/** The levels of a message around a packed part. */
const PART_DEPTH = 4;

function packAt(data: unknown, depth: number, isKept = true): Uint8Array {
  const parts: { end: number; bytes: Uint8Array }[] = [];
  // The library cannot take over packed bytes, but it tells where it has put an extension.
  const placeholder = (bytes: Uint8Array): ExtData =>
    new ExtData(0, (end) => {
      parts.push({ end, bytes });
      return new Uint8Array();
    });
  const tree = toTree(data, depth, placeholder);
  const bytes = encoder.encodeSharedRef(tree);
  const isLarge = bytes.length > REUSED_BUFFER_BYTES;
  // The caller keeps the large buffer, which the encoder would otherwise hold for good.
  if (isLarge) encoder = newEncoder();
  if (parts.length === 0) return isLarge || !isKept ? bytes : bytes.slice();
  const pieces = parts.flatMap((part, at) => [
    bytes.subarray(parts[at - 1]?.end ?? 0, part.end - PLACEHOLDER_BYTES),
    part.bytes,
  ]);
  return Buffer.concat([...pieces, bytes.subarray(parts.at(-1)?.end)]);
}

/** Values, and records that hold them, as msgpack. The one form in which they cross the wire and are stored. */
export const pack = (data: unknown): Uint8Array => packAt(data, 0);

/** Saves a copy, but the bytes hold only until anything else is packed. */
export const packBriefly = (data: unknown): Uint8Array => packAt(data, 0, false);

/** For a `Packed`. It refuses what would nest too deeply inside a message. */
export const packPart = (data: unknown): Uint8Array => packAt(data, PART_DEPTH);

/** Unpacks a record, apart from one field, which is given as its bytes. */
export function unpackExcept(bytes: Uint8Array, field: string): Record<string, unknown> {
  return decoding(() => {
    const cursor = new MsgpackCursor(bytes);
    const record: Record<string, unknown> = {};
    for (let owed = cursor.step(); owed > 0; owed -= 2) {
      const name = String(unpack(cursor.item()));
      record[name] = name === field ? cursor.item() : unpack(cursor.item());
    }
    return record;
  });
}

/** What `pack` would put before `size` bytes of UTF-8, for text that is too long to pass to it. */
export function longTextHead(size: number): Uint8Array {
  const pair = 0x92;
  const bin32 = 0xc6;
  const head = Buffer.from([pair, LONG_TEXT, bin32, 0, 0, 0, 0]);
  head.writeUInt32BE(size, 3);
  return head;
}

function decode(bytes: Uint8Array, valuesOnly: boolean): unknown {
  return decoding(() => {
    checkLengths(bytes);
    return fromTree(decoder.decode(bytes), 0, valuesOnly);
  });
}

/** Throws nothing but CodecError, whatever the bytes are. */
export const unpack = (bytes: Uint8Array): unknown => decode(bytes, false);
export const unpackValue = (bytes: Uint8Array): Value => decode(bytes, true) as Value;
