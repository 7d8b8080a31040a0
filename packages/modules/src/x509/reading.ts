// The functions that only look at keys, certificates, signing requests and revocation lists.
import { hash } from 'node:crypto';
import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, type Plain, type PlainRecord, toValue, type Value } from '@brine/value';
import type { Name, SubjectPublicKeyInfo } from '@peculiar/asn1-x509';
import { isFile } from '../shared/fs/paths.ts';
import { expandGlob } from '../shared/fs/patterns.ts';
import {
  certificateIsSignedBy,
  crlIsSignedBy,
  loadCertificate,
  loadCrl,
  loadCsr,
  loadPublicKey,
  requestedExtensions,
} from './documents.ts';
import { bySerial } from './drafts.ts';
import {
  colonHex,
  FormatError,
  inDays,
  isPath,
  pemBlocks,
  readMaterial,
  sameDer,
  showSerial,
  showTime,
  toDer,
  toPem,
} from './encoding.ts';
import { showExtensions } from './extensions.ts';
import { keyIdOf, loadKey, publicInfo, publicKeyOf, publicPem, signatureName, sizeOf } from './keys.ts';
import { fieldsOf, showName } from './names.ts';
import { material, passphraseOf, privateKeyParams } from './params.ts';

/** The first entry whose type fits the pattern, laid out anew. */
export async function pemEntry(source: Value, type = '.*'): Promise<string> {
  const pattern = new RegExp(`^(?:${type})$`);
  const block = pemBlocks(await readMaterial(source)).find(({ label }) => pattern.test(label));
  if (!block) throw new FormatError(`The text holds no PEM entry${type === '.*' ? '' : ` of the type ${type}`}`);
  return toPem(block.label, block.der, block.headers);
}

function describeName(role: string, name: Name): PlainRecord {
  const start = hash('sha1', toDer(name), 'buffer').subarray(0, 4);
  return { [role]: fieldsOf(name), [`${role}_hash`]: colonHex(start.reverse()), [`${role}_str`]: showName(name) };
}

function describeKey(info: SubjectPublicKeyInfo): PlainRecord {
  const key = publicKeyOf(info);
  return { key_size: sizeOf(key), key_type: key.asymmetricKeyType ?? null };
}

async function describeCertificate(source: Value): Promise<PlainRecord> {
  const { der, parsed } = await loadCertificate(source);
  const body = parsed.tbsCertificate;
  const fingerprints = ['sha1', 'sha256', 'md5'].map((name) => [name, colonHex(hash(name, der, 'buffer'))]);
  return {
    version: body.version + 1,
    ...describeKey(body.subjectPublicKeyInfo),
    serial_number: showSerial(body.serialNumber),
    fingerprints: Object.fromEntries(fingerprints),
    ...describeName('subject', body.subject),
    ...describeName('issuer', body.issuer),
    not_before: showTime(body.validity.notBefore.getTime()),
    not_after: showTime(body.validity.notAfter.getTime()),
    public_key: publicPem(body.subjectPublicKeyInfo),
    extensions: showExtensions(body.extensions),
    signature_algorithm: signatureName(parsed.signatureAlgorithm),
  };
}

/** Files that hold something else are passed over. */
async function readEach(pattern: string, read: (path: string) => Promise<Plain>): Promise<Dict> {
  const found = new Dict();
  for (const path of expandGlob(pattern).filter(isFile)) {
    try {
      found.set(path, toValue(await read(path)));
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
    }
  }
  return found;
}

async function expiry(source: Value, days: number): Promise<{ about: PlainRecord; expires: boolean }> {
  const { subject, validity } = (await loadCertificate(source)).parsed.tbsCertificate;
  const about = { path: isPath(source) ? source : undefined, cn: fieldsOf(subject).get('CN') };
  return { about, expires: validity.notAfter.getTime() <= inDays(days) };
}

const certificate = material('The certificate');
const crl = material('The revocation list');
const days = param.number('How many days to look ahead.');
const globPath = param.text('A glob of paths.');
const passphrase = passphraseOf('the key');
const privateKey = privateKeyParams.private_key;

