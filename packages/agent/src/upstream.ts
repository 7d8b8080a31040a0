import type { MinionConfig } from '@brine/config';
import { openFileRoots } from '@brine/files';
import type { Applied, JobOrder } from '@brine/protocol';
import { type Logger, Refusal } from '@brine/runtime';
import { type AskMaster, type CompiledPillar, isStateRun, type PillarRequest, traitsOf } from '@brine/sdk';
import { Dict } from '@brine/value';
import type { JobLink } from './link/job-link.ts';
import { isSamePillar } from './link/prefetch.ts';
import { type JobFiles, RemoteFiles } from './link/remote-files.ts';
import { localGitfs } from './local-sources.ts';
import { plannedSources } from './planned.ts';

/** Where a job's files and pillar come from: a master, or this machine's own roots. */
export interface Upstream<Link extends JobLink = JobLink> {
  /** Also set under `file_client: local`, if a master is used for jobs and events. */
  readonly link: Link | undefined;
  files(): JobFiles;
  /** `usual` marks the minion's ordinary pillar, which the master keeps for targeting. */
  pillar(request: PillarRequest, usual: boolean): Promise<CompiledPillar>;
  /** For a job that follows a saved plan: the pillar of its runs. The minion never keeps it. */
  plannedPillar?(request: PillarRequest): Promise<CompiledPillar>;
  ask: AskMaster;
  /** What the master's operator set for all state runs. */
  options(): Dict;
  /** The same for one job, which gets what the master sent unasked for it. */
  forJob(job: Pick<JobOrder, 'jid' | 'calls'>): Upstream;
  /** For a job that has to wait or has changed its grains: what was sent unasked may be out of date. */
  dropPrefetched?(): void;
  /** For a state job that has ended: what it read from git, if anything. */
  applied?(): Applied | undefined;
}

export type LocalPillar = (request: PillarRequest) => Promise<CompiledPillar>;

export function createUpstream<Link extends JobLink>(
  config: MinionConfig,
  link: Link | undefined,
  localPillar: LocalPillar,
  log: Logger,
): Upstream<Link> {
  if (!link || config.settings.file_client === 'local') {
    const roots = openFileRoots(config.settings, true);
    const local: Upstream<Link> = {
      link,
      files: config.settings.fileserver_backend.includes('gitfs') ? localGitfs(config.settings, log) : () => roots,
      pillar: localPillar,
      ask: async () => null,
      options: () => new Dict(),
      forJob: () => local,
    };
    return local;
  }
  const remote = new RemoteFiles(link, config.settings.cachedir);
  const upstream: Upstream<Link> = {
    link,
    files: () => remote.view(),
    pillar: (request, usual) => link.ask('pillar.compile', { ...request, usual }),
    ask: link.ask.bind(link) as AskMaster,
    options: () => link.masterOptions,
    forJob(job) {
      if (!job.calls.some(({ fun }) => traitsOf(fun).compilesStates)) return upstream;
      const planned = plannedSources(job, link, remote);
      if (planned) return { ...upstream, ...planned };
      let files: JobFiles | undefined;
      let commits: string[] | undefined;
      let prefetched = link.prefetched.get(job) ?? {};
      let isFirstPillar = true;
      return {
        ...upstream,
        files() {
          files = remote.view(isStateRun(job.calls) ? { prefetched: () => prefetched.files } : undefined);
          return files;
        },
        applied() {
          const read = files?.applied?.();
          return commits ? { environments: [], ...read, pillar: commits } : read;
        },
        async pillar(request, usual) {
          // A run that asks again wants to see what has changed since.
          if (!isFirstPillar) return upstream.pillar(request, usual);
          isFirstPillar = false;
          const asked = { ...request, usual, jid: job.jid };
          const sent =
            prefetched.pillar && isSamePillar(prefetched.pillar.asked, asked)
              ? await prefetched.pillar.sent
              : undefined;
          if (sent instanceof Refusal) throw sent;
          const compiled = sent ?? (await link.ask('pillar.compile', asked));
          commits = compiled.commits;
          return compiled;
        },
        dropPrefetched() {
          prefetched = {};
        },
      };
    },
  };
  return upstream;
}
