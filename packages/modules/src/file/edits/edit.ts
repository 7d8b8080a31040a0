import { type Context, ExecutionError } from '@brine/sdk';
import { copyAside } from '../../shared/fs/backups.ts';
import { type DiffOptions, describeChange } from '../../shared/fs/diff.ts';
import type { Codec } from '../../shared/fs/encodings.ts';
import { noteSecretLines } from '../../shared/fs/secret-lines.ts';
import { decodeText, encodeText, readBytes, textFileOf } from '../../shared/fs/text.ts';
import { linkDestination, overwriteFile, replaceFile } from '../../shared/fs/write.ts';
import { isPlanning } from '../../shared/planning.ts';

/** A change of text. It sees and writes `\n` for every line end, unless it is `verbatim`. */
export interface Rewrite {
  apply(text: string): string;
  verbatim?: boolean;
  /** As in Salt, the file keeps its inode. Otherwise a new one takes its place. */
  inPlace?: boolean;
  /** Default: UTF-8, with any other bytes kept. */
  codec?: Codec | undefined;
}

/** A change to a file that has been worked out, and not yet made. */
export interface Edit {
  path: string;
  existed: boolean;
  before: Buffer;
  after: Buffer;
  changed: boolean;
  rewrite: Rewrite;
}

function rewritten(before: Buffer, rewrite: Rewrite): Buffer {
  const { decode, encode } = rewrite.codec ?? { decode: decodeText, encode: encodeText };
  const file = textFileOf(decode(before));
  const text = rewrite.verbatim ? rewrite.apply(file.raw) : file.restore(rewrite.apply(file.text));
  return text === file.raw ? before : encode(text);
}

/** A missing file is read as empty. */
export async function prepareEdit(path: string, rewrite: Rewrite): Promise<Edit> {
  const found = await readBytes(path);
  const before = found ?? Buffer.alloc(0);
  if (!rewrite.codec && before.subarray(0, 512).includes(0)) {
    throw new ExecutionError(
      `Cannot perform string replacements on a binary file: ${path}. A UTF-16 file counts as one.`,
    );
  }
  const after = rewritten(before, rewrite);
  return { path, existed: found !== undefined, before, after, changed: !after.equals(before), rewrite };
}

export async function diffOf(
  context: Context,
  { before, after, changed }: Edit,
  options?: DiffOptions,
): Promise<string> {
  return changed ? describeChange(context, before, after, options) : '';
}

/** For a state whose dry run has no diff, as in Salt. A saved plan is there to be reviewed, and shows one. */
export async function diffIfPlanning(context: Context, edit: Edit): Promise<{ diff: string } | undefined> {
  return isPlanning(context) ? { diff: await diffOf(context, edit) } : undefined;
}

export async function saveEdit(context: Context, edit: Edit, backupSuffix = ''): Promise<void> {
  if (!edit.changed && edit.existed) return;
  const real = linkDestination(edit.path);
  if (backupSuffix && edit.existed) await copyAside(context, real, real + backupSuffix);
  if (!edit.rewrite.inPlace) return replaceFile(context, real, edit.after, { sharesSync: true });
  await noteSecretLines(context, edit.after);
  await overwriteFile(context, real, (now) => (now.equals(edit.before) ? edit.after : rewritten(now, edit.rewrite)));
}

/** Lines with their ends. */
export const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Text that more lines can follow. */
export const terminated = (text: string): string => (text === '' || text.endsWith('\n') ? text : `${text}\n`);
