import { isUtf8 } from 'node:buffer';
import { maskDiff, wholeLine } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { BrineError } from '@brine/value';
import type { StructuredPatchHunk } from 'diff';
import { formerSecrets, MAX_DIFF_BYTES } from './secret-lines.ts';

const TOO_LARGE = 'Replace large file';
const NO_PILLAR = '<not shown: the pillar is not available, so secrets cannot be masked>';
export const NOT_SHOWN = '<show_changes=False>';

/** The search for the shortest diff is quadratic in its length. Past this, every line counts as changed. */
const MAX_CHANGED_LINES = 1000;
const NO_NEWLINE = '\\ No newline at end of file';

export interface DiffOptions {
  /** The whole content is a secret. */
  secret?: boolean | undefined;
  labels?: [string, string] | undefined;
  /** The layout of `file.append`: an empty line follows each heading, and the last line has no end. */
  spaced?: boolean | undefined;
}

/** Judges by the start: no NUL, and either UTF-8 or mostly ASCII. */
function looksLikeText(content: Uint8Array): boolean {
  const start = content.subarray(0, 512);
  if (start.includes(0)) return false;
  return isUtf8(content) || start.filter((byte) => byte > 126).length <= start.length * 0.3;
}

/** As in Salt, what is not UTF-8 is shown as Latin-1. */
const readable = (content: Uint8Array): string => Buffer.from(content).toString(isUtf8(content) ? 'utf8' : 'latin1');

function everythingChanged(before: string, after: string): StructuredPatchHunk {
  const marked = (sign: string, text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g)?.map((l) => sign + l) ?? [];
  const removed = marked('-', before);
  const added = marked('+', after);
  const lines = [...removed, ...added].flatMap((line) =>
    line.endsWith('\n') ? [line.slice(0, -1)] : [line, NO_NEWLINE],
  );
  return { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines };
}

function range(start: number, length: number): string {
  return length === 1 ? `${start}` : `${length === 0 ? start - 1 : start},${length}`;
}

/** In the layout of Python's difflib, which scripts that read Salt's results expect. */
export async function unifiedDiff(
  before: string,
  after: string,
  { labels = ['', ''], spaced }: DiffOptions,
  mask = (diff: string): string => diff,
): Promise<string> {
  const { structuredPatch } = await import('diff');
  const ended = (text: string): string => (spaced && text ? text.replaceAll('\r\n', '\n').replace(/\n?$/, '\n') : text);
  const from = ended(before);
  const to = ended(after);
  const patch = structuredPatch('', '', from, to, '', '', { context: 3, maxEditLength: MAX_CHANGED_LINES });
  const end = spaced ? '\n\n' : '\n';
  const hunks = (patch?.hunks ?? [everythingChanged(from, to)]).map(
    (hunk) =>
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@${end}${hunk.lines.join('\n')}\n`,
  );
  const diff = mask(`--- ${labels[0]}${end}+++ ${labels[1]}${end}${hunks.join('')}`).replaceAll(
    `\n${NO_NEWLINE}\n`,
    '',
  );
  return spaced ? diff.slice(0, -1) : diff;
}

/** False if the pillar fails. A job learns the pillar's secrets when it first reads the pillar. */
async function learnSecrets(context: Context, contents: readonly string[]): Promise<boolean> {
  try {
    await context.pillar();
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    return false;
  }
  // A diff may show the middle of a private key, which has no shape by itself.
  context.secrets.addNamed([...contents]);
  return true;
}

/** A diff between `contents` that was made elsewhere, as a result may show it. */
export async function showDiff(context: Context, contents: readonly string[], diff: string): Promise<string> {
  if (!(await learnSecrets(context, contents))) return NO_PILLAR;
  return maskDiff(Buffer.from(diff).toString(), context.secrets, await formerSecrets(context));
}

/** The diff of two texts, as a result may show it. */
export async function maskedDiff(
  context: Context,
  before: string,
  after: string,
  options: DiffOptions = {},
): Promise<string> {
  if (!(await learnSecrets(context, [before, after]))) return NO_PILLAR;
  const more = options.secret ? wholeLine : await formerSecrets(context);
  return unifiedDiff(before, after, options, (diff) => maskDiff(Buffer.from(diff).toString(), context.secrets, more));
}

/** What a result says about two contents that differ. */
export async function describeChange(
  context: Context,
  before: Uint8Array,
  after: Uint8Array,
  options: DiffOptions = {},
): Promise<string> {
  const wasText = looksLikeText(before);
  const isText = looksLikeText(after);
  if (!wasText) return isText ? 'Replace binary file with text file' : 'Replace binary file';
  if (!isText) return 'Replace text file with binary file';
  if (Math.max(before.length, after.length) > MAX_DIFF_BYTES) return TOO_LARGE;
  return maskedDiff(context, readable(before), readable(after), options);
}
