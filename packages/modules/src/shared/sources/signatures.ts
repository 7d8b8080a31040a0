import { tmpdir } from 'node:os';
import { type Args, ArgumentError, type Context, ExecutionError, param } from '@brine/sdk';
import { isDict, str, truthy, type Value } from '@brine/value';
import { withStagingFolder } from '../fs/staging.ts';
import { readTextFile } from '../fs/text.ts';

function readDetached(value: Value): string | undefined {
  if (value !== true) return truthy(value) ? str(value) : undefined;
  throw new ArgumentError('must be the URL of a detached signature: an inline one does not cover the whole file');
}

export const signatureParams = {
  signature: param
    .custom('URL', 'A detached GPG signature, which the source must match before it is used.', readDetached)
    .optional(),
  source_hash_sig: param
    .custom('URL or True', 'A detached GPG signature of the checksum file, or True if that is clearsigned.', (value) =>
      value === true ? value : readDetached(value),
    )
    .optional(),
  signed_by_any: param
    .texts('Fingerprints, of which one must have signed. Default: any key in the keyring.')
    .default([]),
  signed_by_all: param.texts('Fingerprints that must all have signed.').default([]),
  keyring: param.text('The keyring to verify with.').optional(),
  gnupghome: param.text("GnuPG's home folder.").optional(),
  sig_backend: param.text('The module whose `verify` checks signatures, in place of GnuPG.').default('gpg'),
};
export type Signing = Args<typeof signatureParams>;

/** From the status lines of GnuPG's doc/DETAILS. An expired or revoked key gives VALIDSIG too, but no GOODSIG. */
export function signersIn(status: string): string[] {
  if (/^\[GNUPG:\] (BADSIG|ERROR) /m.test(status)) return [];
  return status
    .split(/^\[GNUPG:\] NEWSIG.*$/m)
    .filter((lines) => /^\[GNUPG:\] GOODSIG /m.test(lines))
    .flatMap((lines) => /^\[GNUPG:\] VALIDSIG (\w+) .* (\w+)$/m.exec(lines)?.slice(1) ?? []);
}

async function verify(context: Context, label: string, words: string[], signing: Signing): Promise<void> {
  const { keyring, gnupghome, signed_by_any: any, signed_by_all: all } = signing;
  const home = gnupghome ? ['--homedir', gnupghome] : [];
  const keys = keyring ? ['--no-default-keyring', '--keyring', keyring] : [];
  const argv = ['gpg', '--batch', '--no-auto-key-retrieve', '--status-fd=1', ...home, ...keys, ...words];
  // The exit status is a failure if just one of several signers is unknown.
  const { stdout, stderr } = await context.derive({ runas: undefined }).exec(argv);
  const signers = signersIn(stdout.toString());
  const signed = (fingerprint: string): boolean => signers.includes(fingerprint.replaceAll(' ', '').toUpperCase());
  const lacking = [...all.filter((key) => !signed(key)), ...(any.some(signed) ? [] : any)];
  if (signers.length > 0 && lacking.length === 0) return;
  const reason = signers.length > 0 ? `it is not signed by ${lacking.join(', ')}` : stderr.toString().trim();
  throw new ExecutionError(`The file's signature could not be verified: ${label}: ${reason}`);
}

async function verifyWithBackend(
  context: Context,
  label: string,
  files: { signed: string; signature: string },
  { sig_backend, keyring, gnupghome, signed_by_any: any, signed_by_all: all }: Signing,
): Promise<void> {
  const answer = await context.call(`${sig_backend}.verify`, [], {
    filename: files.signed,
    signature: files.signature,
    keyring: keyring ?? null,
    gnupghome: gnupghome ?? null,
    signed_by_any: any.length > 0 ? any : null,
    signed_by_all: all.length > 0 ? all : null,
  });
  if (isDict(answer) && answer.get('res') === true) return;
  const reason = isDict(answer) ? (answer.get('message') ?? null) : answer;
  throw new ExecutionError(`The file's signature could not be verified: ${label}: ${str(reason)}`);
}

/** `label` is what messages call the file. */
export function verifyDetached(
  context: Context,
  label: string,
  files: { signed: string; signature: string },
  signing: Signing,
): Promise<void> {
  if (signing.sig_backend !== 'gpg') return verifyWithBackend(context, label, files, signing);
  return verify(context, label, ['--verify', '--', files.signature, files.signed], signing);
}

/** The signed part of a clearsigned file. Anyone can add text around it. */
export async function readClearsigned(
  context: Context,
  label: string,
  path: string,
  signing: Signing,
): Promise<string> {
  if (signing.sig_backend !== 'gpg') {
    throw new ArgumentError('With a sig_backend, source_hash_sig must be the URL of a detached signature');
  }
  return withStagingFolder(context, tmpdir(), async (folder) => {
    await verify(context, label, ['--output', `${folder}/signed`, '--verify', '--', path], signing);
    return (await readTextFile(`${folder}/signed`)).text;
  });
}
