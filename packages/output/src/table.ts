import { chain, Dict, isDict, joinPieces, type Pieces, slices, str, type Value } from '@brine/value';
import type { OutputOptions } from './options.ts';
import { Style } from './style.ts';
import { sortedKeys, textOf, withoutFirstBreak } from './text.ts';

const CELL_WIDTH = 50;

function heading(key: Value): string {
  const words = str(key).replaceAll('_', ' ').toLowerCase();
  return words.replace(/(?<!\p{L})\p{L}/gu, (letter) => letter.toUpperCase());
}

function* cellLines(text: Pieces): Generator<string> {
  let line: string | undefined;
  let word = '';
  for (const piece of chain(text, ['\n'])) {
    for (const token of piece.split(/([ \n])/)) {
      if (token !== ' ' && token !== '\n') {
        word += token;
        continue;
      }
      const fits = line !== undefined && line.length + word.length < CELL_WIDTH;
      if (line !== undefined && !fits) yield line;
      line = fits ? `${line} ${word}` : word;
      word = '';
      if (token === ' ') continue;
      yield line;
      line = undefined;
    }
  }
}

/** Python's `str.center`, which puts an odd space on the left only in an odd width. */
function center(text: string, width: number): string {
  const spare = width - text.length;
  return (' '.repeat((spare >> 1) + (spare & width & 1)) + text).padEnd(width);
}

function* rowsOf(items: Value[], style: Style): Generator<Generator<string>[]> {
  const cell = (value: Value): Generator<string> => cellLines(style.safePieces(textOf(value)));
  if (!items.every(isDict)) {
    for (const item of items) yield (Array.isArray(item) ? item : [item]).map(cell);
    return;
  }
  const all = new Dict();
  for (const item of items) for (const key of item.keys()) all.set(key, null);
  const keys = sortedKeys(all);
  yield keys.map((key) => cell(heading(key)));
  for (const item of items) yield keys.map((key) => cell(item.has(key) ? (item.get(key) as Value) : ''));
}

/** Goes through the rows twice, first for the widths, and so keeps none of them. */
function* grid(items: Value[], margin: string, style: Style): Generator<string> {
  if (items.length === 0) return;
  const widths: number[] = [];
  for (const row of rowsOf(items, style)) {
    for (const [column, cell] of row.entries()) {
      for (const line of cell) widths[column] = Math.max(widths[column] ?? 0, line.length);
    }
  }
  const rule = `\n${margin}${style.paint('gray', '-'.repeat(widths.reduce((sum, width) => sum + width + 3, 1)))}`;
  yield* slices(rule);
  for (const row of rowsOf(items, style)) {
    for (;;) {
      const lines = row.map((cell): string | undefined => cell.next().value);
      if (lines.every((line) => line === undefined)) break;
      const texts = widths.map((width, column) => center(lines[column] ?? '', width));
      yield* slices(`\n${margin}${style.paint('white', `| ${texts.join(' | ')} |`)}`);
    }
    yield* slices(rule);
  }
}

/** Draws each list in the data as a table, under the keys that lead to it. As in Salt, other values are not shown. */
export function table(data: Value, options: OutputOptions): Pieces {
  const style = new Style(options);
  const show = (value: Value, margin: string): Pieces => {
    if (Array.isArray(value)) return grid(value, `${margin}    `, style);
    if (!isDict(value)) return [];
    return joinPieces(sortedKeys(value), '', (key) => {
      const item = value.get(key) as Value;
      const title = `\n${margin}${style.paint('darkGray', str(key))}:\n${margin}${style.paint('darkGray', '----------')}`;
      return chain([title], show(item, Array.isArray(item) ? margin : `${margin}    `));
    });
  };
  return withoutFirstBreak(show(data, ''));
}
