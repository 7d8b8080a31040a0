import { createReadStream, readlinkSync, realpathSync, renameSync, type Stats } from 'node:fs';
import { type FileHandle, lstat, open, readFile, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, isAbsolute } from 'node:path';
import { errorCode, syncFolder, unlessMissing, unlessMissingSync } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { aboutToChange } from './changing.ts';
import { attempt } from './errors.ts';
import { changeInPlace } from './in-place.ts';
import { noteSecretLines } from './secret-lines.ts';
import { spanOfBytes, spanOfFile } from './spans.ts';
import { makeStagingFolder, type StagingFolder } from './staging.ts';

/** A larger copy replaces the file, since its journal would take too much of the minion's own disk. */
const MAX_IN_PLACE_BYTES = 256 * 1024 * 1024;

export type Content = Uint8Array | string | { from: string } | AsyncIterable<Uint8Array>;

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
  /** Is shown the finished file before it takes the place of the old one, and throws to keep the old one. */
  check?: ((staged: string) => Promise<void>) | undefined;
}

/** Where a write to `path` ends up, even through a link whose target does not exist yet. */
export function linkDestination(path: string): string {
  const real = unlessMissingSync(() => realpathSync.native(path));
  if (real !== undefined) return real;
  const target = unlessMissingSync(() => readlinkSync(path));
  if (target === undefined) return path;
  return linkDestination(isAbsolute(target) ? target : `${dirname(path)}/${target}`);
}

function piecesOf(content: Content): Uint8Array | string | AsyncIterable<Uint8Array> {
  return typeof content === 'object' && 'from' in content
    ? createReadStream(content.from, { highWaterMark: 1024 * 1024 })
    : content;
}

async function setOwner(file: FileHandle, { uid, gid }: Ownership): Promise<void> {
  const now = await file.stat();
  if ((uid ?? now.uid) !== now.uid || (gid ?? now.gid) !== now.gid) await file.chown(uid ?? -1, gid ?? -1);
}

/** A file system that takes no attributes has none to lose, and in a container the mount fixes the SELinux label. */
const NOTHING_TO_KEEP = /^cp: setting attribute(s for .*: Operation not supported| .security\.selinux. for .*)$/;

/** Node has no calls for ACLs or extended attributes. */
async function copyAttributes(context: Context, from: string, to: string): Promise<void> {
  const argv = ['cp', '--attributes-only', '--preserve=mode,xattr', '--', from, to];
  const { code, stderr } = await context.derive({ runas: undefined, umask: undefined }).exec(argv);
  const complaints = stderr.toString().trim().split('\n');
  if (code === 0 || complaints.every((line) => NOTHING_TO_KEEP.test(line))) return;
  throw new ExecutionError(`Cannot keep the ACL and extended attributes of ${from}: ${complaints.join(' ')}`);
}

async function stage(
  context: Context,
  staged: string,
  content: Content,
  wanted: Ownership,
  model: string | undefined,
): Promise<void> {
  const file = await open(staged, 'wx');
  try {
    await writeFile(file, piecesOf(content), { signal: context.signal });
    // In this order, because a change of owner drops capabilities and the set-user-ID bit.
    await setOwner(file, wanted);
    if (model !== undefined) await copyAttributes(context, model, staged);
    if (wanted.mode !== undefined) await file.chmod(wanted.mode);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Writes a file's content over another file's, in flat memory. */
async function copyInPlace(context: Context, from: string, path: string): Promise<boolean> {
  const source = await open(from);
  try {
    const content = spanOfFile(source.fd, 0, (await source.stat()).size);
    return await changeInPlace(context, path, () => content);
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
    await setOwner(file, wanted);
    written = await write();
    return written;
  } finally {
    try {
      if (!written) await setOwner(file, old);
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

async function replace(context: Context, path: string, content: Content, options: ReplaceOptions): Promise<void> {
  aboutToChange(path, 'content');
  await noteSecretLines(context, content);
  const found = await unlessMissing(lstat(path));
  const old = found?.isSymbolicLink() ? undefined : found;
  if (old && !hasContent(path, old)) return writeFile(path, piecesOf(content));

  const fresh = context.umask === undefined ? undefined : 0o666 & ~context.umask;
  const model = options.attributesFrom === undefined ? old : await stat(options.attributesFrom);
  const mode = options.mode ?? (model ? model.mode & 0o7777 : fresh);
  const wanted = { uid: options.uid ?? model?.uid, gid: options.gid ?? model?.gid, mode };
  const { folder, beside } = stagingFor(context, path, old !== undefined);
  try {
    const staged = `${folder.path}/${basename(path)}`;
    await stage(context, staged, content, wanted, options.attributesFrom ?? (old && path));
    await options.check?.(staged);
    if (beside && renameUnlessMounted(staged, path)) await syncFolder(dirname(path));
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
    aboutToChange(real, 'content');
    await noteSecretLines(context, content);
    const old = await unlessMissing(lstat(real));
    const inPlace = async (): Promise<boolean> => {
      if (typeof content === 'function')
        return changeInPlace(context, real, (now) => spanOfBytes(content(now.read(0, now.size))));
      if (typeof content === 'string' || content instanceof Uint8Array)
        return changeInPlace(context, real, () => spanOfBytes(Buffer.from(content)));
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
