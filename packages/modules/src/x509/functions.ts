import { ArgumentError, type Context, defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { BrineError, Dict, type Value } from '@brine/value';
import { absolutePath, isFile } from '../shared/fs/paths.ts';
import { replaceFile } from '../shared/fs/write.ts';
import { issueCertificate, serveRequest, signingPolicy } from './authority.ts';
import {
  checkPackaging,
  encodeCertificates,
  encodeSingle,
  loadCertificate,
  loadChain,
  loadCrl,
  loadCsr,
} from './documents.ts';
import { keyFrom, makeCrl, makeCsr } from './drafts.ts';
import { pemBlocks, readMaterial, toPem } from './encoding.ts';
import { encodeKey, generateKey, loadKey } from './keys.ts';
import * as shared from './params.ts';
import { pemEntry, readingFunctions } from './reading.ts';

const path = param.text('Write it to this file, and do not return it.').optional().unlessEmpty();
const raw = param.flag('Return bytes, not text or base64.').default(false);

interface Output {
  encoding: string;
  raw: boolean;
  path?: string | undefined;
}

/** A new file is private, and an old one keeps its mode. */
async function save(context: Context, name: string, content: Buffer | string): Promise<void> {
  const file = await absolutePath(context, name);
  await replaceFile(context, file, content, isFile(file) ? {} : { mode: 0o600 });
}

async function deliver(context: Context, what: string, bytes: Buffer, output: Output): Promise<Value> {
  if (!output.path) return output.raw ? bytes : bytes.toString(output.encoding.endsWith('pem') ? 'utf8' : 'base64');
  await save(context, output.path, bytes);
  return `${output.encoding === 'pem' ? 'PEM' : what} written to ${output.path}`;
}

/** A certificate is public, unless it is bundled with its key. */
async function deliverCertificate(context: Context, bytes: Buffer, output: Output): Promise<Value> {
  if (output.encoding === 'pkcs12') context.secrets.add(bytes.toString('base64'));
  return deliver(context, 'Certificate', bytes, output);
}

/** The certificate between the key and the DH parameters that the file has now. */
async function amongOthers(file: string, certificate: string): Promise<string> {
  const blocks = pemBlocks(await readMaterial(file));
  const kept = (type: string): string[] =>
    blocks.filter(({ label }) => label.endsWith(type)).map(({ label, der, headers }) => toPem(label, der, headers));
  return [...kept('PRIVATE KEY'), certificate, ...kept('DH PARAMETERS')].join('');
}

export const x509Functions: ExecutionModule = {
  doc: "Keys, signing requests, certificates and revocation lists, as Salt's `x509_v2`.",
  functions: {
    ...readingFunctions,
    create_certificate: defineFunction({
      doc: 'Makes a certificate, and signs it here or has a CA minion sign it.',
      params: {
        ...shared.authorityParams,
        encoding: shared.certificateEncoding,
        append_certs: shared.appendCerts,
        ...shared.pkcs12Params,
        path,
        overwrite: param.permission('With False, an existing file at `path` is left alone.'),
        raw,
        ...shared.certificateParams,
        kwargs: shared.fields,
      },
      async run(args, context) {
        checkPackaging(args, args.append_certs.length > 0, Boolean(args.private_key));
        if (args.path && !args.overwrite && isFile(args.path)) {
          return `The file at ${args.path} exists and overwrite was set to false`;
        }
        const settings = shared.settingsOf(args);
        const chain = await loadChain(args.append_certs);
        const key = args.encoding === 'pkcs12' ? await keyFrom(settings, 'private_key') : undefined;
        const der = await issueCertificate(context, settings);
        return deliverCertificate(context, encodeCertificates([der, ...chain], args, key), args);
      },
    }),
    encode_certificate: defineFunction({
      doc: 'Gives a certificate in another encoding, with its chain, and in PKCS#12 with its key.',
      params: {
        certificate: shared.material('The certificate'),
        encoding: shared.certificateEncoding,
        append_certs: shared.appendCerts,
        private_key: shared.certificateParams.private_key,
        private_key_passphrase: shared.certificateParams.private_key_passphrase,
        ...shared.pkcs12Params,
        raw,
      },
      async run(args, context) {
        if (args.private_key && args.encoding !== 'pkcs12') throw new ArgumentError('Only pkcs12 can hold private_key');
        const chain = [(await loadCertificate(args.certificate)).der, ...(await loadChain(args.append_certs))];
        const key = args.private_key ? await loadKey(args.private_key, args.private_key_passphrase) : undefined;
        return deliverCertificate(context, encodeCertificates(chain, args, key), args);
      },
    }),
    create_crl: defineFunction({
      doc: 'Makes a certificate revocation list.',
      params: { ...shared.revocationParams, ...shared.crlParams, path, raw, text: shared.oldText },
      async run(args, context) {
        const key = await loadKey(args.signing_private_key, args.signing_private_key_passphrase);
        const der = await makeCrl(args, key, context.log);
        return deliver(context, 'CRL', encodeSingle('X509 CRL', der, args.encoding), args);
      },
    }),
    encode_crl: defineFunction({
      doc: 'Gives a revocation list in another encoding.',
      params: { crl: shared.material('The revocation list'), encoding: shared.plainEncoding, raw },
      run: async (args, context) =>
        deliver(context, 'CRL', encodeSingle('X509 CRL', (await loadCrl(args.crl)).der, args.encoding), args),
    }),
    create_csr: defineFunction({
      doc: 'Makes a certificate signing request.',
      params: {
        ...shared.privateKeyParams,
        digest: shared.digest,
        encoding: shared.plainEncoding,
        path,
        raw,
        subject: shared.subject,
        kwargs: shared.fields,
      },
      async run(args, context) {
        const key = await loadKey(args.private_key, args.private_key_passphrase);
        const der = makeCsr(shared.csrSettings(args), key, args.digest);
        return deliver(context, 'CSR', encodeSingle('CERTIFICATE REQUEST', der, args.encoding), args);
      },
    }),
    encode_csr: defineFunction({
      doc: 'Gives a signing request in another encoding.',
      params: { csr: shared.material('The signing request'), encoding: shared.plainEncoding, raw },
      run: async (args, context) =>
        deliver(
          context,
          'CSR',
          encodeSingle('CERTIFICATE REQUEST', (await loadCsr(args.csr)).der, args.encoding),
          args,
        ),
    }),
    create_private_key: defineFunction({
      doc: 'Makes a private key.',
      returnsSecret: true,
      params: { ...shared.keyParams, pkcs12_encryption_compat: shared.compatible, path, raw, ...shared.oldKeyParams },
      run(args, context) {
        const key = generateKey(args.algo, args.keysize);
        const bytes = encodeKey(key, args.encoding, args.passphrase, args.pkcs12_encryption_compat);
        return deliver(context, 'Private key', bytes, args);
      },
    }),
    encode_private_key: defineFunction({
      doc: 'Gives a private key in another encoding, or under another passphrase.',
      returnsSecret: true,
      params: {
        private_key: shared.privateKeyParams.private_key,
        encoding: shared.keyEncoding,
        passphrase: shared.passphraseOf('the result'),
        private_key_passphrase: shared.privateKeyParams.private_key_passphrase,
        pkcs12_encryption_compat: shared.compatible,
        raw,
      },
      async run(args, context) {
        const key = await loadKey(args.private_key, args.private_key_passphrase);
        const bytes = encodeKey(key, args.encoding, args.passphrase, args.pkcs12_encryption_compat);
        return deliver(context, 'Private key', bytes, args);
      },
    }),
    get_signing_policy: defineFunction({
      doc: 'A signing policy of this minion or, without its private key, of a CA minion.',
      returnsPrivate: true,
      params: { signing_policy: param.text('Its name.').optional(), ca_server: shared.authorityParams.ca_server },
      run: (args, context) => signingPolicy(context, args.signing_policy, args.ca_server),
    }),
    sign_remote_certificate: defineFunction({
      doc: 'Signs for another minion, under a signing policy. Minions call it through `peer` when they name a `ca_server`.',
      lenient: true,
      params: {
        signing_policy: param.text('The name of the policy.'),
        kwargs: param.dict('What the certificate is to hold.').default(new Dict()),
        get_signing_policy_only: param.flag('Give the policy, and sign nothing.').default(false),
      },
      async run(args, context) {
        try {
          const request = args.get_signing_policy_only ? undefined : args.kwargs;
          return { data: await serveRequest(context, args.signing_policy, request), errors: [] };
        } catch (error) {
          if (!(error instanceof BrineError)) throw error;
          return { data: null, errors: [context.secrets.mask(error.message)] };
        }
      },
    }),
    write_pem: defineFunction({
      doc: 'Writes the first PEM entry of a text to a file, with its line breaks mended.',
      params: {
        text: shared.material('The PEM'),
        path: param.text('The file.'),
        overwrite: param.permission("With False, a `CERTIFICATE` joins the file's private key and DH parameters."),
        pem_type: param.text('The type that the entry must have.').optional(),
      },
      async run(args, context) {
        const entry = await pemEntry(args.text, args.pem_type);
        const joins = !args.overwrite && args.pem_type === 'CERTIFICATE' && isFile(args.path);
        await save(context, args.path, joins ? await amongOthers(args.path, entry) : entry);
        return `PEM written to ${args.path}`;
      },
    }),
  },
};
