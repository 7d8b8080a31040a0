import { asInteger, binder, checkItemCount, define, Generator, toList } from '@brine/jinja';
import { truthy, tuple, type Value, ValueError } from '@brine/value';
import type { Callables } from '../host.ts';
import { repeatable } from '../repeatable.ts';

interface Arrangement {
  length: number;
  /** The items that may stand at a position. */
  pool(position: number): Value[];
  /** By how much a position multiplies the number of rows, so that too many are refused before any is made. */
  factor(position: number): number;
  /** Whether the item with this index may follow those of `row`. */
  allows(row: number[], next: number): boolean;
}

function arrange({ length, pool, factor, allows }: Arrangement): Value {
  if (length < 0) throw new ValueError('the length cannot be negative');
  checkItemCount(length);
  const count = Array.from({ length }, (_, position) => factor(position)).reduce((total, next) => total * next, 1);
  if (!(count >= 0.5)) return new Generator([]);
  checkItemCount(count * length);
  let rows: number[][] = [[]];
  for (let position = 0; position < length; position++) {
    const indices = [...pool(position).keys()];
    rows = rows.flatMap((row) => indices.filter((next) => allows(row, next)).map((next) => [...row, next]));
  }
  return new Generator(rows.map((row) => tuple(row.map((index, position) => pool(position)[index] ?? null))));
}

function zip(sequences: Value[], length: (...sizes: number[]) => number, fill: Value): Value {
  const lists = sequences.map(toList);
  const rows = { length: length(...lists.map((list) => list.length)) };
  return new Generator(
    Array.from(rows, (_, at) => tuple(lists.map((list) => (at < list.length ? (list[at] ?? null) : fill)))),
  );
}

const readFill = binder('fillvalue?');
const readRepeat = binder('repeat?');

export const combinatoricFilters: Callables = repeatable({
  zip: define('first, *', (...sequences) => zip(sequences, Math.min, null)),
  zip_longest: (sequences, kwargs) => zip(sequences, Math.max, readFill([], kwargs)[0] ?? null),
  compress: define('data, selectors', (data, selectors) => {
    const keep = toList(selectors);
    return new Generator(toList(data).filter((_, at) => truthy(keep[at])));
  }),
  product(sequences, kwargs) {
    const lists = sequences.map(toList);
    const pool = (position: number): Value[] => lists[position % lists.length] ?? [];
    const length = lists.length * asInteger(readRepeat([], kwargs)[0] ?? 1);
    return arrange({ length, pool, factor: (position) => pool(position).length, allows: () => true });
  },
  permutations: define('iterable, r?', (value, size = null) => {
    const items = toList(value);
    return arrange({
      length: size === null ? items.length : asInteger(size),
      pool: () => items,
      factor: (position) => items.length - position,
      allows: (row, next) => !row.includes(next),
    });
  }),
  combinations: define('iterable, r', (value, size) => {
    const items = toList(value);
    const length = asInteger(size);
    return arrange({
      length,
      pool: () => items,
      factor: (position) => (items.length - position) / (position + 1),
      allows: (row, next) => next > (row.at(-1) ?? -1) && items.length - next >= length - row.length,
    });
  }),
  combinations_with_replacement: define('iterable, r', (value, size) => {
    const items = toList(value);
    return arrange({
      length: asInteger(size),
      pool: () => items,
      factor: (position) => (items.length + position) / (position + 1),
      allows: (row, next) => next >= (row.at(-1) ?? 0),
    });
  }),
});
