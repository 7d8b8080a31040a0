import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { str, traverse } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { readTextFile } from '../../shared/fs/text.ts';
import { fetchSource } from '../../shared/sources/sources.ts';
import { KEYRING_FOLDER, readKeyId } from './keyrings.ts';
import type { Locating } from './provider.ts';
import { LIST_FOLDER } from './sources.ts';
import type { KeySource } from './trust.ts';

export const PPA_KEYSERVER = 'hkps://keyserver.ubuntu.com';

/** A personal package archive on Launchpad. */
export interface Ppa {
  owner: string;
  archive: string;
  line: string;
  file: string;
  keyring: string;
}

/** Trees give `ppa` beside a `deb` line, which is what counts on a system that is not Ubuntu. */
export function ppaOf(context: Context, name: string, { ppa, ppa_auth }: Locating): Ppa | undefined {
  const onUbuntu = ['Ubuntu', 'Mint', 'neon', 'Pop'].includes(str(context.grains.get('os') ?? ''));
  const named = (onUbuntu && ppa) || (name.startsWith('ppa:') && name);
  if (!named) return undefined;
  if (!onUbuntu) throw new ArgumentError(`'${name}' is a PPA, and those are for Ubuntu only`);
  const [, owner, archive = 'ppa'] = /^(?:ppa:)?(\w[\w.+-]*)(?:\/(\w[\w.+-]*))?$/.exec(named) ?? [];
  if (!owner) throw new ArgumentError(`A PPA is written as 'owner/name', not '${named}'`);
  const codename = str(context.grains.get('oscodename') ?? '');
  if (ppa_auth) context.secrets.add(ppa_auth);
  const host = ppa_auth ? `${ppa_auth}@private-ppa.launchpadcontent.net` : 'ppa.launchpadcontent.net';
  return {
    owner,
    archive,
    line: `deb https://${host}/${owner}/${archive}/ubuntu ${codename} main`,
    file: `${LIST_FOLDER}/${owner}-ubuntu-${archive}-${codename}.list`.replaceAll('+', '_'),
    keyring: `${KEYRING_FOLDER}/${owner}-ubuntu-${archive}.gpg`,
  };
}

export async function keyOfPpa(context: Context, { owner, archive }: Ppa): Promise<KeySource> {
  const url = `https://api.launchpad.net/1.0/~${owner}/+archive/ubuntu/${archive}`;
  const { text } = await readTextFile(await fetchSource(context, url, { skipVerify: true }));
  const fingerprint = traverse(parseJson(text), 'signing_key_fingerprint');
  if (!fingerprint) throw new ExecutionError(`Launchpad has no signing key for ${owner}/${archive}: give 'keyid'`);
  return { keyid: [readKeyId(fingerprint)], keyserver: PPA_KEYSERVER };
}

/** For `keyid_ppa`. */
export async function keyIdsOfPpa(context: Context, name: string, where: Locating): Promise<readonly string[]> {
  const ppa = ppaOf(context, name, where);
  if (!ppa) throw new ArgumentError('keyid_ppa requires that a PPA be passed');
  return (await keyOfPpa(context, ppa)).keyid ?? [];
}
