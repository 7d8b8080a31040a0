import { readFile } from 'node:fs/promises';
import type { Cell } from './tables.ts';

export const CONNECT_MS = 10_000;
/** For one statement, and for the server to give up a master that holds the lock and has gone silent. */
export const PATIENCE_MS = 120_000;

/** One of the returner's options, by its last word. */
export type Setting = (name: string) => Promise<string | undefined>;

/** What differs between the servers. Statements quote names with `"`, and have a `?` for each value. */
export interface Connection {
  /** The most that one row may hold. */
  maxRowBytes: number;
  /** Gives the number of rows that it selected. */
  run(statement: string, values?: Cell[]): Promise<number>;
  /** Begins a transaction, once no other master is in one. */
  begin(): Promise<void>;
  commit(): Promise<void>;
  /** The statement that makes `copy` with the columns of `table`, unless it exists. */
  createLike(copy: string, table: string): string;
  /** Whether the error is about what a row holds. */
  isAboutRow(error: unknown): boolean;
  close(): void;
}

export async function fileOf(setting: Setting, name: string): Promise<Buffer | undefined> {
  const path = await setting(name);
  return path === undefined ? undefined : readFile(path);
}
