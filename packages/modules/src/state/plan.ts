import { stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { hashBytes, hashFile } from '@brine/runtime';
import { type Args, type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, equals, isDict, repr, str, type Value } from '@brine/value';
import { syncForRun, topEnvironments } from '../saltutil/sync.ts';
import { whilePlanning } from '../shared/planning.ts';
import { mods, queue, runParams, sourceParams } from './params.ts';
import { RETCODE } from './session.ts';

const selection = { mods: mods.optional(), saltenv: sourceParams.saltenv, pillarenv: sourceParams.pillarenv };
const planId = param.text('The id of the plan.');
const traits = { outputter: 'highstate', locksStates: true, followsPlan: true };

type Selection = Args<typeof selection>;

/** What a step says of the machine. Its times and its place in the run may differ. */
const COMPARED = ['result', 'comment', 'changes', '__file__'];

/** A diff leaves out secrets, binary content and whatever is far from the change, so the file itself is compared. */
async function digestOfFile(step: Dict): Promise<string | undefined> {
  const [name, changes] = [step.get('name'), step.get('changes')];
  const isEdit = isDict(changes) && (changes.has('diff') || changes.has('removed'));
  if (!isEdit || typeof name !== 'string' || !isAbsolute(name)) return undefined;
  const found = await stat(name).catch(() => undefined);
  return found?.isFile() ? hashBytes(`${name} ${await hashFile(name)}`) : undefined;
}

/** The states that a dry run does not find right, or else the messages of a run that did not start. */
async function dryRun(context: Context, { mods, saltenv, pillarenv }: Selection, queue: boolean): Promise<Value> {
  const own = context.derive({ job: { jid: context.job.jid, retcode: 0 } });
  const keywords = { mods, saltenv, pillarenv, queue, test: true, terse: true, state_events: false };
  const steps = await whilePlanning(context, () => own.call('state.apply', [], keywords));
  context.job.retcode = own.job.retcode;
  for (const step of isDict(steps) ? [...steps.values()].filter(isDict) : []) {
    const digest = await digestOfFile(step);
    if (digest) step.set('__file__', digest);
  }
  return steps;
}

async function openPlan({ agent, job }: Context, plan: string): Promise<Dict | undefined> {
  const opened = await agent.askMaster('plan.open', { plan, jid: job.jid });
  if (!opened) throw new ExecutionError('A minion with file_client: local cannot take part in a plan');
  return opened.steps;
}

function describe(step: Value | undefined): string {
  if (!isDict(step)) return ' nothing to do';
  const changes = step.get('changes');
  const details = Array.from(isDict(changes) ? changes : [], ([name, value]) =>
    name === 'diff' ? str(value) : `${str(name)}: ${repr(value)}`,
  );
  return ['', step.get('comment') ?? '', ...details]
    .map((text) => str(text).trimEnd())
    .join('\n')
    .replaceAll('\n', '\n    ');
}

/** A failed state for each step that is not as it was planned. */
function differences(planned: Dict, now: Dict): Dict {
  const found = new Dict();
  for (const tag of new Set([...planned.keys(), ...now.keys()])) {
    const [before, after] = [planned.get(tag), now.get(tag)];
    const isSame = (field: string): boolean =>
      isDict(before) && isDict(after) && equals(before.get(field) ?? null, after.get(field) ?? null);
    const step = after ?? before;
    if (COMPARED.every(isSame) || !isDict(step)) continue;
    const [was, is] = [describe(before), describe(after)];
    const difference = was === is ? 'The file has been edited since.' : `Planned:${was}\nNow:${is}`;
    const comment = `Nothing was changed on this minion, as it no longer matches the plan.\n${difference}`;
    const place = { __id__: step.get('__id__'), __sls__: step.get('__sls__'), __run_num__: found.size };
    found.set(tag, dict({ name: step.get('name'), result: false, comment, changes: {}, ...place }));
  }
  return found;
}

export const planFunctions: Record<string, ExecutionFunction> = {
  plan: defineFunction({
    ...traits,
    doc: 'The dry run of `brine plan`: the states that would change or fail.',
    params: {
      plan: planId.optional(),
      ...selection,
      resync: param.flag("First put back the live tree's extensions, after a plan of another tree.").default(false),
      queue: queue.default(true),
    },
    async run(args, context) {
      if (args.plan !== undefined) await openPlan(context, args.plan);
      const environments = args.resync ? await topEnvironments(context) : undefined;
      const grains = environments && (await syncForRun(context, { environments, clean: true }));
      return dryRun(grains ? context.derive({ grains }) : context, args, args.queue ?? true);
    },
  }),
  apply_plan: defineFunction({
    ...traits,
    doc: "The run of `brine apply`: applies a plan's files and pillar, if a dry run still finds what was planned.",
    returnsOutput: true,
    params: { plan: planId, ...selection, queue: queue.default(true), revert_in: runParams.revert_in },
    async run({ plan, queue = true, revert_in, ...chosen }, context) {
      const planned = await openPlan(context, plan);
      if (!planned) throw new ExecutionError(`${plan} has nothing for this minion to apply`);
      // The state lock is held to the end of the job, so no other run comes between the two.
      const now = await dryRun(context, chosen, queue);
      if (!isDict(now)) return now;
      const found = differences(planned, now);
      if (found.size === 0) return context.call('state.apply', [], { ...chosen, queue, revert_in });
      context.job.retcode = RETCODE.stateFailed;
      return found;
    },
  }),
};
