import { Decoder, Encoder } from '@msgpack/msgpack';
import { decoding, MsgpackCursor } from './msgpack.ts';
import { CodecError, fromTree, LONG_TEXT, MAX_DEPTH, toTree } from './tree.ts';
import type { Value } from './value.ts';

export { CodecError, fromTree, toTree };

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

/** Values, and records that hold them, as msgpack. The one form in which they cross the wire and are stored. */
export function pack(data: unknown): Uint8Array {
  const bytes = encoder.encodeSharedRef(toTree(data));
  if (bytes.length <= REUSED_BUFFER_BYTES) return bytes.slice();
  // The caller keeps the large buffer, which the encoder would otherwise hold for good.
  encoder = newEncoder();
  return bytes;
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
