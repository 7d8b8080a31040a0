import { isDict, repr, str, type Value } from '@brine/value';
import { checkItemCount, checkTextSize } from '../limits.ts';

/** What Python's `str.isspace` accepts, for use inside a character class. */
export const SPACE = '\\t-\\r\\x1c-\\x20\\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000';

const ONE_SPACE = new RegExp(`[${SPACE}]`);
const SURROGATE = /[\ud800-\udfff]/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: Python ends a line at each of these
const LINE_END = /\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]/g;
const WORTH_REMEMBERING = 128;
const REMEMBERED = 4;

let recent: { text: string; points: string | string[] }[] = [];

/**
 * The text, indexed by code point: itself where each is one UTF-16 unit, and otherwise an array.
 * The last few long texts are remembered, or a loop over the indices of one would take quadratic time.
 */
export function codePoints(text: string): string | string[] {
  const known = text.length < WORTH_REMEMBERING ? undefined : recent.find((entry) => entry.text === text);
  if (known) return known.points;
  const points = SURROGATE.test(text) ? Array.from(text) : text;
  if (text.length >= WORTH_REMEMBERING) recent = [{ text, points }, ...recent.slice(0, REMEMBERED - 1)];
  return points;
}

export function forgetRecentTexts(): void {
  recent = [];
}

export function textLength(text: string): number {
  return codePoints(text).length;
}

/** The code points from `start` up to `end`. */
export function substring(text: string, start: number, end?: number): string {
  const part = codePoints(text).slice(start, end);
  return typeof part === 'string' ? part : part.join('');
}

export function isSpace(character: string): boolean {
  return ONE_SPACE.test(character);
}

export type Side = 'left' | 'right' | 'both';

/** Removes white space, or any of `characters`. */
export function strip(text: string, side: Side, characters?: string): string {
  const points = characters === undefined ? text : codePoints(text);
  const unwanted = characters === undefined ? undefined : new Set(characters);
  const goes = (at: number): boolean => unwanted?.has(points[at] as string) ?? isSpace(points[at] as string);
  let start = 0;
  let end = points.length;
  if (side !== 'right') while (start < end && goes(start)) start++;
  if (side !== 'left') while (end > start && goes(end - 1)) end--;
  return typeof points === 'string' ? points.slice(start, end) : points.slice(start, end).join('');
}

export function splitLines(text: string, keepEnds = false, lineEnd = LINE_END): string[] {
  const lines: string[] = [];
  let start = 0;
  for (const match of text.matchAll(lineEnd)) {
    const next = match.index + match[0].length;
    checkItemCount(lines.push(text.slice(start, keepEnds ? next : match.index)));
    start = next;
  }
  if (start < text.length) lines.push(text.slice(start));
  return lines;
}

export function repeatText(text: string, times: number): string {
  if (times <= 0 || text === '') return '';
  checkTextSize(text.length * times);
  return text.repeat(times);
}

export function joinTexts(texts: string[], separator: string): string {
  checkTextSize(texts.reduce((sum, text) => sum + text.length + separator.length, -separator.length));
  return texts.join(separator);
}

/** Pads to `width` code points. `align` is as in a format specification. */
export function pad(text: string, width: number, align: string, fill = ' '): string {
  const gap = width > 0 ? width - textLength(text) : 0;
  if (gap <= 0) return text;
  checkTextSize(width);
  if (align === '<') return text + fill.repeat(gap);
  const left = align === '^' ? gap >> 1 : gap;
  return fill.repeat(left) + text + fill.repeat(gap - left);
}

/** Lists that hold one another twice over are small in memory and vast in print, so they are measured first. */
export function checkPrintable(value: Value): void {
  if (Array.isArray(value) || isDict(value)) measurePrint(value);
}

function measurePrint(value: Value): void {
  const open = new Set<Value>();
  let items = 0;
  let characters = 0;
  const measure = (item: Value): void => {
    checkItemCount(items++);
    if (typeof item === 'string') {
      characters += item.length;
      checkTextSize(characters);
    } else if ((Array.isArray(item) || isDict(item)) && !open.has(item)) {
      open.add(item);
      for (const child of item.values()) measure(child);
      open.delete(item);
    }
  };
  measure(value);
}

/** Python's `str`, within the limits. */
export function toText(value: Value): string {
  if (typeof value === 'string') return value;
  if (Number.isInteger(value)) return String(value);
  checkPrintable(value);
  return str(value);
}

/** Python's `repr`, within the limits. */
export function toRepr(value: Value): string {
  checkPrintable(value);
  return repr(value);
}
