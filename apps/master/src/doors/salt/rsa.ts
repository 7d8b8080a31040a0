import { constants, type KeyObject, privateDecrypt, privateEncrypt, publicDecrypt, publicEncrypt } from 'node:crypto';
import { ProtocolError } from '@brine/runtime';
import type { Load } from './wire.ts';

const RAW = { padding: constants.RSA_NO_PADDING };

/** The hashes that a minion wants for OAEP and for PKCS#1 signatures. One in FIPS mode asks for SHA-224. */
export function hashesOf(load: Load): { encryption: string; signing: string } {
  const hash = (field: string, scheme: string): string => {
    const name = load.optionalText(field) ?? `${scheme}-SHA1`;
    const found = ['sha1', 'sha224'].find((known) => name === `${scheme}-${known.toUpperCase()}`);
    if (!found) throw new ProtocolError(`The field '${field}' names an unknown algorithm`);
    return found;
  };
  return { encryption: hash('enc_algo', 'OAEP'), signing: hash('sig_algo', 'PKCS1v15') };
}

export const encryptTo = (key: KeyObject, oaepHash: string, plain: string | Buffer): Buffer =>
  publicEncrypt({ key, oaepHash }, Buffer.from(plain));

/** `undefined` for what was encrypted to another key. */
export function decryptWith(key: KeyObject, oaepHash: string, sealed: Buffer): Buffer | undefined {
  try {
    return privateDecrypt({ key, oaepHash }, sealed);
  } catch {
    return undefined;
  }
}

const toNumber = (bytes: Buffer): bigint => BigInt(`0x${bytes.toString('hex')}`);
const modulusOf = (key: KeyObject): Buffer => Buffer.from(key.export({ format: 'jwk' }).n ?? '', 'base64url');

/** ANSI X9.31 padding, which Node does not offer. Salt pads the message itself, and not a hash of it. */
function padded(message: string, size: number): Buffer {
  const tail = Buffer.concat([Buffer.of(0xba), Buffer.from(message), Buffer.of(0xcc)]);
  return Buffer.concat([Buffer.of(0x6b), Buffer.alloc(size - 1 - tail.length, 0xbb), tail]);
}

/** Of a number and its negative, X9.31 takes the smaller as the signature. */
export function signX931(key: KeyObject, message: string): Buffer {
  const modulus = modulusOf(key);
  const signature = privateEncrypt({ key, ...RAW }, padded(message, modulus.length));
  const negative = toNumber(modulus) - toNumber(signature);
  if (negative > toNumber(signature)) return signature;
  return Buffer.from(negative.toString(16).padStart(2 * modulus.length, '0'), 'hex');
}

export function isSignedX931(key: KeyObject, message: string, signature: Buffer): boolean {
  const modulus = modulusOf(key);
  if (signature.length !== modulus.length || signature.compare(modulus) >= 0) return false;
  const found = toNumber(publicDecrypt({ key, ...RAW }, signature));
  return [found, toNumber(modulus) - found].includes(toNumber(padded(message, modulus.length)));
}
