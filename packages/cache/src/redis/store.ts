import { randomUUID } from 'node:crypto';
import type { Logger } from '@brine/runtime';
import { GroupQueue } from '../group-queue.ts';
import { endOf, startOf } from '../ranges.ts';
import type { Commit } from '../remote.ts';
import type { RedisSettings } from '../settings.ts';
import {
  bytesOf,
  type Condition,
  type Entry,
  type Page,
  type Put,
  type Space,
  type Store,
  type Watcher,
  type Write,
} from '../store.ts';
import { RedisConnection } from './connection.ts';
import { RedisFeed } from './feed.ts';
import { snapshotOf } from './snapshot.ts';

// A script keeps the server to itself, so a group is kept to a few milliseconds' work.
const GROUP_OPERATIONS = 500;
const GROUP_BYTES = 4 * 2 ** 20;
const REPLICA_MS = 2000;
/** Results may take the server's memory up to this share of `maxmemory`. */
const RESULTS_SHARE = 0.8;

function argumentsOf(write: Write): (string | number | Buffer)[] {
  if (write.kind !== 'put')
    return [write.kind, write.table, write.kind === 'delete' ? write.key : write.prefix, '', ''];
  const { table, key, value, expiresInSeconds } = write;
  const lifetime = expiresInSeconds === undefined ? '' : Math.ceil(expiresInSeconds * 1000);
  return ['put', table, key, Buffer.from(value.buffer, value.byteOffset, value.length), lifetime];
}

/** The store in Redis or Valkey. scripts.ts has the layout. */
export class RedisStore implements Store {
  readonly shared = true;
  readonly #settings: RedisSettings;
  readonly #prefix: string;
  readonly #connection: RedisConnection;
  readonly #feeds: RedisFeed[] = [];
  readonly #writerId = randomUUID();
  #requests = 0;
  readonly #commits = new GroupQueue<Commit, boolean>({
    newGroup() {
      let operations = 0;
      let bytes = 0;
      return (commit) => {
        operations += 1 + commit.writes.length + commit.conditions.length;
        bytes += bytesOf(commit);
        return operations <= GROUP_OPERATIONS && bytes <= GROUP_BYTES;
      };
    },
    send: (group) => this.#write(group),
  });

  constructor(settings: RedisSettings) {
    this.#settings = settings;
    this.#prefix = settings['cache.redis.prefix'];
    this.#connection = new RedisConnection(settings);
  }

  /** Warns of settings under which the server loses records. A hosted server may not tell its settings. */
  async checkDurability(log: Logger): Promise<void> {
    const ask = async (name: string): Promise<string | undefined> => {
      const answer = await this.#connection.use((client) => client.config('GET', name)).catch(() => []);
      return (answer as string[])[1];
    };
    const [journal, sync, policy] = await Promise.all(['appendonly', 'appendfsync', 'maxmemory-policy'].map(ask));
    if (journal === 'no' || (sync && sync !== 'always')) {
      log.warning("Redis can lose keys and results in a crash. Set 'appendonly yes' and 'appendfsync always' there.");
    }
    if (policy?.startsWith('allkeys')) {
      log.warning("Redis drops whole tables when its memory is full. Set 'maxmemory-policy noeviction' there.");
    }
  }

  tables(): Promise<string[]> {
    return this.#connection.use((client) => client.smembers(`${this.#prefix}tables`));
  }

  async get(table: string, key: string): Promise<Entry | undefined> {
    return (await this.#read(table, `[${key}`, `[${key}`, 1))[0];
  }

  list(table: string, page: Page): Promise<Entry[]> {
    return this.#read(table, `[${startOf(page)}`, endOf(`(${page.prefix ?? ''}`), page.limit);
  }

  commit(writes: readonly Write[], conditions: readonly Condition[] = []): Promise<boolean> {
    return this.#commits.add({ writes, conditions });
  }

  watch(tables: readonly string[], watcher: Watcher): Promise<void> {
    const feed = new RedisFeed(new RedisConnection(this.#settings), this.#prefix);
    this.#feeds.push(feed);
    return feed.start(tables, watcher);
  }

  /** A hosted server may not tell. */
  async space(): Promise<Space> {
    const info = await this.#connection.use((client) => client.info('memory').catch(() => ''));
    const figure = (name: string): number => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1] ?? 0);
    const quota = figure('maxmemory');
    if (quota === 0) return { free: Number.POSITIVE_INFINITY };
    const capacity = quota * RESULTS_SHARE;
    return { free: Math.max(0, capacity - figure('used_memory')), quota, capacity };
  }

  snapshot(): AsyncIterable<Put> {
    return snapshotOf(this, this.#connection, this.#prefix);
  }

  async close(): Promise<void> {
    for (const feed of this.#feeds) feed.close();
    await this.#commits.settled();
    this.#connection.close();
  }

  async #read(table: string, from: string, to: string | Buffer, limit: number): Promise<Entry[]> {
    const rows = await this.#connection.use((client) =>
      client.readRecordsBuffer([this.#prefix, table, from, to, limit]),
    );
    return rows.map(([key, revision, value, leftMs]) => ({
      key: String(key),
      revision: Number(String(revision)),
      value,
      expiresInSeconds: leftMs ? leftMs / 1000 : undefined,
    }));
  }

  async #write(group: readonly Commit[]): Promise<boolean[]> {
    const commits = group.flatMap(({ writes, conditions }) => [
      conditions.length,
      writes.length,
      ...conditions.flatMap(({ table, key, revision }) => [table, key, revision]),
      ...writes.flatMap(argumentsOf),
    ]);
    const args = [this.#prefix, this.#writerId, ++this.#requests, ...commits];
    return this.#connection.use(async (client) => {
      const mayFailOver = this.#settings['cache.redis.sentinels'].length > 0;
      const [outcomes, role] = await Promise.all([client.commitRecords(args), mayFailOver ? client.role() : []]);
      // Redis answers before a replica has the write, and a failover would lose it.
      const replicas = role[2];
      if (Array.isArray(replicas) && replicas.length > 0 && (await client.wait(1, REPLICA_MS)) < 1) {
        throw new Error(`no replica confirmed a write in ${REPLICA_MS / 1000} s`);
      }
      return outcomes.map(Boolean);
    });
  }
}
