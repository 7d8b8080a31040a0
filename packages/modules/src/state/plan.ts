import type { Secrets } from '@brine/runtime';
import {
  type Args,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  PLAN_MISMATCH_RETCODE,
  param,
} from '@brine/sdk';
import { Dict, dict, equals, isDict, repr, str, type Value } from '@brine/value';
import { forgetAccumulated } from '../file/states/accumulated.ts';
import { syncForRun, topEnvironments, withSyncedGrains } from '../saltutil/sync.ts';
import { guardedPaths, whilePlanning } from '../shared/planning.ts';
import { mods, queue, runParams, sourceParams } from './params.ts';
import { changedFiles, digestsOfFiles, followedSteps } from './plan-files.ts';
import { withoutQuietStates } from './session.ts';

const selection = { mods: mods.optional(), saltenv: sourceParams.saltenv, pillarenv: sourceParams.pillarenv };
const planId = param.text('The id of the plan.');
const live = param.ignored('Tells the history that the plan is of the live files and pillar.');
const traits = { outputter: 'highstate', locksStates: true, followsPlan: true };

type Selection = Args<typeof selection>;

/** What a step says of the machine. Its times and its place in the run may differ. */
const COMPARED = ['result', 'comment', 'changes', '__files__'];

/** The states that a dry run does not find right, or else the messages of a run that did not start. */
async function dryRun(context: Context, { mods, saltenv, pillarenv }: Selection, queue: boolean): Promise<Value> {
  const own = context.derive({ job: { jid: context.job.jid, retcode: 0 } });
  const keywords = { mods, saltenv, pillarenv, queue, test: true, state_events: false };
  const steps = await whilePlanning(context, () => own.call('state.apply', [], keywords));
  context.job.retcode = own.job.retcode;
  // The real run would find them charged from its first state on.
  forgetAccumulated(context);
  const guarded = guardedPaths(context);
  if (!isDict(steps)) return steps;
  const followed = followedSteps(steps);
  const open = withoutQuietStates(steps);
  for (const [tag, step] of open) {
    if (!isDict(step)) continue;
    // A command that the dry run has run, as for `test_name`, never has the same one again.
    const changes = step.get('changes');
    if (isDict(changes)) changes.delete('pid');
    const guards = guarded.get(context.secrets.mask(str(tag))) ?? [];
    const digests = await digestsOfFiles(str(tag), step, guards, context.secrets);
    if (digests) step.set('__files__', digests);
    if (followed.has(tag)) step.set('__followed__', true);
  }
  return open;
}

async function openPlan({ agent, job }: Context, plan: string): Promise<Dict | undefined> {
  const opened = await agent.askMaster('plan.open', { plan, jid: job.jid });
  if (!opened) throw new ExecutionError('A minion with file_client: local cannot take part in a plan');
  return opened.steps;
}

function describe(step: Value | undefined, secrets: Secrets): string {
  if (!isDict(step)) return ' nothing to do';
  // Once it is text, a secret can no longer be told by its name.
  const changes = secrets.maskValue(step.get('changes') ?? null);
  const details = Array.from(isDict(changes) ? changes : [], ([name, value]) =>
    name === 'diff' ? str(value) : `${str(name)}: ${repr(value)}`,
  );
  return ['', step.get('comment') ?? '', ...details]
    .map((text) => str(text).trimEnd())
    .join('\n')
    .replaceAll('\n', '\n    ');
}

/** A failed state for each step that is not as it was planned. */
function differences(planned: Dict, now: Dict, secrets: Secrets): Dict {
  const found = new Dict();
  for (const tag of new Set([...planned.keys(), ...now.keys()])) {
    const [before, after] = [planned.get(tag), now.get(tag)];
    const isSame = (field: string): boolean =>
      isDict(before) && isDict(after) && equals(before.get(field) ?? null, after.get(field) ?? null);
    const step = after ?? before;
    if (COMPARED.every(isSame) || !isDict(step)) continue;
    const [was, is] = [describe(before, secrets), describe(after, secrets)];
    const edited = isDict(before) && isDict(after) ? changedFiles(before.get('__files__'), after.get('__files__')) : [];
    const difference =
      was === is && edited.length > 0 ? `Changed since: ${edited.join(', ')}` : `Planned:${was}\nNow:${is}`;
    const comment = secrets.mask(
      `Nothing was changed on this minion, as it no longer matches the plan.\n${difference}`,
    );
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
      live,
    },
    async run(args, context) {
      if (args.plan !== undefined) await openPlan(context, args.plan);
      const environments = args.resync ? await topEnvironments(context) : undefined;
      if (environments) await syncForRun(context, { environments, clean: true });
      return dryRun(withSyncedGrains(context), args, args.queue ?? true);
    },
  }),
  apply_plan: defineFunction({
    ...traits,
    doc: "The run of `brine apply`: applies a plan's files and pillar, if a dry run still finds what was planned.",
    returnsOutput: true,
    params: { plan: planId, ...selection, queue: queue.default(true), revert_in: runParams.revert_in, live },
    async run({ plan, queue = true, revert_in, mods, saltenv, pillarenv }, context) {
      const chosen = { mods, saltenv, pillarenv };
      const planned = await openPlan(context, plan);
      if (!planned) throw new ExecutionError(`${plan} has nothing for this minion to apply`);
      // The state lock is held to the end of the job, so no other run comes between the two.
      const now = await dryRun(context, chosen, queue);
      if (!isDict(now)) return now;
      const found = differences(planned, now, context.secrets);
      // What a tree's Python remembers of the dry run, as in `__context__`, could make it skip its work.
      context.extensions.close();
      if (found.size === 0) return withSyncedGrains(context).call('state.apply', [], { ...chosen, queue, revert_in });
      context.job.retcode = PLAN_MISMATCH_RETCODE;
      return found;
    },
  }),
};
