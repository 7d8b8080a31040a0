import {
  type Args,
  ArgumentError,
  bindArguments,
  type Context,
  defineState,
  type Plan,
  param,
  type Reverse,
  reversibleStates,
  type StateFunction,
  type StateModule,
  type Step,
  steps,
} from '@brine/sdk';
import { Dict, dict, isDict, str, truthy, type Value } from '@brine/value';
import { failWith } from '../shared/action-plan.ts';
import { predicting } from '../shared/commands/prerequisites.ts';
import {
  append,
  chain,
  change,
  commandLine,
  countRules,
  type Family,
  family,
  hasChain,
  hasRule,
  insert,
  policy,
  policyOf,
  position,
  remove,
  removeChain,
  table,
} from './firewall.ts';
import { buildRule } from './rule.ts';
import { isSaved, save, savedFile } from './saved.ts';

const name = param.text('A name for the state. It is no part of the rule.');
const saveParam = param.value('True to save the rules for the next boot, or the file to save them in.').default(false);
const ruleParams = {
  name,
  table,
  family,
  chain,
  position: param
    .value("The rule's number in the chain, from 1. A negative one counts from the end. `append` passes over it.")
    .default(null),
  save: saveParam,
  kwargs: param.keywords(
    "The rule's options, by their long names in iptables, and `if`, `of`, `proto`, `match` and `connstate`.",
  ),
};
type Rule = Args<typeof ruleParams>;
/** `andSaved` is what Salt says in place of `done` if it also saves the rules. */
type SavedStep = string | (Exclude<Step, string> & { andSaved: string });
type Verb = 'append' | 'insert' | 'delete';

/** The key is Salt's. */
const changed = (what: Value): { locale: Value } => ({ locale: what });

/** The step that saves the rules, if that is asked for and they are about to change or were never saved. */
async function saving(context: Context, args: { save: Value; family: Family }, parts: Step[]): Promise<Step[]> {
  if (!truthy(args.save) || /^(false|no|none|0)$/i.test(str(args.save))) return [];
  const path = /^(true|yes|1)$/i.test(str(args.save)) ? savedFile(context, args.family) : str(args.save);
  if (!path.startsWith('/')) throw new ArgumentError(`'save' must be True, False or an absolute path, not '${path}'`);
  if (parts.every((step) => typeof step === 'string') && (await isSaved(context, args.family, path))) return [];
  const act = (): Promise<void> => save(context, args.family, path);
  return [{ expected: `The rules would be saved to ${path}`, done: `Saved the rules to ${path}`, changes: {}, act }];
}

async function planAndSave(context: Context, args: { save: Value; family: Family }, step: SavedStep): Promise<Plan> {
  const saves = await saving(context, args, [step]);
  const first = typeof step === 'string' || saves.length === 0 ? step : { ...step, done: step.andSaved };
  return steps([first, ...saves]);
}

/** It is read only when it is needed: trees write words there, such as `last`, where Salt does not look. */
const positionOf = (verb: Verb, args: Rule): number =>
  bindArguments(`iptables.${verb}`, { position }, [args.position], new Dict()).args.position;

async function deleteStep(context: Context, args: Rule, rule: string): Promise<SavedStep> {
  if (!rule && args.position === null) throw new ArgumentError("iptables.delete needs a rule or a 'position'");
  const which = rule || `${positionOf('delete', args)}`;
  const command = commandLine(args, 'D', '', which);
  // With both, the rule decides: a position holds another rule once this one is gone.
  const exists = rule ? await hasRule(context, args, rule) : (await countRules(context, args)) >= Number(which);
  if (!exists) return `iptables rule for ${args.name} already absent for ${args.family} (${command})`;
  return {
    expected: `iptables rule for ${args.name} needs to be deleted for ${args.family} (${command})`,
    done: `Delete iptables rule for ${args.name} ${command}`,
    andSaved: `Deleted and saved iptables rule ${args.name} for ${args.family}\n${command}`,
    changes: changed(args.name),
    act: () => remove(context, args, which),
  };
}

async function ruleStep(context: Context, verb: Verb, args: Rule): Promise<SavedStep> {
  const rule = buildRule(args.kwargs);
  if (verb === 'delete') return deleteStep(context, args, rule);
  if (!rule) throw new ArgumentError(`iptables.${verb} needs the options of a rule, such as 'jump'`);
  const inserts = verb === 'insert';
  const command = commandLine(args, inserts ? 'I' : 'A', inserts ? str(args.position ?? '') : '', rule);
  const which = inserts ? `for ${args.family} (${command})` : `(${command}) for ${args.family}`;
  if (await hasRule(context, args, rule)) return `iptables rule for ${args.name} already set ${which}`;
  const at = inserts ? positionOf(verb, args) : undefined;
  if (at === 0) throw new ArgumentError("iptables.insert needs a 'position' other than 0");
  return {
    expected: `iptables rule for ${args.name} needs to be set ${which}`,
    done: `Set iptables rule for ${args.name} to: ${command} for ${args.family}`,
    andSaved: `Set and saved iptables rule ${args.name} for ${args.family}\n${command}`,
    changes: changed(args.name),
    act: () =>
      (at ? insert(context, args, at, rule) : append(context, args, rule)).catch(
        failWith(`Failed to set iptables rule for ${args.name}.\nAttempted rule was ${command}`),
      ),
  };
}

