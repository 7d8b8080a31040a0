// Reads and writes certificates, signing requests and revocation lists, in each of their encodings.
import { type KeyObject, X509Certificate } from 'node:crypto';
import { ArgumentError } from '@brine/sdk';
import type { Value } from '@brine/value';
import { CertificationRequest } from '@peculiar/asn1-csr';
import { Certificate, CertificateList, type Extension, Extensions, SubjectPublicKeyInfo } from '@peculiar/asn1-x509';
import { FormatError, fromDer, pemBlocks, readMaterial, toDer, toPem } from './encoding.ts';
import { isSignedBy, parseKey, publicInfo, publicKeyOf } from './keys.ts';
import { readPkcs7, readPkcs12, writePkcs7, writePkcs12 } from './pkcs.ts';

export const CERTIFICATE_ENCODINGS = ['pem', 'der', 'pkcs7_pem', 'pkcs7_der', 'pkcs12'] as const;
type CertificateEncoding = (typeof CERTIFICATE_ENCODINGS)[number];
export const EXTENSION_REQUEST = '1.2.840.113549.1.9.14';

interface Stored<T, Encoding = 'pem' | 'der'> {
  /** As it was signed. */
  der: Buffer;
  parsed: T;
  encoding: Encoding;
}

interface Chain {
  encoding: CertificateEncoding;
  certificates: Buffer[];
  friendlyName?: string | undefined;
}

export type StoredCertificate = Stored<Certificate, CertificateEncoding> & Chain;

function chainIn(bytes: Buffer, passphrase: string | undefined): Chain {
  const blocks = pemBlocks(bytes);
  if (blocks[0]?.label === 'PKCS7') return { encoding: 'pkcs7_pem', certificates: readPkcs7(blocks[0].der) ?? [] };
  const certificates = blocks.filter(({ label }) => label.endsWith('CERTIFICATE')).map(({ der }) => der);
  if (blocks.length > 0) return { encoding: 'pem', certificates };
  const signed = readPkcs7(bytes);
  if (signed) return { encoding: 'pkcs7_der', certificates: signed };
  const bundle = readPkcs12(bytes, passphrase);
  return bundle ? { ...bundle, encoding: 'pkcs12' } : { encoding: 'der', certificates: [bytes] };
}

export function parseCertificate(bytes: Buffer, passphrase?: string): StoredCertificate {
  const chain = chainIn(bytes, passphrase);
  const [der = Buffer.alloc(0)] = chain.certificates;
  return { ...chain, der, parsed: fromDer(der, Certificate, 'certificate') };
}

function parseSingle<T>(bytes: Buffer, label: string, type: new () => T, what: string): Stored<T> {
  const block = pemBlocks(bytes).find((one) => one.label.endsWith(label));
  const der = block?.der ?? bytes;
  return { der, parsed: fromDer(der, type, what), encoding: block ? 'pem' : 'der' };
}

export const parseCsr = (bytes: Buffer): Stored<CertificationRequest> =>
  parseSingle(bytes, 'CERTIFICATE REQUEST', CertificationRequest, 'certificate signing request');
export const parseCrl = (bytes: Buffer): Stored<CertificateList> =>
  parseSingle(bytes, 'X509 CRL', CertificateList, 'certificate revocation list');

export const loadCertificate = async (source: Value): Promise<StoredCertificate> =>
  parseCertificate(await readMaterial(source));
export const loadCsr = async (source: Value): Promise<Stored<CertificationRequest>> =>
  parseCsr(await readMaterial(source));
export const loadCrl = async (source: Value): Promise<Stored<CertificateList>> => parseCrl(await readMaterial(source));

/** Every certificate of each source, so that a file with a whole chain may be named. */
export async function loadChain(sources: Value[]): Promise<Buffer[]> {
  return (await Promise.all(sources.map(loadCertificate))).flatMap(({ certificates }) => certificates);
}

/** The public key of a public key, a certificate, a private key or a signing request. */
export async function loadPublicKey(source: Value, passphrase?: string): Promise<SubjectPublicKeyInfo> {
  const bytes = await readMaterial(source);
  const readers = [
    () => parseSingle(bytes, 'PUBLIC KEY', SubjectPublicKeyInfo, 'public key').parsed,
    () => parseCertificate(bytes, passphrase).parsed.tbsCertificate.subjectPublicKeyInfo,
    () => parseCsr(bytes).parsed.certificationRequestInfo.subjectPKInfo,
    () => publicInfo(parseKey(bytes, passphrase).key),
  ];
  for (const read of readers) {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
    }
  }
  throw new FormatError('The data is not a public key, a certificate, a signing request or a private key');
}

export function requestedExtensions({ certificationRequestInfo: info }: CertificationRequest): Extension[] {
  const [der] = [...(info.attributes ?? [])].find(({ type }) => type === EXTENSION_REQUEST)?.values ?? [];
  return der ? [...fromDer(der, Extensions, 'list of extensions')] : [];
}

export const certificateIsSignedBy = (der: Buffer, key: SubjectPublicKeyInfo): boolean =>
  new X509Certificate(der).verify(publicKeyOf(key));

export function crlIsSignedBy(crl: CertificateList, key: SubjectPublicKeyInfo): boolean {
  const signed = crl.tbsCertListRaw ? Buffer.from(crl.tbsCertListRaw) : toDer(crl.tbsCertList);
  return isSignedBy(key, crl.signatureAlgorithm, signed, crl.signature);
}

export const encodeSingle = (label: string, der: Buffer, encoding: 'pem' | 'der'): Buffer =>
  encoding === 'der' ? der : Buffer.from(toPem(label, der));

export interface Packaging {
  encoding: CertificateEncoding;
  pkcs12_passphrase: string | undefined;
  pkcs12_encryption_compat: boolean;
  pkcs12_friendlyname: string | undefined;
}

export function checkPackaging({ encoding }: Packaging, hasChain: boolean, hasKey: boolean): void {
  if (encoding === 'der' && hasChain) throw new ArgumentError('Cannot encode a certificate chain in DER');
  if (encoding === 'pkcs12' && !hasKey) throw new ArgumentError('The encoding pkcs12 needs private_key');
}

export function encodeCertificates(certificates: Buffer[], packaging: Packaging, key: KeyObject | undefined): Buffer {
  const { encoding } = packaging;
  checkPackaging(packaging, certificates.length > 1, key !== undefined);
  if (encoding === 'pkcs12' && key) {
    return writePkcs12({
      key,
      certificates,
      passphrase: packaging.pkcs12_passphrase,
      compatible: packaging.pkcs12_encryption_compat,
      friendlyName: packaging.pkcs12_friendlyname,
    });
  }
  if (encoding === 'der') return Buffer.concat(certificates);
  if (encoding === 'pem') return Buffer.from(certificates.map((der) => toPem('CERTIFICATE', der)).join('\n'));
  return encodeSingle('PKCS7', writePkcs7(certificates), encoding === 'pkcs7_der' ? 'der' : 'pem');
}
