import {
  closeSync,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsync,
  fsyncSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { lstat, open, readFile, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, isAbsolute } from 'node:path';
import { promisify } from 'node:util';
import { errorCode, Pacer, readPieces, syncFolder, unlessMissingSync } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { runningState } from '@brine/state';
import { copyAttributes, hasNoAttributes } from './attributes.ts';
import { aboutToChange, aboutToReplace } from './changing.ts';
import { attempt } from './errors.ts';
import { changeInPlace } from './in-place.ts';
import { noteSecretLines } from './secret-lines.ts';
import { spanOfBytes, spanOfFile } from './spans.ts';
import { isExposed, makeStagingFolder, type StagingFolder, withStagingName } from './staging.ts';

/** A larger copy replaces the file, since its journal would take too much of the minion's own disk. */
const MAX_IN_PLACE_BYTES = 256 * 1024 * 1024;

/** Waking another thread costs as much as reading or syncing so small a file. */
const SMALL_BYTES = 64 * 1024;

const syncFile = promisify(fsync);
const pacer = new Pacer();

export type Content = Uint8Array | string | { from: string; sha256?: string | undefined } | AsyncIterable<Uint8Array>;

/** What is left out stays as it was. A new file gets this process's owner, and the mode that the umask leaves. */
export interface Ownership {
  uid?: number | undefined;
  gid?: number | undefined;
  mode?: number | undefined;
}

export interface ReplaceOptions extends Ownership {
  /** With false, a symbolic link is itself replaced. */
  followLinks?: boolean | undefined;
  /** The file whose owner, mode, ACL and extended attributes are taken over. Default: the one that is replaced. */
  attributesFrom?: string | undefined;
  /** Nothing later in the running state depends on the file's name being on the disk, so the run may sync that. */
  sharesSync?: boolean | undefined;
  /** Is shown the finished file before it takes the place of the old one, and throws to keep the old one. */
  check?: ((staged: string) => Promise<void>) | undefined;
}

/** Where a write to `path` ends up, even through a link whose target does not exist yet. */
export function linkDestination(path: string): string {
  // Most often a new file, for which the calls below would each make an exception.
  if (!unlessMissingSync(() => lstatSync(path, { throwIfNoEntry: false }))) return path;
  const real = unlessMissingSync(() => realpathSync.native(path));
  if (real !== undefined) return real;
  const target = unlessMissingSync(() => readlinkSync(path));
  if (target === undefined) return path;
  return linkDestination(isAbsolute(target) ? target : `${dirname(path)}/${target}`);
}

/** The kernel's own files have the size 0, whatever they hold, and may keep a reader waiting. */
export const isSmallFile = (stats: Stats): boolean => stats.isFile() && stats.size > 0 && stats.size <= SMALL_BYTES;

function piecesOf(content: Content): Uint8Array | string | AsyncIterable<Uint8Array> {
  if (typeof content !== 'object' || !('from' in content)) return content;
  if (isSmallFile(statSync(content.from))) return readFileSync(content.from);
  return readPieces(content.from);
}

function setOwner(file: number, { uid, gid }: Ownership): void {
  const now = fstatSync(file);
  if ((uid ?? now.uid) !== now.uid || (gid ?? now.gid) !== now.gid) fchownSync(file, uid ?? -1, gid ?? -1);
}

/** Gives the length of what it wrote. */
async function fill(file: number, content: Content, signal: AbortSignal): Promise<number> {
  const pieces = piecesOf(content);
  let length = 0;
  for await (const piece of typeof pieces === 'string' || pieces instanceof Uint8Array ? [pieces] : pieces) {
    signal.throwIfAborted();
    writeFileSync(file, piece);
    length += piece.length;
  }
  return length;
}

/** Fills a new file, which is open, gives it its permissions, and syncs and closes it. */
async function stage(
  context: Context,
  file: number,
  content: Content,
  wanted: Ownership,
  takeAttributes?: () => Promise<void>,
): Promise<void> {
  try {
    await pacer.turn();
    const length = await fill(file, content, context.signal);
    // In this order, because a change of owner drops capabilities and the set-user-ID bit.
    setOwner(file, wanted);
    await takeAttributes?.();
    if (wanted.mode !== undefined) fchmodSync(file, wanted.mode);
    if (length > SMALL_BYTES) await syncFile(file);
    else fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/** Writes a file's content over another file's, in flat memory. */
async function copyInPlace(context: Context, from: string, path: string): Promise<boolean> {
  const source = await open(from);
  try {
    const content = spanOfFile(source.fd, 0, (await source.stat()).size);
    return await changeInPlace(context, path, { content });
  } finally {
    await source.close();
  }
}

/** While `write` runs, the file is open only to those whom both its old and its new permissions let in. */
async function withOwnership(
  path: string,
  old: Stats,
  wanted: Ownership,
  write: () => Promise<boolean>,
): Promise<boolean> {
  const mode = (wanted.mode ?? old.mode) & 0o7777;
  const sameOwner = (wanted.uid ?? old.uid) === old.uid && (wanted.gid ?? old.gid) === old.gid;
  if (sameOwner && mode === (old.mode & 0o7777)) return write();
  if (![0, old.uid].includes(process.geteuid?.() ?? 0)) return false;
  const file = await open(path);
  let written = false;
  try {
    await file.chmod(old.mode & mode);
    setOwner(file.fd, wanted);
    written = await write();
    return written;
  } finally {
    try {
      if (!written) setOwner(file.fd, old);
      await file.chmod(written ? mode : old.mode & 0o7777);
    } finally {
      await file.close();
    }
  }
}

/** A mount point cannot be renamed over. */
async function overwriteMountPoint(context: Context, path: string, staged: string): Promise<void> {
  if (await withOwnership(path, await lstat(path), await lstat(staged), () => copyInPlace(context, staged, path)))
    return;
  throw new ExecutionError(`Cannot write ${path}: it is a mount point, and cannot be edited in place. See the log.`);
}

/** Devices, pipes and the kernel's settings take a write; they have no content to replace. */
export const hasContent = (path: string, stats: Stats): boolean => stats.isFile() && !/^\/(proc|sys)\//.test(path);

function stagingFor(context: Context, path: string, exists: boolean): { folder: StagingFolder; beside: boolean } {
  try {
    return { folder: makeStagingFolder(context, dirname(path)), beside: true };
  } catch (error) {
    // A writable file can be mounted into a read-only folder.
    if (errorCode(error) !== 'EROFS' || !exists) throw error;
    return { folder: makeStagingFolder(context, tmpdir()), beside: false };
  }
}

function renameUnlessMounted(staged: string, path: string): boolean {
  try {
    renameSync(staged, path);
    return true;
  } catch (error) {
    if (errorCode(error) === 'EBUSY') return false;
    throw error;
  }
}

/**
 * Whether a file that only its owner can open will do for staging, which saves making a private folder. It will where
 * there is no ACL or label to inherit, or to take over `from` a file, and nothing for anyone else to tamper with.
 */
async function needsNoFolder(path: string, from: string | undefined, wanted: Ownership): Promise<boolean> {
  // Without a mode the file must be made with the usual one, which is too open until it has its owner.
  if (wanted.mode === undefined && (wanted.uid ?? wanted.gid) !== undefined) return false;
  if (from && (isExposed(dirname(path)) || !(await hasNoAttributes(from)))) return false;
  return hasNoAttributes(`${dirname(path)}/.`);
}

/** False, with nothing changed, if `path` is a mount point or its folder is read-only. */
function replaceDirectly(context: Context, path: string, content: Content, wanted: Ownership): Promise<boolean> {
  return withStagingName(context, dirname(path), async (staged) => {
    await stage(context, openSync(staged, 'wx', wanted.mode === undefined ? 0o666 : 0o600), content, wanted);
    return renameUnlessMounted(staged, path);
  }).catch((error) => {
    if (errorCode(error) === 'EROFS') return false;
    throw error;
  });
}

async function syncName(context: Context, path: string, { sharesSync }: ReplaceOptions): Promise<void> {
  const shared = sharesSync && runningState(context)?.folderSyncs;
  if (shared) shared.add(dirname(path));
  else await syncFolder(dirname(path));
}

async function replace(context: Context, path: string, content: Content, options: ReplaceOptions): Promise<void> {
  aboutToReplace(path, content);
  await noteSecretLines(context, content);
  const found = unlessMissingSync(() => lstatSync(path, { throwIfNoEntry: false }));
  const old = found?.isSymbolicLink() ? undefined : found;
  if (old && !hasContent(path, old)) return writeFile(path, piecesOf(content));

  const fresh = context.umask === undefined ? undefined : 0o666 & ~context.umask;
  const model = options.attributesFrom === undefined ? old : statSync(options.attributesFrom);
  const mode = options.mode ?? (model ? model.mode & 0o7777 : fresh);
  const wanted = { uid: options.uid ?? model?.uid, gid: options.gid ?? model?.gid, mode };
  const from = options.attributesFrom === undefined ? old && path : linkDestination(options.attributesFrom);
  // A stream could not be read again, should the file turn out to be a mount point.
  const isPlain = !options.check && !(Symbol.asyncIterator in Object(content));
  if (isPlain && (await needsNoFolder(path, from, wanted)) && (await replaceDirectly(context, path, content, wanted)))
    return syncName(context, path, options);

  const { folder, beside } = stagingFor(context, path, old !== undefined);
  try {
    const staged = `${folder.path}/${basename(path)}`;
    const takeAttributes = from === undefined ? undefined : () => copyAttributes(context, from, staged);
    await stage(context, openSync(staged, 'wx'), content, wanted, takeAttributes);
    await options.check?.(staged);
    if (beside && renameUnlessMounted(staged, path)) await syncName(context, path, options);
    else await overwriteMountPoint(context, path, staged);
  } finally {
    folder.remove();
  }
}

/**
 * Creates or replaces a file, whose folder must exist. Whatever happens, it holds the old content or the new, whole.
 * It keeps its owner, mode, ACL and extended attributes, except for what `options` changes.
 */
export function replaceFile(
  context: Context,
  path: string,
  content: Content,
  options: ReplaceOptions = {},
): Promise<void> {
  return attempt(`Cannot write ${path}`, () =>
    replace(context, options.followLinks === false ? path : linkDestination(path), content, options),
  );
}

/**
 * As `replaceFile`, but an existing file keeps its inode. `content` may be made from what the file holds when its turn
 * comes, so that jobs that edit it at the same time do not undo each other.
 */
export function overwriteFile(
  context: Context,
  path: string,
  content: Uint8Array | string | { from: string } | ((old: Buffer) => Uint8Array),
  ownership: Ownership = {},
): Promise<void> {
  return attempt(`Cannot write ${path}`, async () => {
    const real = linkDestination(path);
    // An edit says what it changes once it has its journal, which is too late for a new owner or mode.
    if (Object.keys(ownership).length > 0) aboutToChange(real, 'permissions');
    await noteSecretLines(context, content);
    const old = unlessMissingSync(() => lstatSync(real));
    const inPlace = async (): Promise<boolean> => {
      if (typeof content === 'function') return changeInPlace(context, real, { edit: content });
      if (typeof content === 'string' || content instanceof Uint8Array)
        return changeInPlace(context, real, { content: spanOfBytes(Buffer.from(content)) });
      const source = await stat(content.from);
      return (
        hasContent(linkDestination(content.from), source) &&
        Math.max(source.size, old?.size ?? 0) <= MAX_IN_PLACE_BYTES &&
        copyInPlace(context, content.from, real)
      );
    };
    if (old && hasContent(real, old) && (await withOwnership(real, old, ownership, inPlace))) return;
    const whole = typeof content === 'function' ? content(old?.isFile() ? await readFile(real) : Buffer.of()) : content;
    await replace(context, real, whole, ownership);
  });
}
