import { messageOf } from '@brine/value';
import { openDatabase } from './sqlite/database.ts';
import { StoreError } from './store.ts';

export interface FileLock {
  release(): void;
}

/**
 * Takes a lock that the kernel drops when this process ends, however it ends; `undefined` if another holds it.
 * Node has no call for file locks, and SQLite's exclusive transaction is one.
 */
export function tryLock(path: string): FileLock | undefined {
  let database: ReturnType<typeof openDatabase> | undefined;
  try {
    database = openDatabase(path, 0);
    database.exec('PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE');
    return { release: () => database?.close() };
  } catch (cause) {
    database?.close();
    if (/database is locked/.test(messageOf(cause))) return undefined;
    throw new StoreError(`Cannot take the lock ${path}: ${messageOf(cause)}`, { cause });
  }
}
