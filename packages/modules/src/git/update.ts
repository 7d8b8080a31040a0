import { ExecutionError, type Plan, pending, settled } from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import {
  guardLocalChanges,
  hasLocalChanges,
  lacksSubmodules,
  obtain,
  type RemoteRefs,
  type Revision,
  remoteChange,
  short,
  switchTo,
  updateSubmodules,
  wouldStrandCommits,
} from './checkout.ts';
import { fetchUpdates, tagChanges } from './fetching.ts';
import type { Git } from './git.ts';
import type { LatestArgs } from './latest-params.ts';

/** How a checkout gets to a commit. */
interface Move {
  head: string | undefined;
  current: string | undefined;
  /** The branch to change to, and whether it has to be made. */
  branch: { name: string; isNew: boolean } | undefined;
  step: 'none' | 'forward' | 'reset';
  dirty: boolean;
}

/** Throws if local work is in the way. A commit that is not `fetched` yet is expected to be a fast-forward. */
async function chooseMove(git: Git, args: LatestArgs, commit: string, fetched: boolean): Promise<Move> {
  const head = await git.commitOf('HEAD');
  const current = await git.currentBranch();
  const dirty = await hasLocalChanges(git, args.submodules);
  const name = args.branch === current ? undefined : args.branch;
  const tip = name === undefined ? head : await git.commitOf(`refs/heads/${name}`);
  const branch = name === undefined ? undefined : { name, isNew: tip === undefined };
  const move = { head, current, branch, dirty };
  if (branch && !args.force_checkout && !args.force_reset) {
    const stranded = fetched && head !== undefined && !current && (await wouldStrandCommits(git, [commit]));
    if (dirty || stranded) {
      const work = dirty ? 'uncommitted changes' : 'commits that are on no branch';
      throw new ExecutionError(
        `Branch '${name}' would be checked out, but there are ${work}. Set 'force_checkout' to True to discard them`,
      );
    }
  }
  const staysDirty = dirty && !branch;
  if (branch?.isNew || tip === commit)
    return { ...move, step: staysDirty && args.force_reset === true ? 'reset' : 'none' };
  const forward = !fetched || tip === undefined || (await git.isAncestor(tip, commit));
  if (forward && !staysDirty) return { ...move, step: 'forward' };
  if (args.force_reset) return { ...move, step: 'reset' };
  const obstacle = forward ? 'there are uncommitted changes' : 'this is not a fast-forward merge';
  throw new ExecutionError(
    `Repository would be updated from ${short(tip)} to ${short(commit)}, but ${obstacle}. ` +
      "Set 'force_reset' to True (or 'remote-changes') to force this update and discard the local work",
  );
}

async function makeMove(git: Git, args: LatestArgs, { branch, step }: Move, commit: string): Promise<void> {
  const forced = args.force_reset !== false;
  if (branch) {
    const where = branch.isNew ? ['--no-track', '-b', branch.name, commit] : [branch.name];
    await switchTo(git, forced || args.force_checkout, ...where);
  }
  if (step === 'none') return;
  if (forced) await git.run('reset', '--hard', commit, '--');
  else await git.run('merge', '--ff-only', '--no-overwrite-ignore', commit);
}

function describeMove({ head, current, branch, step }: Move, commit: string): PlainRecord {
  return {
    ...(branch && { 'local branch': { old: current ?? null, new: branch.name } }),
    ...(step === 'reset' && { 'forced update': true }),
    ...(head !== commit && { revision: { old: head ?? null, new: commit } }),
  };
}

/** The settings that must change for the local branch to track the revision, or to track nothing if that is no branch. */
async function trackingEdits(git: Git, args: LatestArgs, { kind, name }: Revision): Promise<string[][]> {
  const branch = args.branch ?? (await git.currentBranch());
  if (branch === undefined) return [];
  const edits: string[][] = [];
  for (const [setting, value] of Object.entries({ remote: args.remote, merge: `refs/heads/${name}` })) {
    const key = `branch.${branch}.${setting}`;
    const old = await git.ask('config', '--local', '--get', key);
    if (kind === 'branch' && old !== value) edits.push(['--replace-all', key, value]);
    if (kind !== 'branch' && old !== undefined) edits.push(['--unset-all', key]);
  }
  return edits;
}

async function upstreamOf(git: Git, branch: string | undefined): Promise<string | null> {
  return (await git.run('for-each-ref', '--count=1', '--format=%(upstream:short)', `refs/heads/${branch}`)) || null;
}

/** Moves the checkout to a commit that it has, and says what changed. */
export async function advance(git: Git, args: LatestArgs, revision: Revision, commit: string): Promise<PlainRecord> {
  const move = await chooseMove(git, args, commit, true);
  await makeMove(git, args, move, commit);
  for (const edit of await trackingEdits(git, args, revision)) await git.run('config', ...edit);
  const changes = describeMove(move, commit);
  if (args.submodules && (Object.keys(changes).length > 0 || (await lacksSubmodules(git)))) {
    await updateSubmodules(git, args.force_reset !== false);
  }
  return changes;
}

export async function planUpdate(git: Git, args: LatestArgs, { refs }: RemoteRefs, revision: Revision): Promise<Plan> {
  const known = await git.commitOf(revision.commit);
  const expected = known ?? revision.commit;
  const move = args.update_head ? await chooseMove(git, args, expected, known !== undefined) : undefined;
  const address = await remoteChange(git, args.remote);
  const tags = tagChanges(args, await git.refs(), refs);
  const retracks = move && (await trackingEdits(git, args, revision)).length > 0;
  const upstream = revision.kind === 'branch' ? `${args.remote}/${revision.name}` : null;
  const others: PlainRecord = {
    ...(address && { [`remotes/${args.remote}`]: address.change }),
    ...(tags.added.length > 0 && { new_tags: tags.added }),
    ...(tags.moved.length > 0 && { moved_tags: tags.moved }),
    ...(tags.deleted.length > 0 && { deleted_tags: tags.deleted }),
    ...(retracks && { upstream: { old: await upstreamOf(git, args.branch ?? move.current), new: upstream } }),
    ...(move && args.submodules && (await lacksSubmodules(git)) && { submodules: 'initialized' }),
  };
  const predicted = { ...others, ...(move && describeMove(move, expected)) };
  if (known && Object.keys(predicted).length === 0) {
    const note = move?.dirty ? ", but with uncommitted changes. Set 'force_reset' to True to purge them" : '';
    return settled(`Repository ${args.target} is up-to-date${note}`);
  }
  if (move?.dirty) await guardLocalChanges(git, args.target);
  return pending(`Repository ${args.target} would be updated to ${short(expected)}`, predicted, async () => {
    await address?.write();
    await fetchUpdates(git, args, revision, tags);
    const commit = await obtain(git, revision);
    if (!move) return { comment: `${short(commit)} was fetched, and HEAD was left where it is`, changes: others };
    const moved = await advance(git, args, revision, commit);
    const verb = moved['forced update'] ? 'was hard-reset to' : moved.revision ? 'was updated to' : 'is at';
    return { comment: `Repository ${verb} ${revision.name} (${short(commit)})`, changes: { ...others, ...moved } };
  });
}
