import { isDict, type Value } from './value.ts';

/** A text that is made as it is read, so that it need not fit in memory. No piece ends inside a character. */
export type Pieces = Generator<string> | readonly string[];

/** Even with every character escaped, a piece is small enough for the garbage collector's cheap path. */
export const PIECE_LENGTH = 16_384;
const ITEM_WEIGHT = 16;

/** Whether the text of a value is short enough to be made at once. */
export function isSmall(value: Value): boolean {
  let room = PIECE_LENGTH;
  const fits = (item: Value): boolean => {
    room -= ITEM_WEIGHT + (typeof item === 'string' || item instanceof Uint8Array ? item.length : 0);
    if (room < 0) return false;
    if (Array.isArray(item)) return item.every(fits);
    if (isDict(item)) for (const [key, inner] of item) if (!fits(key) || !fits(inner)) return false;
    return true;
  };
  return fits(value);
}

// Most texts are short, and starting a generator costs more than handling one. So an array stays an array.

export function slices(text: string): Pieces {
  if (text.length >= PIECE_LENGTH) return longSlices(text);
  return text === '' ? [] : [text];
}

function* longSlices(text: string): Generator<string> {
  for (let at = 0; at < text.length; ) {
    const last = at + PIECE_LENGTH - 1;
    const end = last + ((text.codePointAt(last) ?? 0) > 0xffff ? 2 : 1);
    yield text.slice(at, end);
    at = end;
  }
}

/** Each byte as the character of its number. */
export function* latin1Slices(bytes: Uint8Array): Generator<string> {
  for (let at = 0; at < bytes.length; at += PIECE_LENGTH) {
    yield Buffer.from(bytes.subarray(at, at + PIECE_LENGTH)).toString('latin1');
  }
}

export function mapPieces(pieces: Pieces, change: (piece: string) => string): Pieces {
  return Array.isArray(pieces) ? pieces.map((piece) => change(piece)) : mapLazily(pieces, change);
}

function* mapLazily(pieces: Pieces, change: (piece: string) => string): Generator<string> {
  for (const piece of pieces) yield change(piece);
}

export function* joinPieces<Item>(
  items: Iterable<Item>,
  separator: string,
  write: (item: Item, index: number) => Pieces,
): Generator<string> {
  let index = 0;
  for (const item of items) {
    if (index > 0) yield separator;
    yield* write(item, index++);
  }
}

export function chain(...parts: Pieces[]): Pieces {
  let text = '';
  for (const part of parts) {
    if (!Array.isArray(part)) return chainLazily(parts);
    for (const piece of part) text += piece;
  }
  return text.length < PIECE_LENGTH ? [text] : chainLazily(parts);
}

function* chainLazily(parts: Pieces[]): Generator<string> {
  for (const part of parts) yield* part;
}
