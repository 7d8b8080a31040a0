import {
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  type JsonWebKey,
  type KeyObject,
} from 'node:crypto';
import { CryptoError } from './errors.ts';

export const KEY_BYTES = 32;

export interface KeyPair {
  publicKey: Uint8Array;
  privateKey: KeyObject;
}

const base64url = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64url');

/** What PKCS #8 puts before an X25519 secret (RFC 8410). A JWK would have to hold the public half as well. */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b656e04220420', 'hex');

/** Node's types lack this form: with an encoding for the public key alone, the private one stays a KeyObject. */
const generate = generateKeyPairSync as unknown as (
  type: 'x25519',
  options: { publicKeyEncoding: { format: 'jwk' } },
) => { publicKey: JsonWebKey; privateKey: KeyObject };

function derive(secret: Uint8Array): ReturnType<typeof generate> {
  const privateKey = createPrivateKey({ format: 'der', type: 'pkcs8', key: Buffer.concat([PKCS8_PREFIX, secret]) });
  return { publicKey: createPublicKey(privateKey).export({ format: 'jwk' }), privateKey };
}

/** Without a secret, a new pair. Each handshake needs one, and Node 20 generates ten times faster than it imports. */
export function keyPairFrom(secret?: Uint8Array): KeyPair {
  const { publicKey, privateKey } = secret
    ? derive(secret)
    : generate('x25519', { publicKeyEncoding: { format: 'jwk' } });
  return { publicKey: Buffer.from(publicKey.x ?? '', 'base64url'), privateKey };
}

export function sharedSecret({ privateKey }: KeyPair, remote: Uint8Array): Buffer {
  try {
    const publicKey = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'X25519', x: base64url(remote) } });
    return diffieHellman({ privateKey, publicKey });
  } catch (cause) {
    throw new CryptoError('The peer sent an unusable public key', { cause });
  }
}
