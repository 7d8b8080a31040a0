import { commitInParts, type Records } from '@brine/cache';
import { dispatcher, type Handlers, Remote } from '@brine/protocol';
import { type ClusterApi, clusterApi } from '@brine/protocol/cluster';
import { ClosedError, describeFault, type Logger, Pacer, Peer } from '@brine/runtime';
import { pack, unpack } from '@brine/value/codec';
import type { Follower } from './follow.ts';
import type { Membership } from './membership.ts';
import { retryStore } from './retry.ts';

const BATCH_BYTES = 512 * 1024;
const MAX_UNSENT_BYTES = 32 * 2 ** 20;

interface Channel {
  peer: Peer;
  unsent: Uint8Array[];
  unsentBytes: number;
  posting: boolean;
  /** The numbers of the last batches, by which one that was stored twice is read once. */
  sent: number;
  read: number;
}

/** Requests between masters, through the store, which is all that they share. They arrive once and in order. */
export class ClusterRpc implements Follower {
  readonly tables: Follower['tables'];
  readonly #handlersFor: (master: string) => Handlers<ClusterApi>;
  readonly #records: Records;
  readonly #membership: Membership;
  readonly #log: Logger;
  readonly #channels = new Map<string, Channel>();
  readonly #reading = new Pacer();

  /** `handlersFor` gives what answers another master's requests. */
  constructor(
    records: Records,
    membership: Membership,
    log: Logger,
    handlersFor: (master: string) => Handlers<ClusterApi>,
  ) {
    this.#handlersFor = handlersFor;
    this.tables = [records.mail];
    this.#records = records;
    this.#membership = membership;
    this.#log = log;
    membership.on('gone', (master) => {
      for (const other of master === membership.id ? this.#channels.keys() : [master]) this.#hangUp(other);
    });
  }

  /** Its requests fail with a ClosedError when that master is gone. */
  to(master: string): Remote<ClusterApi> {
    return new Remote(clusterApi, this.#channel(master).peer);
  }

  /** Whether there is room for news that may be left out. */
  keepsUp(master: string): boolean {
    return (this.#channels.get(master)?.unsentBytes ?? 0) < MAX_UNSENT_BYTES;
  }

  async changed(keys: string[]): Promise<void> {
    if (keys.some((key) => key.startsWith(`${this.#membership.id}/`))) await this.rebuild();
  }

  async rebuild(): Promise<void> {
    const { mail, store } = this.#records;
    const batches = [];
    for await (const row of mail.rows(`${this.#membership.id}/`)) batches.push(row);
    // A dead master's last delivery must come before its successor's question about it.
    for (const { key, value } of batches.sort((a, b) => a.revision - b.revision)) {
      const [recipient = '', sender = '', number] = key.split('/');
      await this.#membership.learnOf(sender);
      if (!this.#membership.isAlive(sender) || !this.#membership.isAlive(recipient)) continue;
      const from = this.#channel(sender);
      if (Number(number) <= from.read) continue;
      from.read = Number(number);
      for (const envelope of value) {
        await this.#reading.turn();
        from.peer.receive(unpack(envelope));
      }
    }
    await commitInParts(
      store,
      batches.map(({ key }) => mail.delete(key)),
    );
  }

  #channel(master: string): Channel {
    const known = this.#channels.get(master);
    if (known) return known;
    const peer = new Peer({
      dispatch: dispatcher(clusterApi, this.#handlersFor(master)),
      onFault: (error) => this.#log.error(describeFault(error)),
      send: (envelope) => {
        const packed = pack(envelope);
        added.unsent.push(packed);
        added.unsentBytes += packed.length;
        if (!added.posting) setImmediate(() => void this.#post(master, added));
        added.posting = true;
      },
    });
    const added: Channel = { peer, unsent: [], unsentBytes: 0, posting: false, sent: 0, read: 0 };
    this.#channels.set(master, added);
    return added;
  }

  async #post(master: string, to: Channel): Promise<void> {
    const { mail, store } = this.#records;
    const membership = this.#membership;
    while (to.unsent.length > 0 && this.#channels.get(master) === to) {
      let count = 0;
      let bytes = 0;
      for (; count < to.unsent.length && bytes < BATCH_BYTES; count++) bytes += to.unsent[count]?.length ?? 0;
      to.sent++;
      const key = `${master}/${membership.id}/${String(to.sent).padStart(15, '0')}`;
      const batch = mail.put(key, to.unsent.splice(0, count));
      const fences = [membership.fence(), membership.fence(master)];
      const posted = await retryStore(this.#log, 'Messages to another master are', () =>
        store.commit([batch], fences),
      ).catch((error) => {
        this.#log.error(`A message to another master was not sent: ${describeFault(error)}`);
        return false;
      });
      to.unsentBytes -= bytes;
      if (!posted && this.#channels.get(master) === to) this.#hangUp(master);
    }
    to.posting = false;
  }

  #hangUp(master: string): void {
    this.#channels.get(master)?.peer.close(new ClosedError('The other master is gone'));
    this.#channels.delete(master);
  }
}
