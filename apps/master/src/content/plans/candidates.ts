import { statSync } from 'node:fs';
import type { Candidate, ChangePlan } from '@brine/cache';
import type { Tree } from '@brine/files';
import { Refusal } from '@brine/runtime';
import type { PillarSource } from '../pillar/pillar.ts';
import type { Sources } from '../sources.ts';

export type CandidateSources = Pick<Sources, 'backends' | 'gitPillar'>;

type Choice = Pick<ChangePlan, 'files' | 'pillar' | 'saltenv' | 'pillarenv'>;

/** A missing folder would pass for an empty tree. */
function checkFolders(folders: readonly string[] = []): void {
  for (const folder of folders) {
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw new Refusal('no-folder', `There is no folder ${folder} on this master`);
  }
}

/** Fetches, and notes the commits that a candidate's ref stands for now. */
export async function pinCandidate(
  { backends, gitPillar }: CandidateSources,
  role: 'gitfs' | 'git_pillar',
  candidate: Candidate | undefined,
): Promise<Candidate | undefined> {
  checkFolders(candidate?.folders);
  if (candidate?.ref === undefined) return candidate;
  const { ref } = candidate;
  const mirrors = (role === 'gitfs' ? backends.gitfs : gitPillar)?.mirrors;
  if (!mirrors) throw new Refusal('no-git', `'${ref}' cannot be planned, as this master has no ${role} remote`);
  const commits = await mirrors.resolve(ref);
  if (commits.length === 0) throw new Refusal('no-ref', `No ${role} remote has a branch, tag or commit '${ref}'`);
  return { ref, commits };
}

/** The file server's tree, with a plan's candidate in the place of its environment. */
export async function candidateTree(
  { backends }: CandidateSources,
  { files, saltenv }: Choice,
  revision?: string,
): Promise<Tree> {
  if (!files) return backends.at(revision);
  checkFolders(files.folders);
  return backends.replacing(saltenv ?? 'base', files);
}

export function candidatePillar({ pillar, pillarenv }: Choice): PillarSource | undefined {
  checkFolders(pillar?.folders);
  return pillar && { environment: pillarenv ?? 'base', folders: pillar.folders, commits: pillar.commits };
}
