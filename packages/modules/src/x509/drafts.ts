// Builds certificates, signing requests and revocation lists from Salt's arguments. A state compares a draft with its file.
import { type KeyObject, randomBytes } from 'node:crypto';
import type { Logger } from '@brine/runtime';
import { ArgumentError, ExecutionError } from '@brine/sdk';
import { Dict, isDict, str, truthy, type Value } from '@brine/value';
import { Attributes, CertificationRequest, CertificationRequestInfo } from '@peculiar/asn1-csr';
import * as x509 from '@peculiar/asn1-x509';
import { EXTENSION_REQUEST, loadCertificate, loadCsr, loadPublicKey, requestedExtensions } from './documents.ts';
import { inDays, merged, readSerial, readTime, sameDer, showSerial, toArrayBuffer, toDer } from './encoding.ts';
import {
  CERTIFICATE_EXTENSIONS,
  CRL_EXTENSIONS,
  ENTRY_EXTENSIONS,
  grantedExtensions,
  makeExtensions,
  makeListedExtensions,
  REQUEST_EXTENSIONS,
} from './extensions.ts';
import { loadKey, publicInfo, signerOf } from './keys.ts';
import { readName } from './names.ts';

const DEFAULT_DAYS_VALID = 365;

/** None, and the '' of an empty template, leave a setting out. */
export const given = (settings: Dict, name: string): Value | undefined =>
  truthy(settings.get(name)) ? settings.get(name) : undefined;

export function textOf(settings: Dict, name: string): string | undefined {
  const value = given(settings, name);
  return value === undefined ? undefined : str(value);
}

export const digestOf = (settings: Dict): string => textOf(settings, 'digest') ?? 'sha256';

/** `name` with its `name_passphrase`. */
export async function keyFrom(settings: Dict, name: string): Promise<KeyObject | undefined> {
  const source = given(settings, name);
  return source === undefined ? undefined : loadKey(source, textOf(settings, `${name}_passphrase`));
}

async function issuerOf(
  source: Value | undefined,
  key: KeyObject | undefined,
): Promise<x509.TBSCertificate | undefined> {
  if (!source) return undefined;
  const issuer = (await loadCertificate(source)).parsed.tbsCertificate;
  if (key && !sameDer(issuer.subjectPublicKeyInfo, publicInfo(key))) {
    throw new ExecutionError("Signing private key does not match the certificate's public key");
  }
  return issuer;
}

/** The key that `private_key` or `public_key` names. */
export async function namedPublicKey(settings: Dict): Promise<x509.SubjectPublicKeyInfo | undefined> {
  const own = await keyFrom(settings, 'private_key');
  if (own) return publicInfo(own);
  const source = given(settings, 'public_key');
  return source === undefined ? undefined : loadPublicKey(source);
}

function validityOf(settings: Dict): x509.Validity {
  const [from, to] = [given(settings, 'not_before'), given(settings, 'not_after')];
  const notBefore = from ? readTime(from) : inDays(0);
  const notAfter = to ? readTime(to) : inDays(Number(str(settings.get('days_valid') ?? DEFAULT_DAYS_VALID)));
  if (!(notAfter.getUTCFullYear() <= 9999)) throw new ArgumentError('days_valid must be a number, and end by 9999');
  if (notAfter < notBefore) throw new ArgumentError('The certificate would expire before it becomes valid');
  return new x509.Validity({ notBefore, notAfter });
}

interface CertificateDraft {
  body: x509.TBSCertificate;
  issuerKey: x509.SubjectPublicKeyInfo;
}

/** `signingKey` is missing where a CA minion has it. */
export async function draftCertificate(settings: Dict, signingKey: KeyObject | undefined): Promise<CertificateDraft> {
  const issuer = await issuerOf(given(settings, 'signing_cert'), signingKey);
  const issuerKey = issuer?.subjectPublicKeyInfo ?? (signingKey && publicInfo(signingKey));
  if (!issuerKey) throw new ArgumentError('A certificate needs signing_private_key, or a ca_server with signing_cert');
  const source = given(settings, 'csr');
  const request = source ? (await loadCsr(source)).parsed : undefined;
  const subjectKey = issuer
    ? ((await namedPublicKey(settings)) ?? request?.certificationRequestInfo.subjectPKInfo)
    : issuerKey;
  if (!subjectKey) throw new ArgumentError('With signing_cert, a certificate needs private_key, public_key or csr');
  for (const name of ['nsComment', 'nsCertType']) {
    if (given(settings, name)) throw new ArgumentError(`The extension ${name} is not supported, as in Salt`);
  }
  const subject = readName(given(settings, 'subject') ?? settings);
  const extensions = [
    ...makeExtensions(settings, CERTIFICATE_EXTENSIONS, { subjectKey, issuer, issuerKey }),
    ...grantedExtensions(request ? requestedExtensions(request) : [], settings),
  ];
  const body = new x509.TBSCertificate({
    version: x509.Version.v3,
    serialNumber: readSerial(given(settings, 'serial_number') ?? randomBytes(19)),
    issuer: issuer?.subject ?? subject,
    validity: validityOf(settings),
    subject,
    subjectPublicKeyInfo: subjectKey,
    ...(extensions.length > 0 && { extensions: new x509.Extensions(extensions) }),
  });
  return { body, issuerKey };
}

