import { type Applied, type JobOrder, revisionOfPlan } from '@brine/protocol';
import { type CompiledPillar, type PillarRequest, traitsOf } from '@brine/sdk';
import type { JobLink } from './link/job-link.ts';
import type { JobFiles, RemoteFiles } from './link/remote-files.ts';

interface PlannedSources {
  files(): JobFiles;
  plannedPillar(request: PillarRequest): Promise<CompiledPillar>;
  applied(): Applied | undefined;
}

/** What a job that follows a saved plan reads in the place of the live files and pillar. Nothing, for any other. */
export function plannedSources(
  { jid, calls }: Pick<JobOrder, 'jid' | 'calls'>,
  link: JobLink,
  remote: RemoteFiles,
): PlannedSources | undefined {
  const [call] = calls;
  const plan = calls.length === 1 && call && traitsOf(call.fun).followsPlan ? call.args[0] : undefined;
  if (typeof plan !== 'string') return undefined;
  let files: JobFiles | undefined;
  let commits: string[] | undefined;
  return {
    files() {
      files = remote.view(undefined, revisionOfPlan(plan));
      return files;
    },
    async plannedPillar(request) {
      const pillar = await link.ask('plan.pillar', { ...request, plan, jid });
      commits ??= pillar.commits;
      return pillar;
    },
    applied: () => files && { environments: [], ...files.applied?.(), pillar: commits },
  };
}
