import {
  type Context,
  change,
  defineState,
  type Plan,
  param,
  reversibleStates,
  type StateFunction,
  type StateModule,
  settled,
} from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import * as nft from './nft.ts';
import { buildRule, ruleParam } from './rule.ts';

const { family, table, chain, describePlace } = nft;
const name = param.text('What to call it.');
const save = param.flag('Save all rules after a change.').default(false);
const position = param.int('The handle of a rule.').optional();

/** `locale` is Salt's key for every change of these states. */
function planChange(
  context: Context,
  args: { name: string; save?: boolean },
  subject: string,
  verb: string,
  act: () => Promise<unknown>,
): Plan {
  return change(
    `nftables ${subject} would be ${verb}`,
    `nftables ${subject} was ${verb}`,
    { locale: args.name },
    async () => {
      await act();
      if (args.save) await nft.save(context);
    },
  );
}

async function planExistence(
  context: Context,
  title: string,
  place: nft.Place,
  wanted: boolean,
  body = '',
): Promise<Plan> {
  const subject = describePlace(place);
  if (Boolean(await nft.list(context, place)) === wanted)
    return settled(`nftables ${subject} is already ${wanted ? 'present' : 'absent'}`);
  return planChange(context, { name: title }, subject, wanted ? 'created' : 'deleted', async () => {
    if (!wanted) await nft.act(context, 'flush', place);
    await nft.act(context, wanted ? 'add' : 'delete', place, body);
  });
}

const ruleParams = { name, family, table, chain, position, save, rule: ruleParam };

const adding = (doc: string, verb: 'add' | 'insert'): StateFunction =>
  defineState({
    doc,
    params: ruleParams,
    async plan(args, context) {
      const rule = buildRule(args.rule, args.family);
      const command = nft.ruleCommand(verb, args, rule, verb === 'insert' ? args.position : undefined);
      const subject = `rule for ${args.name} (${command})`;
      if (await nft.findHandle(context, args, rule)) return settled(`nftables ${subject} already set`);
      return planChange(context, args, subject, 'set', () => nft.nft(context, command));
    },
  });

export const nftablesStates: StateModule = {
  doc: 'Keeps the tables, chains and rules of nftables.',
  functions: reversibleStates(
    [{ kind: 'firewall', name: 'nft' }, { kind: 'files' }],
    predicting((title) => `nftables would be changed for ${title}`, {
      table_present: defineState({
        doc: 'Makes sure that a table exists.',
        params: { name: nft.word('The table.'), family },
        plan: (args, context) => planExistence(context, args.name, { family: args.family, table: args.name }, true),
      }),
      table_absent: defineState({
        doc: 'Makes sure that a table does not exist.',
        params: { name: nft.word('The table.'), family },
        plan: (args, context) => planExistence(context, args.name, { family: args.family, table: args.name }, false),
      }),
      chain_present: defineState({
        doc: 'Makes sure that a chain exists.',
        params: { name: chain, table, ...nft.hookParams, family },
        plan: (args, context) =>
          planExistence(context, args.name, { ...args, chain: args.name }, true, nft.hookText(args)),
      }),
      chain_absent: defineState({
        doc: 'Makes sure that a chain does not exist.',
        params: { name: chain, table, family },
        plan: (args, context) => planExistence(context, args.name, { ...args, chain: args.name }, false),
      }),
      append: adding('Makes sure that a chain has a rule, and adds it at the end.', 'add'),
      insert: adding('Makes sure that a chain has a rule, and adds it at the start or before `position`.', 'insert'),
      delete: defineState({
        doc: 'Makes sure that a chain lacks a rule.',
        params: ruleParams,
        async plan(args, context) {
          const rules = nft.rulesIn((await nft.list(context, args)) ?? '');
          const rule = buildRule(args.rule, args.family);
          const byPosition = rules.find((one) => one.handle === args.position)?.handle;
          const handle = rule && rules.length > 0 ? await nft.findHandle(context, args, rule) : byPosition;
          if (!handle) return settled(`nftables rule for ${args.name} already absent`);
          return planChange(context, args, `rule for ${args.name}`, 'deleted', () =>
            nft.deleteRule(context, args, handle),
          );
        },
      }),
      flush: defineState({
        doc: 'Makes sure that a table or a chain has no rules.',
        params: {
          name,
          family,
          ignore_absence: param.flag('It need not exist.').default(false),
          table,
          chain: chain.optional().unlessEmpty(),
        },
        async plan(args, context) {
          const listing = await (args.ignore_absence ? nft.list : nft.requireListing)(context, args);
          if (nft.rulesIn(listing ?? '').length === 0) return settled(`nftables ${describePlace(args)} has no rules`);
          return planChange(context, args, describePlace(args), 'flushed', () => nft.act(context, 'flush', args));
        },
      }),
      set_policy: defineState({
        doc: 'Makes sure that a base chain has a policy.',
        params: { name, table, family, chain, policy: nft.word('`accept` or `drop`.'), save },
        async plan(args, context) {
          const policy = args.policy.toLowerCase();
          const subject = `policy of ${describePlace(args)}`;
          if (nft.policyIn(await nft.requireListing(context, args)) === policy)
            return settled(`nftables ${subject} already set to ${policy}`);
          return planChange(context, args, subject, `set to ${policy}`, () =>
            nft.act(context, 'add', args, `{ policy ${policy}; }`),
          );
        },
      }),
    }),
  ),
};
