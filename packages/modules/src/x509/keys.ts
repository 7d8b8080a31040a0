import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  sign,
  verify,
} from 'node:crypto';
import { ArgumentError, ExecutionError } from '@brine/sdk';
import type { Value } from '@brine/value';
import { AlgorithmIdentifier, SubjectPublicKeyInfo } from '@peculiar/asn1-x509';
import {
  FormatError,
  fromDer,
  PassphraseError,
  pemBlocks,
  readMaterial,
  toArrayBuffer,
  toDer,
  toPem,
} from './encoding.ts';
import { isEncryptedKey, readPkcs12, writePkcs12 } from './pkcs.ts';

export const ALGORITHMS = ['rsa', 'ec', 'ed25519', 'ed448'] as const;
type Algorithm = (typeof ALGORITHMS)[number];
export const KEY_ENCODINGS = ['pem', 'der', 'pkcs12'] as const;
type KeyEncoding = (typeof KEY_ENCODINGS)[number];

const SIZES: Partial<Record<Algorithm, number[]>> = { rsa: [2048, 3072, 4096], ec: [256, 384, 521] };

/** The size that a key of this kind gets. Edwards keys have none. */
export function wantedSize(algo: Algorithm, keysize: number | undefined): number | null {
  const sizes = SIZES[algo];
  if (keysize && !sizes) throw new ArgumentError(`keysize is an invalid parameter for ${algo}`);
  return keysize || (sizes?.[0] ?? null);
}

export function generateKey(algo: Algorithm, keysize: number | undefined): KeyObject {
  if (algo === 'ed25519') return generateKeyPairSync(algo).privateKey;
  if (algo === 'ed448') return generateKeyPairSync(algo).privateKey;
  const size = wantedSize(algo, keysize) ?? 0;
  if (!SIZES[algo]?.includes(size)) {
    throw new ArgumentError(`The size of an ${algo} key must be one of ${SIZES[algo]?.join(', ')}`);
  }
  if (algo === 'rsa') return generateKeyPairSync(algo, { modulusLength: size }).privateKey;
  return generateKeyPairSync(algo, { namedCurve: `P-${size}` }).privateKey;
}

export function sizeOf({ asymmetricKeyDetails: details }: KeyObject): number | null {
  return details?.modulusLength ?? (Number(/\d{3}/.exec(details?.namedCurve ?? '')?.[0]) || null);
}

export interface StoredKey {
  key: KeyObject;
  encoding: KeyEncoding;
  encrypted: boolean;
}

function openKey(pem: string, encrypted: boolean, passphrase: string | undefined): KeyObject {
  if (encrypted && !passphrase) throw new PassphraseError('The private key is encrypted, and no passphrase was given');
  try {
    return createPrivateKey({ key: pem, passphrase: passphrase ?? '' });
  } catch (cause) {
    if (encrypted) throw new PassphraseError('Bad decrypt: the passphrase does not open the private key', { cause });
    throw new FormatError('The data is not a private key in PEM, DER or PKCS#12', { cause });
  }
}

function openDerKey(der: Buffer, passphrase: string | undefined): KeyObject {
  if (isEncryptedKey(der)) return openKey(toPem('ENCRYPTED PRIVATE KEY', der), true, passphrase);
  // Given PKCS#8, OpenSSL also reads the older forms of RSA and EC keys.
  return openKey(toPem('PRIVATE KEY', der), false, undefined);
}

export function parseKey(bytes: Buffer, passphrase: string | undefined): StoredKey {
  const block = pemBlocks(bytes).find(({ label }) => label.endsWith('PRIVATE KEY'));
  if (block) {
    const encrypted = block.headers.length > 0 || block.label.startsWith('ENCRYPTED');
    const key = openKey(toPem(block.label, block.der, block.headers), encrypted, passphrase);
    return { key, encoding: 'pem', encrypted };
  }
  const bundle = readPkcs12(bytes, passphrase);
  if (bundle && !bundle.key) throw new FormatError('The PKCS#12 data holds no private key');
  const der = bundle?.key ?? bytes;
  return { key: openDerKey(der, passphrase), encoding: bundle ? 'pkcs12' : 'der', encrypted: isEncryptedKey(der) };
}

export const loadKey = async (source: Value, passphrase: string | undefined): Promise<KeyObject> =>
  parseKey(await readMaterial(source), passphrase).key;

export function encodeKey(key: KeyObject, encoding: KeyEncoding, passphrase?: string, compatible = false): Buffer {
  if (encoding === 'pkcs12') return writePkcs12({ key, certificates: [], passphrase, compatible });
  const der = key.export({ type: 'pkcs8', format: 'der', ...(passphrase && { cipher: 'aes-256-cbc', passphrase }) });
  return encoding === 'der' ? der : Buffer.from(toPem(passphrase ? 'ENCRYPTED PRIVATE KEY' : 'PRIVATE KEY', der));
}

