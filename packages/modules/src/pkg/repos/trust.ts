import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { isHttpUrl } from '../../shared/http/url.ts';
import {
  fetchKeys,
  hasAbandonedKeyring,
  hasId,
  KEYRING_FOLDER,
  keyringsIn,
  keysIn,
  LEGACY_KEYRING,
  parseKeys,
  receiveKey,
  type SigningKey,
  TRUSTED_FOLDER,
  trustedKeyrings,
  writeKeyring,
} from './keyrings.ts';

/** Where a repository's keys come from. */
export interface KeySource {
  key_url?: string | undefined;
  key_text?: string | undefined;
  keyid?: readonly string[] | undefined;
  keyserver?: string | undefined;
  saltenv?: string | undefined;
}

export const namesKeys = (source: KeySource): boolean => Boolean(source.key_url || source.key_text || source.keyid);

/** Of several sources one counts, as in Salt: a key's id, then its URL, then its text. */
function chosen({ key_url, key_text, keyid, keyserver, saltenv }: KeySource): KeySource {
  if (keyid && (keyserver || !(key_url || key_text))) return { keyid, keyserver };
  return key_url ? { key_url, saltenv } : { key_text };
}

/** The keys that a source trusts: those of its own keyring if it has one, else apt's. */
async function trustedKeys(context: Context, keyring: string | undefined): Promise<SigningKey[]> {
  const paths = keyring ? [keyring] : await trustedKeyrings(context);
  return (await Promise.all(paths.map((path) => keysIn(context, path)))).flat();
}

async function obtain(context: Context, source: KeySource, trusted: readonly SigningKey[]): Promise<SigningKey[]> {
  if (source.key_text) return parseKeys(Buffer.from(source.key_text), 'key_text');
  if (source.key_url) return fetchKeys(context, source.key_url, source.saltenv);
  const missing = (source.keyid ?? []).filter((id) => !trusted.some((key) => hasId(key, id)));
  // A key that apt-key once fetched is moved over, since its keyserver may be long gone.
  const legacy = missing.length > 0 ? await keysIn(context, LEGACY_KEYRING) : [];
  const find = async (id: string): Promise<SigningKey> => {
    const kept = legacy.find((key) => hasId(key, id));
    if (kept) return kept;
    if (!source.keyserver) throw new ArgumentError('both keyserver and keyid options required.');
    return receiveKey(context, source.keyserver, id);
  };
  return Promise.all(missing.map(find));
}

const isAmong = (keys: readonly SigningKey[], key: SigningKey): boolean =>
  key.fingerprints.every((print) => keys.some((other) => hasId(other, print)));

/** After an upgrade to apt 3, only the key itself tells whether it is one of those that apt no longer trusts. */
async function lacksSinceUpgrade(context: Context, url: string): Promise<boolean> {
  if (!(await hasAbandonedKeyring(context))) return false;
  const trusted = await trustedKeys(context, undefined);
  const lacks = (keys: readonly SigningKey[]): boolean => !keys.every((key) => isAmong(trusted, key));
  if (!lacks(await keysIn(context, LEGACY_KEYRING))) return false;
  return fetchKeys(context, url).then(lacks, (cause: unknown) => {
    if (!(cause instanceof ExecutionError)) throw cause;
    const doubt = `apt no longer trusts ${LEGACY_KEYRING}, and Brine cannot tell whether this source's key is only there`;
    // The source may well work, and the states that require it must not fail for a server that is down.
    context.log.warning(`${doubt}: ${cause.message}`);
    return false;
  });
}

/** Whether keys are lacking. A source that is in order needs no network for this. */
export async function lacksKeys(context: Context, given: KeySource, keyring: string | undefined): Promise<boolean> {
  const source = chosen(given);
  if (!namesKeys(source)) return false;
  if (keyring && !existsSync(keyring)) return true;
  const { key_url, keyid } = source;
  if (key_url && isHttpUrl(key_url)) return !keyring && lacksSinceUpgrade(context, key_url);
  if (key_url && !key_url.startsWith('salt:') && !existsSync(key_url.replace(/^file:\/\//, ''))) return true;
  const trusted = await trustedKeys(context, keyring);
  if (keyid) return !keyid.every((id) => trusted.some((key) => hasId(key, id)));
  return !(await obtain(context, source, trusted)).every((key) => isAmong(trusted, key));
}

/** Puts the keys into `keyring`, or else among those that apt trusts for every source. Gives their fingerprints. */
export async function installKeys(context: Context, given: KeySource, keyring: string | undefined): Promise<string[]> {
  const source = chosen(given);
  if (!namesKeys(source)) return [];
  const trusted = await trustedKeys(context, keyring);
  const keys = await obtain(context, source, trusted);
  if (!keyring) {
    for (const key of keys) await writeKeyring(context, join(TRUSTED_FOLDER, `${key.fingerprints[0]}.gpg`), [key]);
  } else if (keys.length > 0) {
    // A URL or a text gives the whole keyring, so a key that its owner has withdrawn goes.
    await writeKeyring(context, keyring, source.keyid ? [...trusted, ...keys] : keys);
  }
  return keys.flatMap((key) => key.fingerprints.slice(0, 1));
}

/** The keyrings, of apt's own and those in `folder`, that hold a key, each with its other keys. */
export async function keyringsHolding(
  context: Context,
  id: string,
  folder = KEYRING_FOLDER,
): Promise<[path: string, others: SigningKey[]][]> {
  const found: [string, SigningKey[]][] = [];
  for (const path of new Set([LEGACY_KEYRING, ...keyringsIn(TRUSTED_FOLDER), ...keyringsIn(folder)])) {
    const keys = await keysIn(context, path);
    if (keys.some((key) => hasId(key, id))) found.push([path, keys.filter((key) => !hasId(key, id))]);
  }
  return found;
}

export async function removeKey(context: Context, id: string, folder?: string): Promise<void> {
  for (const [path, others] of await keyringsHolding(context, id, folder)) await writeKeyring(context, path, others);
}
