import { accessSync, constants, readlinkSync, type Stats, statfsSync } from 'node:fs';
import { errorCode } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { float, type PlainRecord, tuple } from '@brine/value';
import { digestOfFile, HASH_TYPES } from '../../shared/fs/hashes.ts';
import { deviceNumbers, typeLetter } from '../../shared/fs/nodes.ts';
import { absolutePath, isFile, isFolder, lstatOf, namesIn, statOf, walk } from '../../shared/fs/paths.ts';
import { expandGlob } from '../../shared/fs/patterns.ts';
import { formatMode, ownerOf } from '../../shared/fs/permissions.ts';
import { linkDestination } from '../../shared/fs/write.ts';
import { followParams, onPath } from './define.ts';

const TYPE_NAMES: Record<string, string> = {
  f: 'file',
  d: 'dir',
  l: 'link',
  c: 'char',
  b: 'block',
  p: 'pipe',
  s: 'socket',
};
const ACCESS = { f: constants.F_OK, r: constants.R_OK, w: constants.W_OK, x: constants.X_OK };

export function requireStats(path: string, followLinks = true): Stats {
  const stats = (followLinks ? statOf(path) : undefined) ?? lstatOf(path);
  if (!stats) throw new ExecutionError(`Path not found: ${path}`);
  return stats;
}

function timesOf(stats: Stats, prefix = ''): PlainRecord {
  const times = ['atime', 'mtime', 'ctime'] as const;
  return Object.fromEntries(times.map((time) => [prefix + time, float(stats[`${time}Ms`] / 1000)]));
}

async function describe(context: Context, stats: Stats) {
  const { ino: inode, uid, gid, size } = stats;
  const type = TYPE_NAMES[typeLetter(stats)];
  return {
    inode,
    uid,
    gid,
    ...(await ownerOf(context, stats)),
    ...timesOf(stats),
    size,
    mode: formatMode(stats.mode),
    type,
  };
}

function fieldOf(field: 'uid' | 'gid' | 'user' | 'group' | 'mode', what: string): ExecutionFunction {
  return onPath({
    doc: `Gives the ${what} of a path.`,
    params: followParams,
    run: async (path, args, context) => (await describe(context, requireStats(path, args.follow_symlinks)))[field],
  });
}

function typeTest(letter: string, what: string): ExecutionFunction {
  return onPath({
    doc: `Tells whether a path is ${what}.`,
    first: 'name',
    run: (path) => typeLetter(statOf(path)) === letter,
  });
}

export const inspectingFunctions = {
  file_exists: onPath({ doc: 'Tells whether a path is a file.', run: (path) => isFile(path) }),
  directory_exists: onPath({ doc: 'Tells whether a path is a directory.', run: (path) => isFolder(path) }),
  path_exists_glob: onPath({
    doc: 'Tells whether a shell pattern matches any path.',
    run: (path) => expandGlob(path).length > 0,
  }),
  is_link: onPath({
    doc: 'Tells whether a path is a symbolic link.',
    run: (path) => typeLetter(lstatOf(path)) === 'l',
  }),
  is_hardlink: onPath({
    doc: 'Tells whether a file has more than one name.',
    run: (path) => (lstatOf(path)?.nlink ?? 0) > 1,
  }),
  is_chrdev: typeTest('c', 'a character device'),
  is_blkdev: typeTest('b', 'a block device'),
  is_fifo: typeTest('p', 'a named pipe'),
  get_devmm: onPath({
    doc: 'Gives the major and minor number of a device.',
    first: 'name',
    run(path) {
      const stats = statOf(path);
      return tuple(stats ? deviceNumbers(stats) : [0, 0]);
    },
  }),
  get_uid: fieldOf('uid', "owner's number"),
  get_gid: fieldOf('gid', "group's number"),
  get_user: fieldOf('user', 'owner'),
  get_group: fieldOf('group', 'group'),
  get_mode: fieldOf('mode', 'permissions'),
  stats: onPath({
    doc: 'Gives the type, owner, mode, size and times of a path.',
    params: { hash_type: param.choice(HASH_TYPES, 'Add a digest of this kind.').optional(), ...followParams },
    run: async (path, { hash_type, follow_symlinks }, context) => ({
      ...(await describe(context, requireStats(path, follow_symlinks))),
      sum: hash_type && (await digestOfFile(path, hash_type)),
      target: linkDestination(path),
    }),
  }),
  lstat: onPath({
    doc: 'Gives the fields of `lstat` for a path, or nothing if it does not exist.',
    async run(path, _, context) {
      const stats = lstatOf(await absolutePath(context, path));
      if (!stats) return {};
      const { gid, mode, nlink, size, uid } = stats;
      return { ...timesOf(stats, 'st_'), st_gid: gid, st_mode: mode, st_nlink: nlink, st_size: size, st_uid: uid };
    },
  }),
  statvfs: onPath({
    doc: 'Gives the size and free space of the file system that holds a path, in blocks and inodes.',
    run(path) {
      const { bavail, bfree, blocks, bsize, ffree, files } = statfsSync(path);
      const blockFields = { f_bavail: bavail, f_bfree: bfree, f_blocks: blocks, f_bsize: bsize, f_frsize: bsize };
      return { ...blockFields, f_favail: ffree, f_ffree: ffree, f_files: files };
    },
  }),
  access: onPath({
    doc: 'Tells whether the minion may use a path in some way.',
    params: { mode: param.choice(['f', 'r', 'w', 'x'], 'Find, read, write or execute.') },
    run(path, { mode }) {
      try {
        accessSync(path, ACCESS[mode]);
        return true;
      } catch (error) {
        if (['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'EROFS'].includes(errorCode(error) ?? '')) return false;
        throw error;
      }
    },
  }),
  readlink: onPath({
    doc: 'Gives the target of a symbolic link.',
    params: { canonicalize: param.flag('Follow every link, and give an absolute path.').default(false) },
    run(path, { canonicalize }) {
      const problem = path.startsWith('/') ? 'A valid link was not specified' : 'Path to link must be absolute';
      if (!lstatOf(path)?.isSymbolicLink()) throw new ArgumentError(`${problem}: ${path}`);
      return canonicalize ? linkDestination(path) : readlinkSync(path);
    },
  }),
  readdir: onPath({
    doc: 'Lists the names in a directory, with `.` and `..`.',
    run(path) {
      if (!isFolder(path)) throw new ArgumentError(`A valid directory was not specified: ${path}`);
      return ['.', '..', ...namesIn(path)];
    },
  }),
  diskusage: onPath({
    doc: 'Adds up the sizes of the files at or below a path, in bytes.',
    run(path) {
      const sizes = new Map<string, number>();
      for (const entry of isFolder(path) ? walk(path) : [{ path }]) {
        const stats = statOf(entry.path);
        if (stats && !stats.isDirectory()) sizes.set(`${stats.dev}:${stats.ino}`, stats.size);
      }
      return [...sizes.values()].reduce((total, size) => total + size, 0);
    },
  }),
};
