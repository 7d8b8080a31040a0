import { hashBytes, Shared } from '@brine/runtime';
import type { PartlyReadable, Wanted } from '@brine/targeting';
import { Dict, type Value } from '@brine/value';
import { Packed, pack, unpackValue } from '@brine/value/codec';
import { MsgpackCursor } from '@brine/value/msgpack';

/** A larger value is cut up, so that minions share the parts of it that they have in common. */
const PIECE_BYTES = 2048;
/** Cutting a level reads all that is below it. */
const MAX_LEVELS = 8;
const REMEMBERED_VALUES = 100;

/** Packed bytes, as Latin-1 text or in parts. Those of a mapping are its head, and then each key and value. */
type Piece = string | readonly Piece[];

/** V8 keeps one copy of each property name, and drops it when nothing refers to it. */
const interned = (text: string): string => Object.keys({ __proto__: null, [text]: 0 })[0] ?? text;
const largePieces = new Shared<readonly Piece[]>();

const sizeOf = (piece: Piece): number =>
  typeof piece === 'string' ? piece.length : piece.reduce((sum: number, part) => sum + sizeOf(part), 0);
const textOf = (piece: Piece): string => (typeof piece === 'string' ? piece : piece.map(textOf).join(''));
const bytesOf = (piece: Piece): Buffer => Buffer.from(textOf(piece), 'latin1');
const packedText = (value: Value): string => interned(Buffer.from(pack(value)).toString('latin1'));

function isSame(one: Piece, other: Piece | undefined): boolean {
  if (one === other) return true;
  if (typeof one === 'string' || typeof other !== 'object') return false;
  return one.length === other.length && one.every((part, at) => isSame(part, other[at]));
}

function share(bytes: Buffer, level: number): Piece {
  if (bytes.length <= PIECE_BYTES) return interned(bytes.toString('latin1'));
  return largePieces.get(hashBytes(bytes), () => {
    const cursor = new MsgpackCursor(bytes);
    return level < MAX_LEVELS && cursor.enterMapping() !== undefined
      ? cutMapping(bytes, level)
      : [bytes.toString('latin1')];
  });
}

function cutMapping(bytes: Uint8Array, level: number): Piece[] {
  const cursor = new MsgpackCursor(bytes);
  const entries = cursor.enterMapping() ?? 0;
  const head = interned(cursor.bytes.toString('latin1', 0, cursor.at));
  return Array.from({ length: 1 + 2 * entries }, (_, at) => (at === 0 ? head : share(cursor.item(), level + 1)));
}

/** A path with its keys packed, and what was last found at each place: most minions have the same there. */
interface Search {
  step: string;
  rest: string;
  below: Search | undefined;
  found: Map<Piece, Value>;
}

const searches = new WeakMap<Wanted, Search>();

function searchFor(wanted: Wanted): Search {
  const search = searches.get(wanted) ?? {
    step: packedText(wanted.step),
    rest: packedText(wanted.rest),
    below: wanted.below && searchFor(wanted.below),
    found: new Map(),
  };
  searches.set(wanted, search);
  return search;
}

/** Whether a packed key is short text. Any other may be what a path's text stands for, as `80` or `True`. */
const isShortText = (type: number): boolean => (type >= 0xa0 && type < 0xc0) || type === 0xd9;

/** The mapping that `parts` make, without the entries that the search cannot be about. */
function pick(parts: readonly Piece[], { step, rest, below, found }: Search): Dict {
  const picked = new Dict();
  const read = (piece: Piece, search?: Search): Value => {
    const value = found.get(piece) ?? narrow(piece, search);
    if (found.size < REMEMBERED_VALUES) found.set(piece, value);
    return value;
  };
  for (let at = 1; at < parts.length; at += 2) {
    const key = parts[at] as Piece;
    if (key === step) picked.set(read(key), read(parts[at + 1] as Piece, below));
    else if (key === rest || typeof key !== 'string' || !isShortText(key.charCodeAt(0)))
      picked.set(narrow(key), narrow(parts[at + 1] as Piece));
  }
  return picked;
}

function narrow(piece: Piece, search?: Search): Value {
  if (search && typeof piece !== 'string' && piece.length > 1) return pick(piece, search);
  return narrowPacked(bytesOf(piece), search);
}

/** As `pick`, within one piece. */
function narrowPacked(bytes: Buffer, search: Search | undefined): Value {
  const cursor = new MsgpackCursor(bytes);
  const entries = search && cursor.enterMapping();
  if (!search || entries === undefined) return unpackValue(bytes);
  const picked = new Dict();
  for (let left = entries; left > 0; left--) {
    const start = cursor.at;
    cursor.skip();
    const end = cursor.at;
    const is = (key: string): boolean => end - start === key.length && startsWith(bytes, start, key);
    const isStep = is(search.step);
    if (isStep || is(search.rest) || !isShortText(bytes[start] ?? 0))
      picked.set(
        unpackValue(bytes.subarray(start, end)),
        narrowPacked(cursor.item(), isStep ? search.below : undefined),
      );
    else cursor.skip();
  }
  return picked;
}

function startsWith(bytes: Buffer, start: number, text: string): boolean {
  for (let at = text.length - 1; at >= 0; at--) if (bytes[start + at] !== text.charCodeAt(at)) return false;
  return true;
}

/** A mapping that is kept for every minion. It stays packed, and what minions have in common is held once. */
export class CompactDict extends Packed implements PartlyReadable {
  readonly #parts: readonly Piece[];

  /** Takes a mapping, or what `pack` has made of one. */
  constructor(data: Dict | Uint8Array) {
    super();
    this.#parts = cutMapping(data instanceof Dict ? pack(data) : data, 0);
  }

  bytes(): Uint8Array {
    return bytesOf(this.#parts);
  }

  /** A copy that the caller may change. */
  unpack(): Dict {
    return unpackValue(this.bytes()) as Dict;
  }

  get(name: string): Value | undefined {
    const key = packedText(name);
    const at = this.#parts.findIndex((part, index) => index % 2 === 1 && part === key);
    return at < 0 ? undefined : narrow(this.#parts[at + 1] as Piece);
  }

  along(wanted: Wanted | undefined): Dict {
    return wanted ? pick(this.#parts, searchFor(wanted)) : this.unpack();
  }

  /** The order of keys counts. */
  equals(other: CompactDict | undefined): boolean {
    return other !== undefined && isSame(this.#parts, other.#parts);
  }

  /** At most how many bytes it takes where `other` is held already. */
  bytesBeside(other: CompactDict | undefined): number {
    const held = new Set(other === undefined ? [] : other.#parts);
    return this.#parts.reduce((sum: number, part) => sum + 8 + (held.has(part) ? 0 : sizeOf(part)), 0);
  }
}
