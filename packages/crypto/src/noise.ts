import { createHash, createHmac } from 'node:crypto';
import { decrypt, encrypt, TAG_BYTES } from './aead.ts';
import { CryptoError } from './errors.ts';
import { KEY_BYTES, type KeyPair, keyPairFrom, sharedSecret } from './x25519.ts';

const PROTOCOL_NAME = 'Noise_XX_25519_ChaChaPoly_BLAKE2b';
const HASH = 'blake2b512';
const HASH_BYTES = 64;
const NOTHING = new Uint8Array();

/** The longest message that Noise allows, and the most that one can carry. */
export const MAX_NOISE_MESSAGE = 65_535;
export const MAX_NOISE_PAYLOAD = MAX_NOISE_MESSAGE - TAG_BYTES;

/** Each use copies it at once. */
const nonce = Buffer.alloc(12);

type Token = 'e' | 's' | 'ee' | 'es' | 'se';
const XX: readonly (readonly Token[])[] = [['e'], ['e', 'ee', 's', 'es'], ['s', 'se']];

/** One direction of a session. Its nonce counts messages, so a replayed, dropped or reordered one fails. */
export class CipherState {
  readonly #key: Uint8Array;
  #count = 0;

  constructor(key: Uint8Array) {
    this.#key = key.subarray(0, KEY_BYTES);
  }

  encrypt(plain: Uint8Array, bound: Uint8Array = NOTHING): Buffer {
    return encrypt(this.#key, this.#nonce(), bound, plain);
  }

  decrypt(sealed: Uint8Array, bound: Uint8Array = NOTHING): Buffer {
    return decrypt(this.#key, this.#nonce(), bound, sealed);
  }

  #nonce(): Buffer {
    // Past 2 ** 48 messages this throws, and so no nonce is used twice.
    nonce.writeUIntLE(this.#count++, 4, 6);
    return nonce;
  }
}

export interface Ciphers {
  sending: CipherState;
  receiving: CipherState;
}

function deriveTwo(chainingKey: Uint8Array, input: Uint8Array): [Buffer, Buffer] {
  const key = createHmac(HASH, chainingKey).update(input).digest();
  const first = createHmac(HASH, key).update(Uint8Array.of(1)).digest();
  return [first, createHmac(HASH, key).update(first).update(Uint8Array.of(2)).digest()];
}

/** Noise's XX handshake: three messages, after which each side has proved its key to the other. */
export class Handshake {
  readonly #initiator: boolean;
  readonly #identity: KeyPair;
  readonly #ephemeral: KeyPair;
  #remoteEphemeral: Uint8Array = NOTHING;
  #remoteIdentity: Uint8Array = NOTHING;
  #transcript: Uint8Array = Buffer.concat([Buffer.from(PROTOCOL_NAME)], HASH_BYTES);
  #chainingKey = this.#transcript;
  #cipher: CipherState | undefined;
  #step = 0;

  constructor(role: 'initiator' | 'responder', identity: KeyPair, prologue: Uint8Array, ephemeral = keyPairFrom()) {
    this.#initiator = role === 'initiator';
    this.#identity = identity;
    this.#ephemeral = ephemeral;
    this.#mixHash(prologue);
  }

  /** Known to the initiator after the second message, and to the responder after the third. */
  get remoteKey(): Uint8Array {
    return this.#remoteIdentity;
  }

  write(payload: Uint8Array): Buffer {
    const parts: Uint8Array[] = [];
    for (const token of this.#nextTokens(true)) {
      if (token === 'e') parts.push(this.#mixHash(this.#ephemeral.publicKey));
      else if (token === 's') parts.push(this.#seal(this.#identity.publicKey));
      else this.#mixKey(token);
    }
    return Buffer.concat([...parts, this.#seal(payload)]);
  }

  read(message: Uint8Array): Uint8Array {
    let at = 0;
    const take = (length: number): Uint8Array => {
      at += length;
      if (at > message.length) throw new CryptoError('A handshake message is cut short');
      return Uint8Array.from(message.subarray(at - length, at));
    };
    for (const token of this.#nextTokens(false)) {
      if (token === 'e') this.#remoteEphemeral = this.#mixHash(take(KEY_BYTES));
      else if (token === 's') this.#remoteIdentity = this.#open(take(KEY_BYTES + TAG_BYTES));
      else this.#mixKey(token);
    }
    return this.#open(message.subarray(at));
  }

  split(): Ciphers {
    if (this.#step < XX.length) throw new CryptoError('The handshake is not complete');
    const [first, second] = deriveTwo(this.#chainingKey, NOTHING);
    const [sending, receiving] = this.#initiator ? [first, second] : [second, first];
    return { sending: new CipherState(sending), receiving: new CipherState(receiving) };
  }

  #nextTokens(writing: boolean): readonly Token[] {
    const tokens = XX[this.#step];
    const initiatorsTurn = this.#step++ % 2 === 0;
    if (!tokens || writing !== (initiatorsTurn === this.#initiator))
      throw new CryptoError('A handshake is out of turn');
    return tokens;
  }

  #mixHash(data: Uint8Array): Uint8Array {
    this.#transcript = createHash(HASH).update(this.#transcript).update(data).digest();
    return data;
  }

  /** A token's first letter names the initiator's key, and its second the responder's. */
  #mixKey(token: Token): void {
    const [ours, theirs] = this.#initiator ? [token[0], token[1]] : [token[1], token[0]];
    const local = ours === 'e' ? this.#ephemeral : this.#identity;
    const remote = theirs === 'e' ? this.#remoteEphemeral : this.#remoteIdentity;
    const [chainingKey, key] = deriveTwo(this.#chainingKey, sharedSecret(local, remote));
    this.#chainingKey = chainingKey;
    this.#cipher = new CipherState(key);
  }

  #seal(plain: Uint8Array): Uint8Array {
    return this.#mixHash(this.#cipher?.encrypt(plain, this.#transcript) ?? plain);
  }

  #open(sealed: Uint8Array): Uint8Array {
    const plain = this.#cipher?.decrypt(sealed, this.#transcript) ?? sealed;
    this.#mixHash(sealed);
    return plain;
  }
}
