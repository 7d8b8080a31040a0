import { compareText } from './compare.ts';
import { sortedIfComparable } from './order.ts';
import { chain, joinPieces, latin1Slices, type Pieces } from './pieces.ts';
import { brackets, repr, reprPieces } from './repr.ts';
import { type Dict, isDict, isNumber, typeName, type Value } from './value.ts';

export interface PformatOptions {
  indent?: number;
  width?: number;
}

/** Where a value starts, and how many columns the brackets and commas after it need. */
interface Room {
  column: number;
  reserved: number;
}

const LINE_ENDS = '\n\r\v\f\x1c-\x1e\x85\u2028\u2029';
const LINES = new RegExp(`[^${LINE_ENDS}]*(?:\r\n|[${LINE_ENDS}])|[^${LINE_ENDS}]+`, 'g');
const WORDS = /[^\s\x85]+[\s\x85]*|[\s\x85]+/g;

const columns = (text: string): number => text.length - (text.match(/[\udc00-\udfff]/g)?.length ?? 0);

/** Keys that cannot be compared are grouped by the name of their type. */
function sortedKeys(dict: Dict): Value[] {
  const kind = (key: Value): string => (isNumber(key) || typeof key === 'boolean' ? 'int' : typeName(key));
  const keys = [...dict.keys()];
  return [...new Set(keys.map(kind))].sort(compareText).flatMap((name) => {
    const group = keys.filter((key) => kind(key) === name);
    return sortedIfComparable(group) ?? group;
  });
}

function* matches(text: string, pattern: RegExp): Generator<string> {
  for (let at = 0; at < text.length; ) {
    pattern.lastIndex = at;
    const match = pattern.exec(text)?.[0] ?? text.slice(at);
    at += match.length;
    yield match;
  }
}

function* groupsOfFour(bytes: Uint8Array): Generator<string> {
  for (const slice of latin1Slices(bytes)) yield* matches(slice, /.{1,4}/gs);
}

/** Joins neighbouring words for as long as they fit. `length` is that of them all. */
function* pack(words: Pieces, length: number, fits: (text: string, isLast: boolean) => boolean): Generator<string> {
  let current = '';
  let left = length;
  for (const word of words) {
    left -= word.length;
    if (current && !fits(current + word, left === 0)) {
      yield current;
      current = '';
    }
    current += word;
  }
  yield current;
}

class Printer {
  readonly #indent: number;
  readonly #width: number;
  readonly #open = new Set<Value>();

  constructor({ indent = 1, width = 80 }: PformatOptions) {
    this.#indent = indent;
    this.#width = width;
  }

  *format(value: Value, room: Room): Generator<string> {
    const line = this.#lineWithin(value, room);
    if (line !== undefined) yield line;
    else if (this.#open.has(value)) yield recursion(value);
    else if (typeof value === 'string' || value instanceof Uint8Array) yield* this.#text(value, room);
    else if (isDict(value) || Array.isArray(value)) yield* this.#collection(value, room);
    else yield repr(value);
  }

  *#collection(value: Value[] | Dict, room: Room): Generator<string> {
    this.#open.add(value);
    const [opening, closing] = brackets(value);
    const column = room.column + this.#indent;
    const items = isDict(value) ? sortedKeys(value) : value;
    yield opening.padEnd(this.#indent);
    yield* joinPieces(items, `,\n${' '.repeat(column)}`, (item, index) => {
      const reserved = index === items.length - 1 ? room.reserved + closing.length : 1;
      if (!isDict(value)) return this.format(item, { column, reserved });
      const label = `${repr(item)}: `;
      return chain([label], this.format(value.get(item) as Value, { column: column + columns(label), reserved }));
    });
    yield closing;
    this.#open.delete(value);
  }

  /** The value on one line, if that fits. */
  #lineWithin(value: Value, { column, reserved }: Room): string | undefined {
    const free = this.#width - column - reserved;
    // A column holds two UTF-16 units at most.
    const line = this.#line(value, free * 2);
    return line !== undefined && (line.length <= free || columns(line) <= free) ? line : undefined;
  }

  /** Gives up as soon as the line is sure to be longer than `most`. */
  #line(value: Value, most: number): string | undefined {
    const isSized = typeof value === 'string' || value instanceof Uint8Array || Array.isArray(value);
    if (this.#open.has(value)) return recursion(value);
    if ((isDict(value) ? value.size : isSized ? value.length : 0) > most) return undefined;
    if (!isDict(value) && !Array.isArray(value)) return repr(value);
    this.#open.add(value);
    const items: string[] = [];
    let left = most;
    const isWhole = (isDict(value) ? sortedKeys(value) : value).every((item) => {
      const label = isDict(value) ? `${repr(item)}: ` : '';
      const text = this.#line(isDict(value) ? (value.get(item) as Value) : item, left - label.length - 2);
      if (text === undefined) return false;
      items.push(label + text);
      left -= label.length + text.length;
      return true;
    });
    this.#open.delete(value);
    return isWhole ? brackets(value).join(items.join(', ')) : undefined;
  }

  /** Long text becomes adjacent literals, which need parentheses when nothing else encloses them. */
  *#text(value: string | Uint8Array, outer: Room): Generator<string> {
    const margin = this.#open.size === 0 ? 1 : 0;
    const column = outer.column + margin;
    const fits = (literal: Value, isLast: boolean): boolean =>
      this.#lineWithin(literal, { column, reserved: isLast ? outer.reserved + margin : 0 }) !== undefined;
    const literals = (): Generator<Value> =>
      typeof value === 'string' ? textLiterals(value, fits) : byteLiterals(value, fits);
    const [, second] = literals();
    if (typeof value === 'string' ? second === undefined : value.length <= 4) return yield* reprPieces(value);
    if (margin) yield '(';
    yield* joinPieces(literals(), `\n${' '.repeat(column)}`, reprPieces);
    if (margin) yield ')';
  }
}

type Fits = (literal: Value, isLast: boolean) => boolean;

const recursion = (value: Value): string => `<Recursion on ${typeName(value)}>`;

function* textLiterals(text: string, fits: Fits): Generator<string> {
  let left = text.length;
  for (const line of matches(text, LINES)) {
    left -= line.length;
    yield* pack(matches(line, WORDS), line.length, (words, isLast) => fits(words, isLast && left === 0));
  }
}

function* byteLiterals(bytes: Uint8Array, fits: Fits): Generator<Uint8Array> {
  const literal = (text: string): Uint8Array => Buffer.from(text, 'latin1');
  const groupsFit = (text: string, isLast: boolean): boolean => fits(literal(text), isLast && bytes.length % 4 > 0);
  for (const text of pack(groupsOfFour(bytes), bytes.length, groupsFit)) yield literal(text);
}

export function pformatPieces(value: Value, options: PformatOptions = {}): Pieces {
  return new Printer(options).format(value, { column: 0, reserved: 0 });
}

/** Python's `pprint.pformat`. */
export function pformat(value: Value, options: PformatOptions = {}): string {
  return [...pformatPieces(value, options)].join('');
}
