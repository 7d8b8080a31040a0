import {
  type Args,
  type Context,
  defineState,
  ExecutionError,
  param,
  type StateModule,
  unlessBlocked,
} from '@brine/sdk';
import { type Dict, dict, int, type PlainRecord } from '@brine/value';
import { InhibitAnyPolicy, id_ce_cRLNumber, type Name, type TBSCertList } from '@peculiar/asn1-x509';
import { issueCertificate, signingPolicy, underPolicy } from './authority.ts';
import {
  certificateIsSignedBy,
  checkPackaging,
  crlIsSignedBy,
  encodeCertificates,
  encodeSingle,
  loadChain,
  parseCertificate,
  parseCrl,
  parseCsr,
  requestedExtensions,
  type StoredCertificate,
} from './documents.ts';
import { bySerial, digestOf, draftCertificate, given, keyFrom, makeCrl, makeCsr } from './drafts.ts';
import { inDays, integerOf, PassphraseError, sameDer } from './encoding.ts';
import { extensionIn } from './extension-kinds.ts';
import { differences, extensionChanges } from './extensions.ts';
import {
  digestDiffers,
  encodeKey,
  generateKey,
  loadKey,
  parseKey,
  publicInfo,
  type StoredKey,
  sizeOf,
  wantedSize,
} from './keys.ts';
import { type Comparison, fileParams, planContent, planManaged, unlessForeign } from './managed-file.ts';
import { showName } from './names.ts';
import * as shared from './params.ts';
import { pemEntry } from './reading.ts';

const name = param.text('The path of the file.');
const when = <T>(differs: boolean | undefined, value: T): T | undefined => (differs ? value : undefined);
const isEmpty = (changes: PlainRecord): boolean => dict(changes).size === 0;
const nameChange = (current: Name, wanted: Name): string | undefined =>
  when(showName(current) !== showName(wanted), showName(wanted));

const certificateParams = {
  name,
  days_remaining: param.number('Renew it when it has fewer days left.').default(90),
  ...shared.authorityParams,
  encoding: shared.certificateEncoding,
  append_certs: shared.appendCerts,
  ...shared.certificateParams,
  ...shared.pkcs12Params,
  ...fileParams,
  kwargs: shared.fields,
};
type CertificateArgs = Args<typeof certificateParams>;

/** The reasons for a new signature. */
async function certificateChanges(
  context: Context,
  args: CertificateArgs,
  stored: StoredCertificate,
): Promise<PlainRecord> {
  const policy = await signingPolicy(context, args.signing_policy, args.ca_server);
  const settings = underPolicy(shared.settingsOf(args), policy);
  const signingKey = args.ca_server ? undefined : await keyFrom(settings, 'signing_private_key');
  const { body: wanted, issuerKey } = await draftCertificate(settings, signingKey);
  const current = stored.parsed.tbsCertificate;
  const serial = given(settings, 'serial_number');
  const isSelfSigned = !given(settings, 'signing_cert');
  return {
    expiration: when(current.validity.notAfter.getTime() < inDays(args.days_remaining), true),
    digest: when(digestDiffers(current.signature, digestOf(settings)), digestOf(settings)),
    serial_number: when(integerOf(current.serialNumber) !== integerOf(wanted.serialNumber), serial),
    private_key: when(!sameDer(current.subjectPublicKeyInfo, wanted.subjectPublicKeyInfo), true),
    signing_private_key: when(!isSelfSigned && !certificateIsSignedBy(stored.der, issuerKey), true),
    subject_name: nameChange(current.subject, wanted.subject),
    issuer_name: nameChange(current.issuer, wanted.issuer),
    extensions: extensionChanges(current.extensions, wanted.extensions),
  };
}