async function planSeveral(context: Context, verb: Verb, rules: Rule[]): Promise<Plan> {
  const [parts, names]: [Step[], string[]] = [[], []];
  for (const rule of rules) {
    const step = await ruleStep(context, verb, rule);
    if (typeof step !== 'string') names.push(rule.name);
    parts.push(typeof step === 'string' ? step : { ...step, changes: changed([...names]) });
  }
  const files = new Map(rules.map((rule) => [`${rule.family} ${str(rule.save)}`, rule]));
  const saves = await Promise.all(Array.from(files.values(), (rule) => saving(context, rule, parts)));
  return steps([...parts, ...saves.flat()]);
}

function ruleState(verb: Verb, doc: string): StateFunction {
  const rules = param.list('Several rules, each a mapping of these arguments.').optional();
  const { kwargs, ...named } = ruleParams;
  return defineState({
    doc,
    params: { ...named, chain: chain.optional(), rules, kwargs },
    async plan({ rules: several, kwargs: options, ...common }, context) {
      const bind = (own: Value): Rule => {
        if (!isDict(own)) throw new ArgumentError("Each item of 'rules' must be a mapping");
        return bindArguments(`iptables.${verb}`, ruleParams, [], new Dict([...dict(common), ...own])).args;
      };
      if (several) return planSeveral(context, verb, several.map(bind));
      return planAndSave(context, common, await ruleStep(context, verb, bind(options)));
    },
  });
}

const chainParams = { name: chain, table, family };

/** A state may name either family in each of its `rules`, and may save them to a file. */
const REVERSES: Reverse[] = [
  { kind: 'firewall', name: 'iptables' },
  { kind: 'firewall', name: 'ip6tables' },
  { kind: 'files' },
];

export const iptablesStates: StateModule = {
  doc: "Keeps the firewall's rules, chains and policies.",
  functions: reversibleStates(
    REVERSES,
    predicting((name) => `iptables rule for ${name} needs to be set`, {
      append: ruleState('append', 'Makes sure that a chain has a rule, and adds it at the end if not.'),
      insert: ruleState('insert', 'Makes sure that a chain has a rule, and adds it at `position` if not.'),
      delete: ruleState(
        'delete',
        'Makes sure that a chain lacks a rule. With only a `position`, it deletes whichever is there.',
      ),
      chain_present: defineState({
        doc: 'Makes sure that a chain exists.',
        params: chainParams,
        async plan(args, context) {
          const place = { ...args, chain: args.name };
          const subject = `iptables ${args.name} chain`;
          const create: Step = {
            expected: `${subject} in ${args.table} table needs to be set for ${args.family}`,
            done: `${subject} in ${args.table} table create success for ${args.family}`,
            changes: changed(args.name),
            act: () => change(context, place, '-N'),
          };
          const already = `${subject} is already exist in ${args.table} table for ${args.family}`;
          return steps([(await hasChain(context, place)) ? already : create]);
        },
      }),
      chain_absent: defineState({
        doc: 'Makes sure that a chain does not exist.',
        params: chainParams,
        async plan(args, context) {
          const place = { ...args, chain: args.name };
          const subject = `iptables ${args.name} chain`;
          const current = await policyOf(context, place);
          if (current === null)
            return steps([`${subject} is already absent in ${args.table} table for ${args.family}`]);
          if (current !== '-') throw new ArgumentError(`${subject} is built in, and cannot be removed`);
          const destroy: Step = {
            expected: `${subject} in ${args.table} table needs to be removed ${args.family}`,
            done: `${subject} in ${args.table} table delete success for ${args.family}`,
            changes: changed(args.name),
            act: () => removeChain(context, place),
          };
          return steps([destroy]);
        },
      }),
      set_policy: defineState({
        doc: 'Makes sure that a built-in chain has a policy.',
        params: { name, table, family, chain, policy, save: saveParam },
        async plan(args, context) {
          const subject = `iptables default policy for chain ${args.chain} on table ${args.table} for ${args.family}`;
          const set: SavedStep = {
            expected: `${subject} needs to be set to ${args.policy}`,
            done: `Set default policy for ${args.chain} to ${args.policy} family ${args.family}`,
            andSaved: `Set and saved default policy for ${args.chain} to ${args.policy} family ${args.family}`,
            changes: changed(args.name),
            act: () => change(context, args, '-P', args.policy),
          };
          const isSet = (await policyOf(context, args)) === args.policy;
          return planAndSave(context, args, isSet ? `${subject} already set to ${args.policy}` : set);
        },
      }),
      flush: defineState({
        doc: 'Makes sure that a chain, or a whole table, has no rules.',
        params: { name, table, family, chain: chain.default('') },
        async plan(args, context) {
          const where = `iptables rules in ${args.table} table ${args.chain} chain ${args.family} family`;
          const flush: Step = {
            expected: `${where} needs to be flushed`,
            done: `Flush ${where}`,
            changes: changed(args.name),
            act: () => change(context, args, '-F'),
          };
          if (args.chain && !(await hasChain(context, args))) return steps([flush]);
          return steps([(await countRules(context, args)) === 0 ? `There are no ${where}` : flush]);
        },
      }),
    }),
  ),
};
