import { type Context, defineFunction, type ExecutionModule, param } from '@brine/sdk';
import type { Dict, PlainRecord, Value } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { readLines } from '../shared/fs/text.ts';
import * as nft from './nft.ts';
import { buildRule, ruleParam } from './rule.ts';

const { family, table, chain, describePlace } = nft;
const rule = param.text("The rule, in nft's words.");
const position = param.int('The handle of a rule.').optional().unlessEmpty();

const answer = (result: boolean, comment: string): PlainRecord => ({ comment, result });

async function check(context: Context, place: nft.Place): Promise<PlainRecord> {
  const exists = Boolean(await nft.list(context, place));
  return answer(exists, `The ${describePlace(place)} ${exists ? 'exists' : 'does not exist'}`);
}

async function create(context: Context, place: nft.Place, body?: string): Promise<PlainRecord> {
  if (await nft.list(context, place)) return answer(false, `The ${describePlace(place)} already exists`);
  await nft.act(context, 'add', place, body);
  return answer(true, `Created ${describePlace(place)}`);
}

async function clear(context: Context, verb: 'delete' | 'flush', place: nft.Place): Promise<PlainRecord> {
  if (!(await nft.list(context, place))) return check(context, place);
  await nft.act(context, verb, place);
  return answer(true, `${verb === 'delete' ? 'Deleted' : 'Flushed'} ${describePlace(place)}`);
}

async function add(
  context: Context,
  verb: string,
  args: nft.Place & { rule: string; position?: number | undefined },
): Promise<PlainRecord> {
  if (await nft.findHandle(context, args, args.rule))
    return answer(false, `Rule ${args.rule} already exists in ${describePlace(args)}`);
  await nft.nft(context, nft.ruleCommand(verb, args, args.rule, args.position));
  return answer(true, `Added rule "${args.rule}" to ${describePlace(args)}`);
}

async function lookUp(context: Context, args: nft.Place & { rule: string }): Promise<PlainRecord> {
  const handle = (await nft.list(context, args)) ? await nft.findHandle(context, args, args.rule) : undefined;
  return {
    ...answer(Boolean(handle), `Rule ${args.rule} in ${describePlace(args)} ${handle ? 'exists' : 'does not exist'}`),
    handle,
  };
}

async function listJson(context: Context, what: string, name: string): Promise<Dict[]> {
  const listing = parseJson(
    await nft.nft(context, '--json', '--numeric', `list ${what} ${nft.familyOf(name)}`),
  ) as Dict;
  return listing.get('nftables') as Dict[];
}

const tablesOf = async (context: Context, name: string): Promise<Value[]> =>
  (await listJson(context, 'tables', name)).flatMap((entry) => entry.get('table') ?? []);

