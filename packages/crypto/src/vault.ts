import { createHmac, randomBytes } from 'node:crypto';
import { cipherOf, decrypt, encrypt } from './aead.ts';
import { CryptoError } from './errors.ts';

const SALT_BYTES = 16;
/** Drawing random bytes costs by the call. */
const SALTS_AT_ONCE = 128;
const ZERO_NONCE = new Uint8Array(12);
const NOTHING = new Uint8Array();

/** Seals what is to lie at a position of one file. The positions must rise. */
export type SealAt = (position: number, plain: Uint8Array) => Uint8Array;

/** A part that is sealed piece by piece. Its salt, its pieces and its tag, joined, are what `openPart` takes. */
export interface GrowingPart {
  salt: Uint8Array;
  add(plain: Uint8Array): Uint8Array;
  /** Gives the tag. */
  end(): Uint8Array;
}

function nonceAt(position: number): Buffer {
  const nonce = Buffer.alloc(ZERO_NONCE.length);
  nonce.writeUIntBE(position, 6, 6);
  return nonce;
}

/** Encrypts what is stored. Each record has a key of its own, so no number of records wears the main key out. */
export class Vault {
  readonly #key: Uint8Array;
  #salts: Uint8Array = new Uint8Array();

  constructor(key: Uint8Array) {
    this.#key = key;
  }

  /** `place` names where the record is kept. It opens only there, so records cannot be swapped. */
  seal(place: string, plain: Uint8Array): Uint8Array {
    if (this.#salts.length === 0) this.#salts = randomBytes(SALTS_AT_ONCE * SALT_BYTES);
    const salt = this.#salts.subarray(0, SALT_BYTES);
    this.#salts = this.#salts.subarray(SALT_BYTES);
    return Buffer.concat([salt, encrypt(this.#recordKey(salt), ZERO_NONCE, Buffer.from(place), plain)]);
  }

  open(place: string, sealed: Uint8Array): Uint8Array {
    const key = this.#recordKey(sealed.subarray(0, SALT_BYTES));
    return decrypt(key, ZERO_NONCE, Buffer.from(place), sealed.subarray(SALT_BYTES));
  }

  /** For a file of many small parts, which share a key: deriving one costs as much as sealing a part. */
  sealParts(place: string): SealAt {
    const salt = randomBytes(SALT_BYTES);
    const key = this.#partsKey(place, salt);
    let last = -1;
    return (position, plain) => {
      if (position <= last) throw new CryptoError(`A position of ${place} would be sealed twice`);
      last = position;
      return Buffer.concat([salt, encrypt(key, nonceAt(position), NOTHING, plain)]);
    };
  }

  /** For pieces that must each be written at once. A piece costs a fraction of a part of its own. */
  growPart(place: string, position: number): GrowingPart {
    const salt = randomBytes(SALT_BYTES);
    const cipher = cipherOf(this.#partsKey(place, salt), nonceAt(position));
    const end = (): Uint8Array => {
      cipher.final();
      return cipher.getAuthTag();
    };
    return { salt, add: (plain) => cipher.update(plain), end };
  }

  /** What a part that never got its tag seems to hold. Nothing shows whether it was altered. */
  peekPart(place: string, position: number, begun: Uint8Array): Uint8Array {
    // A stream cipher is its own inverse.
    const cipher = cipherOf(this.#partsKey(place, begun.subarray(0, SALT_BYTES)), nonceAt(position));
    return cipher.update(begun.subarray(SALT_BYTES));
  }

  openPart(place: string, position: number, sealed: Uint8Array): Uint8Array {
    const key = this.#partsKey(place, sealed.subarray(0, SALT_BYTES));
    return decrypt(key, nonceAt(position), NOTHING, sealed.subarray(SALT_BYTES));
  }

  /** It comes from more than a salt, so it is never a record's key. */
  #partsKey(place: string, salt: Uint8Array): Buffer {
    return this.#recordKey(Buffer.concat([salt, Buffer.from(`parts/${place}`)]));
  }

  #recordKey(salt: Uint8Array): Buffer {
    return createHmac('sha256', this.#key).update(salt).digest();
  }
}
