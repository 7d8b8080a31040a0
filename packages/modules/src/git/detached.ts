import { type Args, type Context, defineState, failed, type Plan, pending, settled, unlessBlocked } from '@brine/sdk';
import { guardPaths } from '../shared/planning.ts';
import {
  clearOut,
  cloneInto,
  findRevision,
  guardLocalChanges,
  isCommitId,
  isOccupied,
  lacksSubmodules,
  listRemote,
  obtain,
  openTarget,
  type Revision,
  remoteChange,
  repositoryKind,
  requireRoom,
  short,
  switchTo,
  updateSubmodules,
  wouldStrandCommits,
} from './checkout.ts';
import { fetchRefs } from './fetching.ts';
import type { Git } from './git.ts';
import { account, flag, gitName, https, identity, output_encoding, remote, target, url } from './params.ts';

const params = {
  name: url,
  rev: gitName('The branch, tag or commit.'),
  target,
  remote,
  ...account,
  force_clone: flag('Remove the contents of a target that is not a repository.'),
  force_checkout: flag('Discard local work that is in the way of the checkout.'),
  fetch_remote: flag('Ask the remote. Without it, only what has been fetched is used.', true),
  hard_reset: flag('Discard uncommitted changes when the checkout moves.'),
  submodules: flag('Update the submodules too.'),
  identity,
  ...https,
  output_encoding,
};
type DetachedArgs = Args<typeof params>;

/** Marks the commit that was checked out, so that it is not taken for local work once the remote has dropped it. */
const DEPLOYED = 'refs/brine/detached';

async function locate(git: Git, args: DetachedArgs, exists: boolean): Promise<Revision | undefined> {
  const { rev } = args;
  if (exists && (!args.fetch_remote || isCommitId(rev))) {
    const commit = (await git.commitOf(`refs/remotes/${args.remote}/${rev}`)) ?? (await git.commitOf(rev));
    if (!args.fetch_remote || commit?.startsWith(rev))
      return commit ? { kind: 'commit', name: rev, commit } : undefined;
  }
  return findRevision(await listRemote(git), rev);
}

async function planDetached(args: DetachedArgs, context: Context): Promise<Plan> {
  const git = openTarget(context, args, args.target);
  const exists = repositoryKind(args.target) !== undefined;
  if (!exists) requireRoom(args.target, args.force_clone, 'force_clone');
  const revision = await locate(git, args, exists);
  if (!revision) return failed(`No revision matching '${args.rev}' was found`);
  const head = exists ? await git.commitOf('HEAD') : undefined;
  const isThere = head?.startsWith(revision.commit) ?? false;
  if (isThere && !(args.submodules && (await lacksSubmodules(git)))) {
    return settled(`Repository ${args.target} is already at ${short(head)}`);
  }
  const cleared = !exists && isOccupied(args.target);
  const address = exists ? await remoteChange(git, args.remote) : undefined;
  const changes = (commit: string) => ({
    ...(cleared && { 'forced clone': true }),
    ...(address && { [`remotes/${args.remote}`]: address.change }),
    ...(isThere ? { submodules: 'initialized' } : { HEAD: { old: head ?? null, new: commit } }),
  });
  if (cleared) guardPaths(context, [args.target]);
  if (head && (args.hard_reset || args.force_checkout)) await guardLocalChanges(git, args.target);
  return pending(`${args.rev} would be checked out at ${args.target}`, changes(revision.commit), async () => {
    if (cleared) clearOut(args.target);
    await address?.write();
    if (!exists) await cloneInto(git, args.target, { origin: args.remote });
    else if (args.fetch_remote && !(await git.commitOf(revision.commit))) {
      await fetchRefs(git, true, [`refs/heads/*:refs/remotes/${args.remote}/*`]);
    }
    const commit = await obtain(git, revision);
    if (head && !args.force_checkout && (await wouldStrandCommits(git, [commit]))) {
      const comment = `${args.target} has commits that are on no branch. Set 'force_checkout' to True to discard them`;
      return { result: false, comment };
    }
    if (head && args.hard_reset) await git.run('reset', '--hard');
    await switchTo(git, args.force_checkout, '--detach', commit);
    await git.run('update-ref', DEPLOYED, commit);
    if (args.submodules) await updateSubmodules(git, args.force_checkout);
    return { comment: `Commit ID ${commit} was checked out at ${args.target}`, changes: changes(commit) };
  });
}

export const detached = defineState({
  doc: 'Keeps a clone at a revision, on no branch.',
  params,
  plan: (args, context) => unlessBlocked(`${args.rev} would be checked out`, () => planDetached(args, context)),
});
