import { closeSync, constants, fchmodSync, fstatSync, fsyncSync, ftruncateSync, openSync } from 'node:fs';
import { resolve } from 'node:path';
import { errorCode, pause } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { aboutToEdit } from './changing.ts';
import { type EditJournal, openEditJournal, type Patch, undo } from './journal.ts';
import { piecesOf, type Span, spanOfBytes, spanOfFile, writeAll } from './spans.ts';

const NO_ROOM = new Set(['ENOSPC', 'EDQUOT', 'EROFS', 'EACCES']);
/** A program that is running, or a file that its owner has made read-only. */
const ONLY_REPLACEABLE = new Set(['ETXTBSY', 'EACCES']);
const MAX_RETRY_MS = 20;

/** The whole new content, a way to make that from what the file holds once it is locked, or bytes for its end. */
export type Change = { content: Span } | { edit(old: Buffer): Uint8Array } | { append: Uint8Array };

async function lock(context: Context, inode: number): Promise<EditJournal> {
  for (;;) {
    const journal = openEditJournal(context, String(inode));
    if (journal) return journal;
    await pause(Math.random() * MAX_RETRY_MS, context.signal);
    context.signal.throwIfAborted();
  }
}

/** The file grows before any old byte is touched, so a full disk mostly shows while there is nothing to undo. */
function overwrite(file: number, { before, after }: Patch): void {
  for (const [at, piece] of piecesOf(after, before.size)) writeAll(file, piece, at);
  for (const [at, piece] of piecesOf(after, 0, Math.min(before.size, after.size))) writeAll(file, piece, at);
  if (after.size < before.size) ftruncateSync(file, after.size);
}

function patchFor(file: number, path: string, change: Change): Patch {
  const { size } = fstatSync(file);
  if ('append' in change)
    return { path, offset: size, before: spanOfBytes(Buffer.of()), after: spanOfBytes(change.append) };
  const before = spanOfFile(file, 0, size);
  if ('content' in change) return { path, offset: 0, before, after: change.content };
  const old = before.read(0, size);
  return { path, offset: 0, before: spanOfBytes(old), after: spanOfBytes(change.edit(old)) };
}

async function changeOpenFile(context: Context, file: number, path: string, change: Change): Promise<boolean> {
  const { ino, uid, mode } = fstatSync(file);
  let journal: EditJournal | undefined;
  let patch: Patch;
  try {
    journal = await lock(context, ino);
    const planned = patchFor(file, path, change);
    patch = journal.record(planned, uid);
    if (!('append' in change)) aboutToEdit(path, { ...planned, journal: journal.path });
  } catch (error) {
    journal?.close();
    if (!NO_ROOM.has(errorCode(error) ?? '')) throw error;
    context.log.warning(
      `${path} cannot be edited in place, as there is no room for a backup copy: ${messageOf(error)}`,
    );
    return false;
  }
  let whole = false;
  try {
    if ('append' in change) writeAll(file, patch.after.read(0, patch.after.size));
    else overwrite(file, patch);
    fsyncSync(file);
    whole = true;
  } catch (error) {
    undo(file, patch);
    whole = true;
    throw error;
  } finally {
    journal.close(!whole);
  }
  // A write by anyone but root drops the set-user-ID bit.
  if (fstatSync(file).mode !== mode && uid === process.geteuid?.()) fchmodSync(file, mode & 0o7777);
  return true;
}

/**
 * Changes a regular file and keeps its inode, so that hard links, mounts and open descriptors see the change. After a
 * failure it holds the old content, and after a kill it does from the next job on. Gives false, having changed nothing,
 * if the file can only be replaced. `route` is another way to open it.
 */
export async function changeInPlace(context: Context, path: string, change: Change, route = path): Promise<boolean> {
  let file: number;
  try {
    file = openSync(route, constants.O_RDWR | constants.O_NONBLOCK | ('append' in change ? constants.O_APPEND : 0));
  } catch (error) {
    if (ONLY_REPLACEABLE.has(errorCode(error) ?? '')) return false;
    throw error;
  }
  try {
    return await changeOpenFile(context, file, resolve(path), change);
  } finally {
    closeSync(file);
  }
}
