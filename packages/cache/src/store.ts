import { BrineError } from '@brine/value';

/** The store could not be read or written. It never stands for "there is no such record". */
export class StoreError extends BrineError {}

/** There is no room for a commit, and nothing of it was written. */
export class StoreFullError extends StoreError {}

/** What was stored cannot be read back, so trying again is of no use. */
export class StoreDamagedError extends StoreError {}

export interface Entry {
  key: string;
  value: Uint8Array;
  /** Grows with each write to the record, and is never used again after a delete. */
  revision: number;
  /** For a record that will expire, in a page that asked for it. */
  expiresInSeconds?: number | undefined;
}

export type Put = Extract<Write, { kind: 'put' }>;

export type Write =
  | { kind: 'put'; table: string; key: string; value: Uint8Array; expiresInSeconds?: number | undefined }
  | { kind: 'delete'; table: string; key: string }
  | { kind: 'delete-prefix'; table: string; prefix: string };

/** Holds if the record is at that revision. Revision 0 means that there is no such record. */
export interface Condition {
  table: string;
  key: string;
  revision: number;
}

export interface Page {
  prefix?: string | undefined;
  /** Start behind this key. */
  after?: string | undefined;
  limit: number;
  withExpiry?: boolean | undefined;
}

/** The most writes and conditions, together, that one commit may hold. No two of its writes touch the same record. */
export const MAX_COMMIT_SIZE = 50;

export interface Space {
  /** The bytes of results that may be added, beyond the room that is kept for everyday writes. */
  free: number;
  /** The size at which a server takes no more writes, if it has one. */
  quota?: number | undefined;
  /** With a quota: what would be free if the server were empty. */
  capacity?: number | undefined;
}

export interface Watcher {
  /** These records were put or deleted, in this order. Expiry and the deletion of a prefix need not be reported. */
  changed(table: string, keys: string[]): void;
  /**
   * Changes may have been missed, so whatever was built from them must be read anew. Later ones are reported.
   * With `lostWrites`, the server is known to have gone back to an earlier state.
   */
  gap(lostWrites?: boolean): void;
}

/**
 * Tables of records in the byte order of their keys. Everything that Brine keeps is built on this contract. A table's
 * name has no slash. A record may outlast its expiry by a little.
 */
export interface Store {
  /** Whether other masters may be using it. */
  readonly shared: boolean;
  /** At least those that hold a record. */
  tables(): Promise<string[]>;
  get(table: string, key: string): Promise<Entry | undefined>;
  list(table: string, page: Page): Promise<Entry[]>;
  /**
   * Makes all of the writes or none, and resolves once they would survive a power cut. False if a condition did not
   * hold. The commits of one caller take effect in the order of the calls. After a StoreError, the commit may or
   * may not have taken effect.
   */
  commit(writes: readonly Write[], conditions?: readonly Condition[]): Promise<boolean>;
  /** Reports every change that another master makes to these tables, from the moment this resolves. */
  watch(tables: readonly string[], watcher: Watcher): Promise<void>;
  space(): Promise<Space>;
  /** Only in a store with a reserve: whether everyday writes will soon fail, unless records are deleted. */
  isRunningOut?(): boolean;
  /** Every record as it was at one moment, whatever other processes write meanwhile. One may be given twice. */
  snapshot(): AsyncIterable<Put>;
  /** Only in a store that can do without a record that cannot be decoded. The record then counts as missing. */
  discard?(table: string, key: string, cause: unknown): Promise<void>;
  close(): Promise<void>;
}

export const bytesOf = ({ writes }: { writes: readonly Write[] }): number =>
  writes.reduce((sum, write) => sum + (write.kind === 'put' ? write.value.length : 0), 0);

/** Few, since a result's rows are large. */
const SCANNED_ROWS = 50;

/** All of a table, with what is left of each record's lifetime. */
export async function* scan(store: Pick<Store, 'list'>, table: string): AsyncGenerator<Put & Entry> {
  for (let after: string | undefined; ; ) {
    const page = await store.list(table, { after, limit: SCANNED_ROWS, withExpiry: true });
    for (const entry of page) yield { kind: 'put', table, ...entry };
    if (page.length < SCANNED_ROWS) return;
    after = page.at(-1)?.key;
  }
}

/** For writes that need not take effect together, of any number. False if a condition did not hold. */
export async function commitInParts(
  store: Store,
  writes: readonly Write[],
  conditions: readonly Condition[] = [],
): Promise<boolean> {
  const size = MAX_COMMIT_SIZE - conditions.length;
  const parts = Array.from({ length: Math.ceil(writes.length / size) }, (_, index) =>
    writes.slice(index * size, (index + 1) * size),
  );
  return (await Promise.all(parts.map((part) => store.commit(part, conditions)))).every(Boolean);
}

export const mebibytes = (bytes: number): string => `${Number((bytes / 2 ** 20).toFixed(1))} MiB`;
