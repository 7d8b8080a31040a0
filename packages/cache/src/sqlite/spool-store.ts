import { readdirSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Logger } from '@brine/runtime';
import { messageOf } from '@brine/value';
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
  type Write,
} from '../store.ts';
import { setAside } from './database.ts';
import { SqliteStore } from './store.ts';

const RESERVE_BYTES = 8 * 2 ** 20;
/** A larger commit may not draw on the reserve, which is for taking jobs. */
const SMALL_BYTES = 16 * 1024;
/** How many spools that were set aside are kept. */
const KEPT_ASIDE = 3;

/** Labels a store. It gives the reason why one cannot be used, or throws if that must stop the daemon. */
type Claim = (store: Store) => Promise<string | undefined>;

/**
 * A minion's store. No damage to it may cut the machine off: whenever some is found, the file is set aside and a new
 * one takes what can still be read. Revisions begin anew then.
 */
export class SpoolStore implements Store {
  readonly shared = false;
  readonly #path: string;
  readonly #claim: Claim;
  readonly #log: Logger;
  #current: Promise<SqliteStore>;
  /** Where the file went, once it has been set aside. */
  #aside: string | undefined;

  private constructor(path: string, claim: Claim, log: Logger) {
    this.#path = path;
    this.#claim = claim;
    this.#log = log;
    this.#current = this.#start();
  }

  static async open(path: string, claim: Claim, log: Logger): Promise<SpoolStore> {
    const spool = new SpoolStore(path, claim, log);
    await spool.#current;
    return spool;
  }

  tables(): Promise<string[]> {
    return this.#use((store) => store.tables());
  }

  get(table: string, key: string): Promise<Entry | undefined> {
    return this.#use((store) => store.get(table, key));
  }

  list(table: string, page: Page): Promise<Entry[]> {
    return this.#use((store) => store.list(table, page));
  }

  commit(writes: readonly Write[], conditions?: readonly Condition[]): Promise<boolean> {
    const bytes = bytesOf({ writes });
    return this.#use(async (store) => {
      if (bytes > SMALL_BYTES && bytes > store.freeBytes())
        throw new StoreFullError(`The disk of ${this.#path} is full`);
      return store.commit(writes, conditions);
    });
  }

  async watch(): Promise<void> {}

  space(): Promise<Space> {
    return this.#use((store) => store.space());
  }

  async *snapshot(): AsyncGenerator<Put> {
    yield* (await this.#current).snapshot();
  }

  async discard(table: string, key: string, cause: unknown): Promise<void> {
    const reason = `The record ${table}/${key} of ${this.#path} is damaged: ${messageOf(cause)}.`;
    if (this.#aside) this.#log.error(`${reason} It has been dropped.`);
    else this.#replace(this.#current, reason);
    await this.commit([{ kind: 'delete', table, key }]);
  }

  async close(): Promise<void> {
    await (await this.#current).close();
  }

  async #use<T>(operation: (store: SqliteStore) => Promise<T>): Promise<T> {
    const used = this.#current;
    const store = await used.catch((error) => {
      // No new spool could be begun. The next call finds another attempt.
      if (this.#current === used) this.#begin(this.#start());
      throw error;
    });
    try {
      return await operation(store);
    } catch (error) {
      if (error instanceof StoreDamagedError) this.#replace(used, error.message);
      if (this.#current === used) throw error;
      return operation(await this.#current);
    }
  }

  #replace(damaged: Promise<SqliteStore>, reason: string): void {
    if (this.#current !== damaged) return;
    this.#begin(damaged.then((store) => store.close()).then(() => this.#startAnew(reason, true)));
  }

  /** A failure goes to whoever next uses the spool. */
  #begin(opening: Promise<SqliteStore>): void {
    this.#current = opening;
    opening.catch(() => {});
  }

  async #start(): Promise<SqliteStore> {
    if (statSync(this.#path, { throwIfNoEntry: false })?.size === 0) {
      return this.#startAnew(`${this.#path} is damaged: it is empty.`, false);
    }
    let store: SqliteStore | undefined;
    try {
      store = this.#openFile();
      store.verify();
      const unusable = await this.#claim(store);
      if (!unusable) return store;
      await store.close();
      return await this.#startAnew(unusable, false);
    } catch (error) {
      await store?.close();
      if (!(error instanceof StoreDamagedError)) throw error;
      return this.#startAnew(
        error.cause ? `${this.#path} is damaged: ${messageOf(error.cause)}.` : error.message,
        true,
      );
    }
  }

  #openFile(): SqliteStore {
    return new SqliteStore(this.#path, { reserveBytes: RESERVE_BYTES, log: this.#log });
  }

  async #startAnew(reason: string, salvages: boolean): Promise<SqliteStore> {
    const aside = setAside(this.#path);
    this.#aside = aside;
    this.#dropOldAsides();
    const store = this.#openFile();
    await this.#claim(store);
    const saved = salvages ? await salvage(aside, store) : 0;
    this.#log.error(
      `${reason} It has been moved to ${aside}, and a new spool begun with ${saved} of its records. ` +
        'Results that no master had stored may be lost.',
    );
    return store;
  }

  #dropOldAsides(): void {
    const folder = dirname(this.#path);
    const timeOf = (name: string): string | undefined =>
      name.startsWith(basename(this.#path)) ? /\.(\d+)(-\w+)?$/.exec(name)?.[1] : undefined;
    const names = readdirSync(folder).filter(
      (name) => timeOf(name) && !join(folder, name).startsWith(`${this.#aside}`),
    );
    const kept = [...new Set(names.map(timeOf))].sort().slice(1 - KEPT_ASIDE);
    for (const name of names) if (!kept.includes(timeOf(name))) rmSync(join(folder, name), { force: true });
  }
}

/** Copies what can be read and has room, and gives the count. The new store's own labels stay. */
async function salvage(path: string, target: SqliteStore): Promise<number> {
  let saved = 0;
  let source: SqliteStore | undefined;
  try {
    source = new SqliteStore(path);
    const labels = await target.tables();
    const commits: Promise<unknown>[] = [];
    for (const record of source.readable()) {
      const bytes = record.value.length;
      if (labels.includes(record.table) || (bytes > SMALL_BYTES && bytes > target.freeBytes())) continue;
      commits.push(target.commit([record]).then(() => saved++));
      if (bytes > SMALL_BYTES || commits.length >= 500) await Promise.all(commits.splice(0));
    }
    await Promise.all(commits);
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
  }
  await source?.close();
  return saved;
}
