import type { Candidate } from '@brine/cache';
import { ArgumentError, param, revertIn } from '@brine/sdk';
import type { PlanContext, PlanParts } from '../plans/jobs.ts';
import { defineActingRunner, defineRunner, type RunnerContext, type Runners } from './define.ts';
import { targetParams } from './targets.ts';

const id = param.text('The id of the plan.');

function candidateOf(names: string, folders: string[] | undefined, ref: string | undefined): Candidate | undefined {
  if (folders && ref !== undefined) throw new ArgumentError(`A plan takes ${names}, not both`);
  if (folders?.length === 0 || ref === '') throw new ArgumentError(`${names} must not be empty`);
  return folders ? { folders } : ref === undefined ? undefined : { ref };
}

export function planRunners(parts: PlanParts): Runners {
  const contextOf = ({ run, limits }: RunnerContext): PlanContext => ({ ...parts, run, limits });
  const saved = () => import('../plans/saved.ts');
  return {
    'plan.create': defineActingRunner({
      doc: 'Dry-runs minions, and saves what they would change as a plan. This is `brine plan`.',
      params: {
        tgt: param.value('The minions to plan for.'),
        mods: param.commaList('SLS names. Default: the highstate.').default([]),
        tgt_type: targetParams.tgt_type,
        delimiter: param.text('What separates the keys of a grain or pillar target.').optional(),
        saltenv: param.text('The environment to take states from.').optional(),
        pillarenv: param.text('The environment to take the pillar from.').optional(),
        ref: param.text('A branch, tag or commit of gitfs, to plan in the place of the live files.').optional(),
        file_root: param.texts("Folders of the master's, to plan in the place of `file_roots`.").optional(),
        pillar_ref: param.text('As `ref`, for git_pillar.').optional(),
        pillar_root: param.texts('As `file_root`, for `pillar_roots`.').optional(),
        timeout: param.number('The seconds to wait for the dry runs.').default(600),
      },
      async run({ tgt, tgt_type, ref, file_root, pillar_ref, pillar_root, timeout, ...chosen }, context) {
        const files = candidateOf('ref or file_root', file_root, ref);
        const pillar = candidateOf('pillar_ref or pillar_root', pillar_root, pillar_ref);
        const request = { ...chosen, target: tgt, targetType: tgt_type, files, pillar, timeoutSeconds: timeout };
        const { id, retcode } = await (await import('../plans/create.ts')).createPlan(request, contextOf(context));
        context.reply.outputter = 'plan';
        context.reply.retcode = retcode;
        return (await saved()).showPlan(id, contextOf(context));
      },
    }),
    'plan.show': defineRunner({
      doc: 'A saved plan, with its changes.',
      params: { id },
      async run({ id }, context) {
        context.reply.outputter = 'plan';
        return (await saved()).showPlan(id, contextOf(context));
      },
    }),
    'plan.list': defineRunner({
      doc: 'The saved plans, without their changes.',
      params: {},
      run: async (_, context) => (await saved()).listPlans(contextOf(context)),
    }),
    'plan.approve': defineActingRunner({
      doc: "Approves another user's plan. This is `brine approve`.",
      params: { id },
      run: async ({ id }, context) => (await saved()).approvePlan(id, contextOf(context)),
    }),
    'plan.apply': defineActingRunner({
      doc: 'Starts the job that applies a plan, and gives its jid. This is `brine apply`.',
      params: {
        id,
        revert_in: revertIn,
        queue_for: param.number('The seconds for which to hold the job for offline minions.').optional(),
        rollout: param.keywords('The options of a rollout, such as `waves`, `check` and `undo`.'),
      },
      run: async ({ id, revert_in, queue_for, rollout }, context) =>
        (await saved()).applyPlan(id, { rollout, revertIn: revert_in, queueSeconds: queue_for }, contextOf(context)),
    }),
    'plan.discard': defineActingRunner({
      doc: 'Deletes a plan.',
      params: { id },
      async run({ id }, context) {
        await (await saved()).discardPlan(id, contextOf(context));
        return true;
      },
    }),
  };
}
