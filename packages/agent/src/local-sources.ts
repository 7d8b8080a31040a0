import type { MasterSettings, MinionConfig, MinionSettings } from '@brine/config';
import type { PillarTask } from '@brine/execution/tasks/pillar';
import { Backends, deferredFiles, type FileSource } from '@brine/files';
import type { GitPillarSources } from '@brine/files/git';
import type { Logger } from '@brine/runtime';
import type { PillarRequest } from '@brine/sdk';
import type { Dict } from '@brine/value';

// Without a master, nothing fetches on a timer. Each job does, before it reads.

export function localGitfs(settings: MinionSettings, log: Logger): () => FileSource {
  let backends: Promise<Backends> | undefined;
  const fetched = async (): Promise<FileSource> => {
    backends ??= Backends.open(settings, true, log);
    await (await backends).gitfs?.mirrors.fetchAll();
    return (await backends).at();
  };
  return () => {
    let tree: Promise<FileSource> | undefined;
    return deferredFiles(() => {
      tree ??= fetched();
      return tree;
    });
  };
}

export async function fetchGitPillar(
  settings: MinionSettings | MasterSettings,
  log: Logger,
): Promise<GitPillarSources | undefined> {
  if (!settings.ext_pillar.some((entry) => entry.has('git'))) return undefined;
  const remotes = new (await import('@brine/files/git')).GitPillar(settings, log);
  await remotes.mirrors.fetchAll();
  return remotes.current();
}

export async function localPillarTask(
  { opts, settings }: MinionConfig,
  grains: Dict,
  request: PillarRequest,
  log: Logger,
): Promise<PillarTask> {
  const git = await fetchGitPillar(settings, log);
  return { kind: 'pillar', opts, grains, roots: [...settings.pillar_roots], git, request };
}
