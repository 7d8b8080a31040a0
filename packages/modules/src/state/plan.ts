import { stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { hashBytes, hashFile } from '@brine/runtime';
import { type Args, type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, equals, isDict, repr, str, type Value } from '@brine/value';
import { forgetAccumulated } from '../file/states/accumulated.ts';
import { syncForRun, topEnvironments, withSyncedGrains } from '../saltutil/sync.ts';
import { lstatOf, walk } from '../shared/fs/paths.ts';
import { guardedPaths, whilePlanning } from '../shared/planning.ts';
import { mods, queue, runParams, sourceParams } from './params.ts';
import { RETCODE } from './session.ts';

const selection = { mods: mods.optional(), saltenv: sourceParams.saltenv, pillarenv: sourceParams.pillarenv };
const planId = param.text('The id of the plan.');
const live = param.ignored('Tells the history that the plan is of the live files and pillar.');
const traits = { outputter: 'highstate', locksStates: true, followsPlan: true };

type Selection = Args<typeof selection>;

/** What a step says of the machine. Its times and its place in the run may differ. */
const COMPARED = ['result', 'comment', 'changes', '__file__'];

/** The paths that changes edit or remove. Those of a directory's state are listed by path. */
function pathsAtStake(name: Value, changes: Value): Value[] {
  if (!isDict(changes)) return [];
  const removed = [changes.get('removed') ?? []].flat();
  const below = [...changes].filter(([, inner]) => isDict(inner) && (inner.has('diff') || inner.has('removed')));
  return [...(changes.has('diff') ? [name] : []), ...removed, ...below.map(([path]) => path)];
}

/** A directory may hold too much to read, so it goes by the names, sizes and times of its files. */
async function digestOfPath(path: string): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isFile()) return hashFile(path);
  if (!found || !lstatOf(path)?.isDirectory()) return '';
  const entries = Array.from(walk(path), ({ path, stats }) =>
    stats.isDirectory() ? path : `${path} ${stats.size} ${stats.mtimeMs}`,
  );
  return hashBytes(entries.join('\0'));
}

/** A diff leaves out secrets, binary content and whatever is far from the change, so the files themselves are compared. */
async function digestOfFiles(step: Dict, guarded: string[] = []): Promise<string | undefined> {
  const digests: string[] = [];
  const named = pathsAtStake(step.get('name') ?? null, step.get('changes') ?? null);
  for (const path of [...named, ...guarded]) {
    if (typeof path === 'string' && isAbsolute(path)) digests.push(`${path} ${await digestOfPath(path)}`);
  }
  return digests.length > 0 ? hashBytes(digests.join('\0')) : undefined;
}

/** The states that a dry run does not find right, or else the messages of a run that did not start. */
async function dryRun(context: Context, { mods, saltenv, pillarenv }: Selection, queue: boolean): Promise<Value> {
  const own = context.derive({ job: { jid: context.job.jid, retcode: 0 } });
  const keywords = { mods, saltenv, pillarenv, queue, test: true, terse: true, state_events: false };
  const steps = await whilePlanning(context, () => own.call('state.apply', [], keywords));
  context.job.retcode = own.job.retcode;
  // The real run would find them charged from its first state on.
  forgetAccumulated(context);
  const guarded = guardedPaths(context);
  for (const [tag, step] of isDict(steps) ? steps : []) {
    if (!isDict(step)) continue;
    const digest = await digestOfFiles(step, guarded.get(context.secrets.mask(str(tag))));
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
    const difference =
      was === is ? 'A file that it edits, copies or removes has been edited since.' : `Planned:${was}\nNow:${is}`;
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
      const found = differences(planned, now);
      // What a tree's Python remembers of the dry run, as in `__context__`, could make it skip its work.
      context.extensions.close();
      if (found.size === 0) return withSyncedGrains(context).call('state.apply', [], { ...chosen, queue, revert_in });
      context.job.retcode = RETCODE.stateFailed;
      return found;
    },
  }),
};
