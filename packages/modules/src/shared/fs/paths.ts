import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  type Stats,
  statSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, relative, resolve } from 'node:path';
import { errorCode, unlessMissingSync } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { compareText } from '@brine/value';
import { users } from '../os/accounts.ts';
import { aboutToChange, takeFolder } from './changing.ts';
import { explain } from './errors.ts';
import { decodeText, encodeText } from './text.ts';

/** Expands a leading `~` or `~user`. */
export async function expandHome(context: Context, path: string): Promise<string> {
  const [prefix, name] = /^~([^/]*)/.exec(path) ?? [];
  if (prefix === undefined) return path;
  const home = name ? (await users.find(context, name))?.home : homedir();
  return home === undefined ? path : home + path.slice(prefix.length);
}

/** Without a trailing slash, which would make a link stand for what it leads to. */
export async function absolutePath(
  context: Context,
  given: string,
  refusal = `Specified file ${given} is not an absolute path`,
): Promise<string> {
  const path = await expandHome(context, given);
  if (!isAbsolute(path)) throw new ArgumentError(refusal);
  return path.replace(/(?<=.)\/+$/, '');
}

/** A path for a system call. `walk` reports a name that is not UTF-8 as `decodeText` does. */
export const nativePath = (path: string): string | Buffer => (/[\udc80-\udcff]/u.test(path) ? encodeText(path) : path);

function examine<T>(path: string, operation: () => T): T | undefined {
  try {
    return unlessMissingSync(operation);
  } catch (error) {
    // A link that leads in a circle leads to nothing.
    if (errorCode(error) === 'ELOOP') return undefined;
    throw explain(error, `Cannot examine ${path}`);
  }
}

const QUIETLY = { throwIfNoEntry: false };
export const statOf = (path: string): Stats | undefined => examine(path, () => statSync(nativePath(path), QUIETLY));
export const lstatOf = (path: string): Stats | undefined => examine(path, () => lstatSync(nativePath(path), QUIETLY));
export const isFolder = (path: string): boolean => statOf(path)?.isDirectory() ?? false;
export const isFile = (path: string): boolean => statOf(path)?.isFile() ?? false;

/** Whether `path` is `folder` or lies below it, going by the names alone. */
export const isWithin = (folder: string, path: string): boolean => !/^\.\.(\/|$)/.test(relative(folder, path));

/** Unlike `join`, it leaves `..` alone, which after a link does not cancel the step before it. */
export const childPath = (folder: string, name: string): string => `${folder.replace(/\/$/, '')}/${name}`;

/** Sorted. A folder that has vanished is empty. */
export function namesIn(folder: string): string[] {
  const names = examine(folder, () => readdirSync(nativePath(folder), 'buffer')) ?? [];
  return names.map(decodeText).sort(compareText);
}

export interface Entry {
  path: string;
  /** Of a link itself. */
  stats: Stats;
  /** 1 directly below the top. */
  depth: number;
}

interface WalkOptions {
  maxDepth?: number | undefined;
  followLinks?: boolean | undefined;
}

/** Everything below a folder, each folder before what it holds. */
export function* walk(top: string, { maxDepth = Infinity, followLinks }: WalkOptions = {}): Generator<Entry> {
  const entered = new Set<string>();
  function* below(folder: string, depth: number): Generator<Entry> {
    if (depth > maxDepth) return;
    if (followLinks) {
      const stats = statOf(folder);
      const identity = `${stats?.dev}:${stats?.ino}`;
      if (entered.has(identity)) return;
      entered.add(identity);
    }
    for (const name of namesIn(folder)) {
      const path = childPath(folder, name);
      const stats = lstatOf(path);
      if (!stats) continue;
      yield { path, stats, depth };
      if (followLinks ? isFolder(path) : stats.isDirectory()) yield* below(path, depth + 1);
    }
  }
  yield* below(top, 1);
}

/** Removes a file, a link or a whole tree, and tells whether there was one. */
export function removePath(path: string): boolean {
  if (resolve(path) === '/') throw new ExecutionError('Refusing to remove "/"');
  const stats = lstatOf(path);
  if (!stats) return false;
  if (stats.isDirectory() && takeFolder(path)) return true;
  aboutToChange(path, 'removal');
  try {
    rmSync(nativePath(path), { recursive: true, force: true });
  } catch (error) {
    throw explain(error, `Could not remove '${path}'`);
  }
  return true;
}

/** Whoever owns the folder may have put a link or a pipe in the file's place. */
export function withRegularFile<T>(path: string, use: (file: number) => T, flags = 0): T {
  const file = openSync(nativePath(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK | flags);
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

export const readRegularFile = (path: string, flags = 0): Buffer =>
  withRegularFile(path, (file) => readFileSync(file), flags);
