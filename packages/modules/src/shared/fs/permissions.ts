import { chmodSync, chownSync, lchownSync, mkdirSync, realpathSync, type Stats } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { errorCode } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { type AccountDatabase, groups, users } from '../os/accounts.ts';
import { aboutToChange, aboutToSetPermissions, hasMadeFolder, type PermissionEdit, type Status } from './changing.ts';
import { explain } from './errors.ts';
import { isFolder, lstatOf, nativePath, statOf } from './paths.ts';
import type { Ownership } from './write.ts';

/** A name or a number. */
export type Account = string | number;

export interface Owner {
  user?: Account | undefined;
  group?: Account | undefined;
}

/** An owner and a mode as they were asked for, with the numbers that they stand for. */
export interface Permissions extends Owner, Ownership {}

export type PermissionChanges = { user?: Account; group?: Account; mode?: string };

/** The number of an account that does not exist, or not yet: a dry run carries on with it, and a change refuses it. */
const UNKNOWN = -1;

export const formatMode = (mode: number): string => (mode & 0o7777).toString(8).padStart(4, '0');

async function numberOf<Entry>(
  context: Context,
  database: AccountDatabase<Entry>,
  account: Account | undefined,
  read: (entry: Entry) => number,
): Promise<number | undefined> {
  if (typeof account !== 'string') return account;
  const entry = await database.find(context, account);
  if (entry) return read(entry);
  return /^\d+$/.test(account) ? Number(account) : UNKNOWN;
}

export async function resolvePermissions(context: Context, owner: Owner, mode?: number): Promise<Permissions> {
  const { user, group } = owner;
  const uid = await numberOf(context, users, user, (entry) => entry.uid);
  const gid = await numberOf(context, groups, group, (entry) => entry.gid);
  return { user, group, uid, gid, mode };
}

function unknownAccounts({ user, group, uid, gid }: Permissions): string {
  const problems = [uid === UNKNOWN && `User ${user}`, gid === UNKNOWN && `Group ${group}`].filter(Boolean);
  return problems.map((account) => `${account} is not available`).join('. ');
}

export function requireAccounts(permissions: Permissions): void {
  const problem = unknownAccounts(permissions);
  if (problem) throw new ExecutionError(problem);
}

/** The names of an owner, or the numbers where there are no names. */
export async function ownerOf(
  context: Context,
  { uid, gid }: { uid: number; gid: number },
): Promise<{ user: Account; group: Account }> {
  const user = (await users.find(context, uid))?.name ?? uid;
  return { user, group: (await groups.find(context, gid))?.name ?? gid };
}

/** Fills in what is left out with this process's user, and with the user's own group. */
export async function resolveWithDefaults(context: Context, owner: Owner, mode?: number): Promise<Permissions> {
  const account = owner.user ?? process.geteuid?.() ?? 0;
  const entry = await users.find(context, account);
  const gid = entry?.gid ?? process.getegid?.() ?? 0;
  const group = owner.group ?? (await groups.find(context, gid))?.name ?? gid;
  return resolvePermissions(context, { user: owner.user ?? entry?.name ?? account, group }, mode);
}

export function permissionChanges(now: Pick<Stats, 'uid' | 'gid' | 'mode'>, wanted: Permissions): PermissionChanges {
  const changes: PermissionChanges = {};
  if ((wanted.uid ?? now.uid) !== now.uid) changes.user = wanted.user ?? wanted.uid;
  if ((wanted.gid ?? now.gid) !== now.gid) changes.group = wanted.group ?? wanted.gid;
  const isLink = (now.mode & 0o170000) === 0o120000;
  if (wanted.mode !== undefined && wanted.mode !== (now.mode & 0o7777) && !isLink) {
    changes.mode = formatMode(wanted.mode);
  }
  return changes;
}

export const isEmpty = (changes: object): boolean => Object.keys(changes).length === 0;

