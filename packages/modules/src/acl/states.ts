import { type Context, change, defineState, type Plan, param, type StateModule, settled } from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import { acl_name, acl_type, entryText, perms, readAcls, setfacl, wouldChange } from './entries.ts';

const name = param.text('The file or directory.');
const acl_names = param.texts('The users or groups.').default([]);
const recurse = param.flag('Include all that is below it.').default(false);
const force = param.flag('When a change is due, remove all other entries too.').default(false);

const IS_RIGHT = 'Permissions are in the desired state';

interface Target {
  name: string;
  acl_type: string;
  recurse: boolean;
}

async function planPresent(
  context: Context,
  args: Target & { perms: string; force: boolean },
  names: string[],
): Promise<Plan> {
  const option = `--modify=${names.map((one) => entryText(args.acl_type, one, args.perms)).join(',')}`;
  if (names.length === 0 || !(await wouldChange(context, option, args.name, args.recurse))) return settled(IS_RIGHT);
  const [acl] = await readAcls(context, [args.name]);
  const old = acl?.entries.find((entry) => entry.type === args.acl_type && names.includes(entry.name));
  const entry = { acl_name: names.join(', '), acl_type: args.acl_type };
  const changes = { new: { ...entry, perms: args.perms }, old: old && { ...entry, perms: old.letters } };
  const expected = `${old ? 'Updated' : 'New'} permissions will be applied for ${entry.acl_name}: ${args.perms}`;
  const done = `${old ? 'Updated' : 'Applied new'} permissions for ${entry.acl_name}`;
  return change(expected, done, changes, () =>
    setfacl(context, [...(args.force ? ['--remove-all'] : []), option], [args.name], args.recurse),
  );
}

async function planAbsent(context: Context, args: Target, names: string[]): Promise<Plan> {
  const option = `--remove=${names.map((one) => entryText(args.acl_type, one)).join(',')}`;
  if (names.length === 0 || !(await wouldChange(context, option, args.name, args.recurse))) return settled(IS_RIGHT);
  const changes = { old: { acl_name: names.join(', '), acl_type: args.acl_type } };
  return change('Removing permissions', 'Removed permissions', changes, () =>
    setfacl(context, [option], [args.name], args.recurse),
  );
}

export const aclStates: StateModule = {
  doc: 'Keeps entries in the access control lists of files.',
  functions: predicting((path) => `The ACL of ${path} would be changed`, {
    present: defineState({
      doc: 'Makes sure that an ACL has an entry.',
      params: { name, acl_type, acl_name, perms, recurse, force },
      plan: (args, context) => planPresent(context, args, [args.acl_name]),
    }),
    absent: defineState({
      doc: 'Makes sure that an ACL lacks an entry.',
      params: { name, acl_type, acl_name, perms: param.ignored('The whole entry is removed.'), recurse },
      plan: (args, context) => planAbsent(context, args, [args.acl_name]),
    }),
    list_present: defineState({
      doc: 'Makes sure that an ACL has an entry for each of several users or groups.',
      params: { name, acl_type, acl_names, perms, recurse, force },
      plan: (args, context) => planPresent(context, args, args.acl_names),
    }),
    list_absent: defineState({
      doc: 'Makes sure that an ACL has no entry for any of several users or groups.',
      params: { name, acl_type, acl_names, recurse },
      plan: (args, context) => planAbsent(context, args, args.acl_names),
    }),
  }),
};