export function publicInfo(key: KeyObject): SubjectPublicKeyInfo {
  return fromDer(createPublicKey(key).export({ type: 'spki', format: 'der' }), SubjectPublicKeyInfo, 'public key');
}

export function publicKeyOf(info: SubjectPublicKeyInfo): KeyObject {
  try {
    return createPublicKey({ key: toDer(info), format: 'der', type: 'spki' });
  } catch (cause) {
    throw new FormatError('The data is not a valid public key', { cause });
  }
}

export const publicPem = (info: SubjectPublicKeyInfo): string => toPem('PUBLIC KEY', toDer(info));
export const keyIdOf = (info: SubjectPublicKeyInfo): Buffer =>
  hash('sha1', Buffer.from(info.subjectPublicKey), 'buffer');

const RSA = '1.2.840.113549.1.1';
const ECDSA = '1.2.840.10045.4';
const NIST = '2.16.840.1.101.3.4.3';
const SIGNATURES: [oid: string, algo: string, digest: string | null, name?: string][] = [
  [`${RSA}.5`, 'rsa', 'sha1', 'sha1WithRSAEncryption'],
  [`${RSA}.14`, 'rsa', 'sha224', 'sha224WithRSAEncryption'],
  [`${RSA}.11`, 'rsa', 'sha256', 'sha256WithRSAEncryption'],
  [`${RSA}.12`, 'rsa', 'sha384', 'sha384WithRSAEncryption'],
  [`${RSA}.13`, 'rsa', 'sha512', 'sha512WithRSAEncryption'],
  [`${NIST}.13`, 'rsa', 'sha3_224'],
  [`${NIST}.14`, 'rsa', 'sha3_256'],
  [`${NIST}.15`, 'rsa', 'sha3_384'],
  [`${NIST}.16`, 'rsa', 'sha3_512'],
  [`${ECDSA}.1`, 'ec', 'sha1', 'ecdsa-with-SHA1'],
  [`${ECDSA}.3.1`, 'ec', 'sha224', 'ecdsa-with-SHA224'],
  [`${ECDSA}.3.2`, 'ec', 'sha256', 'ecdsa-with-SHA256'],
  [`${ECDSA}.3.3`, 'ec', 'sha384', 'ecdsa-with-SHA384'],
  [`${ECDSA}.3.4`, 'ec', 'sha512', 'ecdsa-with-SHA512'],
  [`${NIST}.9`, 'ec', 'sha3_224'],
  [`${NIST}.10`, 'ec', 'sha3_256'],
  [`${NIST}.11`, 'ec', 'sha3_384'],
  [`${NIST}.12`, 'ec', 'sha3_512'],
  ['1.3.101.112', 'ed25519', null, 'ed25519'],
  ['1.3.101.113', 'ed448', null, 'ed448'],
];

const signatureFor = ({ algorithm }: AlgorithmIdentifier): (typeof SIGNATURES)[number] | undefined =>
  SIGNATURES.find(([oid]) => oid === algorithm);
export const signatureName = (used: AlgorithmIdentifier): string => signatureFor(used)?.[3] ?? used.algorithm;

/** False too where the algorithm has no digest to choose, or is not known. */
export function digestDiffers(used: AlgorithmIdentifier, wanted: string): boolean {
  const digest = signatureFor(used)?.[2];
  return Boolean(digest) && digest !== wanted.toLowerCase();
}

export interface Signer {
  algorithm: AlgorithmIdentifier;
  sign(structure: unknown): ArrayBuffer;
}

export function signerOf(key: KeyObject, digest: string): Signer {
  const usable = SIGNATURES.filter(([, algo]) => algo === key.asymmetricKeyType);
  const found = usable.find(([, , own]) => own === null || own === digest.toLowerCase());
  if (!found) {
    const valid = usable.map(([, , own]) => own).join(', ');
    throw new ArgumentError(`Invalid value '${digest}' for digest with this key. Valid: ${valid}`);
  }
  const [algorithm, algo, own] = found;
  return {
    algorithm: new AlgorithmIdentifier({ algorithm, ...(algo === 'rsa' && { parameters: null }) }),
    sign: (structure) => toArrayBuffer(sign(own?.replace('_', '-'), toDer(structure), key)),
  };
}

export function isSignedBy(
  signer: SubjectPublicKeyInfo,
  used: AlgorithmIdentifier,
  data: Buffer,
  signature: ArrayBuffer,
): boolean {
  const [, algo, digest] = signatureFor(used) ?? [];
  if (!algo) throw new ExecutionError(`Cannot check a signature of the algorithm ${used.algorithm}`);
  const key = publicKeyOf(signer);
  return algo === key.asymmetricKeyType && verify(digest?.replace('_', '-'), data, key, Buffer.from(signature));
}
