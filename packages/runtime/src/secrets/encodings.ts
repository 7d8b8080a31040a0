// A secret is recognised in its encodings by decoding the text, since the ways to encode it have no end once they nest.
import type { Span } from './spans.ts';

const PERCENT = '%(?:25){0,3}';
const MORE_BYTES = `${PERCENT}[89ab][\\da-f]`;
/** An escape for one character in a URL, JSON, YAML, Python or XML, or a character that only serves to quote. */
const ESCAPE = new RegExp(
  `${PERCENT}(?:[0-7][\\da-f]|[cd][\\da-f]${MORE_BYTES}|e[\\da-f](?:${MORE_BYTES}){2}|f[0-4](?:${MORE_BYTES}){3})` +
    String.raw`|\\{1,8}(?:u[\da-f]{4}|x[\da-f]{2})|&(?:amp;){0,3}(?:#\d{1,5}|#x[\da-f]{1,4}|amp|lt|gt|quot|apos);|[\\"'+\s]`,
  'gi',
);
const QUOTING = /[\\"'+\s]/;
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>' };

function decodeEscape(written: string): string {
  if (written.startsWith('%')) {
    return Buffer.from(written.replace(/%(?:25){0,3}(?=[\da-f]{2})/gi, ''), 'hex').toString();
  }
  if (written.startsWith('\\')) return String.fromCharCode(Number.parseInt(written.replace(/^\\+./, ''), 16));
  const name = written.slice(0, -1).replace(/^&(?:amp;)*/i, '');
  return name.startsWith('#') ? String.fromCharCode(Number(`0${name.slice(1)}`)) : (ENTITIES[name] ?? '');
}

function meaningOf(written: string): string {
  const character = written.length > 1 ? decodeEscape(written) : '';
  return QUOTING.test(character) ? '' : character;
}

/** Without escapes, quotes and white space: what stays the same however often a text is quoted or folded. */
export const unquoted = (text: string): string => text.replace(ESCAPE, meaningOf);

/** For each place in `unquoted(text)`, the stretch of `text` that gave it. */
export function originsOfUnquoted(text: string): (span: Span) => Span {
  const starts = new Uint32Array(text.length);
  const ends = new Uint32Array(text.length);
  let written = 0;
  let read = 0;
  const note = (start: number, end: number): void => {
    starts[written] = start;
    ends[written++] = end;
  };
  const copyUpTo = (end: number): void => {
    for (; read < end; read++) note(read, read + 1);
  };
  for (const { 0: found, index } of text.matchAll(ESCAPE)) {
    copyUpTo(index);
    read += found.length;
    for (let left = meaningOf(found).length; left > 0; left--) note(index, read);
  }
  copyUpTo(text.length);
  return ({ start, end }) => ({ start: starts[start] ?? 0, end: ends[end - 1] ?? 0 });
}

/** One word, or lines of full length and then one more. */
const BASE64 = /(?:[\w+/-]{60,}(?:\r?\n|\\n)[ \t]*(?=[\w+/-]))*[\w+/-]+={0,2}/g;
/** A word has no capital or digit after a small letter, and base64 nearly always has. */
const MIXED = /[a-z][A-Z\d]|[A-Z\d]{2}[a-z]|\d[A-Z]|=/;
const PATH = /^[a-z\d]*[/_-][a-z\d/_-]*$/;

/** The stretches that may be base64, each with what it would mean from each of the four places where it may begin. */
export function* base64Readings(text: string): Generator<Span & { readings: string[] }> {
  for (const { 0: run, index } of text.matchAll(BASE64)) {
    if (run.length < 8 || !MIXED.test(run) || PATH.test(run)) continue;
    const joined = run.replace(/\\n|\s/g, '');
    const readings = [0, 1, 2, 3].map((skipped) => Buffer.from(joined.slice(skipped), 'base64').toString());
    yield { start: index, end: index + run.length, readings };
  }
}
