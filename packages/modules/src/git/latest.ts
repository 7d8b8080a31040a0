import { type Context, defineState, failed, type Plan, pending, settled, unlessBlocked } from '@brine/sdk';
import { redactUrls } from '../shared/commands/tool.ts';
import { guardPaths, isPlanning } from '../shared/planning.ts';
import {
  clearOut,
  cloneChange,
  cloneInto,
  findRevision,
  isOccupied,
  listRemote,
  obtain,
  openTarget,
  type RemoteRefs,
  type Revision,
  remoteChange,
  repositoryKind,
  requireRoom,
} from './checkout.ts';
import { fetchRefs, fetchUpdates, tagChanges } from './fetching.ts';
import type { Git } from './git.ts';
import { type LatestArgs, latestParams } from './latest-params.ts';
import { advance, planUpdate } from './update.ts';

function planClone(git: Git, args: LatestArgs, { refs }: RemoteRefs, revision: Revision | undefined): Plan {
  const { target, bare, mirror, depth } = args;
  requireRoom(target, args.force_clone, 'force_clone');
  const forced = isOccupied(target);
  const changes = { new: cloneChange(git), ...(forced && { 'forced clone': true }) };
  if (forced) guardPaths(git.context, [target]);
  const planned = revision && isPlanning(git.context) && { revision: { old: null, new: revision.commit } };
  return pending(
    `Repository ${redactUrls(git.url)} would be cloned to ${target}`,
    { ...changes, ...planned },
    async () => {
      if (forced) clearOut(target);
      const branch = depth && (revision?.kind === 'branch' || revision?.kind === 'tag') ? revision.name : undefined;
      const origin = bare || mirror ? undefined : args.remote;
      await cloneInto(git, target, { bare, mirror, origin, depth: depth || undefined, branch });
      if (revision && origin) {
        const tags = tagChanges(args, await git.refs(), refs);
        if (tags.added.length > 0) await fetchUpdates(git, args, revision, tags);
        const commit = await obtain(git, revision, depth ? [`--depth=${depth}`] : []);
        // A new clone holds no local work.
        await advance(git, { ...args, force_reset: true }, revision, commit);
      }
      const head = await git.commitOf('HEAD');
      return {
        comment: `${redactUrls(git.url)} cloned to ${target}`,
        changes: { ...changes, ...(head && { revision: { old: null, new: head } }) },
      };
    },
  );
}

async function planBareUpdate(git: Git, args: LatestArgs, remote: RemoteRefs): Promise<Plan> {
  const prefixes = args.mirror ? ['refs/'] : ['refs/heads/', ...(args.fetch_tags ? ['refs/tags/'] : [])];
  const local = await git.refs();
  const address = await remoteChange(git, args.remote);
  const stale = [...remote.refs].filter(
    ([name, id]) =>
      prefixes.some((prefix) => name.startsWith(prefix)) && !name.endsWith('^{}') && local.get(name) !== id,
  );
  if (stale.length === 0 && !address) return settled(`Repository ${args.target} is up-to-date`);
  const changes = {
    ...(address && { [`remotes/${args.remote}`]: address.change }),
    ...Object.fromEntries(stale.map(([name, id]) => [name, { old: local.get(name) ?? null, new: id }])),
  };
  return pending(`Bare repository at ${args.target} would be fetched`, changes, async () => {
    await address?.write();
    const refspecs = prefixes.map((prefix) => `${prefix}*:${prefix}*`);
    const old = (await git.commitOf('HEAD')) ?? null;
    await fetchRefs(git, args.force_fetch || args.mirror, refspecs);
    const now = (await git.commitOf('HEAD')) ?? null;
    const comment = `Bare repository at ${args.target} was fetched`;
    return { comment, changes: { ...changes, ...(old !== now && { revision: { old, new: now } }) } };
  });
}

async function planLatest(args: LatestArgs, context: Context): Promise<Plan> {
  const git = openTarget(context, args, args.target);
  const wanted = args.bare || args.mirror ? 'bare' : 'worktree';
  if (wanted === 'bare' && args.rev !== 'HEAD') return failed("'rev' is not compatible with 'mirror' and 'bare'");
  const remote = await listRemote(git);
  const revision = wanted === 'bare' ? undefined : findRevision(remote, args.rev);
  const found = repositoryKind(args.target);
  if (found === undefined) return planClone(git, args, remote, revision);
  if (found !== wanted) return failed(`${args.target} is ${found === 'bare' ? '' : 'not '}a bare repository`);
  if (found === 'bare') return planBareUpdate(git, args, remote);
  if (revision) return planUpdate(git, args, remote, revision);
  if (await git.commitOf('HEAD')) return failed(`The remote repository is empty, but ${args.target} has commits`);
  return settled(`Repository ${args.target} is up-to-date`);
}

export const latest = defineState({
  doc: 'Keeps a clone at a revision of its remote. Local work is lost only where a `force_` argument says so.',
  params: latestParams,
  plan: (args, context) => unlessBlocked(`Repository ${args.target} would be updated`, () => planLatest(args, context)),
});
