import { messageOf } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';
import { type Condition, type Entry, type Store, StoreDamagedError, type Write } from './store.ts';

/** Encrypts records at rest. */
export interface Sealer {
  seal(place: string, plain: Uint8Array): Uint8Array;
  open(place: string, sealed: Uint8Array): Uint8Array;
}

export interface Row<T> {
  key: string;
  value: T;
  revision: number;
  /** The bytes that it takes in the store. */
  size: number;
}

export class UndecodableError extends StoreDamagedError {}

const PAGE_ROWS = 500;

export const RESTORE_ADVICE = "Stop the master and bring back a backup with 'brine restore --force FILE'.";

/** Records of one type in a store. The methods that change something only describe a write, for `Store.commit`. */
export class Table<T> {
  readonly #store: Store;
  readonly name: string;
  readonly #sealer: Sealer | undefined;
  readonly #unpack: (bytes: Uint8Array) => unknown;

  constructor(store: Store, name: string, sealer?: Sealer, read = unpack) {
    this.#unpack = read;
    this.#store = store;
    this.name = name;
    this.#sealer = sealer;
  }

  /** The same records, for a caller that unpacks them in a way of its own. */
  readBy<Read>(read: (bytes: Uint8Array) => Read): Table<Read> {
    return new Table(this.#store, this.name, this.#sealer, read);
  }

  async row(key: string): Promise<Row<T> | undefined> {
    const entry = await this.#store.get(this.name, key);
    return entry && this.#decode(entry);
  }

  async get(key: string): Promise<T | undefined> {
    return (await this.row(key))?.value;
  }

  /** In the order of their keys, read a page at a time. */
  async *rows(prefix = '', behind?: string, pageRows = PAGE_ROWS): AsyncGenerator<Row<T>> {
    for (let after = behind; ; ) {
      const page = await this.#store.list(this.name, { prefix, after, limit: pageRows });
      for (const entry of page) {
        const row = await this.#decode(entry);
        if (row) yield row;
      }
      if (page.length < pageRows) return;
      after = page.at(-1)?.key;
      // A store that answers at once would otherwise keep the thread for the whole table.
      await new Promise(setImmediate);
    }
  }

  put(key: string, record: T, expiresInSeconds?: number): Write {
    const plain = pack(record);
    const value = this.#sealer?.seal(this.#place(key), plain) ?? plain;
    return { kind: 'put', table: this.name, key, value, expiresInSeconds };
  }

  delete(key: string): Write {
    return { kind: 'delete', table: this.name, key };
  }

  deletePrefix(prefix: string): Write {
    return { kind: 'delete-prefix', table: this.name, prefix };
  }

  /** That the record is still as it was read, or, without a row, that there is none. */
  unchanged(key: string, row?: Row<T>): Condition {
    return { table: this.name, key, revision: row?.revision ?? 0 };
  }

  #place(key: string): string {
    return `${this.name}/${key}`;
  }

  async #decode({ key, value, revision }: Entry): Promise<Row<T> | undefined> {
    try {
      return {
        key,
        revision,
        size: value.length,
        value: this.#unpack(this.#sealer?.open(this.#place(key), value) ?? value) as T,
      };
    } catch (cause) {
      if (!this.#store.discard) {
        throw new UndecodableError(
          `The store is damaged: its record ${this.#place(key)} cannot be read (${messageOf(cause)}). ${RESTORE_ADVICE}`,
          { cause },
        );
      }
      await this.#store.discard(this.name, key, cause);
      return undefined;
    }
  }
}
