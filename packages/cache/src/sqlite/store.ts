import { randomInt } from 'node:crypto';
import { renameSync, rmSync } from 'node:fs';
import type { Logger } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { DatabaseSyncInstance, StatementSyncInstance } from '@photostructure/sqlite';
import { endOf, startOf } from '../ranges.ts';
import {
  bytesOf,
  type Condition,
  type Entry,
  type Page,
  type Put,
  type Space,
  type Store,
  StoreDamagedError,
  StoreError,
  StoreFullError,
  scan,
  type Write,
} from '../store.ts';
import { asideOf, openDatabase, troubleOf } from './database.ts';
import { Reserve } from './reserve.ts';
import { inspectWal } from './wal.ts';

const SCHEMA = `
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA journal_size_limit = 8388608;
  CREATE TABLE IF NOT EXISTS records (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    collection TEXT NOT NULL,
    key BLOB NOT NULL,
    value BLOB NOT NULL,
    expires INTEGER,
    UNIQUE (collection, key)
  );
  CREATE INDEX IF NOT EXISTS expiring ON records (expires) WHERE expires IS NOT NULL;`;

const LIVE = '(expires IS NULL OR expires > ?)';

const STATEMENTS = {
  get: `SELECT value, revision FROM records WHERE collection = ? AND key = ? AND ${LIVE}`,
  revision: 'SELECT revision FROM records WHERE collection = ? AND key = ?',
  list: `SELECT key, value, revision, expires FROM records
    WHERE collection = ? AND key >= ? AND key < ? AND ${LIVE} ORDER BY key LIMIT ?`,
  tables: 'SELECT DISTINCT collection FROM records',
  put: "INSERT OR REPLACE INTO records (collection, key, value, expires) VALUES (?, ?, coalesce(?, x''), ?)",
  deleteExpired: 'DELETE FROM records WHERE expires <= ?',
  shiftExpiry: 'UPDATE records SET expires = expires + ? WHERE expires IS NOT NULL',
  delete: 'DELETE FROM records WHERE collection = ? AND key = ?',
  deleteRange: 'DELETE FROM records WHERE collection = ? AND key >= ? AND key < ?',
};

/** The pages of a deleted range go back to the file system, this many with each commit. */
const VACUUM_PAGES = 2048;
/** Free pages that stay in the file, where nothing else that fills the disk can take them. More stay on a full disk. */
const KEPT_PAGES = 64;
const PAGE_BYTES = 4096;
/** A transaction takes no further commit after this much, as it holds up the thread. */
const BATCH = { writes: 2000, bytes: 4 * 2 ** 20 };
const BUSY_MS = 5000;
/** A larger difference between the wall clock and the store's own is a step. */
const STEP_MS = 1000;

// Keys start with a letter, since the binding takes an empty buffer for NULL.
const keyBytes = (key: string): Buffer => Buffer.from(`k${key}`);
const keyEnd = (prefix: string): Buffer => endOf(`k${prefix}`);

export interface SqliteOptions {
  /** For the process that holds the lock of the store's folder: the room to keep for when the disk is full. */
  reserveBytes?: number | undefined;
  log?: Logger | undefined;
  /** Ends the message about damage. */
  advice?: string | undefined;
}

interface PendingCommit {
  writes: readonly Write[];
  conditions: readonly Condition[];
  resolve(committed: boolean): void;
  reject(error: Error): void;
}

/** The default store. The commits of one turn of the event loop share one transaction, and so one sync to disk. */
export class SqliteStore implements Store {
  readonly shared = false;
  readonly #path: string;
  readonly #options: SqliteOptions;
  readonly #reserve: Reserve | undefined;
  readonly #database: DatabaseSyncInstance;
  readonly #statements: Record<keyof typeof STATEMENTS, StatementSyncInstance>;
  readonly #pragmas = new Map<string, StatementSyncInstance>();
  readonly #pending: PendingCommit[] = [];
  #shrinking = false;
  /** Lifetimes run on the monotonic clock. This places it on the wall clock, which alone outlasts the process. */
  #epoch = Date.now() - performance.now();