const certificateManaged = defineState({
  doc: 'Keeps a certificate as described, and renews it in time. It is signed here, or by a CA minion.',
  params: certificateParams,
  plan(args, context) {
    checkPackaging(args, args.append_certs.length > 0, Boolean(args.private_key));
    const settings = shared.settingsOf(args);
    const isBundle = args.encoding === 'pkcs12';
    async function make(signed?: Buffer): Promise<Buffer> {
      const chain = await loadChain(args.append_certs);
      const key = isBundle ? await keyFrom(settings, 'private_key') : undefined;
      return encodeCertificates([signed ?? (await issueCertificate(context, settings)), ...chain], args, key);
    }
    async function compare(bytes: Buffer): Promise<Comparison> {
      let stored: StoredCertificate | undefined;
      try {
        stored = unlessForeign(() => parseCertificate(bytes, args.pkcs12_passphrase));
      } catch (error) {
        if (error instanceof PassphraseError) return { changes: { pkcs12_passphrase: true }, make };
        throw error;
      }
      if (!stored) return { changes: { replaced: args.name }, make };
      const { der, encoding, certificates, friendlyName } = stored;
      const chain = await loadChain(args.append_certs);
      const signed = await certificateChanges(context, args, stored);
      const renamed = isBundle && encoding === 'pkcs12' && friendlyName !== args.pkcs12_friendlyname;
      const changes = {
        encoding: when(encoding !== args.encoding, args.encoding),
        pkcs12_friendlyname: when(renamed, args.pkcs12_friendlyname ?? null),
        additional_certs: when(!Buffer.concat(chain).equals(Buffer.concat(certificates.slice(1))), true),
        ...signed,
      };
      return { changes, make: () => make(when(isEmpty(signed), der)) };
    }
    // A bundle holds the private key.
    const mode = args.mode ?? when(isBundle, 0o600);
    return planManaged(context, { ...args, mode }, { noun: 'certificate', make, compare });
  },
});

/** `cRLNumber: auto` is the number of `previous`, and `step` more. */
function numbered(extensions: Dict | undefined, previous: TBSCertList | undefined, step: bigint): Dict | undefined {
  if (extensions?.get('cRLNumber') !== 'auto') return extensions;
  const last = extensionIn(previous?.crlExtensions, id_ce_cRLNumber, InhibitAnyPolicy);
  return extensions.copy().set('cRLNumber', int((last ? integerOf(last.value) : 0n) + step));
}

const crlManaged = defineState({
  doc: 'Keeps a certificate revocation list as described, and renews it in time.',
  params: {
    name,
    ...shared.revocationParams,
    days_remaining: param.number('Renew it when the next list is due in fewer days. 0 never does.').default(30),
    ...shared.crlParams,
    ...fileParams,
    text: shared.oldText,
  },
  plan(args, context) {
    const signingKey = (): ReturnType<typeof loadKey> =>
      loadKey(args.signing_private_key, args.signing_private_key_passphrase);
    const sign = async (previous: TBSCertList | undefined, step: bigint): Promise<Buffer> =>
      makeCrl(
        { ...args, extensions: numbered(args.extensions, previous, step) },
        await signingKey(),
        context.log,
        previous,
      );
    const encode = (der: Buffer): Buffer => encodeSingle('X509 CRL', der, args.encoding);
    const make = async (): Promise<Buffer> => encode(await sign(undefined, 1n));
    async function compare(bytes: Buffer): Promise<Comparison> {
      const stored = unlessForeign(() => parseCrl(bytes));
      if (!stored) return { changes: { replaced: args.name }, make };
      const current = stored.parsed.tbsCertList;
      const wanted = parseCrl(await sign(current, 0n)).parsed.tbsCertList;
      const due = current.nextUpdate?.getTime() ?? new Date(0);
      const signed = {
        digest: when(digestDiffers(current.signature, args.digest), args.digest),
        expiration: when(args.days_remaining > 0 && due < inDays(args.days_remaining), true),
        issuer_name: nameChange(current.issuer, wanted.issuer),
        public_key: when(!crlIsSignedBy(stored.parsed, publicInfo(await signingKey())), true),
        revocations: differences(
          bySerial(current),
          bySerial(wanted),
          (one, other) => !extensionChanges(one.crlEntryExtensions, other.crlEntryExtensions),
        ),
        extensions: extensionChanges(current.crlExtensions, wanted.crlExtensions),
      };
      return {
        changes: { encoding: when(stored.encoding !== args.encoding, args.encoding), ...signed },
        make: async () => encode(isEmpty(signed) ? stored.der : await sign(current, 1n)),
      };
    }
    return planManaged(context, args, { noun: 'certificate revocation list', make, compare });
  },
});

