import { randomBytes } from 'node:crypto';
import { hashBytes } from '@brine/runtime';
import type { KeyRecord, Records } from './records.ts';
import type { Write } from './store.ts';

export type KeyState = KeyRecord['state'] | 'denied';
export type KeyAction = 'accept' | 'reject' | 'delete';

export interface ListedKey {
  id: string;
  state: KeyState;
  key: Uint8Array;
  /** Its pillar is withheld until its changed grains are approved. */
  unapproved?: boolean | undefined;
}

export const sameKey = (one: Uint8Array | undefined, other: Uint8Array): boolean =>
  one !== undefined && Buffer.compare(one, other) === 0;

export const inviteKey = (token: string): string => hashBytes(token);

/** What an operator does to keys. The master offers it, and `salt-key` uses it directly while no master runs. */
export class KeyRing {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  /** The minions whose pillar is withheld until their changed grains are approved. */
  async unapproved(): Promise<Set<string>> {
    const ids = new Set<string>();
    for await (const { key } of this.#records.withheld.rows()) ids.add(key);
    return ids;
  }

  async list(): Promise<ListedKey[]> {
    const listed: ListedKey[] = [];
    const unapproved = await this.unapproved();
    for await (const { key: id, value } of this.#records.keys.rows()) {
      listed.push({ id, state: value.state, key: value.key, ...(unapproved.has(id) && { unapproved: true }) });
      if (value.denied) listed.push({ id, state: 'denied', key: value.denied });
    }
    return listed;
  }

  /** Acts on the very key that the operator was shown. False if the id has another key by now, or none. */
  async change(action: KeyAction, listed: ListedKey): Promise<boolean> {
    const { keys, store } = this.#records;
    for (;;) {
      const row = await keys.row(listed.id);
      if (!row || !sameKey(listed.state === 'denied' ? row.value.denied : row.value.key, listed.key)) return false;
      if (await store.commit(this.#writes(action, listed, row.value), [keys.unchanged(listed.id, row)])) return true;
    }
  }

  /** A token that gets one key accepted. Only its hash is stored. */
  async invite(seconds: number): Promise<string> {
    const { invites, store } = this.#records;
    const token = randomBytes(20).toString('hex');
    await store.commit([invites.put(inviteKey(token), { expires: Date.now() + seconds * 1000 }, seconds + 1)]);
    return token;
  }

  /** Lists a key as unaccepted, as if its minion had called. False if the id has a key. */
  offer(id: string, key: Uint8Array): Promise<boolean> {
    const { keys, store } = this.#records;
    return store.commit([keys.put(id, { key, state: 'pending' })], [keys.unchanged(id)]);
  }

  #writes(action: KeyAction, { id, state, key }: ListedKey, record: KeyRecord): Write[] {
    const { keys } = this.#records;
    const forget = this.#records.forgetMinion(id);
    if (state === 'denied') {
      // Accepting it puts another machine in the id's place, and what was known of the old one must not pass to it.
      if (action === 'accept') return [keys.put(id, { key, state: 'accepted' }), ...forget];
      return [keys.put(id, { ...record, denied: undefined })];
    }
    if (action === 'accept') return [keys.put(id, { ...record, state: 'accepted' })];
    return [action === 'reject' ? keys.put(id, { ...record, state: 'rejected' }) : keys.delete(id), ...forget];
  }
}
