import { closeSync, constants, openSync, type Stats, utimesSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Context } from '@brine/sdk';
import { aboutToChange } from './changing.ts';
import { attempt } from './errors.ts';
import { statOf } from './paths.ts';
import { makeFolders, type Permissions, requireAccounts, setPermissions } from './permissions.ts';
import { runCoreutil } from './transfer.ts';
import { linkDestination } from './write.ts';

type NodeType = 'c' | 'b' | 'p';
export const NODE_NAMES = { c: 'Character device', b: 'Block device', p: 'Fifo pipe' };

const LETTERS = new Map([
  [constants.S_IFREG, 'f'],
  [constants.S_IFDIR, 'd'],
  [constants.S_IFLNK, 'l'],
  [constants.S_IFCHR, 'c'],
  [constants.S_IFBLK, 'b'],
  [constants.S_IFIFO, 'p'],
  [constants.S_IFSOCK, 's'],
]);

/** As `find -type` has it. */
export const typeLetter = (stats: Stats | undefined): string =>
  LETTERS.get((stats?.mode ?? 0) & constants.S_IFMT) ?? '?';

/** The major and minor number, from Linux's packing of the two. */
export function deviceNumbers({ rdev }: Stats): [number, number] {
  return [(rdev >>> 8) & 0xfff, (rdev & 0xff) | ((rdev >>> 12) & 0xfff00)];
}

export async function makeNode(
  context: Context,
  path: string,
  node: { ntype: NodeType; major: number; minor: number },
  permissions: Permissions,
): Promise<void> {
  makeFolders(context, dirname(path), { ...permissions, mode: undefined });
  requireAccounts(permissions);
  const numbers = node.ntype === 'p' ? [] : [`${node.major}`, `${node.minor}`];
  aboutToChange(path, 'content');
  await runCoreutil(context, ['mknod', '-m', '600', '--', path, node.ntype, ...numbers]);
  setPermissions(path, permissions, false);
}

/** Creates an empty file if there is none. A time that is left out becomes the present. */
export function touchPath(context: Context, path: string, atime?: number, mtime?: number): Promise<void> {
  return attempt(`Cannot touch ${path}`, () => {
    if (!statOf(path)) {
      aboutToChange(linkDestination(path), 'content');
      closeSync(openSync(path, 'a', 0o666 & ~(context.umask ?? 0)));
    }
    const time = (seconds: number | undefined): Date => (seconds === undefined ? new Date() : new Date(seconds * 1000));
    utimesSync(path, time(atime), time(mtime));
  });
}
