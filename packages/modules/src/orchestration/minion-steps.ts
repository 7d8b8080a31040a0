import { splitKeywords } from '@brine/render';
import {
  type Args,
  type Context,
  defineState,
  type FunctionCall,
  failed,
  type MinionAnswer,
  type Outcome,
  param,
  pending,
} from '@brine/sdk';
import { Dict, dict, isDict, str, truthy, type Value } from '@brine/value';
import { onMaster } from './on-master.ts';
import { answersIn, sshCallFor } from './over-ssh.ts';
import { jobFor, targetParams } from './targets.ts';

const stepParams = {
  ...targetParams,
  expect_minions: param.flag('Whether a target that is offline is a failure.').default(true),
  fail_minions: param.commaList('The minions whose failure does not count.').default([]).unlessEmpty(),
};

async function runOverSsh(
  args: Args<typeof stepParams>,
  call: FunctionCall,
  context: Context,
): Promise<{ jid: string; answers: MinionAnswer[] }> {
  const request = { client: 'runner', call: sshCallFor(args, call, context), saltenv: context.saltenv } as const;
  const record = await onMaster(context)('run', request);
  return { jid: String(record.get('jid')), answers: answersIn(record) };
}

async function publish(
  args: Args<typeof stepParams>,
  call: FunctionCall,
  context: Context,
): Promise<{ jid?: string | undefined; answers: MinionAnswer[] }> {
  const { jid, answers } = args.ssh
    ? await runOverSsh(args, call, context)
    : await onMaster(context)('job', jobFor(args, call, context));
  return { jid, answers: answers.filter(({ state }) => args.expect_minions || state !== 'absent') };
}

const idsOf = (answers: MinionAnswer[]): string => answers.map(({ id }) => id).join(', ');
const resultsOf = (answers: MinionAnswer[]): Dict => new Dict(answers.map(({ id, value }) => [id, value]));
const hasChanges = (results: Value): boolean =>
  isDict(results) && [...results.values()].some((state) => isDict(state) && truthy(state.get('changes')));

const stateParams = {
  name: param.text('A name for the step.'),
  ...stepParams,
  highstate: param.flag('Run the highstate.').default(false),
  sls: param.commaList('The SLS files to run.').optional().unlessEmpty(),
  top: param.text('A top file to run.').optional().unlessEmpty(),
  saltenv: param.text('The environment to take states from.').optional().unlessEmpty(),
  pillarenv: param.text('The environment to take the pillar from.').optional().unlessEmpty(),
  pillar: param.dict('Values to merge over the pillar.').optional(),
  test: param.flag('Only report what would change.').optional(),
  exclude: param.value('SLS files or IDs to leave out.').optional(),
  allow_fail: param.int('How many minions may fail.').default(0),
  concurrent: param.flag('Run even if another state run is going on.').optional(),
  queue: param.flag('Wait for a running state run instead of failing.').optional(),
  orchestration_jid: param.ignored('Each step has a jid of its own.'),
};

function stateCall(args: Args<typeof stateParams>, dry: boolean): FunctionCall | undefined {
  const { pillar, pillarenv, saltenv, exclude, queue, concurrent } = args;
  const kwargs = dict({ test: dry || args.test, pillar, pillarenv, saltenv, exclude, queue, concurrent });
  if (args.highstate) return { fun: 'state.highstate', args: [], kwargs };
  if (args.top) return { fun: 'state.top', args: [args.top], kwargs };
  return args.sls?.length ? { fun: 'state.sls', args: [args.sls.join(',')], kwargs } : undefined;
}

async function runStates(args: Args<typeof stateParams>, call: FunctionCall, context: Context): Promise<Outcome> {
  const { jid, answers } = await publish(args, call, context);
  if (answers.length === 0 && args.expect_minions) return { result: false, comment: 'No minions returned', jid };
  // A run of no states has a return code, but to Salt it fails no step.
  const hasFailed = ({ retcode, value }: MinionAnswer): boolean =>
    retcode !== 0 && !(isDict(value) && value.size === 0);
  const isShown = (answer: MinionAnswer): boolean => hasFailed(answer) || hasChanges(answer.value);
  const shown = answers.filter(isShown);
  const quiet = answers.filter((answer) => !isShown(answer));
  const changes = shown.length > 0 ? { out: 'highstate', ret: resultsOf(shown) } : {};
  const failures = answers.filter((answer) => hasFailed(answer) && !args.fail_minions.includes(answer.id));
  if (failures.length > args.allow_fail)
    return { result: false, comment: `Run failed on minions: ${idsOf(failures)}`, changes, jid };
  const updated = shown.length > 0 ? ` Updating ${idsOf(shown)}.` : '';
  const unchanged = quiet.length > 0 ? ` No changes made to ${idsOf(quiet)}.` : '';
  return { comment: `States ran successfully.${updated}${unchanged}`, changes, jid };
}

export const stateStep = defineState({
  doc: 'Runs states on minions. In a dry run they make a dry run too.',
  params: stateParams,
  async plan(args, context) {
    const dry = args.test === true || context.options.test;
    const call = stateCall(args, dry);
    if (!call) return failed('No highstate or sls specified, no execution made');
    const run = (): Promise<Outcome> => runStates(args, call, context);
    if (!dry) return pending(`States would run on ${str(args.tgt)}`, {}, run);
    const { result = true, changes = {}, ...rest } = await run();
    if (result && 'ret' in changes) return { ...rest, kind: 'pending', changes, apply: run };
    return { ...rest, kind: result ? 'settled' : 'failed', changes };
  },
});

export const functionStep = defineState({
  doc: 'Runs an execution function on minions.',
  params: {
    name: param.text('The function.'),
    ...stepParams,
    arg: param
      .custom('list', 'Its positional arguments.', (value) =>
        typeof value === 'string' ? value.split(/\s+/).filter(Boolean) : [value].flat(),
      )
      .default([]),
    kwarg: param.dict('Its keyword arguments.').default(new Dict()),
    fail_function: param
      .text('A function that is given each result on the master, and is true if that is good.')
      .optional(),
  },
  plan: (args, context) =>
    pending(`Function ${args.name} would be executed on target ${str(args.tgt)}`, {}, async () => {
      const call = { fun: args.name, ...splitKeywords(context, args.arg, args.kwarg) };
      const { jid, answers } = await publish(args, call, context);
      if (answers.length === 0) return { result: false, comment: 'No minions responded', jid };
      const failures: MinionAnswer[] = [];
      for (const answer of answers.filter(({ id }) => !args.fail_minions.includes(id))) {
        const hasFailed = answer.retcode !== 0 || answer.value === false;
        if (hasFailed || (args.fail_function && !truthy(await context.call(args.fail_function, [answer.value]))))
          failures.push(answer);
      }
      const verdict =
        failures.length > 0
          ? `Running function ${args.name} failed on minions: ${idsOf(failures)}`
          : 'Function ran successfully.';
      const returned = answers.filter(({ state }) => state === 'returned');
      const ran = returned.length > 0 ? ` Function ${args.name} ran on ${idsOf(returned)}.` : '';
      return { result: failures.length === 0, comment: verdict + ran, changes: { ret: resultsOf(answers) }, jid };
    }),
});