/** False if nothing differs. */
function change(path: string, now: Stats, wanted: Permissions, followLinks: boolean, announce?: () => void): boolean {
  const { user, group, mode } = permissionChanges(now, wanted);
  const newOwner = user !== undefined || group !== undefined;
  const finalMode = wanted.mode ?? now.mode & 0o7777;
  const native = nativePath(path);
  if (!newOwner && !mode) return false;
  try {
    announce?.();
    // Narrowed first, so that the new group never holds the old group's rights.
    if (newOwner && mode) chmodSync(native, now.mode & finalMode);
    const chown = followLinks && !now.isSymbolicLink() ? chownSync : lchownSync;
    if (newOwner) chown(native, wanted.uid ?? -1, wanted.gid ?? -1);
    // A change of owner drops the set-ID bits.
    if (mode || (newOwner && finalMode & 0o6000 && !now.isSymbolicLink())) chmodSync(native, finalMode);
    return true;
  } catch (error) {
    throw explain(error, `Cannot change the owner or mode of ${path}`);
  }
}

/** Changes only what differs. A path that has vanished needs nothing. */
export function setPermissions(path: string, wanted: Permissions, followLinks = true, announced?: Status): void {
  requireAccounts(wanted);
  const now = (followLinks ? statOf(path) : undefined) ?? lstatOf(path);
  if (!now) return;
  const announce = (): void => {
    const isFollowed = followLinks && !now.isSymbolicLink() && lstatOf(path)?.isSymbolicLink();
    aboutToChange(isFollowed ? realpathSync.native(nativePath(path)) : path, 'permissions');
  };
  const isAnnounced = announced?.ino === now.ino && announced.ctimeMs === now.ctimeMs;
  try {
    change(path, now, wanted, followLinks, isAnnounced ? undefined : announce);
  } catch (error) {
    // It may be changed in part, and so not as was announced.
    if (isAnnounced) announce();
    throw error;
  }
}

/** All at once, as to announce each path by itself takes longer than to change it. */
export function setAllPermissions(edits: readonly PermissionEdit[], followLinks: boolean): void {
  const announced = aboutToSetPermissions(edits);
  edits.forEach(({ path, wanted, status }, index) => {
    setPermissions(path, wanted, followLinks, announced?.[index] ? status : undefined);
  });
}

/** Creates a folder and its missing parents, all with these permissions. Existing folders stay as they are. */
export function makeFolders(context: Context, folder: string, wanted: Permissions = {}): void {
  if (isFolder(folder)) return;
  requireAccounts(wanted);
  makeFolders(context, dirname(resolve(folder)), wanted);
  const mode = wanted.mode ?? (context.umask === undefined ? undefined : 0o777 & ~context.umask);
  try {
    mkdirSync(folder, mode === undefined ? 0o777 : 0o700);
  } catch (error) {
    if (errorCode(error) === 'EEXIST' && isFolder(folder)) return;
    throw explain(error, `Cannot create the directory ${folder}`);
  }
  const made = lstatOf(folder);
  let isAsMade = false;
  try {
    isAsMade = made !== undefined && !change(folder, made, { ...wanted, mode }, false);
  } finally {
    hasMadeFolder(folder, isAsMade ? made : undefined);
  }
}

/** The mode for the folders above a file: whoever has any right to the file may enter them. */
export function folderModeFor(fileMode: number | undefined): number | undefined {
  if (fileMode === undefined) return undefined;
  return [0o700, 0o070, 0o007].reduce((mode, who) => (mode & who ? mode | (who & 0o111) : mode), fileMode & 0o777);
}

/** Makes sure of the folder that `path` goes into. `missing` is the message for when it may not be made. */
export function ensureParent(context: Context, path: string, create: Permissions | false, missing: string): void {
  if (create) makeFolders(context, dirname(path), create);
  else if (!isFolder(dirname(path))) throw new ExecutionError(`${missing}. Set makedirs to create ${dirname(path)}.`);
}
