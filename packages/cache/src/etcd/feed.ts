import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { Backoff } from '@brine/runtime';
import { type Change, report, SILENCE_MS } from '../remote.ts';
import { StoreError, type Watcher } from '../store.ts';
import type { Gateway } from './gateway.ts';
import { below, decode, type KeyValue, type RangeAnswer, type Span } from './requests.ts';

interface Notice {
  result?: { canceled?: boolean; events?: { type?: 'DELETE'; kv: KeyValue }[] };
}

/**
 * Watches the keys in which each commit lists its changes. One watch keeps the order across tables, and carries no
 * values. A server that comes back may have been restored or emptied, so each new watch begins with a gap.
 */
export class EtcdFeed {
  readonly #gateway: Gateway;
  readonly #span: Span;
  #stream: IncomingMessage | undefined;
  /** The revision up to which the watcher has been told. */
  #cursor = 0;
  #closed = false;

  constructor(gateway: Gateway, root: string) {
    this.#gateway = gateway;
    this.#span = below(`${root}feed/`);
  }

  async start(tables: readonly string[], watcher: Watcher): Promise<void> {
    void this.#follow(await this.#open(), tables, watcher);
  }

  close(): void {
    this.#closed = true;
    this.#stream?.destroy();
  }

  async #open(): Promise<IncomingMessage> {
    this.#cursor = Number((await this.#latest()).header.revision);
    const request = { create_request: { ...this.#span, start_revision: this.#cursor + 1 } };
    this.#stream = await this.#gateway.stream('watch', request);
    if (!this.#closed) return this.#stream;
    this.#stream.destroy();
    throw new StoreError('The etcd store has been closed');
  }

  async #follow(first: IncomingMessage, tables: readonly string[], watcher: Watcher): Promise<void> {
    for (let stream: IncomingMessage | undefined = first; ; ) {
      await this.#listen(stream, (changes) => report(changes, tables, watcher));
      const reached = this.#cursor;
      stream = undefined;
      for (const backoff = new Backoff(100, 500); !stream; stream = await this.#open().catch(() => undefined)) {
        if (this.#closed) return;
        await backoff.wait();
      }
      watcher.gap(this.#cursor < reached);
    }
  }

  /** Resolves when the watch has ended, for whatever reason. */
  async #listen(stream: IncomingMessage, tell: (changes: Change[]) => void): Promise<void> {
    createInterface(stream)
      .on('error', () => {})
      .on('line', (line) => {
        if (stream.destroyed) return;
        const result = parseNotice(line)?.result;
        const events = result?.events ?? [];
        if (!result || result.canceled || events.some(({ type }) => type === 'DELETE')) return void stream.destroy();
        this.#cursor = Number(events.at(-1)?.kv.mod_revision ?? this.#cursor);
        tell(events.flatMap(({ kv }) => JSON.parse(String(decode(kv.value)))));
      });
    // A watch on a member that hangs, or that is cut off from the others, is silent and looks idle.
    let due = 0;
    const check = setInterval(() => {
      if (this.#cursor < due) stream.destroy();
      this.#latest().then(
        ({ kvs }) => {
          due = Number(kvs?.[0]?.mod_revision ?? 0);
        },
        // The next check that is answered shows whether anything was missed.
        () => {},
      );
    }, SILENCE_MS / 2);
    await new Promise((resolve) => stream.once('close', resolve));
    clearInterval(check);
  }

  #latest(): Promise<RangeAnswer> {
    const newest = { sort_target: 'MOD', sort_order: 'DESCEND', limit: 1, keys_only: true };
    return this.#gateway.call('kv/range', { ...this.#span, ...newest });
  }
}

/** A stream that breaks may end within a line. */
function parseNotice(line: string): Notice | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