export const nftablesFunctions: ExecutionModule = {
  doc: 'Reads and changes the tables, chains and rules of nftables.',
  unavailable: unlessInstalled('nft'),
  functions: {
    version: defineFunction({
      doc: "Returns nft's version.",
      params: {},
      run: async (_, context) => (await nft.nft(context, '--version')).split(' ')[1] ?? '',
    }),
    build_rule: defineFunction({
      doc: 'Makes a rule from keywords.',
      params: {
        table,
        chain: chain.optional(),
        command: nft.word('`add` or `insert`, for `full`.').default('add'),
        position,
        full: param.flag('Give the whole command.').default(false),
        family,
        keywords: ruleParam,
      },
      run(args) {
        const text = buildRule(args.keywords, args.family);
        if (args.full && !args.chain) return { ...answer(false, 'Chain needs to be specified'), rule: text };
        const whole = args.full
          ? `nft ${nft.ruleCommand(args.command.toLowerCase(), args, text, args.position)}`
          : text;
        return { ...answer(true, 'Successfully built rule'), rule: whole };
      },
    }),
    list_tables: defineFunction({
      doc: 'Returns the tables.',
      params: { family },
      run: (args, context) => tablesOf(context, args.family),
    }),
    get_rules: defineFunction({
      doc: 'Returns the text of each table.',
      params: { family },
      run: async (args, context) =>
        (await nft.nft(context, '--numeric', `list ruleset ${nft.familyOf(args.family)}`))
          .trim()
          .split(/\n(?=table )/)
          .filter(Boolean),
    }),
    get_rules_json: defineFunction({
      doc: 'Returns the rules as data.',
      params: { family },
      run: (args, context) => listJson(context, 'ruleset', args.family),
    }),
    get_saved_rules: defineFunction({
      doc: 'Returns the lines of the saved rules.',
      params: { conf_file: param.text('The file.').optional() },
      run: async (args) =>
        (await readLines(nft.savedFile(args.conf_file)))
          .map((line) => line.trim())
          .filter((line) => /^[^#]/.test(line)),
    }),
    save: defineFunction({
      doc: 'Saves the rules of all families, and returns their text.',
      params: { filename: param.text('The file.').optional(), family: param.ignored('All are saved.') },
      run: (args, context) => nft.save(context, args.filename),
    }),
    check: defineFunction({
      doc: 'Tells whether a chain has a rule.',
      params: { table, chain, rule, family },
      run: async (args, context) => ({ ...(await lookUp(context, args)), handle: undefined }),
    }),
    get_rule_handle: defineFunction({
      doc: "Returns a rule's handle.",
      params: { table, chain, rule, family },
      run: (args, context) => lookUp(context, args),
    }),
    check_table: defineFunction({
      doc: 'Tells whether a table exists.',
      params: { table, family },
      run: (args, context) => check(context, args),
    }),
    check_chain: defineFunction({
      doc: 'Tells whether a chain exists.',
      params: { table, chain, family },
      run: (args, context) => check(context, args),
    }),
    new_table: defineFunction({
      doc: 'Adds a table.',
      params: { table, family },
      run: (args, context) => create(context, args),
    }),
    new_chain: defineFunction({
      doc: 'Adds a chain.',
      params: { table, chain, ...nft.hookParams, family },
      run: (args, context) => create(context, args, nft.hookText(args)),
    }),
    delete_table: defineFunction({
      doc: 'Deletes a table.',
      params: { table: nft.word('The table.'), family },
      run: (args, context) => clear(context, 'delete', args),
    }),
    delete_chain: defineFunction({
      doc: 'Deletes a chain.',
      params: { table, chain, family },
      run: (args, context) => clear(context, 'delete', args),
    }),
    flush: defineFunction({
      doc: 'Deletes the rules of a table or a chain.',
      params: { table, chain: chain.optional().unlessEmpty(), family },
      run: (args, context) => clear(context, 'flush', args),
    }),
    append: defineFunction({
      doc: 'Adds a rule at the end of a chain.',
      params: { table, chain, rule, family },
      run: (args, context) => add(context, 'add', args),
    }),
    insert: defineFunction({
      doc: 'Adds a rule at the start of a chain, or before `position`.',
      params: { table, chain, position, rule, family },
      run: (args, context) => add(context, 'insert', args),
    }),
    delete: defineFunction({
      doc: 'Deletes a rule, given by its handle or its words.',
      params: { table, chain, position, rule: rule.optional(), family },
      async run(args, context) {
        const handle = args.rule ? await nft.findHandle(context, args, args.rule) : args.position;
        if (!handle) return answer(false, `There is no such rule in ${describePlace(args)}`);
        await nft.deleteRule(context, args, handle);
        return answer(true, `Deleted rule ${handle} of ${describePlace(args)}`);
      },
    }),
    get_policy: defineFunction({
      doc: "Returns a chain's policy.",
      params: { table, chain, family },
      run: async (args, context) => nft.policyIn((await nft.list(context, args)) ?? '') ?? null,
    }),
    set_policy: defineFunction({
      doc: "Sets a base chain's policy.",
      params: { table, chain, policy: nft.word('`accept` or `drop`.'), family },
      async run(args, context) {
        await nft.requireListing(context, args);
        await nft.act(context, 'add', args, `{ policy ${args.policy.toLowerCase()}; }`);
        return true;
      },
    }),
  },
};