export const readingFunctions: ExecutionModule['functions'] = {
  expired: defineFunction({
    doc: 'Tells under `expired` whether a certificate has expired.',
    params: { certificate },
    async run(args) {
      const { about, expires } = await expiry(args.certificate, 0);
      return { ...about, expired: expires };
    },
  }),
  expires: defineFunction({
    doc: 'Whether a certificate will have expired in some days.',
    params: { certificate, days: days.default(0) },
    run: async (args) => (await expiry(args.certificate, args.days)).expires,
  }),
  will_expire: defineFunction({
    doc: 'As `expires`, with the answer under `will_expire`.',
    params: { certificate, days },
    async run(args) {
      const { about, expires } = await expiry(args.certificate, args.days);
      return { check_days: args.days, ...about, will_expire: expires };
    },
  }),
  get_pem_entry: defineFunction({
    doc: 'The first PEM entry of a text or file, with its line breaks mended.',
    params: { text: material('The PEM'), pem_type: param.text('The type that it must have.').optional() },
    run: (args) => pemEntry(args.text, args.pem_type),
  }),
  get_pem_entries: defineFunction({
    doc: 'The first PEM entry of each file that matches.',
    params: { glob_path: globPath },
    run: (args) => readEach(args.glob_path, pemEntry),
  }),
  get_private_key_size: defineFunction({
    doc: 'The size of a private key in bits, or None for an Edwards key.',
    params: { private_key: privateKey, passphrase },
    run: async (args) => sizeOf(await loadKey(args.private_key, args.passphrase)),
  }),
  get_public_key: defineFunction({
    doc: 'The public key of a key, a certificate or a signing request, in PEM.',
    params: { key: material('What holds the key'), passphrase, asObj: param.ignored('The result is always text.') },
    run: async (args) => publicPem(await loadPublicKey(args.key, args.passphrase)),
  }),
  read_certificate: defineFunction({
    doc: 'The details of a certificate.',
    params: { certificate },
    run: (args) => describeCertificate(args.certificate),
  }),
  read_certificates: defineFunction({
    doc: 'The details of each certificate whose path matches.',
    params: { glob_path: globPath },
    run: (args) => readEach(args.glob_path, describeCertificate),
  }),
  read_crl: defineFunction({
    doc: 'The details of a revocation list.',
    params: { crl },
    async run(args) {
      const { tbsCertList: list, signatureAlgorithm } = (await loadCrl(args.crl)).parsed;
      const revoked = new Dict();
      for (const [serial, { revocationDate, crlEntryExtensions }] of bySerial(list)) {
        const entry = {
          revocation_date: showTime(revocationDate.getTime()),
          extensions: showExtensions(crlEntryExtensions),
        };
        revoked.set(serial.replaceAll(':', ''), toValue(entry));
      }
      return {
        issuer: fieldsOf(list.issuer),
        last_update: showTime(list.thisUpdate.getTime()),
        next_update: list.nextUpdate ? showTime(list.nextUpdate.getTime()) : null,
        revoked_certificates: revoked,
        extensions: showExtensions(list.crlExtensions),
        signature_algorithm: signatureName(signatureAlgorithm),
      };
    },
  }),
  read_csr: defineFunction({
    doc: 'The details of a signing request.',
    params: { csr: material('The signing request') },
    async run(args) {
      const { parsed } = await loadCsr(args.csr);
      const { subject, subjectPKInfo: key } = parsed.certificationRequestInfo;
      return {
        ...describeKey(key),
        ...describeName('subject', subject),
        public_key_hash: colonHex(keyIdOf(key)),
        extensions: showExtensions(requestedExtensions(parsed)),
      };
    },
  }),
  verify_crl: defineFunction({
    doc: 'Whether a revocation list was signed with the key of a certificate.',
    params: { crl, cert: certificate },
    run: async (args) => crlIsSignedBy((await loadCrl(args.crl)).parsed, await loadPublicKey(args.cert)),
  }),
  verify_private_key: defineFunction({
    doc: 'Whether a private key belongs to a public key, a certificate or a signing request.',
    params: { private_key: privateKey, public_key: material('What holds the public key'), passphrase },
    run: async (args) =>
      sameDer(publicInfo(await loadKey(args.private_key, args.passphrase)), await loadPublicKey(args.public_key)),
  }),
  verify_signature: defineFunction({
    doc: 'Whether a certificate was signed with a key. It checks neither dates nor a chain.',
    params: {
      certificate,
      signing_pub_key: material("What holds the issuer's key, by default the certificate itself").optional(),
      signing_pub_key_passphrase: passphrase,
    },
    async run(args) {
      const key = await loadPublicKey(args.signing_pub_key ?? args.certificate, args.signing_pub_key_passphrase);
      return certificateIsSignedBy((await loadCertificate(args.certificate)).der, key);
    },
  }),
};
