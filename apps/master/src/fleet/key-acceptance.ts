import { inviteKey, type KeyRecord, type KeyState, type Records, sameKey } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import { formatPublicKey, isEndorsed, isSaltKey } from '@brine/crypto';
import type { Enrolment } from '@brine/protocol';
import { type Logger, Refusal } from '@brine/runtime';
import type { PlainRecord } from '@brine/value';
import { pack } from '@brine/value/codec';
import { listNames, listsGrain } from './signing-list.ts';

/** Anyone can send these, so larger grains are recorded at the first contact after acceptance instead. */
const MAX_PENDING_GRAINS_BYTES = 32 * 1024;
const AUTH_ACTS = { accepted: 'accept', pending: 'pend', rejected: 'reject', denied: 'denied' };

/** A stock Salt minion brings only its id and `autosignGrains`. */
type Applicant = Pick<Enrolment, 'id'> & Partial<Enrolment>;

export const authEvent = (id: string, key: Uint8Array, state: KeyState): PlainRecord => ({
  id,
  pub: formatPublicKey(key),
  act: AUTH_ACTS[state],
  result: state === 'accepted' || state === 'pending',
});

/** Decides what a key is to this master when it first shows up, and whenever it comes back. */
export class KeyAcceptance {
  readonly #records: Records;
  readonly #settings: MasterSettings;
  readonly #log: Logger;
  /** Anyone can add to these, the rejected ones too where there is an `autoreject_file`. */
  readonly #unaccepted = new Set<string>();

  constructor(records: Records, settings: MasterSettings, log: Logger) {
    this.#records = records;
    this.#settings = settings;
    this.#log = log;
  }

  async load(): Promise<void> {
    this.#unaccepted.clear();
    for await (const { key: id, value } of this.#records.keys.rows())
      if (value.state !== 'accepted') this.#unaccepted.add(id);
  }

  /** Call when an id's key has been changed elsewhere. */
  async reload(id: string): Promise<void> {
    const record = await this.#records.keys.get(id);
    if (record && record.state !== 'accepted') this.#unaccepted.add(id);
    else this.#unaccepted.delete(id);
  }

  async decide(enrolment: Applicant, key: Uint8Array): Promise<KeyState> {
    const { keys, invites, approvedGrains, presence, store } = this.#records;
    const { id, grains, succession } = enrolment;
    for (;;) {
      const row = await keys.row(id);
      const known = row?.value;
      const isKnownKey = sameKey(known?.key, key);
      if (known?.state === 'rejected' || (known?.state === 'accepted' && isKnownKey)) return known.state;

      const saltKey = known?.state === 'accepted' && isSaltKey(known.key) ? known.key : undefined;
      if (saltKey && succession && this.#isSuccessor(id, saltKey, succession, key)) {
        // It is the same host, so its approved grains, pillar and mine stay.
        const writes = [keys.put(id, { key, state: 'accepted' }), presence.delete(id)];
        if (!(await store.commit(writes, [keys.unchanged(id, row)]))) continue;
        this.#log.info(`${id} has changed to Brine's minion. Its old key is no longer accepted.`);
        return 'accepted';
      }

      const invite = enrolment.invite ? await invites.row(inviteKey(enrolment.invite)) : undefined;
      // An invitation outranks a pending key, which anyone could have sent, but never an accepted one.
      const invited = invite !== undefined && invite.value.expires > Date.now() && known?.state !== 'accepted';
      const conditions = [keys.unchanged(id, row), ...(invited ? [invites.unchanged(invite.key, invite)] : [])];
      if (known && !isKnownKey && !invited) {
        this.#log.warning(`A second key claims the id ${id}, and is denied`);
        if (sameKey(known.denied, key) || (await store.commit([keys.put(id, { ...known, denied: key })], conditions))) {
          return 'denied';
        }
        continue;
      }

      const state = invited ? 'accepted' : await this.#policy(enrolment);
      if (isKnownKey && state === 'pending') return state;
      if (state !== 'accepted') this.#checkRoom(id);
      const writes = [keys.put(id, { key, state }), ...(invited ? [invites.delete(invite.key)] : [])];
      const keepGrains =
        state === 'accepted' || (state === 'pending' && pack(grains).length <= MAX_PENDING_GRAINS_BYTES);
      if (grains && keepGrains) writes.push(approvedGrains.put(id, grains));
      if (state === 'accepted') this.#unaccepted.delete(id);
      else this.#unaccepted.add(id);
      if (!(await store.commit(writes, conditions))) continue;
      this.#log.info(`The key of ${id} is ${state}`);
      return state;
    }
  }

  /** Whether an id's key under Salt has handed the id to another key. */
  #isSuccessor(id: string, saltKey: Uint8Array, signature: Uint8Array, key: Uint8Array): boolean {
    return this.#settings.salt_minions && isEndorsed({ key: saltKey, signature }, `minion ${id}`, key);
  }

  async #policy({ id, autosignGrains }: Applicant): Promise<KeyRecord['state']> {
    const { autoreject_file, autosign_file, autosign_grains_dir, auto_accept } = this.#settings;
    if (await listNames(autoreject_file, id, this.#log)) return 'rejected';
    if (auto_accept || (await listNames(autosign_file, id, this.#log))) return 'accepted';
    return (await listsGrain(autosign_grains_dir, autosignGrains, this.#log)) ? 'accepted' : 'pending';
  }

  #checkRoom(id: string): void {
    const limit = this.#settings.max_pending_keys;
    if (this.#unaccepted.size < limit || this.#unaccepted.has(id)) return;
    const message = `The master takes no more keys while ${limit} are pending or rejected (max_pending_keys). Accept or delete some.`;
    this.#log.warning(message);
    throw new Refusal('too-many-keys', message);
  }
}
