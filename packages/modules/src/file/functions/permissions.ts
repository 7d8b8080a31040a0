import { type Context, defineFunction, type ExecutionFunction, param, runChecked } from '@brine/sdk';
import { Dict, str } from '@brine/value';
import { childPath, isFolder, namesIn } from '../../shared/fs/paths.ts';
import {
  type Account,
  formatMode,
  type Owner,
  resolvePermissions,
  setPermissions,
} from '../../shared/fs/permissions.ts';
import { type AccountDatabase, groups, users } from '../../shared/os/accounts.ts';
import { accountParam, ownerParams, readMode } from '../../shared/sources/params.ts';
import { readFlags } from '../flags.ts';
import { labelText, partsOf, setLabel } from '../labels.ts';
import { onPath } from './define.ts';
import { requireStats } from './inspecting.ts';

async function changeOwner(context: Context, path: string, owner: Owner, followLinks: boolean): Promise<null> {
  const stats = requireStats(path, followLinks);
  // Like the command, and unlike the states, this drops a file's set-ID bits.
  const mode = stats.isFile() && stats.mode & 0o111 ? stats.mode & 0o1777 : undefined;
  setPermissions(path, await resolvePermissions(context, owner, mode), followLinks);
  return null;
}

function toNumber<Entry>(
  name: string,
  database: AccountDatabase<Entry>,
  read: (entry: Entry) => number,
): ExecutionFunction {
  return defineFunction({
    doc: `Gives the number of a ${name}, or an empty text if there is no such ${name}.`,
    params: { [name]: accountParam('Its name.') },
    async run(args, context) {
      const account = args[name];
      if (typeof account !== 'string') return account ?? '';
      const entry = await database.find(context, account);
      return entry ? read(entry) : '';
    },
  });
}

function toName(name: string, what: string, database: AccountDatabase<{ name: string }>): ExecutionFunction {
  return defineFunction({
    doc: `Gives the name of a ${what}, or its number if it has none.`,
    params: { [name]: accountParam('Its number.') },
    async run(args, context) {
      const account: Account = args[name] ?? '';
      return (await database.find(context, account))?.name ?? (typeof account === 'number' ? account : '');
    },
  });
}

async function selinuxContext(context: Context, path: string): Promise<string> {
  return (await labelText(context, path)) ?? `No selinux context information is available for ${path}`;
}

export const permissionFunctions = {
  user_to_uid: toNumber('user', users, (user) => user.uid),
  group_to_gid: toNumber('group', groups, (group) => group.gid),
  uid_to_user: toName('uid', 'user', users),
  gid_to_group: toName('gid', 'group', groups),
  chown: onPath({
    doc: 'Changes the owner and group of a path.',
    params: ownerParams,
    run: (path, owner, context) => changeOwner(context, path, owner, true),
  }),
  lchown: onPath({
    doc: 'Changes the owner and group of a path, or of a link itself.',
    params: ownerParams,
    run: (path, owner, context) => changeOwner(context, path, owner, false),
  }),
  chgrp: onPath({
    doc: 'Changes the group of a path.',
    params: { group: ownerParams.group },
    run: (path, { group }, context) => changeOwner(context, path, { group }, true),
  }),
  set_mode: onPath({
    doc: 'Changes the permissions of a path, and gives them.',
    params: { mode: param.custom('mode', 'The permissions, in octal.', readMode) },
    run(path, { mode }) {
      setPermissions(path, { mode });
      return formatMode(requireStats(path).mode);
    },
  }),
  lsattr: onPath({
    doc: 'Gives the `chattr` flags of a file, or of each entry of a directory.',
    async run(path, _, context) {
      requireStats(path);
      const below = namesIn(path)
        .filter((name) => !name.startsWith('.'))
        .map((name) => childPath(path, name));
      const canHaveFlags = (entry: string): boolean =>
        requireStats(entry, false).isFile() || requireStats(entry, false).isDirectory();
      const flags = new Dict();
      for (const entry of isFolder(path) ? below.filter(canHaveFlags) : [path])
        flags.set(entry, [...(await readFlags(context, entry))]);
      return flags;
    },
  }),
  chattr: defineFunction({
    doc: 'Adds or removes `chattr` flags.',
    params: {
      files: param.rest('The paths.'),
      operator: param.choice(['add', 'remove'], 'What to do.'),
      attributes: param.text('The letters of the flags.'),
      flags: param.text('Options for `chattr`, such as `R`.').optional(),
      version: param.text('A generation number to set.').optional(),
    },
    async run({ files, operator, attributes, flags, version }, context) {
      const options = [...(flags ? [`-${flags}`] : []), ...(version ? ['-v', version] : [])];
      await runChecked(context, [
        'chattr',
        ...options,
        (operator === 'add' ? '+' : '-') + attributes,
        '--',
        ...files.map(str),
      ]);
      return true;
    },
  }),
  restorecon: onPath({
    doc: 'Gives a path the SELinux label that the policy has for it.',
    params: { recursive: param.flag('Also everything below it.').default(false) },
    run: async (path, { recursive }, context) =>
      (await context.exec(['restorecon', recursive ? '-FR' : '-F', '--', path])).code === 0,
  }),
  get_selinux_context: onPath({
    doc: 'Gives the SELinux label of a path.',
    run: (path, _, context) => selinuxContext(context, path),
  }),
  set_selinux_context: onPath({
    doc: 'Changes parts of the SELinux label of a path, and gives the label.',
    params: {
      user: param.text('The SELinux user.').optional(),
      role: param.text('The role.').optional(),
      type: param.text('The type.').optional(),
      range: param.text('The range.').optional(),
      persist: param.flag('Also enter it in the policy, with `semanage`.').default(false),
    },
    async run(path, { persist, ...label }, context) {
      if (partsOf(label).length === 0) return false;
      await setLabel(context, path, label, persist);
      return selinuxContext(context, path);
    },
  }),
};
