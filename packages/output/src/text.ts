import { isUtf8 } from 'node:buffer';
import {
  compareText,
  type Dict,
  PIECE_LENGTH,
  type Pieces,
  sortedIfComparable,
  str,
  strPieces,
  type Value,
} from '@brine/value';

const OTHER_LINE_ENDS = new RegExp(`\r\n|[${'\r\v\f\x1c-\x1e\x85\u2028\u2029'}]`, 'g');

/** What goes around each line. */
interface Frame {
  start: string;
  /** For the first line, where that differs. */
  firstStart?: string;
  end?: string;
  /** Applied to any part of the text. It must leave line breaks alone. */
  clean?(text: string): string;
}

/** The lines of Python's `str.splitlines`, each in a frame and without its own line break. */
export function* framedLines(text: Pieces, { start, firstStart = start, end = '', clean }: Frame): Generator<string> {
  let nextStart = firstStart;
  let isInLine = false;
  let isAfterReturn = false;
  for (const piece of text) {
    if (piece === '') continue;
    const rest = isAfterReturn && piece[0] === '\n' ? piece.slice(1) : piece;
    isAfterReturn = piece.endsWith('\r');
    if (rest === '') continue;
    const lines = rest.replace(OTHER_LINE_ENDS, '\n');
    const isEnded = lines.endsWith('\n');
    const body = isEnded ? lines.slice(0, -1) : lines;
    const framed = (clean ? clean(body) : body).split('\n').join(end + start);
    yield (isInLine ? '' : nextStart) + framed + (isEnded ? end : '');
    nextStart = start;
    isInLine = !isEnded;
  }
  if (isInLine) yield end;
}

/** Turns lines that each start with a line break into lines that are joined by them. */
export function* withoutFirstBreak(lines: Pieces): Generator<string> {
  let isFirst = true;
  for (const piece of lines) {
    yield isFirst ? piece.slice(1) : piece;
    isFirst &&= piece === '';
  }
}

/** Joins short pieces. */
export function* gathered(text: Pieces): Generator<string> {
  let batch = '';
  for (const piece of text) {
    batch += piece;
    if (batch.length < PIECE_LENGTH) continue;
    yield batch;
    batch = '';
  }
  if (batch) yield batch;
}

/** Without the white space at its end. `ending` follows if anything is left. */
export function* trimmed(text: Pieces, ending = ''): Generator<string> {
  let blanks: string[] = [];
  let isEmpty = true;
  for (const piece of gathered(text)) {
    const body = piece.trimEnd();
    if (body) {
      yield* blanks;
      yield body;
      blanks = [];
      isEmpty = false;
    }
    const blank = piece.slice(body.length);
    // A long run of empty lines is the same piece over and over, and is kept once.
    if (blank) blanks.push(blanks.slice(-1).find((last) => last === blank) ?? blank);
  }
  if (!isEmpty) yield ending;
}

/** Python's `str`, except that bytes which hold UTF-8 are shown as that text. */
export function textOf(value: Value): Pieces {
  const isText = value instanceof Uint8Array && isUtf8(value);
  return strPieces(isText ? Buffer.from(value.buffer, value.byteOffset, value.length).toString() : value);
}

/** Keys of mixed types are sorted as text. */
export function sortedKeys(dict: Dict): Value[] {
  return sortedIfComparable(dict.keys()) ?? [...dict.keys()].sort((a, b) => compareText(str(a), str(b)));
}

/** Python's `%.Nf`, which rounds an exact half to the even digit where `toFixed` rounds it up. */
export function fixed(value: number, digits: number): string {
  const isHalf = (value * 2 ** (digits + 1)) % 2 === 1;
  const scale = 10 ** digits;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(digits);
}
