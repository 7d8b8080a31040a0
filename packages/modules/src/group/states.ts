import {
  type Args,
  blocked,
  type Context,
  defineState,
  failed,
  type Outcome,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict, dict, str } from '@brine/value';
import { failureOf, isLocalMissing, local, namesakeInDirectory } from '../shared/account-tools.ts';
import { type Group, groups } from '../shared/os/accounts.ts';
import {
  addGroup,
  addMember,
  deleteGroup,
  findGroup,
  removeMember,
  requireGroup,
  setGid,
  setMembers,
} from './operations.ts';
import { gid, name, non_unique, system } from './params.ts';

const presentParams = {
  name,
  gid,
  system,
  addusers: param.commaList('Users that must be members, besides any others.').optional().unlessEmpty(),
  delusers: param.commaList('Users that must not be members.').optional().unlessEmpty(),
  members: param.commaList('All of its members. It cannot be combined with `addusers` or `delusers`.').optional(),
  non_unique,
  local,
};

type Wanted = Args<typeof presentParams>;
type Differences = Partial<Pick<Wanted, 'gid' | 'members' | 'addusers' | 'delusers'>>;

function differences(group: Group, wanted: Wanted): Differences {
  const present = new Set(group.members);
  const unlessEmpty = (names: string[] = []): string[] | undefined => (names.length > 0 ? names : undefined);
  const sameMembers =
    new Set(wanted.members).size === present.size && wanted.members?.every((user) => present.has(user));
  return {
    gid: wanted.gid === group.gid ? undefined : wanted.gid,
    members: sameMembers ? undefined : wanted.members,
    addusers: unlessEmpty(wanted.addusers?.filter((user) => !present.has(user))),
    delusers: unlessEmpty(wanted.delusers?.filter((user) => present.has(user))),
  };
}

/** Gives the outcome of a failure, or nothing. */
async function mend(context: Context, wanted: Wanted, headline: string): Promise<Outcome | undefined> {
  const remaining = async (): Promise<Differences> => differences(await requireGroup(context, wanted), wanted);
  const { gid, members, addusers = [], delusers = [] } = await remaining();
  const failure = await failureOf(async () => {
    if (gid !== undefined) await setGid(context, wanted);
    if (members) await setMembers(context, wanted, members);
    // First, so that a user who cannot be added does not keep another in.
    for (const user of new Set(delusers)) await removeMember(context, wanted, user);
    for (const user of addusers) await addMember(context, wanted, user);
  });
  if (failure === undefined) return undefined;
  return {
    result: false,
    comment: `${headline} could not be applied: ${failure}`,
    changes: { Failed: await remaining() },
  };
}

async function planNewGroup(context: Context, wanted: Wanted): Promise<Plan> {
  const expected = `Group ${wanted.name} set to be added`;
  const holder = wanted.gid === undefined || wanted.non_unique ? undefined : await groups.find(context, wanted.gid);
  if (holder) {
    return blocked(
      `Group ${wanted.name} is not present but gid ${holder.gid} is already taken by group ${holder.name}`,
      expected,
    );
  }
  return pending(expected, {}, async () => {
    await addGroup(context, wanted);
    const failure = await mend(context, wanted, `Group ${wanted.name} has been created but, some changes`);
    return (
      failure ?? { comment: `New group ${wanted.name} created`, changes: { ...(await requireGroup(context, wanted)) } }
    );
  });
}

export const groupStates: StateModule = {
  doc: 'Keeps groups and their members.',
  functions: {
    present: defineState({
      doc: 'Makes sure that a group exists, with the number and members given.',
      params: presentParams,
      async plan(wanted, context) {
        if (wanted.members && (wanted.addusers || wanted.delusers)) {
          return failed('Give either "members", or "addusers" and "delusers", but not both');
        }
        const torn = wanted.addusers?.find((user) => wanted.delusers?.includes(user));
        if (torn) return failed(`The user ${torn} is in both "addusers" and "delusers"`);
        const group = await findGroup(context, wanted);
        if (!group) return planNewGroup(context, wanted);
        if (await isLocalMissing(context, 'group', wanted)) return failed(namesakeInDirectory(wanted.name));
        const lines = Array.from(dict(differences(group, wanted)), ([key, value]) => `${key}: ${str(value)}\n`);
        if (lines.length === 0) return settled(`Group ${wanted.name} is present and up to date`);
        const comment = `The following group attributes are set to be changed:\n${lines.join('')}`;
        const success = { comment, changes: { Final: 'All changes applied successfully' } };
        return pending(comment, {}, async () => (await mend(context, wanted, `${comment}Some changes`)) ?? success);
      },
    }),
    absent: defineState({
      doc: 'Makes sure that a group does not exist.',
      params: { name, local },
      async plan(args, context) {
        const exists = (await findGroup(context, args)) && !(await isLocalMissing(context, 'group', args));
        if (!exists) return settled('Group not present');
        return pending(`Group ${args.name} is set for removal`, {}, async () => {
          await deleteGroup(context, args);
          return { comment: `Removed group ${args.name}`, changes: new Dict([[args.name, '']]) };
        });
      },
    }),
  },
};
