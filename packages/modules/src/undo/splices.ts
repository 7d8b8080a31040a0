// Of a large file that is edited in place, only the stretch that differs is kept. The rest is still in the file.
import type { Stats } from 'node:fs';
import { hashBytes } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';
import type { InPlaceChange } from '../shared/fs/changing.ts';
import { readRegularFile } from '../shared/fs/paths.ts';
import type { Span } from '../shared/fs/spans.ts';
import type { PathChange } from './changes.ts';
import { MAX_FILE_BYTES, statsAt } from './nodes.ts';
import type { Splice } from './record.ts';

/** A smaller file is kept whole, and so is one of which more differs. */
const MIN_FILE_BYTES = 16 * 1024;
const MAX_SPLICE_BYTES = 256 * 1024;
const STEPS = [64 * 1024, 256, 1];
const NOTHING = Buffer.alloc(0);
const EDITED_OTHERWISE = 'Something else has changed it between two changes of the run';

/** The greatest length up to `most` for which all is the same, if `isSame` compares one stretch. */
function sameLength(most: number, isSame: (from: number, to: number) => boolean): number {
  let length = 0;
  for (const step of STEPS) while (length + step <= most && isSame(length, length + step)) length += step;
  return length;
}

/** Where the difference begins, and how long it is on each side. */
function difference(before: Span, after: Span): { offset: number; removed: number; added: number } {
  const shorter = Math.min(before.size, after.size);
  const isSame = (inBefore: number, inAfter: number, length: number): boolean =>
    before.read(inBefore, length).equals(after.read(inAfter, length));
  const offset = sameLength(shorter, (from, to) => isSame(from, from, to - from));
  const tail = sameLength(shorter - offset, (from, to) => isSame(before.size - to, after.size - to, to - from));
  return { offset, removed: before.size - tail - offset, added: after.size - tail - offset };
}

/** Nothing if the file is to be kept whole. */
export function spliceFor(stats: Stats | undefined, edit: InPlaceChange, room: number): Splice | undefined {
  if (!stats?.isFile() || stats.nlink > 1 || stats.size < MIN_FILE_BYTES) return undefined;
  const { size } = 'append' in edit ? stats : edit.before;
  if (Math.max(size, 'append' in edit ? size + edit.append.length : edit.after.size) > MAX_FILE_BYTES) return undefined;
  const most = Math.min(MAX_SPLICE_BYTES, size / 2, room / 2);
  const text = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');
  const splice = (offset: number, removed: Uint8Array, added: Uint8Array): Splice => ({
    size,
    offset,
    removed: text(removed),
    added: text(added),
    digest: hashBytes(removed),
  });
  if ('append' in edit) return edit.append.length > most ? undefined : splice(size, NOTHING, edit.append);
  const { offset, removed, added } = difference(edit.before, edit.after);
  if (removed + added > most) return undefined;
  return splice(offset, edit.before.read(offset, removed), edit.after.read(offset, added));
}

/** Nothing unless `content` has that size, and `from` at that offset. */
function exchanged(content: Uint8Array, size: number, offset: number, from: Buffer, to: Buffer): Buffer | undefined {
  if (content.length !== size || !from.equals(content.subarray(offset, offset + from.length))) return undefined;
  return Buffer.concat([content.subarray(0, offset), to, content.subarray(offset + from.length)]);
}

/** What the file held before the edit, if `content` is that or what the edit left. */
function oldContent(content: Uint8Array, { splice, left }: NonNullable<PathChange['spliced']>): Uint8Array | undefined {
  const { size, offset } = splice;
  const removed = Buffer.from(splice.removed, 'base64');
  const added = Buffer.from(splice.added, 'base64');
  if (hashBytes(removed) !== splice.digest) return undefined;
  // A run that was cut off has not said what it left.
  const isLeft = (bytes: Uint8Array): boolean => left === undefined || hashBytes(bytes) === left;
  const undone = exchanged(content, size - removed.length + added.length, offset, added, removed);
  if (undone && isLeft(content)) return undone;
  // It is undone already, or the edit failed.
  const redone = exchanged(content, size, offset, removed, added);
  return redone && (isLeft(redone) || isLeft(content)) ? content : undefined;
}

function present(path: string): Uint8Array {
  const stats = statsAt(path);
  return stats?.isFile() && stats.size <= MAX_FILE_BYTES ? readRegularFile(path) : NOTHING;
}

/** The change as if the whole old content had been kept. */
export function unspliced(change: PathChange): PathChange {
  const { path, before, kept, spliced } = change;
  if (!before || !spliced) return change;
  const unknown = { ...before, content: 'unknown' };
  const lost: PathChange = { ...change, before: unknown, kept: { lost: EDITED_OTHERWISE } };
  if (before.content === 'unknown' && !kept) return lost;
  // A later change of the run has kept what the edit had left, or has tried to.
  if (before.content !== undefined && !(kept && 'read' in kept)) return { ...change, before: unknown };

  // It is worked out twice, so that not all contents are in memory at once.
  const workOut = (): Uint8Array | undefined =>
    oldContent(kept && 'read' in kept ? kept.read() : present(path), spliced);
  const old = workOut();
  if (!old) return lost;
  const content = hashBytes(old);
  function read(): Uint8Array {
    const again = workOut();
    if (again && hashBytes(again) === content) return again;
    throw new ExecutionError(`${path} has changed again just now`);
  }
  return { ...change, before: { ...before, content }, kept: { read } };
}
