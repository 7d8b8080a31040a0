import { ValueError } from '@brine/value';
import { checkItemCount, checkTextSize } from '../limits.ts';
import { isSpace, joinTexts, pad, repeatText, SPACE, strip, substring, textLength } from './text.ts';

const WORD = new RegExp(`[^${SPACE}]+`, 'g');

function nonEmpty(separator: string): string {
  if (separator === '') throw new ValueError('the separator cannot be empty');
  return separator;
}

function splitAt(text: string, separator: string): string[] {
  const parts = text.split(nonEmpty(separator));
  checkItemCount(parts.length);
  return parts;
}

/** Python's `str.split`. A negative `most` means no limit. */
export function split(text: string, separator: string | undefined, most: number): string[] {
  if (separator !== undefined) {
    const parts = splitAt(text, separator);
    return most < 0 || most >= parts.length ? parts : [...parts.slice(0, most), parts.slice(most).join(separator)];
  }
  const words: string[] = [];
  for (const match of text.matchAll(WORD)) {
    if (words.length === most) return [...words, text.slice(match.index)];
    checkItemCount(words.push(match[0]));
  }
  return words;
}

export function splitFromRight(text: string, separator: string | undefined, most: number): string[] {
  const parts: string[] = [];
  let rest = separator === undefined ? strip(text, 'right') : text;
  while (parts.length !== most && rest !== '') {
    let start = separator === undefined ? rest.length : rest.lastIndexOf(nonEmpty(separator));
    if (start === -1) break;
    while (separator === undefined && start > 0 && !isSpace(rest.charAt(start - 1))) start--;
    checkItemCount(parts.push(rest.slice(start + (separator?.length ?? 0))));
    rest = separator === undefined ? strip(rest.slice(0, start), 'right') : rest.slice(0, start);
  }
  if (separator !== undefined || rest !== '') parts.push(rest);
  return parts.reverse();
}

export function partition(text: string, separator: string, fromRight: boolean): string[] {
  const at = fromRight ? text.lastIndexOf(nonEmpty(separator)) : text.indexOf(nonEmpty(separator));
  if (at === -1) return fromRight ? ['', '', text] : [text, '', ''];
  return [text.slice(0, at), separator, text.slice(at + separator.length)];
}

export function replace(text: string, old: string, replacement: string, most: number): string {
  if (old !== '') return joinTexts(split(text, old, most), replacement);
  checkItemCount(text.length);
  const parts = ['', ...text, ''];
  if (most < 0 || most >= parts.length) return joinTexts(parts, replacement);
  return joinTexts([...parts.slice(0, most), parts.slice(most).join('')], replacement);
}

/** Where the gap is odd, the side that gets more depends on the width, as in Python. */
export function center(text: string, width: number, fill = ' '): string {
  const gap = width - textLength(text);
  return pad(gap > 0 && gap % 2 === 1 && width % 2 === 1 ? fill + text : text, width, '^', fill);
}

/** The characters whose title case is neither their upper case nor the start of it. */
const DIGRAPHS = ['Ǆǅǆ', 'Ǉǈǉ', 'Ǌǋǌ', 'Ǳǲǳ'];

export function capitalize(text: string): string {
  const [first = ''] = text;
  if (first === '') return '';
  const [initial = '', ...expansion] = DIGRAPHS.find((forms) => forms.includes(first))?.[1] ?? first.toUpperCase();
  return initial + expansion.join('').toLowerCase() + text.toLowerCase().slice(first.toLowerCase().length);
}

export function expandTabs(text: string, size: number): string {
  let column = 0;
  let total = 0;
  return text.replace(/\t|[\r\n]|[^\t\r\n]+/g, (piece) => {
    const shown = piece === '\t' ? repeatText(' ', size > 0 ? size - (column % size) : 0) : piece;
    column = piece === '\r' || piece === '\n' ? 0 : column + textLength(shown);
    total += shown.length;
    checkTextSize(total);
    return shown;
  });
}

export function zeroFill(text: string, width: number): string {
  const sign = /^[+-]/.test(text) ? text.charAt(0) : '';
  return sign + pad(text.slice(sign.length), width - sign.length, '>', '0');
}

/** The part that `find` and its kin look at, and where it starts. Undefined if the bounds cross. */
export function searchWindow(text: string, start?: number, end?: number): { part: string; offset: number } | undefined {
  if (start === undefined && end === undefined) return { part: text, offset: 0 };
  const length = textLength(text);
  const resolve = (bound: number): number => (bound < 0 ? Math.max(0, bound + length) : bound);
  const offset = resolve(start ?? 0);
  const stop = Math.min(length, resolve(end ?? length));
  return offset > stop ? undefined : { part: substring(text, offset, stop), offset };
}

export function isLowerCase(text: string): boolean {
  return /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text);
}

export function isUpperCase(text: string): boolean {
  return /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);
}
