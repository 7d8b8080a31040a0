import { type CipherChaCha20Poly1305, createCipheriv, createDecipheriv } from 'node:crypto';
import { CryptoError } from './errors.ts';

export const TAG_BYTES = 16;
const OPTIONS = { authTagLength: TAG_BYTES };

export const cipherOf = (key: Uint8Array, nonce: Uint8Array): CipherChaCha20Poly1305 =>
  createCipheriv('chacha20-poly1305', key, nonce, OPTIONS);

export function encrypt(key: Uint8Array, nonce: Uint8Array, bound: Uint8Array, plain: Uint8Array): Buffer {
  const cipher = cipherOf(key, nonce);
  if (bound.length > 0) cipher.setAAD(bound, { plaintextLength: plain.length });
  return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

export function decrypt(key: Uint8Array, nonce: Uint8Array, bound: Uint8Array, sealed: Uint8Array): Buffer {
  try {
    const body = sealed.subarray(0, -TAG_BYTES);
    const decipher = createDecipheriv('chacha20-poly1305', key, nonce, OPTIONS);
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    if (bound.length > 0) decipher.setAAD(bound, { plaintextLength: body.length });
    const plain = decipher.update(body);
    decipher.final();
    return plain;
  } catch (cause) {
    throw new CryptoError('The data was altered or replayed, or is under another key', { cause });
  }
}
