import type { Logger } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { GroupQueue } from '../group-queue.ts';
import { startOf } from '../ranges.ts';
import type { Commit } from '../remote.ts';
import type { EtcdSettings } from '../settings.ts';
import {
  type Condition,
  type Entry,
  type Page,
  type Put,
  type Space,
  type Store,
  type StoreFullError,
  scan,
  type Watcher,
  type Write,
} from '../store.ts';
import { EtcdFeed } from './feed.ts';
import { Gateway } from './gateway.ts';
import { Leases } from './leases.ts';
import { Quota } from './quota.ts';
import { groupedReads, type Read } from './reads.ts';
import { below, decode, only, type RangeAnswer, type Span } from './requests.ts';
import { LargeValues } from './values.ts';
import { EtcdWriter, recordKey } from './writer.ts';

const TIDY_MS = 5 * 60_000;

/**
 * The store in etcd. Its layout is a stored format. Below the prefix:
 *   records/TABLE/KEY              a byte that tells the form, then the value or the id of its parts
 *   parts/, owners/, uploads/      large values, the record that each was for, and those still being written
 *   feed/N                         the records that the Nth commit of the latest transaction changed
 *   compacted                      empty, and written after each early compaction
 *   fences/CLIENT/N                bars the requests that the client sent before its Nth failure
 */
export class EtcdStore implements Store {
  readonly shared = true;
  readonly #root: string;
  readonly #compacts: boolean;
  readonly #gateway: Gateway;
  readonly #leases: Leases;
  readonly #large: LargeValues;
  readonly #quota: Quota;
  readonly #commits: GroupQueue<Commit, boolean | StoreFullError>;
  readonly #reads: GroupQueue<Read, RangeAnswer>;
  readonly #feeds: EtcdFeed[] = [];
  readonly #timer: NodeJS.Timeout;
  #tidiedAt: string | undefined;

  private constructor(settings: EtcdSettings, log: Logger | undefined) {
    this.#root = settings['etcd.path_prefix'].replace(/\/*$/, '/');
    this.#compacts = settings['etcd.compact'];
    this.#gateway = new Gateway(settings);
    this.#leases = new Leases(this.#gateway);
    this.#large = new LargeValues(this.#gateway, this.#leases, this.#root);
    this.#reads = new GroupQueue(groupedReads(this.#gateway));
    const warn = (error: unknown): void => log?.warning(`Old data in etcd was not cleared. ${messageOf(error)}`);
    this.#quota = new Quota(this.#gateway, () => this.#makeRoom().catch(warn), log);
    this.#commits = new GroupQueue(new EtcdWriter(this.#gateway, this.#leases, this.#large, this.#quota, this.#root));
    this.#timer = setInterval(() => this.tidy().catch(warn), TIDY_MS).unref();
  }

  static async open(settings: EtcdSettings, log?: Logger): Promise<EtcdStore> {
    const store = new EtcdStore(settings, log);
    // Each failure moves on to the next member, so a command that runs once is not stopped by one that hangs.
    for (let spare = settings['etcd.host'].length - 1; spare > 0; spare--) {
      if (await store.#revision().catch(() => undefined)) break;
    }
    return store;
  }

  async tables(revision?: string): Promise<string[]> {
    const folder = `${this.#root}records/`;
    const names: string[] = [];
    for (let from = folder; ; ) {
      const { kvs } = await this.#gateway.call<RangeAnswer>('kv/range', {
        ...below(folder, from),
        revision,
        limit: 1,
        keys_only: true,
      });
      if (!kvs) return names;
      const [name = ''] = String(decode(kvs[0]?.key)).slice(folder.length).split('/');
      names.push(name);
      // The character after the slash, so the first key past this table.
      from = `${folder}${name}0`;
    }
  }

  async get(table: string, key: string): Promise<Entry | undefined> {
    return (await this.#read(table, only(recordKey(this.#root, table, key)), { limit: 1 }))[0];
  }

  async list(table: string, page: Page, revision?: string): Promise<Entry[]> {
    const place = (key: string): string => recordKey(this.#root, table, key);
    // To etcd, a limit of 0 is none.
    if (page.limit === 0) return [];
    return this.#read(table, below(place(page.prefix ?? ''), place(startOf(page))), page, revision);
  }

  async commit(writes: readonly Write[], conditions: readonly Condition[] = []): Promise<boolean> {
    const outcome = await this.#commits.add({ writes, conditions });
    if (typeof outcome !== 'boolean') throw outcome;
    return outcome;
  }

  space(): Promise<Space> {
    return this.#quota.space();
  }

  async *snapshot(): AsyncGenerator<Put> {
    const revision = await this.#revision();
    const list = (table: string, page: Page): Promise<Entry[]> => this.list(table, page, revision);
    for (const table of await this.tables(revision)) yield* scan({ list }, table);
  }

  watch(tables: readonly string[], watcher: Watcher): Promise<void> {
    const feed = new EtcdFeed(this.#gateway, this.#root);
    this.#feeds.push(feed);
    return feed.start(tables, watcher);
  }

  /** Drops unused parts, and the history from before the last call: by default etcd keeps it until it is full. */
  async tidy(): Promise<void> {
    await this.#large.sweep();
    const revision = this.#tidiedAt;
    this.#tidiedAt = await this.#revision();
    if (revision) await this.#compact({ revision });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    for (const feed of this.#feeds) feed.close();
    await this.#commits.settled();
    this.#gateway.close();
  }

  /** Near the quota, history is worth less than the room that it takes. */
  async #makeRoom(): Promise<void> {
    await this.#large.sweep();
    await this.#compact({ revision: await this.#revision(), physical: true });
    // The pages that this has freed count as used until etcd has written to its file again.
    await this.#gateway.call('kv/put', only(`${this.#root}compacted`));
  }

  async #compact(request: { revision: string; physical?: boolean }): Promise<void> {
    if (!this.#compacts) return;
    await this.#gateway.call('kv/compaction', request).catch((error) => {
      // Another master, or etcd itself, got there first.
      if (!/has been compacted/.test(messageOf(error))) throw error;
    });
  }

  async #revision(): Promise<string> {
    return (await this.#gateway.call<RangeAnswer>('kv/range', only(this.#root))).header.revision;
  }

  async #read(table: string, span: Span, { limit, withExpiry }: Page, revision?: string): Promise<Entry[]> {
    const { header, kvs = [] } = await this.#reads.add({ ...span, limit, revision });
    const start = Buffer.byteLength(recordKey(this.#root, table, ''));
    const entries: Entry[] = [];
    for (const { key, value, mod_revision, lease } of kvs) {
      entries.push({
        key: decode(key).toString('utf8', start),
        value: await this.#large.read(decode(value), revision ?? header.revision),
        revision: Number(mod_revision),
        expiresInSeconds: withExpiry && lease ? await this.#leases.secondsLeft(lease) : undefined,
      });
    }
    return entries;
  }
}
