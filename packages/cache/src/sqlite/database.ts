import { closeSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode, makePrivateFolder, unlessMissingSync } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { DatabaseSync, type DatabaseSyncInstance } from '@photostructure/sqlite';

type Trouble = 'damage' | 'full' | 'io';

/** By SQLite's words, since the binding leaves the code out of some errors. */
const TROUBLES: [RegExp, Trouble][] = [
  [/malformed|file is not a database|unsupported file format/, 'damage'],
  [/database or disk is full/, 'full'],
  [/disk I\/O error|unable to open database file/, 'io'],
];

/** A full disk can also show as `io`, where a file could not be created or grown. */
export function troubleOf(error: unknown): Trouble | undefined {
  if (errorCode(error) === 'ENOSPC' || errorCode(error) === 'EDQUOT') return 'full';
  return TROUBLES.find(([words]) => words.test(messageOf(error)))?.[1];
}

/** Opens a database that is private from the moment it exists. Its journal inherits the mode. */
export function openDatabase(path: string, timeoutMs: number): DatabaseSyncInstance {
  makePrivateFolder(dirname(path));
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    // Opening and closing a file that exists would drop this process's locks on it.
    if (errorCode(error) !== 'EEXIST') throw error;
  }
  return new DatabaseSync(path, { timeout: timeoutMs });
}

/** A name beside `path` for what is moved out of the way. */
export const asideOf = (path: string): string => `${path}.${Date.now()}`;

/** Moves a database that is closed, with its journals, and gives its new path. */
export function setAside(path: string): string {
  const aside = asideOf(path);
  for (const end of ['', '-wal', '-journal']) unlessMissingSync(() => renameSync(path + end, aside + end));
  rmSync(`${path}-shm`, { force: true });
  return aside;
}

export function removeDatabase(path: string): void {
  for (const end of ['', '-wal', '-journal', '-shm']) rmSync(path + end, { force: true });
}
