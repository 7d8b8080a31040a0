import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { MasterApi, Remote, Session } from '@brine/protocol';
import { Turns } from '@brine/runtime';
import { messageOf } from '@brine/value';

export interface Connection {
  session: Session;
  master: Remote<MasterApi>;
  store: string;
}

/**
 * A minion's open connections. Masters that share a store are one system, so the minion takes their jobs through one
 * connection at a time: once it answers that it does not have a job, that job cannot still arrive another way.
 */
export class Connections {
  /** Tells the masters that these come from one daemon, and not from a clone of it. */
  readonly instance = randomUUID();

  /** The oldest first, and so the one that takes a store's jobs before those that stand by. */
  readonly #open = new Set<Connection>();
  readonly #activeTurns = new Turns();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  /** The store that each address gave when it was last reached. */
  readonly #stores = new Map<string, string>();
  readonly #addresses: number;

  /** `addresses` is how many masters the minion is configured with. */
  constructor(addresses = 1) {
    this.#addresses = addresses;
  }

  /** Every master has been reached, and each now has another store. */
  isGone(store: string): boolean {
    return this.#stores.size >= this.#addresses && ![...this.#stores.values()].includes(store);
  }

  add(connection: Connection, address: string): void {
    this.#stores.set(address, connection.store);
    this.#open.add(connection);
    void connection.session.closed.then(() => this.#open.delete(connection));
    this.#changes.emit('added');
  }

  /** To any master of that store or, without one, to any master. */
  to(store: string | undefined): Connection | undefined {
    return [...this.#open].find((open) => open.session.isOpen && (store === undefined || open.store === store));
  }

  /** Waits until `pick` finds one. */
  async waitFor(pick: () => Connection | undefined, signal?: AbortSignal): Promise<Connection> {
    for (;;) {
      const found = pick();
      if (found) return found;
      await once(this.#changes, 'added', { signal });
    }
  }

  /** Calls `begin` when it is this connection's turn to take its store's jobs. A failure of `begin` closes it. */
  takeJobs({ session, store }: Connection, begin: () => Promise<void>): void {
    void this.#activeTurns.take(store, async () => {
      if (session.isOpen) await begin().catch((error) => session.close(messageOf(error)));
      await session.closed;
    });
  }

  /** Its master has given up the one that the minion takes its jobs from. */
  prefer(connection: Connection): void {
    for (const older of this.#open) {
      if (older === connection) return;
      if (older.store === connection.store) older.session.close('the other masters take it for dead');
    }
  }
}