  constructor(path: string, options: SqliteOptions = {}) {
    const { reserveBytes, log } = options;
    this.#path = path;
    this.#options = options;
    if (reserveBytes) {
      this.#attempt(() => this.#checkWal());
      this.#reserve = this.#attempt(() => new Reserve(`${path}-reserve`, reserveBytes, log));
    }
    this.#database = this.#attempt(() => this.#withRoom(() => openDatabase(path, BUSY_MS), 'vital'));
    try {
      this.#withRoom(() => this.#prepareFile(), 'vital');
      const prepared = Object.entries(STATEMENTS).map(([name, sql]) => [name, this.#database.prepare(sql)]);
      this.#statements = Object.fromEntries(prepared);
    } catch (cause) {
      this.#database.close();
      this.#reserve?.close();
      throw this.#failure(cause);
    }
    this.#reserve?.refill();
  }

  async tables(): Promise<string[]> {
    return this.#attempt(() => this.#statements.tables.all()).map(({ collection }) => collection);
  }

  async get(table: string, key: string): Promise<Entry | undefined> {
    const row = this.#attempt(() => this.#statements.get.get(table, keyBytes(key), this.#now()));
    return row && { key, value: row.value, revision: row.revision };
  }

  async list(table: string, page: Page): Promise<Entry[]> {
    const bounds = [keyBytes(startOf(page)), keyEnd(page.prefix ?? '')];
    const now = this.#now();
    const rows = this.#attempt(() => this.#statements.list.all(table, ...bounds, now, page.limit));
    return rows.map(({ key, value, revision, expires }) => ({
      key: Buffer.from(key).toString('utf8', 1),
      value,
      revision,
      expiresInSeconds: expires === null ? undefined : (expires - now) / 1000,
    }));
  }

  commit(writes: readonly Write[], conditions: readonly Condition[] = []): Promise<boolean> {
    if (this.#pending.length === 0) setImmediate(() => this.#flush());
    return new Promise((resolve, reject) => this.#pending.push({ writes, conditions, resolve, reject }));
  }

  /** One daemon has the store to itself, so nobody else changes it. */
  async watch(): Promise<void> {}

  async space(): Promise<Space> {
    return { free: this.freeBytes() };
  }

  freeBytes(): number {
    return this.#attempt(() => {
      const spare = this.#reserve?.spare() ?? Number.POSITIVE_INFINITY;
      const queued = this.#pending.reduce((sum, commit) => sum + bytesOf(commit), 0);
      return Math.max(0, spare + this.#sparePages() * PAGE_BYTES - queued);
    });
  }

  isRunningOut(): boolean {
    const reserve = this.#reserve;
    if (!reserve?.isHalfSpent) return false;
    return this.#attempt(() => reserve.available() + this.#pragma('freelist_count') * PAGE_BYTES < reserve.bytes / 8);
  }

  /** Nothing can be committed through this connection meanwhile. */
  async *snapshot(): AsyncGenerator<Put> {
    this.#attempt(() => this.#database.exec('BEGIN'));
    try {
      for (const table of await this.tables()) yield* scan(this, table);
    } finally {
      this.#rollBack();
    }
  }

  /** The records of a damaged file that can still be read, without their lifetimes. */
  *readable(): Generator<Put> {
    const prepare = (sql: string): StatementSyncInstance => this.#attempt(() => this.#database.prepare(sql));
    const next = prepare('SELECT revision FROM records WHERE revision > ? ORDER BY revision LIMIT 1');
    const read = prepare('SELECT collection, key, value FROM records WHERE revision = ?');
    // Where the next row cannot be found, ever longer steps lead past the damage.
    for (let after = 0, step = 1; after < Number.MAX_SAFE_INTEGER; ) {
      try {
        const found = next.get(after);
        if (!found) return;
        after = Math.max(after + 1, found.revision);
        step = 0;
        const { collection, key, value } = read.get(after);
        yield {
          kind: 'put',
          table: String(collection),
          key: Buffer.from(key).toString('utf8', 1),
          value: Buffer.from(value),
        };
      } catch {
        after += step;
        step = Math.ceil(step * 1.1) || 1;
      }
    }
  }

  /** Reads every page, and throws a StoreDamagedError if one is wrong. */
  verify(): void {
    const found = this.#attempt(() => this.#database.prepare('PRAGMA integrity_check(1)').get()).integrity_check;
    if (found !== 'ok') throw this.#damage(String(found).replace(/^\*.*\n/, ''));
  }

  /** Leaves one file that holds everything, unless another process still has it open. */
  async close(): Promise<void> {
    if (!this.#database.isOpen) return;
    while (this.#pending.length > 0) this.#flush();
    try {
      // The binding cannot finalise statements, so SQLite never gets to the close in which it would do this.
      this.#withRoom(() => this.#database.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE'), 'vital');
    } catch (error) {
      this.#checkpoint();
      this.#options.log?.warning(`${this.#path} is complete only together with ${this.#path}-wal: ${messageOf(error)}`);
    }
    this.#database.close();
    this.#reserve?.close();
  }

  #checkWal(): void {
    const found = inspectWal(this.#path);
    if (found === 'damaged') throw this.#damage(`commits in ${this.#path}-wal cannot be read`);
    if (found === 'sound') return;
    const aside = asideOf(`${this.#path}-wal`);
    renameSync(`${this.#path}-wal`, aside);
    rmSync(`${this.#path}-shm`, { force: true });
    this.#options.log?.error(
      `${this.#path} was replaced or damaged after a crash. The WAL beside it does not fit it, and has been moved to ${aside}.`,
    );
  }

  #prepareFile(): void {
    if (this.#pragma('page_count') === 0) this.#database.exec('PRAGMA auto_vacuum = INCREMENTAL');
    this.#database.exec(SCHEMA);
    if (!this.#reserve || this.#pragma('user_version') !== 0) return;
    // Files without a stamp all look alike to `inspectWal`.
    this.#transaction(() => {});
    this.#checkpoint();
  }

  #flush(): void {
    let count = 0;
    for (let writes = 0, bytes = 0; writes < BATCH.writes && bytes < BATCH.bytes; count++) {
      const commit = this.#pending[count];
      if (!commit) break;
      writes += commit.writes.length;
      bytes += bytesOf(commit);
    }
    const batch = this.#pending.splice(0, count);
    if (this.#pending.length > 0) setImmediate(() => this.#flush());
    if (batch.length > 0) this.#write(batch);
  }

  #write(batch: readonly PendingCommit[]): void {
    const bytes = batch.reduce((sum, commit) => sum + bytesOf(commit), 0);
    const need = bytes === 0 ? 'vital' : bytes < (this.#reserve?.bytes ?? 0) / 8 ? 'usual' : 'bulk';
    try {
      const outcomes = this.#withRoom(() => this.#transaction(() => this.#applyAll(batch)), need);
      for (const [index, { resolve }] of batch.entries()) resolve(outcomes[index] === true);
    } catch (cause) {
      const failure = this.#failure(cause);
      // One that is too large must not take the others with it.
      if (failure instanceof StoreFullError && batch.length > 1) for (const commit of batch) this.#write([commit]);
      else for (const { reject } of batch) reject(failure);
    }
    this.#reserve?.refill();
  }

  #transaction<T>(work: () => T): T {
    try {
      this.#database.exec('BEGIN IMMEDIATE');
      const result = work();
      const step = Math.round(Date.now() - this.#now());
      const stepped = Math.abs(step) > STEP_MS;
      if (stepped) this.#statements.shiftExpiry.run(step);
      const stamps = `PRAGMA application_id = ${this.#pragma('user_version')}; PRAGMA user_version = ${randomInt(1, 2 ** 31)}`;
      this.#database.exec(`${stamps}; COMMIT`);
      if (stepped) this.#epoch += step;
      return result;
    } finally {
      this.#rollBack();
    }
  }

  #applyAll(batch: readonly PendingCommit[]): boolean[] {
    this.#statements.deleteExpired.run(this.#now());
    const outcomes = batch.map((commit) => this.#apply(commit));
    this.#shrinking ||= batch.some(({ writes }) => writes.some(({ kind }) => kind === 'delete-prefix'));
    const spare = this.#shrinking ? this.#sparePages() : 0;
    if (spare > 0) this.#database.exec(`PRAGMA incremental_vacuum(${Math.min(VACUUM_PAGES, spare)})`);
    this.#shrinking = spare > VACUUM_PAGES;
    return outcomes;
  }

  #apply({ writes, conditions }: PendingCommit): boolean {
    const statements = this.#statements;
    for (const { table, key, revision } of conditions) {
      if ((statements.revision.get(table, keyBytes(key))?.revision ?? 0) !== revision) return false;
    }
    for (const write of writes) {
      if (write.kind === 'put') {
        const expires =
          write.expiresInSeconds === undefined ? null : Math.ceil(this.#now() + write.expiresInSeconds * 1000);
        statements.put.run(write.table, keyBytes(write.key), write.value, expires);
      } else if (write.kind === 'delete') statements.delete.run(write.table, keyBytes(write.key));
      else statements.deleteRange.run(write.table, keyBytes(write.prefix), keyEnd(write.prefix));
    }
    return true;
  }

  /** On a full disk, tries again after a checkpoint, which lets the WAL reuse its room, and then on the reserve. */
  #withRoom<T>(operation: () => T, need: 'vital' | 'usual' | 'bulk'): T {
    for (let tries = 1; ; tries++) {
      try {
        return operation();
      } catch (error) {
        if (!this.#isFull(error)) throw error;
        if (tries > 1 && (need === 'bulk' || !this.#reserve?.draw(need === 'vital'))) throw error;
        this.#checkpoint();
      }
    }
  }

  #checkpoint(): void {
    try {
      this.#database.exec('PRAGMA wal_checkpoint(PASSIVE)');
    } catch {
      // It too may lack room. Nothing is lost, as the WAL then keeps what it holds.
    }
  }

  #rollBack(): void {
    if (this.#database.isOpen && this.#database.isTransaction) this.#database.exec('ROLLBACK');
  }

  #pragma(name: 'page_count' | 'user_version' | 'freelist_count'): number {
    const statement = this.#pragmas.get(name) ?? this.#database.prepare(`PRAGMA ${name}`);
    this.#pragmas.set(name, statement);
    return statement.all()[0][name];
  }

  #sparePages(): number {
    const kept = this.#reserve?.isHalfSpent ? Math.ceil(this.#reserve.bytes / PAGE_BYTES) : KEPT_PAGES;
    return Math.max(0, this.#pragma('freelist_count') - kept);
  }

  #now(): number {
    return Math.floor(this.#epoch + performance.now());
  }

  #attempt<T>(operation: () => T): T {
    try {
      return operation();
    } catch (cause) {
      throw this.#failure(cause);
    }
  }

  #isFull(error: unknown): boolean {
    return troubleOf(error) === 'full' || (troubleOf(error) === 'io' && this.#reserve?.diskIsFull === true);
  }

  #failure(cause: unknown): StoreError {
    if (cause instanceof StoreError) return cause;
    if (troubleOf(cause) === 'damage') return this.#damage(messageOf(cause));
    if (this.#isFull(cause)) return new StoreFullError(`The disk of ${this.#path} is full`, { cause });
    return new StoreError(`The store ${this.#path} failed: ${messageOf(cause)}`, { cause });
  }

  #damage(detail: string): StoreDamagedError {
    return new StoreDamagedError(`${this.#path} is damaged: ${detail}. ${this.#options.advice ?? ''}`.trim());
  }
}
