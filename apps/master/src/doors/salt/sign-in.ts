import { createHash, createPublicKey, type KeyObject, sign } from 'node:crypto';
import { type Records, sameKey } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import { saltPem, toSaltKey } from '@brine/crypto';
import { isValidMinionId } from '@brine/protocol';
import { isRefusal, type Logger, ProtocolError, pause, RateLimit, Refusal, Slots } from '@brine/runtime';
import { isDict, type Plain, type PlainRecord } from '@brine/value';
import type { EventBus } from '../../cluster/events.ts';
import { authEvent, type KeyAcceptance } from '../../fleet/key-acceptance.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { Sessions } from '../../fleet/sessions.ts';
import { type KeySignature, publicPemOf } from './master-keys.ts';
import { decryptWith, encryptTo, hashesOf, signX931 } from './rsa.ts';
import type { SharedKey } from './shared-key.ts';
import { encode, type Load } from './wire.ts';

/** Each costs three RSA operations, and a whole fleet comes at once after the shared key has changed. */
const PER_SECOND = 100;
const AT_ONCE = 8;
const MAX_WAITING = 20_000;

interface SignInParts {
  settings: MasterSettings;
  records: Records;
  events: Pick<EventBus, 'fire'>;
  roster: Pick<Roster, 'get'>;
  sessions: Pick<Sessions, 'keyChanged'>;
  acceptance: Pick<KeyAcceptance, 'decide'>;
  log: Logger;
  sharedKey: SharedKey;
  masterKey: KeyObject;
  signature: KeySignature;
  onSignedIn(id: string): void;
}

/** Answers `_auth`. Anyone may ask under any id: the keys in the answer are encrypted to that id's accepted key. */
export function signingIn(parts: SignInParts): (load: Load, version: number) => Promise<Plain> {
  const { settings, records, events, roster, sessions, acceptance, sharedKey, masterKey, onSignedIn, log } = parts;
  const rate = new RateLimit(PER_SECOND, AT_ONCE);
  const slots = new Slots(AT_ONCE);
  const publicPem = publicPemOf(masterKey);

  const credentials = (load: Load, id: string, key: Uint8Array, version: number): PlainRecord => {
    const { encryption, signing } = hashesOf(load);
    const holder = sharedKey.admit(id, createPublicKey(saltPem(key)));
    holder.speaks2 ||= version === 2;
    // The minion's challenge, which only the holder of the master's key can read.
    const token = load.value('token') === null ? undefined : decryptWith(masterKey, encryption, load.bytes('token'));
    onSignedIn(id);
    return {
      enc: 'pub',
      pub_key: publicPem,
      pub_sig: parts.signature(signing),
      publish_port: settings.publish_port,
      aes: encryptTo(holder.key, encryption, sharedKey.cipher.text),
      session: version > 2 ? encryptTo(holder.key, encryption, holder.session.text) : undefined,
      token: token && isSaltsToken(token) ? encryptTo(holder.key, encryption, token) : undefined,
      sig: signX931(masterKey, createHash('sha256').update(sharedKey.cipher.text).digest('hex')),
    };
  };

  /** `ret: true` makes the minion try again, and `ret: false` makes it give up. */
  const decide = async (load: Load, version: number): Promise<PlainRecord> => {
    const id = load.text('id');
    if (!isValidMinionId(id)) return { ret: false };
    const key = toSaltKey(load.text('pub'));
    const offered = load.value('autosign_grains');
    const state = await acceptance.decide({ id, autosignGrains: isDict(offered) ? offered : undefined }, key);
    if (settings.auth_events) events.fire('salt/auth', () => authEvent(id, key, state));
    if (state !== 'accepted') return { ret: state === 'pending' };
    if (!sameKey(roster.get(id)?.key, key)) await sessions.keyChanged(id);
    if (version < ((await records.keys.get(id))?.saltProtocol ?? 0)) {
      log.warning(
        `Protocol ${version} is refused for ${id}, which has used protocol 3 before. To allow it, delete its key.`,
      );
      return { ret: true };
    }
    // Nothing is awaited from here on, so a key that was deleted meanwhile gets nothing.
    const isStillAccepted = sameKey(roster.get(id)?.key, key) && !(version < 3 && sharedKey.holders.get(id)?.speaks3);
    return isStillAccepted ? credentials(load, id, key, version) : { ret: true };
  };

  const answer = (load: Load, version: number): Promise<Plain> =>
    slots.use(async () => {
      while (!rate.allows()) await pause((1000 * AT_ONCE) / PER_SECOND / 2);
      const nonce = load.text('nonce');
      const { signing } = hashesOf(load);
      // The master signs it for anyone, with the key that signs jobs. So it must be too short to hold one.
      if (!/^[\da-f]{32}$/.test(nonce)) throw new ProtocolError('Its nonce is not 32 hexadecimal digits');
      const verdict = await decide(load, version).catch((error) =>
        isRefusal(error, 'too-many-keys') ? { ret: true } : Promise.reject(error),
      );
      const signed = encode({ ...verdict, nonce });
      return { enc: 'clear', load: signed, sig: sign(signing, signed, masterKey) };
    });

  let waiting = 0;
  return (load, version) => {
    if (waiting >= MAX_WAITING) throw new Refusal('busy', `${MAX_WAITING} are waiting to sign in already`);
    waiting++;
    return answer(load, version).finally(() => waiting--);
  };
}

/** The master decrypts a token for whoever asks, so it gives back nothing that does not look like one. */
const isSaltsToken = (token: Buffer): boolean => /^[\w+/]{75}=$/.test(token.toString('latin1'));
