import { type KeyObject, sign } from 'node:crypto';
import type { Records } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import { describeFault, type Logger, ProtocolError } from '@brine/runtime';
import type { Plain } from '@brine/value';
import { parseSaltMsgpack } from '@brine/value/salt-msgpack';
import { Cipher } from './cipher.ts';
import type { Route } from './route.ts';
import { encryptTo, hashesOf, isSignedX931 } from './rsa.ts';
import type { KeyHolder, SharedKey } from './shared-key.ts';
import { encode, Load } from './wire.ts';

const NEWEST_VERSION = 3;
/** What is read before anything has been proved. */
const MAX_CLEAR_ITEMS = 1000;
const MAX_SIGN_IN_BYTES = 16 * 1024;
/** Salt's one refusal. The minion signs in again, repeats its request, and then fails it. */
const BAD_LOAD = 'bad load';

interface ChannelParts {
  settings: MasterSettings;
  records: Records;
  log: Logger;
  sharedKey: SharedKey;
  masterKey: KeyObject;
  routes: Map<string, Route>;
  signIn(load: Load, version: number): Promise<Plain>;
  onHeard(id: string): void;
}

const shown = (text: string | undefined): string => JSON.stringify(text?.slice(0, 255) ?? 'unnamed');

/** Opens the requests of stock minions, settles who is asking, and seals the answers. */
export class Channel {
  readonly #parts: ChannelParts;

  constructor(parts: ChannelParts) {
    this.#parts = parts;
  }

  /** Never rejects. */
  async answer(message: Uint8Array): Promise<Uint8Array> {
    try {
      const envelope = new Load(parseSaltMsgpack(message, MAX_CLEAR_ITEMS));
      if (envelope.value('enc') === 'clear' && message.length > MAX_SIGN_IN_BYTES)
        throw new ProtocolError(`It is not encrypted, and longer than ${MAX_SIGN_IN_BYTES} bytes`);
      return encode(await this.#answer(envelope));
    } catch (error) {
      this.#parts.log.warning(`A request in Salt's protocol was refused: ${describeFault(error)}`);
      return encode(BAD_LOAD);
    }
  }

  async #answer(envelope: Load): Promise<Plain> {
    const { settings, sharedKey, signIn, log } = this.#parts;
    const clear = envelope.value('enc') === 'clear' ? new Load(envelope.value('load')) : undefined;
    if (clear && clear.value('cmd') !== '_auth')
      throw new ProtocolError(`The command ${shown(clear.optionalText('cmd'))} is not served on this port`);
    const version = envelope.count('version');
    const oldest = Math.max(2, settings.minimum_auth_version);
    if (version < oldest || version > NEWEST_VERSION) {
      const who = shown((clear ?? envelope).optionalText('id'));
      throw new ProtocolError(
        `The minion ${who} speaks protocol ${version}, and the master ${oldest} (minimum_auth_version) to ${NEWEST_VERSION}`,
      );
    }
    if (clear) return signIn(clear, version);

    const cipher = version === 2 ? sharedKey.cipher : sharedKey.holders.get(envelope.text('id'))?.session;
    const opened = cipher?.open(envelope.bytes('load'));
    // No fault: this is how a minion learns that the keys have changed.
    if (!cipher || opened === undefined) return BAD_LOAD;
    const load = new Load(opened);
    const command = load.text('cmd');
    const nonce = load.text('nonce');
    const route = this.#parts.routes.get(command);
    if (!route) {
      log.warning(`A stock minion asked for ${shown(command)}, which a Brine master does not serve`);
      return cipher.seal(false, nonce);
    }
    if (route.needs === 'key') {
      if (version > 2) await this.#identify(envelope, load, route);
      return cipher.seal(await route.run(load), nonce);
    }
    const holder = await this.#identify(envelope, load, route);
    const result = await route.run(load, load.text('id'));
    return command === '_pillar' ? this.#sealPillar(result, holder, envelope, nonce) : cipher.seal(result, nonce);
  }

  async #identify(envelope: Load, load: Load, { needs }: Route): Promise<KeyHolder> {
    const { settings, sharedKey, onHeard } = this.#parts;
    const id = load.text('id');
    const isProtocol3 = envelope.count('version') > 2;
    const holder = sharedKey.holders.get(id);
    // Only accepted stock minions are holders, so the ids of Brine's minions end here.
    if (!holder || (isProtocol3 ? envelope.text('id') !== id : !holder.speaks2))
      throw new ProtocolError(`It names ${shown(id)}, which did not sign in with that key`);
    const hasToken = isProtocol3 || needs === 'token' || load.value('tok') !== null;
    if (hasToken && !isSignedX931(holder.key, 'salt', load.bytes('tok')))
      throw new ProtocolError(`Its token is not that of ${id}`);
    if (isProtocol3) {
      const ttl = settings.request_server_ttl;
      const age = Math.round(Date.now() / 1000 - load.count('ts'));
      if (ttl > 0 && age > ttl)
        throw new ProtocolError(`${id} sent it ${age} s ago, which is over request_server_ttl. Compare the clocks.`);
      if (!holder.speaks3) await this.#forbidDowngrade(id, holder);
    }
    onHeard(id);
    return holder;
  }

  /** Otherwise any stock minion could go on speaking for this one in protocol 2. */
  async #forbidDowngrade(id: string, holder: KeyHolder): Promise<void> {
    const { keys, store } = this.#parts.records;
    for (let row = await keys.row(id); row && !row.value.saltProtocol; row = await keys.row(id)) {
      if (this.#parts.sharedKey.holders.get(id) !== holder) break;
      await store.commit([keys.put(id, { ...row.value, saltProtocol: 3 })], [keys.unchanged(id, row)]);
    }
    holder.speaks2 = false;
    holder.speaks3 = true;
  }

  /** Under a key of its own, which only the minion's private key opens. */
  #sealPillar(pillar: Plain, holder: KeyHolder, envelope: Load, nonce: string): Plain {
    const { encryption, signing } = hashesOf(envelope);
    const cipher = new Cipher();
    const key = encryptTo(holder.key, encryption, cipher.text);
    const data = encode({ key, pillar, nonce });
    return { key, pillar: cipher.seal({ data, sig: sign(signing, data, this.#parts.masterKey) }) };
  }
}
