import { userOfRow } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { compareText } from '@brine/value';
import { addMember, findGroup, listGroups } from '../group/operations.ts';
import { allRows, fileRows, hasDirectory, option, runTool, type Subject } from '../shared/account-tools.ts';
import { groups, type User, users } from '../shared/os/accounts.ts';

/** The parts of the comment field of /etc/passwd, in its order. */
export const GECOS_FIELDS = ['fullname', 'roomnumber', 'workphone', 'homephone', 'other'] as const;
export type Gecos = Record<(typeof GECOS_FIELDS)[number], string>;
export type GecosChange = Partial<Record<keyof Gecos, string | undefined>>;

export type UserInfo = Pick<User, 'name' | 'passwd' | 'uid' | 'gid' | 'home' | 'shell'> & Gecos & { groups: string[] };

export async function listUsers(context: Context, root?: string): Promise<User[]> {
  return (await allRows(context, 'passwd', root)).map(userOfRow);
}

export async function findUser(context: Context, { name, root }: Subject): Promise<User | undefined> {
  if (root !== undefined) return (await listUsers(context, root)).find((user) => user.name === name);
  const user = await users.find(context, name);
  // The name service takes a name made of digits for a uid.
  return /^\d+$/.test(name) && user?.name !== name ? undefined : user;
}

export async function requireUser(context: Context, subject: Subject): Promise<User> {
  const user = await findUser(context, subject);
  if (!user) throw new ExecutionError(`User '${subject.name}' does not exist`);
  return user;
}

/** The names of a user's groups, the primary one included, sorted. */
export async function groupsOf(context: Context, user: User, root?: string): Promise<string[]> {
  if (root === undefined && (await hasDirectory.get(context))) {
    // It exits with 1 if a gid has no name, and still prints the rest.
    const { stdout, stderr } = await context.exec(['id', '--groups', '--name', '--zero', '--', user.name]);
    if (stdout.length === 0) throw new ExecutionError(`Cannot find out the groups of '${user.name}': ${stderr}`);
    return [...new Set(stdout.toString().split('\0').filter(Boolean))].sort(compareText);
  }
  const all = await (root === undefined ? groups.local(context) : listGroups(context, root));
  const primary = all.find(({ gid }) => gid === user.gid);
  const joined = all.filter((group) => group === primary || group.members.includes(user.name));
  return joined.map(({ name }) => name).sort(compareText);
}

export function gecosOf({ gecos }: Pick<User, 'gecos'>): Gecos {
  const [fullname = '', roomnumber = '', workphone = '', homephone = '', ...other] = gecos.split(',');
  return { fullname, roomnumber, workphone, homephone, other: other.join(',') };
}

/** The comment field with some of its parts replaced. */
export function changedGecos(gecos: string, change: GecosChange): string {
  const split = GECOS_FIELDS.find((field) => field !== 'other' && change[field]?.includes(','));
  if (split) throw new ArgumentError(`Unsupported char ',' in ${change[split]}`);
  const present = gecosOf({ gecos });
  const parts = GECOS_FIELDS.map((field) => change[field] ?? present[field]);
  return parts.slice(0, parts.findLastIndex(Boolean) + 1).join(',');
}

export async function describeUser(context: Context, user: User, root?: string): Promise<UserInfo> {
  const { gid, home, name, passwd, shell, uid } = user;
  return { gid, groups: await groupsOf(context, user, root), home, name, passwd, shell, uid, ...gecosOf(user) };
}

export interface Attributes {
  uid?: number | undefined;
  gid?: string | number | undefined;
  home?: string | undefined;
  shell?: string | undefined;
  gecos?: string | undefined;
  unique?: boolean;
}

const attributeOptions = ({ uid, gid, shell, gecos, unique = true }: Attributes): string[] => [
  ...option('--uid', uid),
  ...option('--non-unique', uid !== undefined && !unique),
  ...option('--gid', gid),
  ...option('--shell', shell),
  ...option('--comment', gecos),
];

export async function modifyUser(
  context: Context,
  user: Subject,
  attributes: Attributes,
  moveHome = false,
): Promise<true> {
  const options = [
    ...attributeOptions(attributes),
    ...option('--home', attributes.home),
    ...option('--move-home', moveHome),
  ];
  return options.length === 0 || runTool(context, ['usermod', ...options], user);
}

/** Sets the supplementary groups, or with `append` adds to them. */
export async function setGroups(context: Context, subject: Subject, names: string[], append: boolean): Promise<true> {
  const present = await groupsOf(context, await requireUser(context, subject), subject.root);
  if (present.length === new Set(names).size && present.every((name) => names.includes(name))) return true;
  const isLocal = (await fileRows(context, 'passwd', subject.root)).some(([name]) => name === subject.name);
  if (isLocal || !append)
    return runTool(context, ['usermod', ...option('--append', append), '--groups', names.join(',')], subject);
  // Older versions of usermod refuse a user who comes from a directory.
  for (const name of names)
    if (!present.includes(name)) await addMember(context, { name, root: subject.root }, subject.name);
  return true;
}

export interface NewUser extends Subject, Attributes, GecosChange {
  groups?: string[] | undefined;
  usergroup?: boolean | undefined;
  system: boolean;
  createhome: boolean;
  nologinit: boolean;
}

export async function addUser(context: Context, user: NewUser): Promise<true> {
  const { name, root, groups: joined = [], usergroup } = user;
  // useradd will not create a group of the user's name when there is one, nor use that one unless told to.
  const ownGroup = !usergroup && joined.includes(name) ? await findGroup(context, { name, root }) : undefined;
  const gid = user.gid ?? ownGroup?.gid;
  const options = [
    ...attributeOptions({ ...user, gid, gecos: changedGecos('', user) || undefined }),
    ...option('--home-dir', user.home),
    ...option('--user-group', usergroup === true && gid === undefined),
    ...option('--no-user-group', usergroup === false),
    user.createhome ? '--create-home' : '--no-create-home',
    ...option('--no-log-init', user.nologinit),
    ...option('--system', user.system),
  ];
  await runTool(context, ['useradd', ...options], user);
  return joined.length === 0 || setGroups(context, user, joined, false);
}

export const deleteUser = (context: Context, user: Subject, how: { remove: boolean; force: boolean }): Promise<true> =>
  runTool(context, ['userdel', ...option('--remove', how.remove), ...option('--force', how.force)], user);
