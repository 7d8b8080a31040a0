import { type Context, defineState, type Plan, param, pending, type StateModule, settled } from '@brine/sdk';
import { Dict, str } from '@brine/value';
import { withoutManager } from '../pkg/provider.ts';
import { commit, planWrite, providerOf, usesApt } from '../pkg/repos/operations.ts';
import { keyIdsOfPpa } from '../pkg/repos/ppa.ts';
import { keyid, keyid_ppa, locatingParams, type RepoChange, refresh, repoParams } from '../pkg/repos/provider.ts';
import { keyringsHolding, removeKey } from '../pkg/repos/trust.ts';
import { failWith } from '../shared/action-plan.ts';

const name = param.text("With apt, the source as one line: `deb URI SUITE COMPONENT`. With dnf, the repository's id.");

function planOf(
  context: Context,
  change: RepoChange,
  refresh: boolean,
  [prediction, success, failing]: [string, string, string],
): Plan {
  return pending(prediction, change.changes, async () => {
    const failure = await commit(context, change, refresh).catch(failWith(failing));
    return { result: !failure, changes: change.changes, comment: failure ? `${failing}: ${failure.message}` : success };
  });
}

const managed = defineState({
  doc: "Makes sure that a package repository is configured. With apt, its key goes into the `signed-by` keyring, or else among apt's trusted keys.",
  params: { name, ...repoParams },
  async plan(args, context) {
    const { name, humanname = name, disabled, enabled = disabled === undefined ? true : undefined } = args;
    const change = await planWrite(context, name, { ...args, humanname, enabled });
    const plan = change
      ? planOf(context, change, args.refresh, [
          `Package repo '${name}' would be configured.`,
          `Configured package repo '${name}'`,
          `Failed to configure repo '${name}'`,
        ])
      : settled(`Package repo '${name}' already configured`);
    const unused = usesApt(context) ? Array.from(args.options.keys(), str) : [];
    return unused.length > 0 ? { ...plan, warnings: [`apt has no use for: ${unused.join(', ')}.`] } : plan;
  },
});

const absent = defineState({
  doc: 'Makes sure that a package repository is not configured. A file that it had to itself is deleted.',
  params: {
    name,
    ...locatingParams,
    keyid,
    keyid_ppa,
    aptkey: param.ignored("The key is removed from apt's trusted keys and from /etc/apt/keyrings alike."),
    file: param.ignored('The repository is removed from every file.'),
    refresh,
  },
  async plan(args, context) {
    const removal = await (await providerOf(context)).planRemoval(context, args.name, args);
    const ids: string[] = [];
    const named = args.keyid_ppa && removal ? await keyIdsOfPpa(context, args.name, args) : args.keyid;
    for (const id of named ?? []) if ((await keyringsHolding(context, id)).length > 0) ids.push(id);
    if (!removal && ids.length === 0) return settled(`Package repo ${args.name} is absent`);
    const changes = new Dict(removal?.changes);
    if (ids.length > 0) changes.set('keyid', ids.join(', '));
    async function write(): Promise<void> {
      await removal?.write();
      for (const id of ids) await removeKey(context, id);
    }
    return planOf(context, { changes, write }, args.refresh, [
      `Package repo '${args.name}' will be removed.`,
      `Removed repo ${args.name}${ids.length > 0 ? `, and keyid ${ids.join(', ')}` : ''}`,
      `Failed to remove repo ${args.name}`,
    ]);
  },
});

export const pkgrepoStates: StateModule = {
  doc: "Package repositories: apt's sources, as lines or deb822, and dnf's repository files.",
  unavailable: withoutManager,
  functions: { managed, absent },
};