export function signCertificate(body: x509.TBSCertificate, key: KeyObject, digest: string): Buffer {
  const { algorithm, sign } = signerOf(key, digest);
  body.signature = algorithm;
  return toDer(
    new x509.Certificate({ tbsCertificate: body, signatureAlgorithm: algorithm, signatureValue: sign(body) }),
  );
}

export function makeCsr(settings: Dict, key: KeyObject, digest: string): Buffer {
  const subjectKey = publicInfo(key);
  const extensions = new x509.Extensions(makeExtensions(settings, REQUEST_EXTENSIONS, { subjectKey }));
  const requested = new x509.Attribute({ type: EXTENSION_REQUEST, values: [toArrayBuffer(toDer(extensions))] });
  const body = new CertificationRequestInfo({
    subject: readName(given(settings, 'subject') ?? settings),
    subjectPKInfo: subjectKey,
    attributes: new Attributes(extensions.length > 0 ? [requested] : []),
  });
  const { algorithm, sign } = signerOf(key, digest);
  return toDer(
    new CertificationRequest({ certificationRequestInfo: body, signatureAlgorithm: algorithm, signature: sign(body) }),
  );
}

export interface CrlSettings {
  revoked: Value[];
  signing_cert: Value | undefined;
  include_expired: boolean;
  days_valid: number;
  digest: string;
  extensions: Dict | undefined;
}

export const bySerial = (list: x509.TBSCertList | undefined): Map<string, x509.RevokedCertificate> =>
  new Map(Array.from(list?.revokedCertificates ?? [], (entry) => [showSerial(entry.userCertificate), entry]));

/** The older module put each entry's settings in a list, under a name that means nothing. */
function entrySettings(entry: Value): Dict {
  if (!isDict(entry)) throw new ArgumentError('Each entry of revoked must be a mapping');
  const [only] = entry.values();
  return entry.size === 1 && Array.isArray(only) ? merged(only) : entry;
}

async function revokedEntries(
  settings: CrlSettings,
  log: Logger,
  previous?: x509.TBSCertList,
): Promise<x509.RevokedCertificate[]> {
  const known = bySerial(previous);
  const entries: x509.RevokedCertificate[] = [];
  for (const entry of settings.revoked.map(entrySettings)) {
    const [source, serial, end, date] = ['certificate', 'serial_number', 'not_after', 'revocation_date'].map((name) =>
      given(entry, name),
    );
    const certificate = source ? (await loadCertificate(source)).parsed.tbsCertificate : undefined;
    const userCertificate = certificate?.serialNumber ?? (serial ? readSerial(serial) : undefined);
    if (!userCertificate) throw new ArgumentError('Each entry of revoked needs serial_number or certificate');
    const notAfter = certificate?.validity.notAfter.getTime() ?? (end ? readTime(end) : undefined);
    if (notAfter && notAfter < new Date() && !settings.include_expired) continue;
    const listed = new Dict([['CRLReason', entry.get('reason') ?? null], ...merged(entry.get('extensions'))]);
    const extensions = makeListedExtensions(listed, ENTRY_EXTENSIONS, {}, log);
    const since = date ? readTime(date) : known.get(showSerial(userCertificate))?.revocationDate.getTime();
    entries.push(
      new x509.RevokedCertificate({
        userCertificate,
        revocationDate: new x509.Time(since ?? inDays(0)),
        ...(extensions.length > 0 && { crlEntryExtensions: extensions }),
      }),
    );
  }
  return entries;
}

/** An entry that `previous` has keeps its date of revocation. */
export async function makeCrl(
  settings: CrlSettings,
  key: KeyObject,
  log: Logger,
  previous?: x509.TBSCertList,
): Promise<Buffer> {
  const issuer = await issuerOf(settings.signing_cert, key);
  if (!issuer) throw new ArgumentError('A revocation list needs signing_cert, which names its issuer');
  const revokedCertificates = await revokedEntries(settings, log, previous);
  const parties = { issuer, issuerKey: issuer.subjectPublicKeyInfo };
  const crlExtensions = makeListedExtensions(settings.extensions ?? new Dict(), CRL_EXTENSIONS, parties, log);
  const { algorithm, sign } = signerOf(key, settings.digest);
  const body = new x509.TBSCertList({
    version: x509.Version.v2,
    signature: algorithm,
    issuer: issuer.subject,
    thisUpdate: new x509.Time(inDays(0)),
    nextUpdate: new x509.Time(inDays(settings.days_valid)),
    ...(revokedCertificates.length > 0 && { revokedCertificates }),
    ...(crlExtensions.length > 0 && { crlExtensions }),
  });
  return toDer(new x509.CertificateList({ tbsCertList: body, signatureAlgorithm: algorithm, signature: sign(body) }));
}
