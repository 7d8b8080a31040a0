import { commitInParts, type Records } from '@brine/cache';
import { dispatcher, type Handlers, Remote } from '@brine/protocol';
import { type ClusterApi, clusterApi } from '@brine/protocol/cluster';
import { ClosedError, describeFault, type Logger, Peer } from '@brine/runtime';
import { pack, unpack } from '@brine/value/codec';
import type { Follower } from './follow.ts';
import type { Members } from './membership.ts';
import { persist } from './retry.ts';

const LETTER_BYTES = 512 * 1024;
const MAX_UNSENT_BYTES = 32 * 2 ** 20;

interface Correspondent {
  peer: Peer;
  unsent: Uint8Array[];
  unsentBytes: number;
  posting: boolean;
  /** The numbers of the last letters, by which one that was stored twice is read once. */
  sent: number;
  read: number;
}

/** Requests between masters, through the store, which is all that they share. They arrive once and in order. */
export class Mail implements Follower {
  readonly tables: Follower['tables'];
  handlersFor: (master: string) => Handlers<ClusterApi> = () => {
    throw new ClosedError('This master is still starting');
  };

  readonly #records: Records;
  readonly #members: Members;
  readonly #log: Logger;
  readonly #correspondents = new Map<string, Correspondent>();

  constructor(records: Records, members: Members, log: Logger) {
    this.tables = [records.mail];
    this.#records = records;
    this.#members = members;
    this.#log = log;
    members.on('gone', (master) => {
      for (const other of master === members.id ? this.#correspondents.keys() : [master]) this.#hangUp(other);
    });
  }

  /** Its requests fail with a ClosedError when that master is gone. */
  to(master: string): Remote<ClusterApi> {
    return new Remote(clusterApi, this.#correspondent(master).peer);
  }

  /** Whether there is room for news that may be left out. */
  keepsUp(master: string): boolean {
    return (this.#correspondents.get(master)?.unsentBytes ?? 0) < MAX_UNSENT_BYTES;
  }

  async changed(keys: string[]): Promise<void> {
    if (keys.some((key) => key.startsWith(`${this.#members.id}/`))) await this.rebuild();
  }

  async rebuild(): Promise<void> {
    const { mail, store } = this.#records;
    const letters = [];
    for await (const row of mail.rows(`${this.#members.id}/`)) letters.push(row);
    // A dead master's last delivery must come before its successor's question about it.
    for (const { key, value } of letters.sort((a, b) => a.revision - b.revision)) {
      const [recipient = '', sender = '', number] = key.split('/');
      await this.#members.learnOf(sender);
      if (!this.#members.isAlive(sender) || !this.#members.isAlive(recipient)) continue;
      const from = this.#correspondent(sender);
      if (Number(number) <= from.read) continue;
      from.read = Number(number);
      for (const envelope of value) from.peer.receive(unpack(envelope));
    }
    await commitInParts(
      store,
      letters.map(({ key }) => mail.delete(key)),
    );
  }

  #correspondent(master: string): Correspondent {
    const known = this.#correspondents.get(master);
    if (known) return known;
    const peer = new Peer({
      dispatch: dispatcher(clusterApi, this.handlersFor(master)),
      onFault: (error) => this.#log.error(describeFault(error)),
      send: (envelope) => {
        const packed = pack(envelope);
        added.unsent.push(packed);
        added.unsentBytes += packed.length;
        if (!added.posting) setImmediate(() => void this.#post(master, added));
        added.posting = true;
      },
    });
    const added: Correspondent = { peer, unsent: [], unsentBytes: 0, posting: false, sent: 0, read: 0 };
    this.#correspondents.set(master, added);
    return added;
  }

  async #post(master: string, to: Correspondent): Promise<void> {
    const { mail, store } = this.#records;
    const members = this.#members;
    while (to.unsent.length > 0 && this.#correspondents.get(master) === to) {
      let count = 0;
      let bytes = 0;
      while (count < to.unsent.length && bytes < LETTER_BYTES) bytes += to.unsent[count++]?.length ?? 0;
      const key = `${master}/${members.id}/${String(++to.sent).padStart(15, '0')}`;
      const letter = mail.put(key, to.unsent.splice(0, count));
      const fences = [members.fence(), members.fence(master)];
      const posted = await persist(this.#log, 'Messages to another master are', () =>
        store.commit([letter], fences),
      ).catch((error) => {
        this.#log.error(`A message to another master was not sent: ${describeFault(error)}`);
        return false;
      });
      to.unsentBytes -= bytes;
      if (!posted && this.#correspondents.get(master) === to) this.#hangUp(master);
    }
    to.posting = false;
  }

  #hangUp(master: string): void {
    this.#correspondents.get(master)?.peer.close(new ClosedError('The other master is gone'));
    this.#correspondents.delete(master);
  }
}
