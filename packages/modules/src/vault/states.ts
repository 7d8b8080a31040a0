import { change, defineState, param, type StateModule, settled } from '@brine/sdk';
import { Dict } from '@brine/value';
import { unifiedDiff } from '../shared/fs/diff.ts';
import { deletePolicy, fetchPolicy, writePolicy } from './policies.ts';

const name = param.text('The name of the policy.');

export const vaultStates: StateModule = {
  doc: 'Policies in HashiCorp Vault.',
  onDevice: true,
  functions: {
    policy_present: defineState({
      doc: 'Makes sure that a policy has these rules.',
      params: { name, rules: param.text('The rules, in HCL.') },
      async plan(args, context) {
        const old = await fetchPolicy(context, args.name);
        if (old === args.rules) return settled('Policy exists, and has the correct content');
        const verb = old === null ? 'created' : 'updated';
        const changes = new Dict([[args.name, await unifiedDiff(old ?? '', args.rules, {})]]);
        return change(`Policy would be ${verb}`, `Policy has been ${verb}`, changes, () =>
          writePolicy(context, args.name, args.rules),
        );
      },
    }),
    policy_absent: defineState({
      doc: 'Makes sure that there is no such policy.',
      params: { name },
      async plan(args, context) {
        if ((await fetchPolicy(context, args.name)) === null) return settled('Policy is already absent');
        return change('Policy would be deleted', 'Policy has been deleted', { deleted: args.name }, () =>
          deletePolicy(context, args.name),
        );
      },
    }),
  },
};
