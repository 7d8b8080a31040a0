import {
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { compareText } from '@brine/value';
import { forgetAccounts, local, root, runTool, type Subject } from '../shared/account-tools.ts';
import { groups } from '../shared/os/accounts.ts';
import {
  type Attributes,
  addUser,
  changedGecos,
  deleteUser,
  describeUser,
  findUser,
  type Gecos,
  type GecosChange,
  groupsOf,
  listUsers,
  modifyUser,
  requireUser,
  setGroups,
} from './operations.ts';
import { account, force, gecos, name, removeFiles } from './params.ts';

async function change(
  context: Context,
  subject: Subject,
  key: 'uid' | 'gid' | 'shell' | 'home',
  value: string | number,
  moveHome = false,
): Promise<true> {
  const attributes: Attributes = { [key]: value };
  return (
    String((await requireUser(context, subject))[key]) === String(value) ||
    modifyUser(context, subject, attributes, moveHome)
  );
}

function gecosSetter(field: keyof Gecos, what: string): ExecutionFunction {
  return defineFunction({
    doc: `Changes ${what} of a user.`,
    params: { name, [field]: param.text('The new text.').default(''), root },
    async run(args, context) {
      const present = (await requireUser(context, args)).gecos;
      return modifyUser(context, args, { gecos: changedGecos(present, args as GecosChange) });
    },
  });
}

const { uid, gid, home, shell, unique, system, createhome, loginclass, nologinit, usergroup } = account;

export const userFunctions: ExecutionModule = {
  doc: 'Reads and changes user accounts, with useradd and its kin.',
  functions: {
    info: defineFunction({
      doc: 'Returns what is known of a user, or an empty mapping if there is no such user.',
      params: { name, root },
      async run(args, context) {
        const user = await findUser(context, args);
        return user ? describeUser(context, user, args.root) : {};
      },
    }),
    getent: defineFunction({
      doc: 'Returns what is known of every user.',
      params: { refresh: param.flag('Read the list again, even if this job has read it.').default(false), root },
      async run(args, context) {
        if (args.refresh) forgetAccounts(context);
        const described = [];
        for (const user of await listUsers(context, args.root))
          described.push(await describeUser(context, user, args.root));
        return described;
      },
    }),
    list_users: defineFunction({
      doc: 'Returns the names of all users, sorted.',
      params: { root },
      run: async (args, context) => (await listUsers(context, args.root)).map((user) => user.name).sort(compareText),
    }),
    list_groups: defineFunction({
      doc: "Returns the names of a user's groups, the primary one included.",
      params: { name },
      async run(args, context) {
        const user = await findUser(context, args);
        return user ? groupsOf(context, user) : [];
      },
    }),
    primary_group: defineFunction({
      doc: "Returns the name of a user's primary group.",
      params: { name },
      async run(args, context) {
        const user = await requireUser(context, args);
        return (await groups.find(context, user.gid))?.name ?? String(user.gid);
      },
    }),
    add: defineFunction({
      doc: 'Creates a user.',
      params: {
        name,
        uid,
        gid,
        groups: param.commaList('The supplementary groups.').optional(),
        home,
        shell,
        unique,
        system,
        ...gecos,
        createhome,
        loginclass,
        nologinit,
        root,
        usergroup,
        local,
      },
      run: (args, context) => addUser(context, args),
    }),
    delete: defineFunction({
      doc: 'Removes a user.',
      params: { name, remove: removeFiles, force, root, local },
      run: (args, context) => deleteUser(context, args, args),
    }),
    rename: defineFunction({
      doc: "Changes a user's name.",
      params: { name, new_name: param.text('The new name.'), root },
      async run(args, context) {
        if (await findUser(context, { ...args, name: args.new_name }))
          throw new ExecutionError(`User '${args.new_name}' already exists`);
        return runTool(context, ['usermod', '--login', args.new_name], args);
      },
    }),
    chuid: defineFunction({
      doc: "Changes a user's number.",
      params: { name, uid: param.int('The new number.'), root },
      run: (args, context) => change(context, args, 'uid', args.uid),
    }),
    chgid: defineFunction({
      doc: "Changes a user's primary group.",
      params: { name, gid: param.text('The group, by name or number.'), root },
      run: (args, context) => change(context, args, 'gid', args.gid),
    }),
    chshell: defineFunction({
      doc: "Changes a user's login shell.",
      params: { name, shell: param.text('The new shell.'), root },
      run: (args, context) => change(context, args, 'shell', args.shell),
    }),
    chhome: defineFunction({
      doc: "Changes a user's home folder.",
      params: {
        name,
        home: param.text('The new folder.'),
        persist: param.flag('Move the files there.').default(false),
        root,
      },
      run: (args, context) => change(context, args, 'home', args.home, args.persist),
    }),
    chgroups: defineFunction({
      doc: "Changes a user's supplementary groups.",
      params: {
        name,
        groups: param.commaList('The groups.'),
        append: param.flag('Keep the present groups too.').default(false),
        root,
      },
      run: (args, context) => setGroups(context, args, args.groups, args.append),
    }),
    chfullname: gecosSetter('fullname', 'the full name'),
    chroomnumber: gecosSetter('roomnumber', 'the room number'),
    chworkphone: gecosSetter('workphone', 'the work telephone number'),
    chhomephone: gecosSetter('homephone', 'the home telephone number'),
    chother: gecosSetter('other', 'the last part of the comment field'),
  },
};
