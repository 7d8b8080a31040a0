import type { ChangePlan, Records, Row } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import type { Submission } from '@brine/protocol/admin';
import type { SameCommit } from '../../cluster/claims.ts';
import type { StoreClock } from '../../cluster/clock.ts';
import type { CandidateSources } from '../../content/plans/candidates.ts';
import type { PlanStore } from '../../content/plans/store.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { History } from '../../jobs/history.ts';
import type { Jobs } from '../../jobs/jobs.ts';
import type { JobClient } from '../runs/job-client.ts';
import type { Limits, Run } from '../runs/origin.ts';

export interface PlanParts {
  settings: Pick<MasterSettings, 'timeout' | 'plan_expiry' | 'plan_approval' | 'plan_max_bytes' | 'plan_file_roots'>;
  records: Records;
  clock: Pick<StoreClock, 'now' | 'wallLead'>;
  plans: PlanStore;
  roster: Pick<Roster, 'get' | 'resolve' | 'secretsOf'>;
  sources: CandidateSources;
  jobs: Pick<Jobs, 'submit'>;
  history: Pick<History, 'read' | 'chunk' | 'secrets'>;
  jobClient: Pick<JobClient, 'submit' | 'wait'>;
}

export interface PlanContext extends PlanParts {
  run: Run;
  limits: Limits;
}

/** Starts a job and notes it in the plan in one commit, which fails if the plan is no longer as in `row`. */
export async function startPlanJob(
  row: Row<ChangePlan>,
  job: Pick<Submission, 'calls' | 'batch' | 'rollout' | 'queueSeconds'>,
  targets: string[],
  noting: (jid: string) => ChangePlan,
  { records: { changePlans }, jobs, settings, run }: PlanContext,
): Promise<string> {
  const { target, targetType } = row.value;
  const sameCommit: SameCommit = { writes: [], conditions: [changePlans.unchanged(row.key, row)] };
  const onJid = (jid: string): undefined => {
    sameCommit.writes = [changePlans.put(row.key, noting(jid))];
  };
  const submission = { ...job, target, targetType, graceSeconds: settings.timeout, watch: false };
  return (await jobs.submit(submission, targets, run.user, onJid, sameCommit)).jid;
}
