// A plan is deleted long before its job, so each result is stored with the commits that the plan was made from.
import type { AppliedRevision, ChangePlan } from '@brine/cache';
import { type Applied, planOfRevision } from '@brine/protocol';
import type { Sources } from '../sources.ts';
import type { PlanStore } from './store.ts';

type Commits = NonNullable<AppliedRevision['files']>;

/** The commits that these environments of a plan's tree come from. A folder has none. */
export async function commitsOfPlan(
  { backends: { gitfs } }: Pick<Sources, 'backends'>,
  { files, saltenv = 'base' }: Pick<ChangePlan, 'files' | 'saltenv'>,
  revision: string | undefined,
  environments: string[],
): Promise<Commits> {
  if (!gitfs || revision === undefined || files?.folders) return [];
  const pinned = new Map(files?.commits);
  const planned = gitfs.remotes.flatMap(({ name, mirror }) => {
    const commit = pinned.get(mirror.key);
    return commit === undefined ? [] : [{ environment: saltenv, remote: name, commit }];
  });
  const live = (await gitfs.commits(revision, environments)).filter(
    ({ environment, remote }) => !planned.some((one) => one.environment === environment && one.remote === remote),
  );
  return [...planned, ...live];
}

/** As `Sources.describe`, also for a job that read a plan. */
export async function describeApplied(
  { sources, plans }: { sources: Pick<Sources, 'describe' | 'backends'>; plans: Pick<PlanStore, 'part'> },
  applied: Applied,
): Promise<AppliedRevision> {
  const plan = applied.files && planOfRevision(applied.files);
  if (!plan) return sources.describe(applied);
  const { environments, pillar, roots } = applied;
  const commits = (await plans.part<Commits>(plan, 'commits')) ?? [];
  const files = commits.filter(({ environment }) => environments.includes(environment));
  if (files.length === 0) return { plan, roots, pillar };
  return { plan, files, roots: sources.backends.names.includes('roots') ? roots : undefined, pillar };
}
