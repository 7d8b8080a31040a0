import type { Candidate, ChangePlan } from '@brine/cache';
import { ROLLOUT_FLAGS, readRolloutFields } from '@brine/command';
import { type Submission, stepCalls } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { ArgumentError } from '@brine/sdk';
import { Dict, dict, didYouMean, type PlainRecord, str } from '@brine/value';
import { noSuchPlan } from '../../content/plans/store.ts';
import { NO_LIMITS } from '../runs/origin.ts';
import { applyCall, checkPlanJob, mayRead } from './access.ts';
import { type PlanContext, startPlanJob } from './jobs.ts';

type Status = 'planning' | 'empty' | 'applied' | 'expired' | 'unapproved' | 'ready';

const dateOf = (time: number): string => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');

/** Under sudo, a person is still the one of their own account or login. */
const personOf = (user: string): string => user.replace(/^sudo_/, '');

function statusOf(plan: ChangePlan, { plans, settings }: PlanContext): Status {
  if (plan.applied) return 'applied';
  if (plans.hasExpired(plan)) return 'expired';
  if (!plan.changing) return 'planning';
  if (plan.changing.length === 0) return 'empty';
  return settings.plan_approval && !plan.approved ? 'unapproved' : 'ready';
}

function checkStatus(id: string, plan: ChangePlan, allowed: Status[], context: PlanContext): void {
  const status = statusOf(plan, context);
  if (status === 'ready' || allowed.includes(status)) return;
  const why = {
    applied: `was applied by ${plan.applied?.user}, as job ${plan.applied?.jid}. A plan is used once: plan again.`,
    expired: 'has expired. Plan again.',
    planning: 'is not finished.',
    empty: 'has nothing to apply.',
    unapproved: `needs the approval of another user than ${plan.made.user}: brine approve ${id}`,
  };
  throw new Refusal(`plan-${status}`, `${id} ${why[status]}`);
}

const showCandidate = (candidate: Candidate | undefined): PlainRecord | undefined =>
  candidate && { folders: candidate.folders, ref: candidate.ref, commits: candidate.commits?.map(([, id]) => id) };

function heading(id: string, plan: ChangePlan, context: PlanContext): Dict {
  const { made, approved, applied } = plan;
  return dict({
    id,
    status: statusOf(plan, context),
    user: made.user,
    created: dateOf(made.at),
    expires: dateOf(plan.expires + context.clock.wallLead),
    target: context.roster.secretsOf(plan.targets).maskValue(plan.target),
    sls: plan.mods,
    saltenv: plan.saltenv,
    pillarenv: plan.pillarenv,
    files: showCandidate(plan.files),
    pillar: showCandidate(plan.pillar),
    approved: approved && { user: approved.user, at: dateOf(approved.at) },
    applied: applied && { user: applied.user, at: dateOf(applied.at), jid: applied.jid },
  });
}

export async function showPlan(id: string, context: PlanContext): Promise<Dict> {
  const { plans, limits, run } = context;
  const plan = await plans.get(id);
  if (!mayRead(limits, id, plan))
    throw new Refusal('denied', `${run.user} may not see ${id}, which takes state.plan on all of its minions`);
  return new Dict([...heading(id, plan, context), ...((await plans.part<Dict>(id, 'report')) ?? [])]);
}

/** The oldest first. */
export async function listPlans(context: PlanContext): Promise<Dict[]> {
  const found: [string, ChangePlan][] = [];
  for await (const { key, value } of context.records.changePlans.rows()) {
    if (mayRead(context.limits, key, value)) found.push([key, value]);
  }
  return found.sort(([, a], [, b]) => a.made.at - b.made.at).map(([id, plan]) => heading(id, plan, context));
}

export async function approvePlan(id: string, context: PlanContext): Promise<Dict> {
  const { plans, limits, run } = context;
  const approved = await plans.update(id, (plan) => {
    checkPlanJob(limits, plan, [applyCall(id, plan)], plan.targets);
    checkStatus(id, plan, ['unapproved'], context);
    if (personOf(plan.made.user) === personOf(run.user))
      throw new Refusal('denied', `${personOf(run.user)} made ${id}, so another user must approve it`);
    return { ...plan, approved: plan.approved ?? { user: run.user, at: Date.now() } };
  });
  return heading(id, approved, context);
}

export async function discardPlan(id: string, { plans, limits, run }: PlanContext): Promise<void> {
  const row = await plans.row(id);
  if (limits !== NO_LIMITS && (row.value.made.user !== run.user || !mayRead(limits, id, row.value)))
    throw new Refusal('denied', `${id} is not one of ${run.user}'s`);
  if (!(await plans.remove(id, row))) throw new Refusal('plan-in-use', `${id} is being applied`);
}

/** A misspelt option must not turn a careful rollout into one that reaches all minions at once. */
function readSpread(options: Dict): Pick<Submission, 'batch' | 'rollout'> {
  const known = Object.keys(ROLLOUT_FLAGS);
  const unknown = Array.from(options.keys(), str).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new ArgumentError(`A rollout has no option '${unknown}'.${didYouMean(unknown, known)}`);
  return readRolloutFields(options);
}

/** Starts the job, on the minions that have something to change. */
export async function applyPlan(
  id: string,
  {
    rollout,
    revertIn,
    queueSeconds = 0,
  }: { rollout: Dict; revertIn: number | undefined; queueSeconds: number | undefined },
  context: PlanContext,
): Promise<{ jid: string; minions: string[]; unknown: string[] }> {
  const { plans, roster, clock, limits, run } = context;
  const row = await plans.row(id);
  const plan = row.value;
  const spread = readSpread(rollout);
  if (!(queueSeconds >= 0)) throw new ArgumentError(`queue_for must be 0 or more seconds, not ${queueSeconds}`);
  const call = applyCall(id, plan);
  if (revertIn !== undefined) call.kwargs.set('revert_in', revertIn);
  const calls = [call];
  const { changing = [] } = plan;
  checkPlanJob(limits, plan, [...calls, ...stepCalls(spread.rollout)], changing);
  checkStatus(id, plan, [], context);
  const minions = changing.filter((minion) => roster.get(minion));
  if (minions.length === 0) throw new Refusal('no-match', `No minion of ${id} has an accepted key any more`);
  const noting = (jid: string): ChangePlan => ({ ...plan, applied: { user: run.user, at: Date.now(), jid } });
  const held = Math.min(queueSeconds, Math.max(plan.expires - clock.now(), 0) / 1000);
  try {
    const jid = await startPlanJob(row, { calls, queueSeconds: held, ...spread }, minions, noting, context);
    return { jid, minions, unknown: changing.filter((minion) => !roster.get(minion)) };
  } catch (error) {
    // Somebody else may have been quicker.
    const now = await context.records.changePlans.get(id);
    if (!now) throw noSuchPlan(id);
    checkStatus(id, now, [], context);
    throw error;
  }
}
