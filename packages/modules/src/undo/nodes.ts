import { createHash } from 'node:crypto';
import { readlinkSync, readSync, realpathSync, type Stats } from 'node:fs';
import { basename, dirname } from 'node:path';
import { errorCode, hashBytes, unlessMissingSync } from '@brine/runtime';
import { typeLetter } from '../shared/fs/nodes.ts';
import { childPath, lstatOf, nativePath, readRegularFile, withRegularFile } from '../shared/fs/paths.ts';
import { decodeText } from '../shared/fs/text.ts';
import type { Move, Node } from './record.ts';

/** The content of a larger file is not kept, and it is told from another by its size and time. */
export const MAX_FILE_BYTES = 16 * 2 ** 20;

/** The path with no link above its last part, or `undefined` if its folder is missing. */
export function realPlace(path: string): string | undefined {
  try {
    const cut = path.lastIndexOf('/');
    const above = path.slice(0, cut);
    // Most paths lead through no link, and need not be taken apart and decoded.
    const isPlain = cut > 1 && cut < path.length - 1;
    if (isPlain && unlessMissingSync(() => realpathSync.native(nativePath(above))) === above) return path;
    const folder = unlessMissingSync(() => realpathSync.native(nativePath(dirname(path)), 'buffer'));
    return folder && childPath(decodeText(folder), basename(path));
  } catch (error) {
    if (errorCode(error) === 'ELOOP') return undefined;
    throw error;
  }
}

/** For real paths, which `isWithin` would normalise again. */
export const liesIn = (folder: string, path: string): boolean =>
  path.startsWith(folder) && (path.length === folder.length || path[folder.length] === '/');

export const liesInEitherEnd = ({ source, destination }: Move, path: string): boolean =>
  liesIn(source, path) || liesIn(destination, path);

/** Whether the path is an end of the move, or lies above or below one. */
export const involves = (move: Move, path: string): boolean =>
  liesInEitherEnd(move, path) || liesIn(path, move.source) || liesIn(path, move.destination);

/** A path that now leads through a link has nothing: what the link leads to is another file. */
export const statsAt = (path: string): Stats | undefined => (realPlace(path) === path ? lstatOf(path) : undefined);

/** As `realPlace`, for many absolute paths while nothing changes. It looks at each folder once. */
export function placer(): typeof realPlace {
  const folders = new Map<string, string | undefined>();
  return (path) => {
    const cut = path.lastIndexOf('/');
    const folder = path.slice(0, cut);
    if (!folders.has(folder)) folders.set(folder, realPlace(path)?.slice(0, cut - path.length));
    const real = folders.get(folder);
    if (real === folder) return path;
    return real === undefined ? undefined : real + path.slice(cut);
  };
}

/** As `statsAt`, in the same way. */
export function examiner(): typeof statsAt {
  const place = placer();
  return (path) => (place(path) === path ? lstatOf(path) : undefined);
}

const buffer = Buffer.allocUnsafe(256 * 1024);

/** Through one buffer, as fresh memory costs more than the reading. */
function hashRegularFile(path: string): string {
  return withRegularFile(path, (file) => {
    const hash = createHash('sha256');
    for (let length = readSync(file, buffer); length > 0; length = readSync(file, buffer)) {
      hash.update(buffer.subarray(0, length));
    }
    return hash.digest('hex');
  });
}

export const inodeOf = ({ dev, ino }: Stats): string => `${dev}:${ino}`;

/** With all but the content of a file. */
export function nodeOf(path: string, stats: Stats): Node {
  const { uid, gid } = stats;
  const node: Node = { type: typeLetter(stats), mode: stats.mode & 0o7777, uid, gid, inode: inodeOf(stats) };
  if (stats.isSymbolicLink()) node.content = decodeText(readlinkSync(nativePath(path), 'buffer'));
  else if (!stats.isFile()) node.content = `${stats.rdev}`;
  else if (stats.nlink > 1) node.isShared = true;
  return node;
}

/** `digest` saves reading a file. */
export function readNode(
  path: string,
  withContent: boolean,
  stats: Stats | undefined,
  digest?: string,
): Node | undefined {
  if (!stats) return undefined;
  const node = nodeOf(path, stats);
  if (!withContent || !stats.isFile()) return node;
  const { size, mtimeMs } = stats;
  node.content = size > MAX_FILE_BYTES ? `${size} bytes at ${mtimeMs}` : (digest ?? hashRegularFile(path));
  return node;
}

/** Tells the copies of a file. One that is too large for a digest may have come from any other such, and been edited. */
export const likenessOf = ({ content = '' }: Node): string => content.replace(/.* bytes at .*/, 'large');

/** With the bytes of a file, if it is not too large to keep. */
export function readWhole(path: string, stats: Stats): { node: Node | undefined; bytes: Buffer | undefined } {
  const bytes = stats.isFile() && stats.size <= MAX_FILE_BYTES ? readRegularFile(path) : undefined;
  return { node: readNode(path, true, stats, bytes && hashBytes(bytes)), bytes };
}

export const sameContent = (a: Node, b: Node): boolean =>
  a.type === b.type && (a.content === undefined || b.content === undefined || a.content === b.content);

export function sameNode(a: Node | undefined, b: Node | undefined): boolean {
  if (!a || !b) return a === b;
  return sameContent(a, b) && a.mode === b.mode && a.uid === b.uid && a.gid === b.gid;
}
