import { ExecutionError } from '@brine/sdk';
import { matchesGlob } from '@brine/value/glob';
import type { Revision } from './checkout.ts';
import { type Git, refsUnder } from './git.ts';
import type { LatestArgs } from './latest-params.ts';

export interface TagChanges {
  added: string[];
  moved: string[];
  deleted: string[];
}

/** A local tag may be someone's work, so one is moved or deleted only under a `force_` argument. */
export function tagChanges(args: LatestArgs, local: Map<string, string>, remote: Map<string, string>): TagChanges {
  const ours = refsUnder(local, 'refs/tags/');
  const theirs = refsUnder(remote, 'refs/tags/');
  const forced = args.force_fetch || args.force_reset !== false;
  const wanted = [...theirs.keys()].filter(
    (tag) => tag === args.rev || (args.fetch_tags && !args.depth && matchesGlob(tag, args.refspec_tag)),
  );
  return {
    added: wanted.filter((tag) => !ours.has(tag)),
    moved: forced ? wanted.filter((tag) => ours.has(tag) && ours.get(tag) !== theirs.get(tag)) : [],
    deleted: forced && args.sync_tags ? [...ours.keys()].filter((tag) => !theirs.has(tag)) : [],
  };
}

export async function fetchRefs(git: Git, force: boolean, refspecs: string[], options: string[] = []): Promise<void> {
  if (refspecs.length === 0) return;
  try {
    await git.online('fetch', '--no-tags', ...(force ? ['--force'] : []), ...options, '--', git.url, ...refspecs);
  } catch (cause) {
    if (!(cause instanceof ExecutionError && cause.message.includes('[rejected]'))) throw cause;
    const advice = "Set 'force_fetch' to True to accept the rewritten history";
    throw new ExecutionError(`Fetch failed. ${advice}. ${cause.message}`, { cause });
  }
}

export async function fetchUpdates(git: Git, args: LatestArgs, revision: Revision, tags: TagChanges): Promise<void> {
  const named = revision.kind === 'branch' ? [revision.name] : [];
  const covered = named.every((name) => matchesGlob(name, args.refspec_branch));
  const branches = args.depth ? named : [args.refspec_branch, ...(covered ? [] : named)];
  if (tags.deleted.length > 0) await git.run('tag', '--delete', '--', ...tags.deleted);
  // A shallow clone is fetched without --depth, which would cut the new commits off from the old.
  await fetchRefs(git, args.force_fetch, [
    ...branches.map((name) => `refs/heads/${name}:refs/remotes/${args.remote}/${name}`),
    ...[...tags.added, ...tags.moved].map((tag) => `+refs/tags/${tag}:refs/tags/${tag}`),
  ]);
}
