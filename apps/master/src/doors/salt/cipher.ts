import { createCipheriv, createDecipheriv, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Plain, Value } from '@brine/value';
import { parseSaltMsgpack } from '@brine/value/salt-msgpack';
import { encode } from './wire.ts';

const KEY_BYTES = 24;
const MAC_BYTES = 32;
const BLOCK_BYTES = 16;
const PREFIX = 'pickle::';
/** Each becomes an object on the master's one thread. */
const MAX_ITEMS = 2_000_000;

/** One of Salt's symmetric keys: AES-192 in CBC mode, and then HMAC-SHA256. */
export class Cipher {
  /** The form in which a minion is given the key. */
  readonly text: string;
  readonly #secret: Buffer;

  constructor(text = randomBytes(KEY_BYTES + MAC_BYTES).toString('base64')) {
    this.text = text;
    this.#secret = Buffer.from(text, 'base64');
  }

  /** An answer repeats its request's nonce. */
  seal(data: Plain, nonce = ''): Buffer {
    const iv = randomBytes(BLOCK_BYTES);
    const aes = createCipheriv('aes-192-cbc', this.#secret.subarray(0, KEY_BYTES), iv);
    const body = Buffer.concat([iv, aes.update(PREFIX + nonce), aes.update(encode(data)), aes.final()]);
    return Buffer.concat([body, this.#mac(body)]);
  }

  /** `undefined` for what was not sealed under this key, and with this nonce. */
  open(sealed: Buffer, nonce = ''): Value | undefined {
    if (sealed.length < 2 * BLOCK_BYTES + MAC_BYTES) return undefined;
    const body = sealed.subarray(0, -MAC_BYTES);
    if (!timingSafeEqual(this.#mac(body), sealed.subarray(-MAC_BYTES))) return undefined;
    const aes = createDecipheriv('aes-192-cbc', this.#secret.subarray(0, KEY_BYTES), body.subarray(0, BLOCK_BYTES));
    const plain = Buffer.concat([aes.update(body.subarray(BLOCK_BYTES)), aes.final()]);
    const head = PREFIX + nonce;
    return plain.toString('utf8', 0, head.length) === head
      ? parseSaltMsgpack(plain.subarray(head.length), MAX_ITEMS)
      : undefined;
  }

  #mac(body: Buffer): Buffer {
    return createHmac('sha256', this.#secret.subarray(KEY_BYTES)).update(body).digest();
  }
}
