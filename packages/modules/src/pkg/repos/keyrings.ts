import { existsSync, readdirSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessMissingSync } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, runChecked } from '@brine/sdk';
import { isInt, messageOf, str, type Value } from '@brine/value';
import { attempt } from '../../shared/fs/errors.ts';
import { readBytes } from '../../shared/fs/text.ts';
import { replaceFile } from '../../shared/fs/write.ts';
import { fetchSource } from '../../shared/sources/sources.ts';

export const TRUSTED_FOLDER = '/etc/apt/trusted.gpg.d';
export const KEYRING_FOLDER = '/etc/apt/keyrings';
/** Where apt-key put keys. */
export const LEGACY_KEYRING = '/etc/apt/trusted.gpg';
const HKP_PORT = '11371';

export interface SigningKey {
  /** In capitals: the primary key's first, then its subkeys'. */
  fingerprints: string[];
  packets: Uint8Array;
}

class KeyringError extends ExecutionError {}

/** YAML reads `0x1234ABCD` as a number. */
export function readKeyId(value: Value): string {
  const digits = isInt(value) ? value.toString(16) : str(value).replace(/^0x|\s/gi, '');
  const id = isInt(value) ? digits.padStart(Math.ceil(digits.length / 8) * 8, '0') : digits;
  if (/^[\da-f]{8,64}$/i.test(id)) return id.toUpperCase();
  throw new ArgumentError(`must be a key's id or fingerprint in hexadecimal, not '${str(value)}'`);
}

export const hasId = (key: SigningKey, id: string): boolean => key.fingerprints.some((print) => print.endsWith(id));

/** Reads a binary keyring, or any number of armoured blocks. `origin` is for messages. */
export async function parseKeys(content: Buffer, origin: string): Promise<SigningKey[]> {
  const { readKeys } = await import('openpgp');
  const blocks = content
    .toString()
    .match(/-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----/gs);
  try {
    const lists = await Promise.all(
      blocks?.map((armoredKeys) => readKeys({ armoredKeys })) ?? [readKeys({ binaryKeys: content })],
    );
    return lists.flat().map((key) => ({
      fingerprints: key.getKeys().map((part) => part.getFingerprint().toUpperCase()),
      packets: key.toPublic().write(),
    }));
  } catch (cause) {
    throw new KeyringError(`${origin} does not hold an OpenPGP public key: ${messageOf(cause)}`, { cause });
  }
}

/** A file that apt could not use either holds no keys. */
export async function keysIn(context: Context, path: string): Promise<SigningKey[]> {
  const content = await readBytes(path);
  if (!content?.length) return [];
  return parseKeys(content, path).catch((error: unknown) => {
    if (!(error instanceof KeyringError)) throw error;
    context.log.warning(error.message);
    return [];
  });
}

export async function writeKeyring(context: Context, path: string, keys: readonly SigningKey[]): Promise<void> {
  if (keys.length === 0) return rm(path);
  const { armor, enums } = await import('openpgp');
  const packets = Buffer.concat(keys.map((key) => key.packets));
  await attempt(`Cannot make the folder of ${path}`, () => mkdir(dirname(path), { recursive: true, mode: 0o755 }));
  // apt tells the two forms apart by the extension, and reads them as an unprivileged user.
  const content = path.endsWith('.asc')
    ? armor(enums.armor.publicKey, packets, undefined, undefined, undefined, true)
    : packets;
  await replaceFile(context, path, content, { mode: 0o644 });
}

export function keyringsIn(folder: string): string[] {
  const names = unlessMissingSync(() => readdirSync(folder)) ?? [];
  return names.filter((name) => /\.(gpg|asc)$/.test(name)).map((name) => join(folder, name));
}

/** apt 3 passes over the legacy keyring, unless its settings name it. */
export async function hasAbandonedKeyring(context: Context): Promise<boolean> {
  if (!existsSync(LEGACY_KEYRING)) return false;
  return !(await runChecked(context, ['apt-config', 'shell', 'keyring', 'Dir::Etc::trusted/f'])).includes(
    LEGACY_KEYRING,
  );
}

/** The keyrings that apt trusts for a source without `signed-by`. */
export async function trustedKeyrings(context: Context): Promise<string[]> {
  return [...((await hasAbandonedKeyring(context)) ? [] : [LEGACY_KEYRING]), ...keyringsIn(TRUSTED_FOLDER)];
}

export async function fetchKeys(context: Context, url: string, saltenv?: string): Promise<SigningKey[]> {
  const content = await readBytes(await fetchSource(context, url, { skipVerify: true, saltenv }));
  return parseKeys(content ?? Buffer.alloc(0), url);
}

/** The address at which a keyserver gives a key. A bare host name means hkp, as it does to GnuPG. */
export function keyserverUrl(keyserver: string, id: string): string {
  const [, scheme = 'hkp', host, port] =
    /^(?:(hkps?|https?):\/\/)?([\w.-]+|\[[\da-f:]+\])(?::(\d+))?\/?$/i.exec(keyserver) ?? [];
  if (!host) throw new ArgumentError(`'${keyserver}' is not a keyserver. Write it as hkps://keyserver.ubuntu.com`);
  const chosenPort = port ?? (scheme === 'hkp' ? HKP_PORT : undefined);
  const origin = `${scheme.endsWith('s') ? 'https' : 'http'}://${host}${chosenPort ? `:${chosenPort}` : ''}`;
  return `${origin}/pks/lookup?op=get&options=mr&search=0x${id}`;
}

/** Whatever else the server sends is dropped. */
export async function receiveKey(context: Context, keyserver: string, id: string): Promise<SigningKey> {
  const [key, other] = (await fetchKeys(context, keyserverUrl(keyserver, id))).filter((one) => hasId(one, id));
  if (!key) throw new KeyringError(`${keyserver} did not send the key ${id}`);
  if (other) throw new KeyringError(`${keyserver} has several keys with the id ${id}: give the whole fingerprint`);
  return key;
}
