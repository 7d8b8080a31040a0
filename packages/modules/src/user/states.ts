import { defineState, pending, type StateModule, settled } from '@brine/sdk';
import { Dict } from '@brine/value';
import { findGroup } from '../group/operations.ts';
import { failureOf, isLocalMissing, local } from '../shared/account-tools.ts';
import { deleteUser, findUser, groupsOf } from './operations.ts';
import { force, name, removeFiles } from './params.ts';
import { planPresent } from './present.ts';
import { presentParams } from './wanted.ts';

export const userStates: StateModule = {
  doc: 'Keeps user accounts.',
  functions: {
    present: defineState({
      doc: 'Makes sure that a user exists, with the settings given. What is left out stays as it is.',
      params: presentParams,
      plan: planPresent,
    }),
    absent: defineState({
      doc: 'Makes sure that a user does not exist.',
      params: { name, purge: removeFiles, force, local },
      async plan(args, context) {
        const user = await findUser(context, args);
        if (!user || (await isLocalMissing(context, 'passwd', args)))
          return settled(`User ${args.name} is not present`);
        return pending(`User ${args.name} set for removal`, {}, async () => {
          const joined = await groupsOf(context, user);
          const failure = await failureOf(() => deleteUser(context, args, { remove: args.purge, force: args.force }));
          const changes = new Dict();
          for (const group of joined)
            if (!(await findGroup(context, { name: group }))) changes.set(`${group} group`, 'removed');
          if (!(await findUser(context, args))) changes.set(args.name, 'removed');
          const comment = failure ? `Failed to remove user ${args.name}: ${failure}` : `Removed user ${args.name}`;
          return { result: !failure, comment, changes };
        });
      },
    }),
  },
};
