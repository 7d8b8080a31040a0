import type { KeyObject } from 'node:crypto';
import { Cipher } from './cipher.ts';

/** A minion that has been given the shared key. */
export interface KeyHolder {
  key: KeyObject;
  /** Its own key, for protocol 3. */
  session: Cipher;
  /** Whether a request of protocol 2 may name it. */
  speaks2: boolean;
  /** Whether the store has it as speaking protocol 3. */
  speaks3: boolean;
}

/** The key that stock minions share, and who has it. It is in memory only, so each start of a master makes another. */
export class SharedKey {
  cipher = new Cipher();
  readonly holders = new Map<string, KeyHolder>();

  admit(id: string, key: KeyObject): KeyHolder {
    const holder = this.holders.get(id) ?? { key, session: new Cipher(), speaks2: false, speaks3: false };
    this.holders.set(id, holder);
    return holder;
  }

  /** Changes all keys if the id has them. The others sign in again when they next cannot read something. */
  expel(id: string): boolean {
    if (!this.holders.has(id)) return false;
    this.cipher = new Cipher();
    this.holders.clear();
    return true;
  }
}
