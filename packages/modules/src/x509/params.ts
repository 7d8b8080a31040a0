import { type Args, type Param, param } from '@brine/sdk';
import { Dict, dict, type PlainRecord, type Value } from '@brine/value';
import { withCurrentNames } from './authority.ts';
import { CERTIFICATE_ENCODINGS } from './documents.ts';
import { ALGORITHMS, KEY_ENCODINGS } from './keys.ts';

export const material = (what: string): Param<Value> => param.value(`${what}: a path, or PEM, hex or base64.`);
export const passphraseOf = (what: string): Param<string | undefined> =>
  param.text(`The passphrase of ${what}.`).secret().optional().unlessEmpty();

export const digest = param
  .text('The hash of the signature. Edwards keys ignore it.')
  .alias('algorithm')
  .default('sha256');
export const plainEncoding = param.choice(['pem', 'der'], 'The encoding.').default('pem');
export const certificateEncoding = param.choice(CERTIFICATE_ENCODINGS, 'The encoding.').default('pem');
export const keyEncoding = param.choice(KEY_ENCODINGS, 'The encoding.').default('pem');
export const appendCerts = param
  .list('Certificates to put after it, such as those of its issuers.')
  .default([])
  .unlessEmpty();
export const compatible = param.flag('Protect PKCS#12 with 3DES and SHA-1, for old programs.').default(false);
export const fields = param.keywords('Fields of the subject, such as `CN`, and extensions, such as `subjectAltName`.');
export const oldText = param.ignored('It belongs to the older x509 module.');

export const pkcs12Params = {
  pkcs12_passphrase: passphraseOf('the PKCS#12 file'),
  pkcs12_encryption_compat: compatible,
  pkcs12_friendlyname: param.text('The name of the certificate in the PKCS#12 file.').optional().unlessEmpty(),
};

export const authorityParams = {
  ca_server: param.text('The minion that is to sign it.').optional(),
  signing_policy: param.text('An entry of `x509_signing_policies`, whose settings win over these.').optional(),
};

export const privateKeyParams = {
  private_key: material('The private key'),
  private_key_passphrase: passphraseOf('`private_key`'),
};
const signingKey = material("The issuer's private key");
const signingPassphrase = passphraseOf('`signing_private_key`');
const signingCert = material("The issuer's certificate").optional();
export const subject = param.value('The subject, as RFC 4514 text, a list of its parts or a mapping.').optional();

export const certificateParams = {
  copypath: param.text('A folder that gets a copy of each certificate that is signed here.').optional(),
  prepend_cn: param.flag("Start the copy's name with the common name.").default(false),
  digest,
  signing_private_key: signingKey.optional(),
  signing_private_key_passphrase: signingPassphrase,
  signing_cert: signingCert,
  public_key: material('The key to certify').optional(),
  private_key: privateKeyParams.private_key.optional(),
  private_key_passphrase: privateKeyParams.private_key_passphrase,
  csr: material('A signing request, which gives the key and extensions').optional(),
  subject,
  serial_number: param.value('An integer, or hex. Default: a random one.').optional(),
  not_before: param.text('When it becomes valid, in UTC, as `2030-12-31 23:59:59`. Default: now.').optional(),
  not_after: param.text('When it expires. It wins over `days_valid`.').optional(),
  days_valid: param.number('For how many days it is valid. Default: 365.').optional(),
};
const issuingParams = { ...authorityParams, ...certificateParams, kwargs: fields };

/** The arguments as one mapping, which a signing policy is laid over. */
export function settingsOf(args: Args<typeof issuingParams>): Dict {
  const declared = Object.entries(args).filter(([name]) => name !== 'kwargs' && name in issuingParams);
  return new Dict([...withCurrentNames(args.kwargs), ...dict(Object.fromEntries(declared) as PlainRecord)]);
}

export const csrSettings = (args: { kwargs: Dict; subject: Value | undefined }): Dict =>
  withCurrentNames(args.kwargs).set('subject', args.subject ?? null);

export const keyParams = {
  algo: param.choice(ALGORITHMS, 'The kind of key.').default('rsa'),
  keysize: param
    .int('2048, 3072 or 4096 for RSA, and 256, 384 or 521 for EC. Default: the first.')
    .alias('bits')
    .optional(),
  passphrase: passphraseOf('the key'),
  encoding: keyEncoding,
};
export const oldKeyParams = { cipher: oldText, verbose: oldText, text: oldText };

export const revocationParams = {
  signing_private_key: signingKey,
  revoked: param.list(
    'Mappings with `certificate` or `serial_number`, and optionally `not_after`, `revocation_date` and `extensions`.',
  ),
};
export const crlParams = {
  signing_cert: signingCert,
  signing_private_key_passphrase: signingPassphrase,
  include_expired: param.flag('List certificates that have expired too.').default(false),
  days_valid: param.number('In how many days the next list is due.').default(100),
  digest,
  encoding: plainEncoding,
  extensions: param.dict('Extensions of the list. In a state, `cRLNumber: auto` counts up.').optional(),
};
