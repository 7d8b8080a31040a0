import { type Context, ExecutionError } from '@brine/sdk';
import { allRows, option, runTool, type Subject } from '../shared/account-tools.ts';
import { type Group, groupOfRow, groups } from '../shared/os/accounts.ts';

export async function listGroups(context: Context, root?: string): Promise<Group[]> {
  return (await allRows(context, 'group', root)).map(groupOfRow);
}

export async function findGroup(context: Context, { name, root }: Subject): Promise<Group | undefined> {
  if (root !== undefined) return (await listGroups(context, root)).find((group) => group.name === name);
  const group = await groups.find(context, name);
  // The name service takes a name made of digits for a gid.
  return /^\d+$/.test(name) && group?.name !== name ? undefined : group;
}

export async function requireGroup(context: Context, subject: Subject): Promise<Group> {
  const group = await findGroup(context, subject);
  if (!group) throw new ExecutionError(`Group '${subject.name}' does not exist`);
  return group;
}

/** The gid that a name or a number stands for. `undefined` for a name that no group has. */
export async function gidOf(context: Context, nameOrGid: string, root?: string): Promise<number | undefined> {
  return /^\d+$/.test(nameOrGid) ? Number(nameOrGid) : (await findGroup(context, { name: nameOrGid, root }))?.gid;
}

interface Numbered extends Subject {
  gid?: number | undefined;
  non_unique: boolean;
}

const numbering = ({ gid, non_unique }: Numbered): string[] =>
  gid === undefined ? [] : [...option('--gid', gid), ...option('--non-unique', non_unique)];

export const addGroup = (context: Context, group: Numbered & { system: boolean }): Promise<true> =>
  runTool(context, ['groupadd', ...numbering(group), ...option('--system', group.system)], group);

export const deleteGroup = (context: Context, group: Subject): Promise<true> => runTool(context, ['groupdel'], group);

export const setGid = (context: Context, group: Numbered): Promise<true> =>
  runTool(context, ['groupmod', ...numbering(group)], group);

export const addMember = (context: Context, group: Subject, user: string): Promise<true> =>
  runTool(context, ['gpasswd', '--add', user], group);

export const removeMember = (context: Context, group: Subject, user: string): Promise<true> =>
  runTool(context, ['gpasswd', '--delete', user], group);

export const setMembers = (context: Context, group: Subject, members: string[]): Promise<true> =>
  runTool(context, ['gpasswd', '--members', members.join(',')], group);
