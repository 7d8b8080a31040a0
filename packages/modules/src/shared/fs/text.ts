import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { unlessMissingSync } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { attempt } from './errors.ts';
import { overwriteFile } from './write.ts';

/** An edit holds the file in memory, a few times over. */
const MAX_TEXT_BYTES = 256 * 1024 * 1024;
const BOM = '\ufeff';
const STRAY_BYTE_BASE = 0xdc00;

function sequenceLength(lead: number): number {
  if (lead < 0xe0) return 2;
  return lead < 0xf0 ? 3 : 4;
}

/** UTF-8, with each stray byte as a lone surrogate that `encodeText` turns back: Python's `surrogateescape`. */
export function decodeText(content: Uint8Array): string {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  if (isUtf8(bytes)) return bytes.toString();
  const pieces: string[] = [];
  let start = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte < 0x80) continue;
    if (isUtf8(bytes.subarray(at, at + sequenceLength(byte)))) {
      at += sequenceLength(byte) - 1;
    } else {
      pieces.push(bytes.toString('utf8', start, at), String.fromCharCode(STRAY_BYTE_BASE + byte));
      start = at + 1;
    }
  }
  return pieces.join('') + bytes.toString('utf8', start);
}

export function encodeText(text: string): Buffer {
  const pieces = text.split(/([\udc80-\udcff])/u);
  if (pieces.length === 1) return Buffer.from(text);
  return Buffer.concat(
    pieces.map((piece, index) => (index % 2 ? Buffer.of(piece.charCodeAt(0) - STRAY_BYTE_BASE) : Buffer.from(piece))),
  );
}

/** Without their line ends. A last line need not have one. */
export function splitLines(text: string): string[] {
  const lines = text.split(/\r?\n/);
  if (lines.at(-1) === '') lines.pop();
  return lines;
}

export const joinLines = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join('');

/** Gives each line the end that it had in `original`, and a new line the end that most had. */
function restoreLineEnds(text: string, original: string): string {
  if (!original.includes('\r\n')) return text;
  const endsOf = new Map<string, string[]>();
  let balance = 0;
  for (const line of original.split('\n').slice(0, -1).reverse()) {
    const crlf = line.endsWith('\r');
    const bare = crlf ? line.slice(0, -1) : line;
    if (!endsOf.has(bare)) endsOf.set(bare, []);
    endsOf.get(bare)?.push(crlf ? '\r\n' : '\n');
    balance += crlf ? 1 : -1;
  }
  const usual = balance >= 0 ? '\r\n' : '\n';
  const lines = text.split('\n');
  const unfinished = lines.pop();
  const endOf = (line: string): string => endsOf.get(line)?.pop() ?? (line.endsWith('\r') ? '\n' : usual);
  return lines.map((line) => line + endOf(line)).join('') + unfinished;
}

/** A file as an edit sees it. */
export interface TextFile {
  exists: boolean;
  /** With `\n` for every line end and no byte order mark. Empty if the file does not exist. */
  text: string;
  /** Exactly what the file holds. */
  raw: string;
  /** Turns an edited `text` back into the file's own conventions, ready for `encodeText`. */
  restore(text: string): string;
}

export function textFileOf(content: string | undefined): TextFile {
  const raw = content ?? '';
  const mark = raw.startsWith(BOM) ? BOM : '';
  const body = raw.slice(mark.length);
  const text = body.replaceAll('\r\n', '\n');
  const restore = (edited: string): string => (edited === text ? raw : mark + restoreLineEnds(edited, body));
  return { exists: content !== undefined, text, raw, restore };
}

/** The whole file, or `undefined` if there is none. */
export function readBytes(path: string): Promise<Buffer | undefined> {
  return attempt(`Cannot read ${path}`, () =>
    unlessMissingSync(() => {
      if (statSync(path).size <= MAX_TEXT_BYTES) return readFileSync(path);
      throw new ExecutionError(`${path} is larger than ${MAX_TEXT_BYTES / 2 ** 20} MiB, too large to handle as text`);
    }),
  );
}

export async function readTextFile(path: string): Promise<TextFile> {
  const bytes = await readBytes(path);
  return textFileOf(bytes && decodeText(bytes));
}

/** The lines of a file without their ends; none if it does not exist. */
export async function readLines(path: string): Promise<string[]> {
  return splitLines((await readTextFile(path)).text);
}

/**
 * Writes, in place, what `edit` makes of a file's text, and tells whether that differs. `edit` sees and writes `\n`;
 * CRLF, a byte order mark and bytes that are not UTF-8 survive. A missing file is read as empty.
 */
export async function editText(context: Context, path: string, edit: (text: string) => string): Promise<boolean> {
  const rewritten = (bytes: Buffer): Buffer => {
    const file = textFileOf(decodeText(bytes));
    return encodeText(file.restore(edit(file.text)));
  };
  const before = (await readBytes(path)) ?? Buffer.of();
  const after = rewritten(before);
  if (after.equals(before)) return false;
  await overwriteFile(context, path, (now) => (now.equals(before) ? after : rewritten(now)));
  return true;
}

/** As `editText`, line by line. */
export function editLines(
  context: Context,
  path: string,
  edit: (lines: string[]) => readonly string[],
): Promise<boolean> {
  const editAll = (text: string): string => {
    const edited = joinLines(edit(splitLines(text)));
    return edited === `${text}\n` ? text : edited;
  };
  return editText(context, path, editAll);
}
