import { defineFunction, ExecutionError, type ExecutionModule, param, runChecked } from '@brine/sdk';
import { Dict, type PlainRecord, str, toValue, type Value } from '@brine/value';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { acl_name, acl_type, entryText, type FileAcl, perms, readAcls, setfacl } from './entries.ts';

const target = {
  paths: param.rest('The files.'),
  recursive: param.flag('Include all that is below them.').default(false),
  raise_err: param.ignored('A failure is always an error.'),
};

function pathsOf({ paths }: { paths: Value[] }): string[] {
  if (paths.length === 0) throw new ExecutionError('Name at least one file or directory');
  return paths.map(str);
}

function describeAcl({ header, entries }: FileAcl): PlainRecord {
  const own: Record<string, Dict[]> = { user: [], group: [] };
  const defaults: Record<string, Dict[]> = {};
  for (const { type, name, letters } of entries) {
    const kind = type.replace('default:', '');
    const [read, write, execute] = Array.from('rwx', (letter) => letters.includes(letter));
    const rights = {
      permissions: { read, write, execute },
      octal: (read ? 4 : 0) + (write ? 2 : 0) + (execute ? 1 : 0),
    };
    const lists = kind === type ? own : defaults;
    lists[kind] ??= [];
    lists[kind].push(new Dict([[name || (header[kind === 'user' ? 'owner' : kind] ?? ''), toValue(rights)]]));
  }
  const [suid, sgid, sticky] = Array.from(header.flags ?? '', (flag) => flag !== '-' || undefined);
  return { comment: header, ...own, suid, sgid, sticky, defaults: defaults.user && defaults };
}

export const aclFunctions: ExecutionModule = {
  doc: 'Reads and changes the access control lists of files.',
  unavailable: unlessInstalled('getfacl'),
  functions: {
    version: defineFunction({
      doc: 'Returns the version of getfacl.',
      params: {},
      run: async (_, context) => (await runChecked(context, ['getfacl', '--version'])).split(/\s/)[1] ?? '',
    }),
    getfacl: defineFunction({
      doc: 'Returns the ACL of each file.',
      params: target,
      run: async (args, context) =>
        new Dict(
          (await readAcls(context, pathsOf(args), args.recursive)).map((acl) => [
            acl.header.file ?? '',
            toValue(describeAcl(acl)),
          ]),
        ),
    }),
    wipefacls: defineFunction({
      doc: 'Removes all extended entries.',
      params: target,
      run: (args, context) => setfacl(context, ['--remove-all'], pathsOf(args), args.recursive).then(() => true),
    }),
    modfacl: defineFunction({
      doc: 'Adds or changes an entry.',
      params: { acl_type, acl_name, perms, ...target },
      run: (args, context) =>
        setfacl(
          context,
          [`--modify=${entryText(args.acl_type, args.acl_name, args.perms)}`],
          pathsOf(args),
          args.recursive,
        ).then(() => true),
    }),
    delfacl: defineFunction({
      doc: 'Removes an entry.',
      params: { acl_type, acl_name, ...target },
      run: (args, context) =>
        setfacl(context, [`--remove=${entryText(args.acl_type, args.acl_name)}`], pathsOf(args), args.recursive).then(
          () => true,
        ),
    }),
  },
};
