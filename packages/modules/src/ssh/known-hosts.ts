import { isAbsolute, resolve } from 'node:path';
import { type Args, ArgumentError, type Context, ExecutionError, param } from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { setting, wholeNumber } from '../shared/account-tools.ts';
import { findUser } from '../user/operations.ts';
import { editKeyFile, type KeyFile, readKeyFile } from './key-file.ts';
import { fingerprint_hash_type, fingerprintOf, hasFingerprint, isBase64, keyType } from './keys.ts';
import {
  covers,
  formatHostLine,
  type HostKey,
  hashedName,
  hashLine,
  hasPatterns,
  lookupNames,
  parseHostLine,
} from './known-hosts-format.ts';

/** A server that is busy drops some connections before it shows its keys. */
const SCAN_ATTEMPTS = 3;

export const hostParams = {
  user: setting("Whose file it is. Without one, it is the whole machine's."),
  fingerprint: setting("What the host's key must hash to: hex pairs between colons, or `SHA256:...` as ssh prints it."),
  key: setting("The host's public key, in base64. With it, `fingerprint` is not used; without it, the host is asked."),
  port: wholeNumber("The host's SSH port."),
  enc: setting('The type of the key, such as `ssh-ed25519`.'),
  config: setting('The file. Default: `.ssh/known_hosts` in the home, or `/etc/ssh/ssh_known_hosts`.'),
  hash_known_hosts: param.flag("Store the host's name hashed.").default(true),
  timeout: param.int('How many seconds to wait for the host.').default(5),
  fingerprint_hash_type,
};

type Host = Args<typeof hostParams> & { hostname: string };
type Place = Pick<Host, 'user' | 'config'>;
type Address = Pick<Host, 'hostname' | 'port'>;

export const fileName = ({ user, config }: Place): string =>
  config ?? (user ? '.ssh/known_hosts' : '/etc/ssh/ssh_known_hosts');

/** `undefined` if there is no such user. */
export async function knownHostsFile(context: Context, place: Place): Promise<KeyFile | undefined> {
  const path = fileName(place);
  if (place.user === undefined) {
    if (!isAbsolute(path)) throw new ArgumentError('If not specifying a "user", specify an absolute "config".');
    return { path, user: undefined };
  }
  const user = await findUser(context, { name: place.user });
  return user && { path: resolve('/', user.home, path), user };
}

export async function storedKeys(file: KeyFile | undefined, { hostname, port }: Address): Promise<HostKey[]> {
  const names = lookupNames(hostname, port);
  const entries = ((file && (await readKeyFile(file))) ?? []).flatMap((line) => parseHostLine(line) ?? []);
  return entries.filter((entry) => names.some((name) => covers(entry, name)));
}

/** As Salt returns them: None for no entries. */
export function describeKeys(entries: HostKey[], hashType: string): PlainRecord[] | null {
  const described = entries.map(({ hostname, key, enc }) => ({
    hostname,
    key,
    enc,
    fingerprint: fingerprintOf(key, hashType),
  }));
  return described.length > 0 ? described : null;
}

/** A host that is known is not asked again: a key that has changed is what known_hosts is there to catch. */
export function statusOfHost(
  stored: HostKey[],
  host: Address & Pick<Host, 'key' | 'fingerprint' | 'fingerprint_hash_type'> & Partial<Host>,
): 'add' | 'update' | 'exists' {
  const { key, fingerprint, enc } = host;
  if (key && /\s/.test(key.trim())) throw new ArgumentError("'key' must be the base64 part of the public key alone");
  const suits = (entry: HostKey): boolean => {
    if (key) return entry.key === key.trim();
    if (!isBase64(entry.key)) return false;
    if (fingerprint) return hasFingerprint(entry.key, fingerprint, host.fingerprint_hash_type);
    // ssh-keyscan takes a list of types, and short names for them.
    return enc === undefined || enc.split(',').some((type) => entry.enc.includes(type === 'dsa' ? 'dss' : type));
  };
  const known = lookupNames(host.hostname, host.port).every((name) =>
    stored.some((entry) => covers(entry, name) && suits(entry)),
  );
  if (known) return 'exists';
  return stored.length > 0 ? 'update' : 'add';
}

