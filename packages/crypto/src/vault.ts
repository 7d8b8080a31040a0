import { createHmac, randomBytes } from 'node:crypto';
import { decrypt, encrypt } from './aead.ts';

const SALT_BYTES = 16;
/** Drawing random bytes costs by the call. */
const SALTS_AT_ONCE = 128;
const ZERO_NONCE = new Uint8Array(12);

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

  #recordKey(salt: Uint8Array): Buffer {
    return createHmac('sha256', this.#key).update(salt).digest();
  }
}
