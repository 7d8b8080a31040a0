// Of a large file that is edited in place, only the stretch that differs is kept. The rest is still in the file.
import type { Stats } from 'node:fs';
import { hashBytes } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';
import type { Edit } from '../shared/fs/changing.ts';
import { readRegularFile } from '../shared/fs/paths.ts';
import type { PathChange } from './changes.ts';
import { MAX_FILE_BYTES, statsAt } from './nodes.ts';
import type { Patch, Side } from './record.ts';

/** A smaller file is kept whole, and so is one of which more differs. */
const MIN_FILE_BYTES = 64 * 1024;
const MAX_REMOVED_BYTES = 256 * 1024;
const STEPS = [64 * 1024, 256, 1];
const NOTHING = Buffer.alloc(0);
const EDITED_OTHERWISE = 'Something else has changed it between two edits of the run';

/** The greatest length up to `most` for which all is the same, if `isSame` compares one stretch. */
function sameLength(most: number, isSame: (from: number, to: number) => boolean): number {
  let length = 0;
  for (const step of STEPS) while (length + step <= most && isSame(length, length + step)) length += step;
  return length;
}

function difference(old: Buffer, next: Uint8Array): { offset: number; removed: Buffer; added: Uint8Array } {
  const shorter = Math.min(old.length, next.length);
  const offset = sameLength(shorter, (from, to) => old.compare(next, from, to, from, to) === 0);
  const tail = sameLength(
    shorter - offset,
    (from, to) => old.compare(next, next.length - to, next.length - from, old.length - to, old.length - from) === 0,
  );
  return { offset, removed: old.subarray(offset, old.length - tail), added: next.subarray(offset, next.length - tail) };
}

const sideOf = (size: number, bytes: Uint8Array): Side => ({ size, length: bytes.length, digest: hashBytes(bytes) });

/** Nothing if the file is to be kept whole. */
export function patchFor(stats: Stats | undefined, edit: Edit, room: number): Patch | undefined {
  if (!stats?.isFile() || stats.nlink > 1 || stats.size < MIN_FILE_BYTES) return undefined;
  const { offset, removed, added } =
    'append' in edit ? { offset: stats.size, removed: NOTHING, added: edit.append } : difference(edit.old, edit.next);
  const size = stats.size - removed.length + added.length;
  if (Math.max(size, stats.size) > MAX_FILE_BYTES) return undefined;
  if (removed.length > Math.min(MAX_REMOVED_BYTES, room / 2)) return undefined;
  return { offset, old: sideOf(stats.size, removed), next: sideOf(size, added), removed: removed.toString('base64') };
}

const fits = (content: Uint8Array, offset: number, { size, length, digest }: Side): boolean =>
  content.length === size && hashBytes(content.subarray(offset, offset + length)) === digest;

/** Nothing if the content is not what the patches have left. One that a failure or a kill has kept off is passed over. */
function reversed(content: Uint8Array, patches: readonly Patch[]): Uint8Array | undefined {
  let now = content;
  for (const { offset, old, next, removed } of patches.toReversed()) {
    if (fits(now, offset, next)) {
      now = Buffer.concat([
        now.subarray(0, offset),
        Buffer.from(removed, 'base64'),
        now.subarray(offset + next.length),
      ]);
    }
    if (!fits(now, offset, old)) return undefined;
  }
  return now;
}

function present(path: string): Uint8Array {
  const stats = statsAt(path);
  return stats?.isFile() && stats.size <= MAX_FILE_BYTES ? readRegularFile(path) : NOTHING;
}

/** The change as if the whole old content had been kept. */
export function withoutPatches(change: PathChange): PathChange {
  const { path, before, kept, patches } = change;
  const [first] = patches;
  if (!before || !first) return change;
  const unknown = { ...before, content: 'unknown' };
  // A later change of the run has kept what the patches had left, or has tried to.
  const isKept = before.content !== undefined;
  if (isKept && !(kept && 'read' in kept)) return { ...change, before: unknown };

  function oldContent(): Uint8Array | undefined {
    const base = kept && 'read' in kept ? kept.read() : present(path);
    const isUndone = (): boolean => !isKept && first !== undefined && fits(base, first.offset, first.old);
    return reversed(base, patches) ?? (isUndone() ? base : undefined);
  }
  const old = oldContent();
  if (!old) return { ...change, before: unknown, kept: { lost: EDITED_OTHERWISE } };
  const content = hashBytes(old);
  // It is worked out again, so that not all contents are in memory at once.
  function read(): Uint8Array {
    const again = oldContent();
    if (again && hashBytes(again) === content) return again;
    throw new ExecutionError(`${path} has changed again just now`);
  }
  return { ...change, before: { ...before, content }, kept: { read } };
}
