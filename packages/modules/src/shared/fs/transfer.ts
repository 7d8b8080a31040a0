import { chmodSync, chownSync, linkSync, readlinkSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, normalize } from 'node:path';
import { errorCode } from '@brine/runtime';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { hasNoAttributes } from './attributes.ts';
import { aboutToChange, aboutToLink, aboutToMove, notRenamed } from './changing.ts';
import { attempt } from './errors.ts';
import { isWithin, lstatOf, nativePath, readRegularFile, removePath, walk } from './paths.ts';
import { type Permissions, setPermissions } from './permissions.ts';
import { isExposed, withStagingFolder } from './staging.ts';
import { isSmallFile, linkDestination } from './write.ts';

const SPECIAL_BITS = 0o7000;

/** Runs one of coreutils' programs as this process's own user, as a system call would run. */
export async function runCoreutil(context: Context, argv: string[]): Promise<void> {
  await runChecked(context.derive({ runas: undefined }), argv);
}

/** Renames over whatever is there. A rename alone cannot put a file over a folder, or a folder over anything. */
function renameOver(context: Context, from: string, to: string): Promise<void> | void {
  const old = lstatOf(to);
  if (!old || !(old.isDirectory() || lstatOf(from)?.isDirectory())) return renameSync(from, to);
  return withStagingFolder(context, dirname(to), (folder) => {
    renameSync(to, `${folder}/old`);
    try {
      renameSync(from, to);
    } catch (error) {
      renameSync(`${folder}/old`, to);
      throw error;
    }
  });
}

/** Has `make` build something beside `path`, and only then puts it in the place of whatever is there. */
function putInPlace(context: Context, path: string, make: (staged: string) => unknown): Promise<void> {
  return withStagingFolder(context, dirname(path), async (folder) => {
    const staged = `${folder}/${basename(path)}`;
    await make(staged);
    aboutToChange(path, 'removal');
    await renameOver(context, staged, path);
  });
}

const resolved = (path: string): string => `${linkDestination(dirname(path))}/${basename(path)}`;

const plain = (target: string): string => normalize(target).replace(/(?<=.)\/$/, '');

export const leadsTo = (link: string, target: string): boolean => plain(readlinkSync(link)) === plain(target);

export function putSymlink(context: Context, path: string, target: string, owner: Permissions = {}): Promise<void> {
  const make = (at: string): void => {
    symlinkSync(nativePath(target), at);
    setPermissions(at, owner, false);
  };
  return attempt(`Unable to create new symlink ${path} -> ${target}`, () => {
    // Where others can write, one of them could swap the new link before it has its owner.
    // The path is resolved first, as it may lead through the very link that is replaced.
    if (lstatOf(path) || isExposed(dirname(path))) return putInPlace(context, resolved(path), make);
    aboutToChange(path, 'content');
    return make(path);
  });
}

export function putHardLink(context: Context, path: string, target: string): Promise<void> {
  return attempt(`Unable to create new hard link ${path} -> ${target}`, () =>
    putInPlace(context, path, (staged) => {
      aboutToLink(target);
      aboutToLink(path);
      linkSync(target, staged);
    }),
  );
}

function refuseNesting(source: string, destination: string): void {
  if (isWithin(resolved(destination), resolved(source)) || isWithin(resolved(source), resolved(destination))) {
    throw new ExecutionError(`'${source}' and '${destination}' are the same, or one lies inside the other`);
  }
}

/** Saves starting `cp`, where a file has only its bytes and its mode to hand on. False if it has more. */
async function copiedPlainly(original: string, staged: string, keepsOwner: boolean): Promise<boolean> {
  const stats = lstatOf(original);
  if (!stats || !isSmallFile(stats) || stats.mode & SPECIAL_BITS) return false;
  if (keepsOwner && process.geteuid?.() !== 0) return false;
  if (!(await hasNoAttributes(original)) || !(await hasNoAttributes(dirname(staged)))) return false;
  writeFileSync(staged, readRegularFile(original), { flag: 'wx' });
  chmodSync(staged, stats.mode & 0o777);
  if (keepsOwner) chownSync(staged, stats.uid, stats.gid);
  return true;
}

/** Replaces `destination` with a copy of a file or a tree. `permissions` gives the owner of all, and the top's mode. */
export function copyPath(
  context: Context,
  source: string,
  destination: string,
  permissions?: Permissions,
): Promise<void> {
  return attempt(`Failed to copy "${source}" to "${destination}"`, () =>
    putInPlace(context, destination, async (staged) => {
      const original = linkDestination(source);
      const isTree = lstatOf(original)?.isDirectory();
      if (isTree) refuseNesting(original, destination);
      const kept = ['mode', ...(isTree ? ['timestamps'] : []), ...(permissions ? [] : ['ownership'])];
      const argv = ['cp', '-RPT', `--preserve=${kept.join()}`, '--', original, staged];
      if (!(await copiedPlainly(original, staged, !permissions))) await runCoreutil(context, argv);
      if (!permissions) return;
      if (isTree) for (const { path } of walk(staged)) setPermissions(path, { ...permissions, mode: undefined }, false);
      setPermissions(staged, permissions, false);
    }),
  );
}

/** Moves over whatever is at `destination`, also to another file system. */
export function movePath(
  context: Context,
  source: string,
  destination: string,
  { renameOnly = false } = {},
): Promise<void> {
  return attempt(`Failed to move "${source}" to "${destination}"`, async () => {
    refuseNesting(source, destination);
    aboutToMove(source, destination);
    try {
      await renameOver(context, source, destination);
    } catch (error) {
      // It may be only the removal of what it replaced that has failed.
      if (lstatOf(source)) notRenamed(source, destination);
      if (errorCode(error) !== 'EXDEV' || renameOnly) throw error;
      await putInPlace(context, destination, (staged) => runCoreutil(context, ['cp', '-aT', '--', source, staged]));
      removePath(source);
    }
  });
}
