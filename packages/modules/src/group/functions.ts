import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { forgetAccounts, local, root } from '../shared/account-tools.ts';
import {
  addGroup,
  addMember,
  deleteGroup,
  findGroup,
  listGroups,
  removeMember,
  requireGroup,
  setGid,
  setMembers,
} from './operations.ts';
import { gid, name, non_unique, system } from './params.ts';

const username = param.text('The name of the user.');

export const groupFunctions: ExecutionModule = {
  doc: 'Reads and changes groups, with groupadd and its kin.',
  functions: {
    info: defineFunction({
      doc: "Returns a group's number and members, or an empty mapping if there is no such group.",
      params: { name, root },
      run: async (args, context) => ({ ...structuredClone(await findGroup(context, args)) }),
    }),
    getent: defineFunction({
      doc: 'Returns every group.',
      params: { refresh: param.flag('Read the list again, even if this job has read it.').default(false), root },
      async run(args, context) {
        if (args.refresh) forgetAccounts(context);
        return (await listGroups(context, args.root)).map((group) => ({ ...group }));
      },
    }),
    add: defineFunction({
      doc: 'Creates a group.',
      params: { name, gid, system, root, non_unique, local },
      run: (args, context) => addGroup(context, args),
    }),
    delete: defineFunction({
      doc: 'Removes a group.',
      params: { name, root, local },
      run: (args, context) => deleteGroup(context, args),
    }),
    chgid: defineFunction({
      doc: "Changes a group's number. Files keep the old one.",
      params: { name, gid: param.int('The new number.'), root, non_unique },
      run: async (args, context) => (await requireGroup(context, args)).gid === args.gid || setGid(context, args),
    }),
    adduser: defineFunction({
      doc: 'Adds a user to a group.',
      params: { name, username, root },
      run: (args, context) => addMember(context, args, args.username),
    }),
    deluser: defineFunction({
      doc: 'Takes a user out of a group.',
      params: { name, username, root },
      run: async (args, context) =>
        !(await findGroup(context, args))?.members.includes(args.username) ||
        removeMember(context, args, args.username),
    }),
    members: defineFunction({
      doc: 'Replaces the members of a group.',
      params: { name, members_list: param.commaList('All of its members.'), root },
      run: (args, context) => setMembers(context, args, args.members_list),
    }),
  },
};