/** Asks a host for its keys. */
export async function scanHost(
  context: Context,
  host: Address & Pick<Host, 'enc' | 'timeout' | 'hash_known_hosts'>,
): Promise<HostKey[]> {
  const names = lookupNames(host.hostname, host.port);
  const [, address = host.hostname.split(',')[0] ?? '', port = '22'] = /^\[(.+)\]:(\d+)$/.exec(names[0] ?? '') ?? [];
  const argv = [
    'ssh-keyscan',
    '-p',
    port,
    '-T',
    String(host.timeout),
    ...(host.enc ? ['-t', host.enc] : []),
    '--',
    address,
  ];
  let complaint = '';
  for (let attempt = 0; attempt < SCAN_ATTEMPTS; attempt++) {
    const { stdout, stderr } = await context.exec(argv);
    const keys = stdout
      .toString()
      .split('\n')
      .flatMap((line) => parseHostLine(line) ?? []);
    const fields = (): string[] => (host.hash_known_hosts ? names.map((name) => hashedName(name)) : [names.join(',')]);
    if (keys.length > 0) return keys.flatMap((key) => fields().map((hostname) => ({ ...key, hostname })));
    complaint = stderr.toString().replace(/^#.*/gm, '').trim();
  }
  throw new ExecutionError(
    `Unable to receive remote host keys from ${address}, port ${port}${complaint && `: ${complaint}`}`,
  );
}

/** Of the keys that a host shows, only the one that `fingerprint` vouches for is believed. */
async function verifiedKeys(context: Context, host: Host): Promise<HostKey[]> {
  const { fingerprint, fingerprint_hash_type: hashType } = host;
  const shown = await scanHost(context, host);
  const keys = shown.filter(({ key }) => !fingerprint || hasFingerprint(key, fingerprint, hashType));
  if (keys.length > 0) return keys;
  const seen = shown.map(({ enc, key }) => `\n${enc} ${fingerprintOf(key, hashType)}`).join('');
  throw new ExecutionError(
    `Remote host public keys found but none of their fingerprints match the one you have provided. By ${hashType}:${seen}`,
  );
}

/** Stores the host's keys in place of those of the same type, and describes them. */
export async function storeHost(context: Context, file: KeyFile, host: Host): Promise<PlainRecord[]> {
  const names = lookupNames(host.hostname, host.port);
  const key = host.key?.trim();
  const entries = key
    ? [{ hostname: names.join(','), enc: keyType(host.enc, key), key }]
    : await verifiedKeys(context, host);
  const added = entries.map(formatHostLine).flatMap((line) => (host.hash_known_hosts ? hashLine(line) : line));
  const isSuperseded = (entry: HostKey | undefined): boolean =>
    entry !== undefined &&
    entries.some(({ enc }) => enc === entry.enc) &&
    (hasPatterns(entry) ? entry.hostname === names.join(',') : names.some((name) => covers(entry, name)));
  await editKeyFile(context, file, (lines) => [
    ...lines.filter((line) => !isSuperseded(parseHostLine(line))),
    ...added,
  ]);
  return key
    ? entries.map((entry) => ({ ...entry, hostname: host.hostname, port: host.port === 22 ? undefined : host.port }))
    : (describeKeys(entries, host.fingerprint_hash_type) ?? []);
}

/** Drops each line that makes the host known, as `ssh-keygen -R` does. */
export function removeHost(context: Context, file: KeyFile, { hostname, port }: Address): Promise<void> {
  const names = lookupNames(hostname, port);
  const namesHost = (entry: HostKey | undefined): boolean =>
    entry !== undefined && names.some((name) => covers(entry, name));
  return editKeyFile(context, file, (lines) => lines.filter((line) => !namesHost(parseHostLine(line))));
}
