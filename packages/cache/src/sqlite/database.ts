import { closeSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode, makePrivateFolder, unlessMissingSync } from '@brine/runtime';
import { DatabaseSync, type DatabaseSyncInstance } from '@photostructure/sqlite';

const RESULT_CODES = new Map<number, Trouble>([
  [10, 'io'],
  [11, 'damage'],
  [13, 'full'],
  [14, 'io'],
  [26, 'damage'],
]);

type Trouble = 'damage' | 'full' | 'io';

/** A full disk can also show as `io`, where a file could not be created or grown. */
export function troubleOf(error: unknown): Trouble | undefined {
  if (errorCode(error) === 'ENOSPC' || errorCode(error) === 'EDQUOT') return 'full';
  if (!(error instanceof Error && 'errcode' in error)) return undefined;
  // What SQLite says of a header whose schema format is garbage.
  if (error.message === 'unsupported file format') return 'damage';
  return RESULT_CODES.get(Number(error.errcode) & 0xff);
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
