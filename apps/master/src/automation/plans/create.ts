import { randomBytes } from 'node:crypto';
import { type ChangePlan, mebibytes, type TargetStatus } from '@brine/cache';
import { readResults } from '@brine/output/grouped';
import { Refusal, within } from '@brine/runtime';
import { type Dict, dict, isDict, str } from '@brine/value';
import { CodecError } from '@brine/value/codec';
import { candidateTree, pinCandidate } from '../../content/plans/candidates.ts';
import { freeze } from '../../content/plans/frozen-tree.ts';
import { commitsOfPlan } from '../../content/plans/revision.ts';
import { lacksFunction, ResultReader, whyNoResult } from '../../jobs/gather.ts';
import { toReport } from '../../jobs/history.ts';
import { MAX_RESULT_BYTES } from '../../jobs/index/terms.ts';
import { admitSources, checkPlanJob, dryRunCall } from './access.ts';
import { type DryRun, Findings } from './findings.ts';
import { type PlanContext, startPlanJob } from './jobs.ts';

const STEPS_PER_COMMIT = 40;

export type PlanRequest = Pick<
  ChangePlan,
  'target' | 'targetType' | 'mods' | 'saltenv' | 'pillarenv' | 'files' | 'pillar'
> & { delimiter: string | undefined; timeoutSeconds: number };

async function saveTree(
  id: string,
  plan: ChangePlan,
  { plans, records, sources, settings }: PlanContext,
): Promise<void> {
  let { free } = await records.store.space();
  const limits = { also: plan.saltenv ?? 'base', maxBytes: settings.plan_max_bytes };
  const revision = await sources.backends.revision();
  const index = await freeze(await candidateTree(sources, plan, revision), limits, async (number, chunk) => {
    free -= chunk.length;
    if (free < 0)
      throw new Refusal(
        'store-full',
        "The store has no room for the plan's files. Discard plans, or lower plan_max_bytes.",
      );
    await plans.putParts(id, [[`content/${number}`, chunk]]);
  });
  const environments = index.environments.map(({ name }) => name);
  await plans.putParts(id, [
    ['index', index],
    ['commits', await commitsOfPlan(sources, plan, revision, environments)],
  ]);
}

async function readDryRun(
  jid: string,
  id: string,
  status: TargetStatus | undefined,
  context: PlanContext,
): Promise<DryRun> {
  const { history, roster } = context;
  if (!status) return { reason: 'It was not asked.' };
  if (status.state !== 'returned') return { reason: whyNoResult(toReport(id, status)) };
  if (status.size > MAX_RESULT_BYTES) return { reason: `Its result is over ${mebibytes(MAX_RESULT_BYTES)}.` };
  const secrets = roster.secretsOf([id], await history.secrets(jid, id));
  try {
    const result = await new ResultReader(history).read({ jid, id, chunks: status.chunks });
    const states = readResults(result);
    const noStates = states?.find(({ module }) => module === 'no');
    if (isDict(result) && states && !noStates) return { steps: result, secrets };
    if (lacksFunction('state.plan', result))
      return { reason: 'Unsupported: stock Salt minions and minions of Brine 0.1.0 cannot take part in a plan.' };
    const told = [secrets.maskValue(noStates?.fields.get('comment') ?? result)].flat();
    return { reason: `Its states did not run: ${told.map(str).join('\n')}` };
  } catch (error) {
    if (!(error instanceof CodecError || error instanceof Refusal)) throw error;
    return { reason: `Its result cannot be read. ${error.message}` };
  }
}

/** Runs the plan's tree dry and then, if that is not live, the live one. Gives their jids once both are at rest. */
async function runDry(id: string, timeoutSeconds: number, context: PlanContext): Promise<[string, string?]> {
  const { plans, jobClient, run } = context;
  const row = await plans.row(id);
  const plan = row.value;
  const job = { calls: [dryRunCall(id, plan)] };
  const jids: [string, string?] = [await startPlanJob(row, job, plan.targets, (jid) => ({ ...plan, jid }), context)];
  if (plan.files || plan.pillar) {
    const call = dryRunCall(undefined, plan);
    if (plan.files) call.kwargs.set('resync', true);
    jids.push(await jobClient.submit({ target: plan.target, targetType: plan.targetType, call }, plan.targets, run));
  }
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, run.signal]);
  const atRest = Promise.all(jids.map((jid) => jid && jobClient.wait(jid, signal)));
  await within(timeoutSeconds * 1000, atRest).finally(() => done.abort());
  run.signal.throwIfAborted();
  return jids;
}

async function collect(id: string, [jid, liveJid]: [string, string?], context: PlanContext): Promise<Findings> {
  const { history, plans } = context;
  const findings = new Findings();
  const live = liveJid === undefined ? undefined : (await history.read(liveJid)).targets;
  const steps: [`steps/${string}`, Dict][] = [];
  for (const [minion, status] of (await history.read(jid)).targets) {
    const planned = await readDryRun(jid, minion, status, context);
    findings.add(minion, planned, liveJid ? await readDryRun(liveJid, minion, live?.get(minion), context) : undefined);
    if ('steps' in planned && planned.steps.size > 0) steps.push([`steps/${minion}`, planned.steps]);
    if (steps.length === STEPS_PER_COMMIT) await plans.putParts(id, steps.splice(0));
  }
  await plans.putParts(id, steps);
  return findings;
}

/** Makes a plan and saves it, with its report. */
export async function createPlan(request: PlanRequest, context: PlanContext): Promise<{ id: string; retcode: number }> {
  const { records, plans, roster, sources, settings, clock, limits, run } = context;
  const { delimiter, timeoutSeconds, ...selection } = request;
  const { matched, unknown } = roster.resolve(request, limits.byPillar);
  const id = `plan-${randomBytes(6).toString('hex')}`;
  const asked: ChangePlan = {
    ...selection,
    made: { user: run.user, at: Date.now() },
    expires: clock.now() + settings.plan_expiry * 1000,
    targets: matched,
  };
  checkPlanJob(limits, asked, [dryRunCall(id, asked)], matched);
  const admitted = admitSources(limits, asked, settings.plan_file_roots);
  if (matched.length === 0) throw new Refusal('no-match', 'No minions matched the target.');
  const plan = {
    ...admitted,
    files: await pinCandidate(sources, 'gitfs', admitted.files),
    pillar: await pinCandidate(sources, 'git_pillar', admitted.pillar),
  };

  await plans.removeExpired();
  // First, so that whatever a crash leaves of the plan expires with it.
  await records.store.commit([records.changePlans.put(id, plan)]);
  try {
    await saveTree(id, plan, context);
    const findings = await collect(id, await runDry(id, timeoutSeconds, context), context);
    for (const minion of unknown) findings.add(minion, { reason: 'There is no accepted key with this id.' });
    const { changing, retcode } = findings;
    await plans.putParts(id, [['report', dict(findings.report())]]);
    await plans.update(id, (stored) => ({ ...stored, changing }));
    if (changing.length === 0) await plans.dropContent(id);
    return { id, retcode };
  } catch (error) {
    // If the store is at fault, the plan goes when it expires.
    await plans
      .row(id)
      .then((row) => plans.remove(id, row))
      .catch(() => {});
    throw error;
  }
}
