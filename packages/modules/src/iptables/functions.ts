import {
  ArgumentError,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { isFile } from '../shared/fs/paths.ts';
import { readLines } from '../shared/fs/text.ts';
import {
  append,
  chain,
  change,
  commandLine,
  type Family,
  family,
  hasChain,
  hasRule,
  insert,
  policy,
  policyOf,
  position,
  programFor,
  remove,
  table,
} from './firewall.ts';
import { buildRule } from './rule.ts';
import { describeTables, parseTables, runningLines, save, savedFile } from './saved.ts';

const rule = param.text("The rule, as on iptables' command line after the chain.");
const file = param.text('The file. Default: the one that the distribution loads at boot.').optional();

function savedLines(context: Context, args: { family: Family; conf_file: string | undefined }): Promise<string[]> {
  const path = args.conf_file ?? savedFile(context, args.family);
  if (!isFile(path)) throw new ExecutionError(`No rules have been saved: there is no ${path}`);
  return readLines(path);
}

export const iptablesFunctions: ExecutionModule = {
  doc: 'Reads and changes the firewall, with iptables and ip6tables.',
  functions: {
    version: defineFunction({
      doc: 'Returns the version of iptables.',
      params: { family },
      run: async (args, context) =>
        (await runChecked(context, [programFor(args.family), '--version'])).split(/\s/)[1] ?? '',
    }),
    build_rule: defineFunction({
      doc: 'Returns the text of a rule, from keywords as the states take them.',
      params: {
        table,
        chain: chain.optional(),
        command: param.text('With `full`: `A`, `I`, `D` and so on.').optional(),
        position: param.text("With `full`: the rule's number.").default(''),
        full: param.flag('Return a whole command line.').default(false),
        family,
        kwargs: param.keywords("The rule's options."),
      },
      run(args) {
        if (!args.full) return buildRule(args.kwargs);
        if (!args.chain || !args.command)
          throw new ArgumentError("With 'full', iptables.build_rule needs 'chain' and 'command'");
        return commandLine({ ...args, chain: args.chain }, args.command, args.position, buildRule(args.kwargs));
      },
    }),
    get_rules: defineFunction({
      doc: 'Returns the rules in force, by table and chain.',
      params: { family },
      run: async (args, context) => describeTables(await runningLines(context, args.family)),
    }),
    get_saved_rules: defineFunction({
      doc: 'Returns the saved rules, by table and chain.',
      params: { conf_file: file, family },
      run: async (args, context) => describeTables(await savedLines(context, args)),
    }),
    get_policy: defineFunction({
      doc: "Returns a chain's policy.",
      params: { table, chain, family },
      run: (args, context) => policyOf(context, args),
    }),
    get_saved_policy: defineFunction({
      doc: "Returns a chain's saved policy.",
      params: { table, chain, conf_file: file, family },
      run: async (args, context) =>
        parseTables(await savedLines(context, args))
          .get(args.table)
          ?.get(args.chain)?.policy ?? null,
    }),
    set_policy: defineFunction({
      doc: "Sets a chain's policy.",
      params: { table, chain, policy, family },
      run: (args, context) => change(context, args, '-P', args.policy),
    }),
    save: defineFunction({
      doc: 'Saves the rules in force, without the lines that the patterns in `iptables.save_filters` match.',
      params: { filename: file, family },
      async run(args, context) {
        const path = args.filename ?? savedFile(context, args.family);
        await save(context, args.family, path);
        return `Wrote 1 lines to "${path}"`;
      },
    }),
    check: defineFunction({
      doc: 'Tells whether a chain has a rule.',
      params: { table, chain, rule, family },
      run: (args, context) => hasRule(context, args, args.rule),
    }),
    check_chain: defineFunction({
      doc: 'Tells whether a chain exists.',
      params: { table, chain, family },
      run: (args, context) => hasChain(context, args),
    }),
    new_chain: defineFunction({
      doc: 'Creates a chain.',
      params: { table, chain, family },
      run: (args, context) => change(context, args, '-N').then(() => true),
    }),
    delete_chain: defineFunction({
      doc: 'Deletes an empty chain.',
      params: { table, chain, family },
      run: (args, context) => change(context, args, '-X').then(() => true),
    }),
    append: defineFunction({
      doc: 'Adds a rule at the end of a chain. Returns False if the chain has it already.',
      params: { table, chain, rule, family },
      run: async (args, context) =>
        !(await hasRule(context, args, args.rule)) && append(context, args, args.rule).then(() => true),
    }),
    insert: defineFunction({
      doc: 'Adds a rule at a position. Returns False if the chain has it already.',
      params: { table, chain, position, rule, family },
      run: async (args, context) =>
        !(await hasRule(context, args, args.rule)) && insert(context, args, args.position, args.rule),
    }),
    delete: defineFunction({
      doc: 'Deletes a rule, given by its text or by its number.',
      params: { table, chain, position: position.optional(), rule: rule.optional(), family },
      run(args, context) {
        if (!args.position === !args.rule) throw new ArgumentError("iptables.delete needs either 'position' or 'rule'");
        return remove(context, args, args.rule ?? `${args.position}`);
      },
    }),
    flush: defineFunction({
      doc: 'Deletes the rules of a chain, or of a whole table.',
      params: { table, chain: chain.default(''), family },
      run: (args, context) => change(context, args, '-F'),
    }),
  },
};
