import type { Context, Param, Plan, StateFunction, StateModule } from '@brine/sdk';
import { ArgumentError, defineState, failed, param, pending, settled } from '@brine/sdk';
import { isDict, isInt, str, traverse, truthy, type Value } from '@brine/value';

const PRETENDED = { testing: { old: 'Unchanged', new: 'Something pretended to change' } };

const name = param.text('Any name.');
const comment = param
  .custom('text or list', 'The comment to give.', (value) => [value].flat().map(str).join('\n'))
  .optional();

/** These states exist to try out the engine, so unlike any other they may tell a dry run from a real one. */
const isDryRun = ({ options }: Context): boolean => options.test;

function onWatch(args: { comment?: string | undefined }, _: Context, triggers: readonly string[]): Plan {
  return { ...settled(args.comment || 'Watch statement fired.'), changes: { 'Requisites with changes': triggers } };
}

function fixed(doc: string, plan: (comment: string | undefined, context: Context) => Plan): StateFunction {
  return defineState({ doc, params: { name, comment }, plan: (args, context) => plan(args.comment, context), onWatch });
}

function pretend(result: boolean, prediction: string, comment: string): Plan {
  return pending(prediction, PRETENDED, async () => ({ result, comment, changes: PRETENDED }));
}

function flagOrRandom(doc: string): Param<boolean> {
  const read = (value: Value): boolean => {
    if (typeof value === 'boolean') return value;
    if (str(value).toLowerCase() === 'random') return Math.random() < 0.5;
    throw new ArgumentError("must be True, False or 'Random'");
  };
  return param.custom('boolean or Random', doc, read).default(true);
}

const PILLAR_KINDS = {
  present: () => true,
  boolean: (value: Value) => typeof value === 'boolean',
  integer: (value: Value) => isInt(value) || typeof value === 'boolean',
  string: (value: Value) => typeof value === 'string',
  listing: Array.isArray,
  dictionary: isDict,
};
const keysOf = (kind: string): Param<string[]> => param.texts(`Pillar keys that must ${kind}.`).default([]);

const checkPillar = defineState({
  doc: 'Fail unless pillar keys exist and have the right types.',
  params: {
    name,
    present: keysOf('exist'),
    boolean: keysOf('be booleans'),
    integer: keysOf('be integers'),
    string: keysOf('be text'),
    listing: keysOf('be lists'),
    dictionary: keysOf('be mappings'),
    verbose: param.flag('Also name the keys that pass.').default(false),
  },
  async plan(args, context) {
    const pillar = await context.pillar();
    const checks = Object.entries(PILLAR_KINDS).flatMap(([kind, accepts]) =>
      args[kind as keyof typeof PILLAR_KINDS].map((key) => {
        const value = traverse(pillar, key) ?? null;
        if (value === null) return { passed: false, line: `Pillar key "${key}" is missing.\n` };
        const passed = accepts(value);
        return { passed, line: `Pillar key "${key}" is ${passed ? '' : 'not '}${kind}.\n` };
      }),
    );
    if (checks.length === 0) return failed('Name at least one pillar key to check');
    const lines = checks.filter(({ passed }) => !passed || args.verbose).map(({ line }) => line);
    return (checks.every(({ passed }) => passed) ? settled : failed)(lines.join(''));
  },
  onWatch: (_, context, triggers) => onWatch({}, context, triggers),
});

export const testStates: StateModule = {
  doc: 'States that change nothing, for structuring and trying out a tree.',
  onDevice: true,
  functions: {
    nop: defineState({
      doc: 'Do nothing, whatever the arguments.',
      params: { name, kwargs: param.keywords('Anything, for other states to `use`.') },
      plan: () => settled('Success!'),
      onWatch: (_, context, triggers) => onWatch({}, context, triggers),
    }),
    succeed_without_changes: fixed('Succeed, and report no changes.', (text = 'Success!') => settled(text)),
    fail_without_changes: fixed('Fail, and report no changes.', (text = 'Failure!', context) =>
      failed(isDryRun(context) ? "If we weren't testing, this would be a failure!" : text),
    ),
    succeed_with_changes: fixed('Succeed, and report a change.', (text = 'Success!') =>
      pretend(true, "If we weren't testing, this would be successful with changes", text),
    ),
    fail_with_changes: fixed('Fail, and report a change.', (text = 'Failure!') =>
      pretend(false, "If we weren't testing, this would be failed with changes", text),
    ),
    configurable_test_state: defineState({
      doc: 'End as the arguments say.',
      params: {
        name,
        changes: flagOrRandom('Whether to report a change.'),
        result: flagOrRandom('Whether to succeed.'),
        comment: comment.default(''),
        warnings: param.texts('Warnings to give.').default([]),
        allow_test_mode_failure: param.flag('Fail in a dry run too, if `result` is False.').default(false),
      },
      plan({ changes, result, comment = '', warnings, allow_test_mode_failure }, context) {
        const dry = isDryRun(context);
        const text = comment || (dry ? 'This is a test' : '');
        const fails = !result && (!dry || allow_test_mode_failure);
        if (changes && !(dry && fails)) return { ...pretend(result, text, text), warnings };
        return { ...(fails ? failed : settled)(text), changes: changes ? PRETENDED : {}, warnings };
      },
      onWatch: (args, context, triggers) => ({
        ...onWatch(args, context, triggers),
        kind: args.result ? 'settled' : 'failed',
      }),
    }),
    show_notification: defineState({
      doc: 'Show a text in the result.',
      params: { name, text: param.value('The text.') },
      plan: ({ text }) => (truthy(text) ? settled([text].flat().map(str).join('\n')) : failed('The text is empty')),
      onWatch: (_, context, triggers) => onWatch({}, context, triggers),
    }),
    check_pillar: checkPillar,
  },
};
