import { Backoff } from '@brine/runtime';
import { report } from '../remote.ts';
import type { Watcher } from '../store.ts';
import type { Client, RedisConnection } from './connection.ts';

const BLOCK_MS = 1000;

/** Follows the stream of changes on a connection of its own. Each entry names the one before, so a loss shows. */
export class RedisFeed {
  readonly #connection: RedisConnection;
  readonly #prefix: string;
  /** The revision up to which the watcher has been told. */
  #cursor = 0;
  #closed = false;

  constructor(connection: RedisConnection, prefix: string) {
    this.#connection = connection;
    this.#prefix = prefix;
  }

  async start(tables: readonly string[], watcher: Watcher): Promise<void> {
    this.#cursor = await this.#connection.use((client) => this.#head(client));
    void this.#follow(tables, watcher);
  }

  close(): void {
    this.#closed = true;
    this.#connection.close();
  }

  async #follow(tables: readonly string[], watcher: Watcher): Promise<void> {
    for (let backoff: Backoff | undefined; !this.#closed; ) {
      // A failure loses nothing: the next read starts at the same place. Callers of the store are told its cause.
      const news = await this.#connection.use((client) => this.#read(client)).catch(() => undefined);
      if (this.#closed) return;
      backoff = news ? undefined : (backoff ?? new Backoff(50, 500));
      await backoff?.wait();
      for (const { revision, previous, changes } of news ?? []) {
        if (previous !== this.#cursor) watcher.gap((previous ?? revision) < this.#cursor);
        this.#cursor = revision;
        report(JSON.parse(changes), tables, watcher);
      }
    }
  }

  async #read(client: Client): Promise<{ revision: number; previous?: number; changes: string }[]> {
    const stream = `${this.#prefix}feed`;
    const [head, read] = await Promise.all([
      this.#head(client),
      client.xread('COUNT', 200, 'BLOCK', BLOCK_MS, 'STREAMS', stream, `${this.#cursor}-0`),
    ]);
    const entries = read?.[0]?.[1];
    // A head that no entry leads to: the server was emptied, or went back to an earlier state.
    if (!entries) return head === this.#cursor ? [] : [{ revision: head, changes: '[]' }];
    return entries.map(([id, [, previous, , changes = '[]']]) => ({
      revision: Number.parseInt(id, 10),
      previous: Number(previous),
      changes,
    }));
  }

  async #head(client: Client): Promise<number> {
    return Number(await client.get(`${this.#prefix}head`));
  }
}
