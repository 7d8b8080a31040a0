import { existsSync } from 'node:fs';
import type { Context } from '@brine/sdk';
import { hashLike } from '@brine/sdk/crypt';
import { compareText } from '@brine/value';
import { findGroup, gidOf } from '../group/operations.ts';
import {
  AGEING,
  AGEING_SETTINGS,
  type Ageing,
  findShadow,
  isLocked,
  isUnset,
  type Shadow,
} from '../shadow/operations.ts';
import { groups, type User } from '../shared/os/accounts.ts';
import { GECOS_FIELDS, type GecosChange, gecosOf, groupsOf } from './operations.ts';
import type { Wanted } from './wanted.ts';

/** What has to change about a user, under the names that a dry run shows. What is right already is `undefined`. */
export interface Differences extends Ageing, GecosChange {
  uid?: number | undefined;
  gid?: string | undefined;
  groups?: string[] | undefined;
  home?: string | undefined;
  homeDoesNotExist?: string | undefined;
  shell?: string | undefined;
  passwd?: string | undefined;
  empty_password?: true | undefined;
  password_lock?: boolean | undefined;
}

const unless = <T>(present: T, wanted: T | undefined): T | undefined => (wanted === present ? undefined : wanted);

/** The listed groups and the optional ones that exist; `undefined` if the state leaves groups alone. */
export async function wantedGroups(context: Context, wanted: Wanted): Promise<string[] | undefined> {
  const optional: string[] = [];
  for (const name of wanted.optional_groups) if (await findGroup(context, { name })) optional.push(name);
  return wanted.groups || optional.length > 0 ? [...new Set([...(wanted.groups ?? []), ...optional])] : undefined;
}

/** Compares by gid, since two names for one gid are one group to the kernel. The primary group is not counted. */
async function groupDifference(
  context: Context,
  user: User,
  wanted: Wanted,
  primary?: number,
): Promise<string[] | undefined> {
  const listed = await wantedGroups(context, wanted);
  if (!listed && primary === user.gid) return undefined;
  const byGid = async (names: string[]): Promise<Map<number | undefined, string>> => {
    const found = new Map<number | undefined, string>();
    for (const name of names) found.set(await gidOf(context, name), name);
    found.delete(primary);
    return found;
  };
  const joined = await groupsOf(context, user);
  // A directory's groups are not ours to join or leave.
  const localNames = new Set((await groups.local(context)).map(({ name }) => name));
  const local = joined.filter((name) => localNames.has(name));
  // Where no group is to be left, that goes for a former primary group too.
  const target = await byGid(listed && wanted.remove_groups ? listed : [...local, ...(listed ?? [])]);
  const present = await byGid(joined);
  const lacking = [...target.keys()].some((gid) => !present.has(gid) || gid === user.gid);
  const surplus = [...(await byGid(local))].some(
    ([gid, name]) => !target.has(gid) && gid !== user.gid && name !== user.name,
  );
  return lacking || surplus ? [...target.values()].sort(compareText) : undefined;
}

function passwordDifferences(hash: string, wanted: Wanted): Differences {
  const { password, password_lock: lock } = wanted;
  // A lock is a '!' before the hash, and does not make it another password.
  const bare = lock ? hash.replace(/^!/, '') : hash;
  if (wanted.empty_password && bare !== '') return { empty_password: true, password_lock: lock || undefined };
  if (password !== undefined && !wanted.empty_password && (wanted.enforce_password || isUnset(hash))) {
    const passwd = wanted.hash_password ? hashLike(bare, password) : password;
    if (passwd !== bare && passwd !== hash) return { passwd, password_lock: lock || undefined };
  }
  // Without a hash behind the lock, lifting it would open the account to anyone.
  return { password_lock: isUnset(hash) ? undefined : unless(isLocked(hash), lock) };
}

/** The user's shadow entry, if the state has anything to say about it. Only root may read the file. */
export async function relevantShadow(context: Context, wanted: Wanted): Promise<Partial<Shadow> | undefined> {
  const settings = [wanted.password, wanted.password_lock, ...AGEING_SETTINGS.map((key) => wanted[key])];
  const relevant = wanted.empty_password || settings.some((value) => value !== undefined);
  return relevant ? ((await findShadow(context, wanted)) ?? {}) : undefined;
}

async function shadowDifferences(context: Context, wanted: Wanted): Promise<Differences> {
  const shadow = await relevantShadow(context, wanted);
  if (!shadow) return {};
  const found = passwordDifferences(shadow.passwd ?? '!', wanted);
  // To Salt, `expire: 0` is no setting at all, and trees use it so.
  const ageing: Ageing = { ...wanted, expire: wanted.expire || undefined };
  for (const key of AGEING_SETTINGS) found[key] = unless(shadow[AGEING[key][0]], ageing[key]);
  return found;
}

export async function differences(context: Context, user: User, wanted: Wanted): Promise<Differences> {
  const group = wanted.usergroup && (await findGroup(context, wanted)) ? wanted.name : wanted.gid;
  const primary = group === undefined ? user.gid : await gidOf(context, group);
  const home = wanted.home ?? user.home;
  const found: Differences = {
    uid: unless(user.uid, wanted.uid),
    gid: primary === user.gid ? undefined : group,
    groups: await groupDifference(context, user, wanted, primary),
    home: unless(user.home, wanted.home),
    homeDoesNotExist: wanted.createhome && home !== '' && !existsSync(home) ? home : undefined,
    shell: unless(user.shell, wanted.shell),
    ...(await shadowDifferences(context, wanted)),
  };
  for (const field of GECOS_FIELDS) found[field] = unless(gecosOf(user)[field], wanted[field]);
  return found;
}
