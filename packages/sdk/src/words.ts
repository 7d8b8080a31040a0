import { ExecutionError } from './errors.ts';

const PIECE = /([ \t\r\n]+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^ \t\r\n'"\\]+)|./gs;

/** Splits a line into words by a shell's rules of quoting, and expands nothing. */
export function splitWords(line: string): string[] {
  const words: string[] = [];
  let inWord = false;
  for (const [, space, single, double, escaped, plain] of line.matchAll(PIECE)) {
    if (space === undefined) {
      const text = single ?? double?.replace(/\\(["\\])/g, '$1') ?? escaped ?? plain;
      if (text === undefined) throw new ExecutionError('A quotation is not closed, or the line ends in a backslash');
      words.push(inWord ? words.pop() + text : text);
    }
    inWord = space === undefined;
  }
  return words;
}
