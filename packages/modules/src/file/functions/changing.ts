import { linkSync, renameSync, truncateSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { ArgumentError, type Context, defineFunction, ExecutionError, param } from '@brine/sdk';
import { str } from '@brine/value';
import { makeNode, NODE_NAMES, touchPath } from '../../shared/fs/nodes.ts';
import {
  absolutePath,
  childPath,
  expandHome,
  isFile,
  isFolder,
  isWithin,
  lstatOf,
  removePath,
  walk,
} from '../../shared/fs/paths.ts';
import { makeFolders, type Owner, resolvePermissions } from '../../shared/fs/permissions.ts';
import { findEmptyFolders, notEmptyErrors, removeEmptyFolders } from '../../shared/fs/prune.ts';
import { copyPath, leadsTo, movePath, putSymlink, runCoreutil } from '../../shared/fs/transfer.ts';
import { linkDestination, overwriteFile } from '../../shared/fs/write.ts';
import { modeParam, nodeParams, ownerParams, timeParams } from '../../shared/sources/params.ts';
import { onPath } from './define.ts';
import { requireStats } from './inspecting.ts';

const folderParams = { ...ownerParams, mode: modeParam('The permissions of each new directory.') };
const pairParams = { src: param.text('The existing path.'), dst: param.text('The new path.') };

async function createFolders(
  context: Context,
  path: string,
  args: Owner & { mode: number | undefined },
): Promise<void> {
  makeFolders(context, path, await resolvePermissions(context, args, args.mode));
}

/** The copy has the owner and mode of the source, but not its SELinux label, which belongs to its place. */
function copyFile(context: Context, from: string, to: string): Promise<void> {
  const { uid, gid, mode } = requireStats(from);
  return overwriteFile(context, to, { from }, { ...(process.geteuid?.() === 0 && { uid, gid }), mode: mode & 0o7777 });
}

async function copyInto(context: Context, source: string, destination: string): Promise<void> {
  if (isWithin(linkDestination(source), linkDestination(destination)))
    throw new ArgumentError(`Cannot copy '${source}' into itself`);
  for (const { path } of [{ path: source }, ...walk(source)]) {
    const target = join(destination, relative(source, path));
    const { uid, gid, mode } = requireStats(path);
    if (isFile(path)) await copyFile(context, path, target);
    else if (path !== source && !lstatOf(path)?.isDirectory())
      await runCoreutil(context, ['cp', '-aT', '--remove-destination', '--', path, target]);
    else makeFolders(context, target, { uid, gid, mode: mode & 0o7777 });
  }
}

export const changingFunctions = {
  touch: onPath({
    doc: 'Creates an empty file, or sets the times of an existing one.',
    first: 'name',
    params: timeParams,
    run: (path, { atime, mtime }, context) => touchPath(context, path, atime, mtime).then(() => true),
  }),
  mkdir: onPath({
    doc: 'Creates a directory and its missing parents.',
    first: 'dir_path',
    params: folderParams,
    run: (path, args, context) => createFolders(context, path, args).then(() => true),
  }),
  makedirs: onPath({
    doc: 'Creates the directories above a path. A path that ends in a slash is itself created.',
    params: folderParams,
    async run(path, args, context) {
      const folder = path.endsWith('/') ? path.replace(/(?<=.)\/+$/, '') : dirname(path);
      if (isFolder(folder)) return `Directory '${folder}' already exists`;
      await createFolders(context, folder, args);
      return null;
    },
  }),
  makedirs_perms: onPath({
    doc: 'Creates a directory and its missing parents, by default with the mode 0755.',
    first: 'name',
    params: folderParams,
    run: (path, args, context) => createFolders(context, path, { ...args, mode: args.mode ?? 0o755 }).then(() => null),
  }),
  remove: onPath({
    doc: 'Removes a file, a link or a whole directory, and tells whether there was one.',
    lenient: true,
    run: async (path, _, context) => removePath(await absolutePath(context, path)),
  }),
  rmdir: onPath({
    doc: 'Removes a directory if it is empty.',
    params: {
      recurse: param.flag('Remove empty directories below it first.').default(false),
      verbose: param.flag('List what was removed and what could not be.').default(false),
      older_than: param.number('Remove only directories that have not changed for this many days.').optional(),
    },
    async run(given, { recurse, verbose, older_than }, context) {
      const path = await absolutePath(context, given);
      if (!isFolder(path)) throw new ArgumentError(`A valid directory was not specified: ${path}`);
      const pruning = findEmptyFolders(path, recurse, older_than);
      await removeEmptyFolders(pruning.empty);
      const result = pruning.occupied.length === 0 && (recurse || pruning.empty.length > 0);
      return verbose ? { deleted: pruning.empty, errors: notEmptyErrors(pruning), result } : result;
    },
  }),
  copy: defineFunction({
    doc: 'Copies a file, or a directory with `recurse`. The copy has the owner and mode of the source.',
    params: {
      ...pairParams,
      recurse: param.flag('Allow a directory.').default(false),
      remove_existing: param.flag('Replace an existing directory, instead of copying into it.').default(false),
    },
    async run({ src, dst, recurse, remove_existing }, context) {
      const source = await absolutePath(context, src);
      const destination = await expandHome(context, dst);
      const isTree = requireStats(source).isDirectory();
      if (!recurse && (isTree || isFolder(destination)))
        throw new ArgumentError('Cannot copy from or over a directory without recurse=True');
      if (!isTree)
        await copyFile(context, source, isFolder(destination) ? childPath(destination, basename(source)) : destination);
      else if (isFolder(destination) && !remove_existing) await copyInto(context, source, destination);
      else {
        makeFolders(context, dirname(destination));
        await copyPath(context, source, destination);
      }
      return true;
    },
  }),
  rename: defineFunction({
    doc: 'Renames a file or a directory, within one file system.',
    params: pairParams,
    async run({ src, dst }, context) {
      renameSync(await absolutePath(context, src), await expandHome(context, dst));
      return true;
    },
  }),
  move: defineFunction({
    doc: 'Moves a file or a directory, also to another file system. If `dst` is a directory, it goes inside.',
    params: { ...pairParams, disallow_copy_and_unlink: param.flag('Only rename.').default(false) },
    async run({ src, dst, disallow_copy_and_unlink }, context) {
      const source = await absolutePath(context, src);
      const given = await absolutePath(context, dst);
      if (disallow_copy_and_unlink) {
        renameSync(source, given);
        return true;
      }
      const destination = isFolder(given) ? childPath(given, basename(source)) : given;
      if (lstatOf(destination) && (destination !== given || isFolder(source)))
        throw new ExecutionError(`Destination path '${destination}' already exists`);
      await movePath(context, source, destination);
      return { result: true, comment: `'${source}' moved to '${given}'` };
    },
  }),
  link: defineFunction({
    doc: 'Creates a hard link.',
    params: { src: pairParams.src, path: pairParams.dst },
    async run({ src, path }, context) {
      linkSync(await absolutePath(context, src), await expandHome(context, path));
      return true;
    },
  }),
  symlink: defineFunction({
    doc: 'Creates a symbolic link.',
    params: {
      src: param.text('What it leads to.'),
      path: param.text('The path of the link.'),
      force: param.flag('Replace a file or another link.').default(false),
      atomic: param.flag('As `force`: the replacement is always made in one step.').default(false),
      follow_symlinks: param.ignored('An existing link is always judged by itself.'),
    },
    async run({ src, force, atomic, ...args }, context) {
      const path = await absolutePath(context, args.path, `Link path must be absolute: ${args.path}`);
      const found = lstatOf(path);
      if (found?.isSymbolicLink() && leadsTo(path, src)) return true;
      if (found && (found.isDirectory() || !(force || atomic))) {
        throw new ExecutionError(
          `${found.isSymbolicLink() ? 'Found existing symlink' : 'Existing path is not a symlink'}: ${path}`,
        );
      }
      await putSymlink(context, path, src);
      return true;
    },
  }),
  mknod: defineFunction({
    doc: 'Creates a device file or a named pipe.',
    params: nodeParams,
    async run(args, context) {
      const name = await expandHome(context, args.name);
      if (lstatOf(name))
        return { name, changes: {}, comment: `File ${name} exists and cannot be overwritten`, result: false };
      await makeNode(context, name, args, await resolvePermissions(context, args, args.mode ?? 0o600));
      return { name, changes: { new: `${NODE_NAMES[args.ntype]} ${name} created.` }, comment: '', result: true };
    },
  }),
  truncate: onPath({
    doc: 'Cuts or pads a file to a length.',
    params: { length: param.int('The length, in bytes.') },
    run(path, { length }) {
      if (length < 0) throw new ArgumentError('length cannot be negative');
      truncateSync(path, length);
      return null;
    },
  }),
  seek_write: onPath({
    doc: 'Overwrites some bytes within a file, and gives their number.',
    params: { data: param.value('The text or bytes.'), offset: param.int('Where they go.') },
    async run(path, { data, offset }) {
      if (offset < 0) throw new ArgumentError('offset cannot be negative');
      const bytes = data instanceof Uint8Array ? data : Buffer.from(str(data));
      const file = await open(path, 'r+');
      try {
        const { bytesWritten } = await file.write(bytes, 0, bytes.length, offset);
        await file.sync();
        return bytesWritten;
      } finally {
        await file.close();
      }
    },
  }),
};