const csrManaged = defineState({
  doc: 'Keeps a certificate signing request as described.',
  params: {
    name,
    ...shared.privateKeyParams,
    digest: shared.digest,
    encoding: shared.plainEncoding,
    subject: shared.subject,
    ...fileParams,
    kwargs: shared.fields,
  },
  plan(args, context) {
    const sign = async (): Promise<Buffer> =>
      makeCsr(shared.csrSettings(args), await loadKey(args.private_key, args.private_key_passphrase), args.digest);
    const encode = (der: Buffer): Buffer => encodeSingle('CERTIFICATE REQUEST', der, args.encoding);
    const make = async (): Promise<Buffer> => encode(await sign());
    async function compare(bytes: Buffer): Promise<Comparison> {
      const stored = unlessForeign(() => parseCsr(bytes));
      if (!stored) return { changes: { replaced: args.name }, make };
      const draft = parseCsr(await sign());
      const current = stored.parsed.certificationRequestInfo;
      const wanted = draft.parsed.certificationRequestInfo;
      const signed = {
        digest: when(digestDiffers(stored.parsed.signatureAlgorithm, args.digest), args.digest),
        private_key: when(!sameDer(current.subjectPKInfo, wanted.subjectPKInfo), true),
        subject_name: nameChange(current.subject, wanted.subject),
        extensions: extensionChanges(requestedExtensions(stored.parsed), requestedExtensions(draft.parsed)),
      };
      return {
        changes: { encoding: when(stored.encoding !== args.encoding, args.encoding), ...signed },
        make: async () => encode(isEmpty(signed) ? stored.der : draft.der),
      };
    }
    return planManaged(context, args, { noun: 'certificate signing request', make, compare });
  },
});

const privateKeyManaged = defineState({
  doc: 'Keeps a private key of a kind and size. Its mode is 0400, unless another is given.',
  params: {
    name,
    ...shared.keyParams,
    new: param
      .flag('Always make a new key. With `prereq` on its certificate, that happens at each renewal.')
      .default(false),
    overwrite: param.flag('Replace a file that cannot be read as a key with this passphrase.').default(false),
    pkcs12_encryption_compat: shared.compatible,
    ...fileParams,
    ...shared.oldKeyParams,
  },
  plan(args, context) {
    const size = wantedSize(args.algo, args.keysize);
    const make = async (key = generateKey(args.algo, args.keysize)): Promise<Buffer> =>
      encodeKey(key, args.encoding, args.passphrase, args.pkcs12_encryption_compat);
    function regenerate(obstacle: string, changes: PlainRecord): Comparison {
      if (args.overwrite) return { changes, make };
      throw new ExecutionError(`${obstacle}. Pass overwrite: true to replace it with a new key`);
    }
    async function compare(bytes: Buffer): Promise<Comparison> {
      if (args.new) return { changes: { replaced: args.name }, make };
      let stored: StoredKey | undefined;
      try {
        stored = unlessForeign(() => parseKey(bytes, args.passphrase));
      } catch (error) {
        if (!(error instanceof PassphraseError)) throw error;
        const obstacle = args.passphrase
          ? 'The provided passphrase cannot decrypt the private key'
          : 'The existing file is encrypted';
        return regenerate(obstacle, { passphrase: true });
      }
      if (!stored) return regenerate('The existing file does not seem to be a private key', { replaced: args.name });
      const { key, encrypted, encoding } = stored;
      const isOfKind = key.asymmetricKeyType === args.algo;
      const fits = isOfKind && sizeOf(key) === size;
      const changes = {
        passphrase: when(encrypted !== Boolean(args.passphrase), true),
        algo: when(!isOfKind, args.algo),
        keysize: when(isOfKind && !fits, size),
        encoding: when(encoding !== args.encoding, args.encoding),
      };
      return { changes, make: () => make(when(fits, key)) };
    }
    return planManaged(context, { ...args, mode: args.mode ?? 0o400 }, { noun: 'private key', make, compare });
  },
});

export const x509States: StateModule = {
  doc: "Keys, signing requests, certificates and revocation lists, as Salt's `x509_v2`.",
  functions: {
    certificate_managed: certificateManaged,
    crl_managed: crlManaged,
    csr_managed: csrManaged,
    pem_managed: defineState({
      doc: 'Keeps a file with the first PEM entry of a text, with its line breaks mended.',
      params: { name, text: shared.material('The PEM'), ...fileParams },
      plan: (args, context) =>
        unlessBlocked('The file would be written', async () =>
          planContent(context, args, Buffer.from(await pemEntry(args.text))),
        ),
    }),
    private_key_managed: privateKeyManaged,
  },
};
