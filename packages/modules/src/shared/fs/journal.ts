import { createHash, randomBytes } from 'node:crypto';
import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { errorCode, makePrivateFolder, syncFolderSync, unlessMissingSync } from '@brine/runtime';
import { type Context, optionsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { dataFolder } from '../os/data-folder.ts';
import { hashSpan, isSame, piecesOf, type Span, spanOfFile, writeAll } from './spans.ts';

// While a file is written in place, a journal holds its old bytes and its new ones, and stands as the lock on it.
// It is named INODE.PID.RANDOM, and holds: old bytes, new bytes, a line of JSON, and the SHA-256 of all that in hex.

type Host = Pick<Context, 'opts' | 'log'>;

const FOLDER = 'edits-1';
const NAME = /^(\d+)\.(\d+)\.[\da-f]+$/;
const DIGEST_BYTES = 64;
const SECTOR_BYTES = 512;
const MAX_HEADING_BYTES = 32 * 1024;

/** From `offset` to its end, a file goes from `before` to `after`. */
export interface Patch {
  path: string;
  offset: number;
  before: Span;
  after: Span;
}

interface Heading {
  path: string;
  uid: number;
  offset: number;
  before: number;
  after: number;
}

export interface EditJournal {
  path: string;
  /** Once the patch is on the disk, gives it with the journal's copy of the old bytes. */
  record(patch: Patch, uid: number): Patch;
  /** With `keep`, the next job mends the file from it. */
  close(keep?: boolean): void;
}

/** Whether a writer has the journal open. A process that lives on may have lost the worker that did. */
function isHeld(journal: string, pid: string): boolean {
  const own = statSync(journal, { throwIfNoEntry: false });
  const isJournal = (descriptor: string): boolean => {
    const found = statSync(`/proc/${pid}/fd/${descriptor}`, { throwIfNoEntry: false });
    return found !== undefined && found.ino === own?.ino && found.dev === own.dev;
  };
  try {
    return readdirSync(`/proc/${pid}/fd`).some(isJournal);
  } catch {
    return isOurProcess(Number(pid));
  }
}

function isOurProcess(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** A journal that is not whole was cut off before its file was touched. */
function readJournal(descriptor: number): (Patch & { uid: number }) | undefined {
  const size = fstatSync(descriptor).size - DIGEST_BYTES;
  if (size <= 0) return undefined;
  const body = spanOfFile(descriptor, 0, size);
  if (hashSpan(body) !== spanOfFile(descriptor, size, DIGEST_BYTES).read(0, DIGEST_BYTES).toString()) return;
  const end = body.read(Math.max(0, size - MAX_HEADING_BYTES), MAX_HEADING_BYTES);
  const heading: Heading = JSON.parse(end.subarray(end.lastIndexOf('\n')).toString());
  return {
    ...heading,
    before: spanOfFile(descriptor, 0, heading.before),
    after: spanOfFile(descriptor, heading.before, heading.after),
  };
}

/** Whether each sector up to `size` is wholly old or wholly new. A write is torn only between sectors. */
function isTorn(now: Span, { before, after }: Patch, size: number): boolean {
  for (const [at, piece] of piecesOf(now, 0, size)) {
    const versions = [before.read(at, piece.length), after.read(at, piece.length)];
    for (let start = 0; start < piece.length; start += SECTOR_BYTES) {
      const sector = piece.subarray(start, start + SECTOR_BYTES);
      if (!versions.some((version) => sector.equals(version.subarray(start, start + SECTOR_BYTES)))) return false;
    }
  }
  return true;
}

/**
 * Whether a write that was cut off could have left these bytes. Someone who has since made a part of the same change
 * by hand leaves a mixture too, so nothing looser will do. After a power cut, a file's new end may be zeros.
 */
function isBetween(now: Span, patch: Patch): boolean {
  const { before, after } = patch;
  const shared = Math.min(before.size, after.size);
  const longer = after.size > shared ? after : before;
  if (now.size < shared || now.size > longer.size) return false;
  // A file grows bit by bit, but is cut in one step.
  if (longer === before && now.size !== shared && now.size !== before.size) return false;
  for (const [at, piece] of piecesOf(now, shared)) {
    const end = longer.read(at, piece.length);
    if (!piece.every((byte, index) => byte === 0 || byte === end[index])) return false;
  }
  return isTorn(now, patch, shared);
}

/** Puts the old bytes back. Those that are still there are not written, since that may take room. */
export function undo(descriptor: number, { offset, before }: Patch): void {
  ftruncateSync(descriptor, offset + before.size);
  const now = spanOfFile(descriptor, offset, before.size);
  for (const [at, piece] of piecesOf(before)) {
    if (!piece.equals(now.read(at, piece.length))) writeAll(descriptor, piece, offset + at);
  }
  fsyncSync(descriptor);
}

/** Back and not forward, so that the next run makes the change and its watchers fire. False if others edited since. */
function mendFile({ log }: Host, patch: Patch, isTarget: (stats: Stats) => boolean): boolean {
  const found = unlessMissingSync(() => statSync(patch.path));
  if (!found || !isTarget(found)) return true;
  const file = openSync(patch.path, constants.O_RDWR | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(file);
    const now = spanOfFile(file, patch.offset, stats.size - patch.offset);
    if (!isTarget(stats) || isSame(now, patch.before) || isSame(now, patch.after)) return true;
    if (!isBetween(now, patch)) return false;
    undo(file, patch);
    log.warning(`An edit of ${patch.path} was cut off. The file has its old content again.`);
    return true;
  } finally {
    closeSync(file);
  }
}

function mendFrom(host: Host, journal: string, inode: string): void {
  const descriptor = unlessMissingSync(() => openSync(journal, 'r+'));
  if (descriptor === undefined) return;
  try {
    const patch = readJournal(descriptor);
    const isTarget = (stats: Stats): boolean => stats.isFile() && `${stats.ino}` === inode && stats.uid === patch?.uid;
    if (patch && !mendFile(host, patch, isTarget) && patch.before.size > 0) {
      const kept = `${journal}.${basename(patch.path).slice(0, 50)}.old`;
      renameSync(journal, kept);
      ftruncateSync(descriptor, patch.before.size);
      host.log.warning(`An edit of ${patch.path} was cut off, and it has changed since. Its old content is in ${kept}`);
    }
    rmSync(journal, { force: true });
  } finally {
    closeSync(descriptor);
  }
}

function record(descriptor: number, { path, offset, before, after }: Patch, uid: number): void {
  const hash = createHash('sha256');
  const add = (piece: Buffer): void => {
    hash.update(piece);
    writeAll(descriptor, piece);
  };
  for (const span of [before, after]) for (const [, piece] of piecesOf(span)) add(piece);
  const heading: Heading = { path, uid, offset, before: before.size, after: after.size };
  add(Buffer.from(`\n${JSON.stringify(heading)}`));
  writeAll(descriptor, Buffer.from(hash.digest('hex')));
  fsyncSync(descriptor);
}

/**
 * Takes the lock on an inode, and mends what an earlier writer left. Gives `undefined` while another writer has it.
 * Each makes its own entry before it looks for others, so of two that meet, at least one gives way.
 */
export function openEditJournal(host: Host, inode: string): EditJournal | undefined {
  const folder = dataFolder(host, FOLDER);
  makePrivateFolder(folder);
  const own = `${inode}.${process.pid}.${randomBytes(6).toString('hex')}`;
  const descriptor = openSync(join(folder, own), 'wx+', 0o600);
  const journal: EditJournal = {
    path: join(folder, own),
    record(patch, uid) {
      record(descriptor, patch, uid);
      syncFolderSync(folder);
      return { ...patch, before: spanOfFile(descriptor, 0, patch.before.size) };
    },
    close(keep) {
      if (!keep) rmSync(journal.path, { force: true });
      closeSync(descriptor);
    },
  };
  try {
    const names = readdirSync(folder).filter((name) => NAME.exec(name)?.[1] === inode);
    const others = names.filter((name) => name !== own);
    if (names.includes(own) && !others.some((name) => isHeld(join(folder, name), NAME.exec(name)?.[2] ?? ''))) {
      for (const name of others) mendFrom(host, join(folder, name), inode);
      return journal;
    }
  } catch (error) {
    journal.close();
    throw error;
  }
  journal.close();
  return undefined;
}

/** Mends the files whose writers were killed. Every job does so first, lest it go by half an edit. */
export function mendEdits(host: Host): void {
  if (!optionsOf(host.opts).__data_dir) return;
  const folder = dataFolder(host, FOLDER);
  try {
    for (const name of existsSync(folder) ? readdirSync(folder) : []) {
      const [, inode, pid = ''] = NAME.exec(name) ?? [];
      if (inode && !isHeld(join(folder, name), pid)) openEditJournal(host, inode)?.close();
    }
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
    host.log.error(`Cannot undo the edits in ${folder} that were cut off: ${messageOf(error)}`);
  }
}
