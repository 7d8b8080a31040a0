import { constants, createPublicKey, type KeyObject, sign, verify } from 'node:crypto';
import { CryptoError } from './errors.ts';
import { KEY_BYTES } from './x25519.ts';

// One of Salt's public keys is kept as the lines between its PEM's first and last, which are what Salt fingerprints.

const RSA_BITS = { least: 2048, most: 8192 };
export const SALT_HASHES = ['sha224', 'sha1'];
const PSS = { padding: constants.RSA_PKCS1_PSS_PADDING };

/** Salt's master key, and its signature on a Brine master's. */
export interface Voucher {
  key: Uint8Array;
  signature: Uint8Array;
  /** The signature on `key` that `master_sign_pubkey` asks for. */
  certification?: Uint8Array | undefined;
}

/** Who the endorsed key belongs to. */
type Holder = 'master' | `minion ${string}`;

export const isSaltKey = (key: Uint8Array | undefined): boolean => key !== undefined && key.length > KEY_BYTES;

export const saltPem = (key: Uint8Array): string =>
  `-----BEGIN PUBLIC KEY-----\n${Buffer.from(key)}-----END PUBLIC KEY-----\n`;

function readPublicKey(source: string | KeyObject): KeyObject | undefined {
  try {
    return createPublicKey(source);
  } catch {
    return undefined;
  }
}

/** From a PEM or a private key. */
export function toSaltKey(source: string | KeyObject): Uint8Array {
  const key = readPublicKey(source);
  const bits = key?.asymmetricKeyDetails?.modulusLength ?? 0;
  if (key?.asymmetricKeyType !== 'rsa' || bits < RSA_BITS.least || bits > RSA_BITS.most) {
    throw new CryptoError(`It is not an RSA key of ${RSA_BITS.least} to ${RSA_BITS.most} bits`);
  }
  return Buffer.from(String(key.export({ type: 'spki', format: 'pem' })).replace(/^-----.*\n/gm, ''));
}

const statement = (holder: Holder, successor: Uint8Array): Buffer =>
  Buffer.concat([Buffer.from(`Brine key of the ${holder}\0`), successor]);

/** An RSA key names its successor. Salt's own protocol never signs with PSS, so it cannot be made to say this. */
export const endorse = (privateKey: KeyObject, holder: Holder, successor: Uint8Array): Uint8Array =>
  sign('sha256', statement(holder, successor), { key: privateKey, ...PSS });

export function isEndorsed({ key, signature }: Voucher, holder: Holder, successor: Uint8Array): boolean {
  const signer = readPublicKey(saltPem(key));
  return (
    signer?.asymmetricKeyType === 'rsa' &&
    verify('sha256', statement(holder, successor), { key: signer, ...PSS }, signature)
  );
}

/** Whether the signing key, which is a PEM, has signed Salt's master key. A signature made beforehand may have either hash. */
export function isCertified({ key, certification }: Voucher, signer: string): boolean {
  const publicPem = saltPem(toSaltKey(signer));
  const text = Buffer.from(saltPem(key).trim());
  return certification !== undefined && SALT_HASHES.some((hash) => verify(hash, text, publicPem, certification));
}
