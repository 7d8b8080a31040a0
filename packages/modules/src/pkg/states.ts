import {
  blocked,
  type Context,
  defineState,
  ExecutionError,
  failed,
  type Outcome,
  type Plan,
  param,
  pending,
  type StateFunction,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict, dict, traverse } from '@brine/value';
import { groupInstalled } from './groups.ts';
import { changeHolds, holdChange, holdComment, holdsToChange } from './holds.ts';
import { installed, unlessUnanswerable } from './installed.ts';
import type { Transaction } from './operations.ts';
import { downloads, freshlyOffered, install, removable, remove, upgrade, versionText } from './operations.ts';
import * as shared from './params.ts';
import { managerOf, withoutManager } from './provider.ts';
import { refreshIfDue } from './refresh.ts';
import { namesOf, type Request, requestsOf } from './requests.ts';
import { versionTest } from './versions.ts';

const name = param.text('The package. Not used if `pkgs` is given.');
const sorted = (names: readonly string[]): string => [...new Set(names)].sort().join(', ');

/** A transaction has succeeded only if the manager says so and nothing is left to do. */
function judge({ changes, failure }: Transaction, left: readonly string[], verb: string, success: string): Outcome {
  const problems = [failure?.message, left.length > 0 && `The following packages failed to ${verb}: ${sorted(left)}.`];
  const comment = problems.filter(Boolean).join('\n');
  return { result: !comment, changes, comment: comment || success };
}

const latest = defineState({
  doc: 'Makes sure that packages are installed at the newest version on offer. A dry run also refreshes the index.',
  params: {
    name,
    refresh: shared.refreshOnce,
    fromrepo: shared.fromrepo,
    skip_verify: shared.skip_verify,
    pkgs: shared.pkgs,
    watch_flags: param.ignored('Gentoo only.'),
    skip_suggestions: param.ignored('No search is made for similar names.'),
    sources: param.flag('A package file has one version, so this fails the state: use `pkg.installed`.').default(false),
    downloadonly: shared.notOnlyDownloading,
    ...shared.installParams,
  },
  async plan(args, context) {
    if (args.sources) return failed('The "sources" parameter is not supported. Use pkg.installed for a package file.');
    const manager = managerOf(context);
    const asked = namesOf(await requestsOf(context, { name: args.name, pkgs: args.pkgs }));
    const { installed } = await manager.inventory(context);
    if (asked.length === 0) return settled('No packages to install provided');
    const names = args.only_upgrade ? asked.filter((one) => installed.has(one)) : asked;
    const newer = await unlessUnanswerable(freshlyOffered(context, names, args));
    const behind = names.filter((one) => !installed.has(one) || newer?.has(one) !== false);
    if (behind.length === 0) {
      if (asked.length > 10) return settled(`All ${asked.length} packages are up-to-date.`);
      return settled(
        asked.length > 1
          ? `All packages are up-to-date (${sorted(asked)}).`
          : `Package ${asked[0]} is already up-to-date`,
      );
    }
    const change = (one: string): Dict =>
      dict({ new: newer?.get(one) ?? 'installed', old: versionText(installed, one) });
    const comment = `The following packages would be installed/upgraded: ${sorted(behind)}`;
    return pending(comment, new Dict(behind.map((one) => [one, change(one)])), async () => {
      const offered = newer ?? (await freshlyOffered(context, behind, args));
      const unknown = behind.filter((one) => !offered.has(one) && !installed.has(one));
      if (unknown.length > 0) {
        return { result: false, comment: unknown.map((one) => `No information found for '${one}'.`).join(' ') };
      }
      const done = await install(
        context,
        behind.map((one) => ({ name: one, version: 'latest' })),
        args,
      );
      const left = behind.filter((one) => !done.changes.has(one));
      return judge(
        done,
        left,
        'update',
        `The following packages were successfully installed/upgraded: ${sorted(behind)}`,
      );
    });
  },
});

function removal(verb: 'remove' | 'purge', doc: string): StateFunction {
  const purge = verb === 'purge';
  const { version, pkgs, normalize, ignore_epoch, env } = shared;
  return defineState({
    doc,
    params: {
      name: param.text('The package, or a glob. Not used if `pkgs` is given.'),
      version,
      pkgs,
      normalize,
      ignore_epoch,
      env,
    },
    async plan(args, context) {
      const requests = await requestsOf(context, args);
      const targets = await removable(context, requests, purge, args);
      if (targets.length === 0) {
        return settled(
          purge
            ? 'None of the targeted packages are installed or partially installed'
            : 'All specified packages are already absent',
        );
      }
      const changes = new Dict(namesOf(targets).map((one) => [one, dict({ new: `${verb}d`, old: '' })]));
      return pending(`The following packages will be ${verb}d: ${sorted(namesOf(targets))}.`, changes, async () => {
        const done = await remove(context, targets, purge, args);
        const left = namesOf(await removable(context, requests, purge, args));
        const gone = namesOf(requests).filter((one) => !one.includes('*') && !changes.has(one));
        const some = `The following packages were not installed: ${sorted(gone)} The following packages were ${verb}d: ${sorted(namesOf(targets))}.`;
        return judge(done, left, verb, gone.length > 0 ? some : `All targeted packages were ${verb}d.`);
      });
    },
  });
}

const uptodate = defineState({
  doc: 'Makes sure that no installed package has an upgrade waiting.',
  params: {
    name: param.text('Not used.'),
    refresh: param.flag('Whether to refresh the package index first.').default(false),
    pkgs: param.custom('list', 'Only these packages.', shared.pkgs.shape.read).optional(),
    dist_upgrade: param.flag('apt: also upgrade where that installs or removes other packages.').default(false),
    resolve_capabilities: shared.installParams.resolve_capabilities,
    ...shared.upgradeParams,
  },
  async plan(args, context) {
    const manager = managerOf(context);
    const only = args.pkgs && namesOf(await requestsOf(context, { pkgs: args.pkgs }));
    const dist_upgrade = args.dist_upgrade || only !== undefined;
    const upgrades = await refreshIfDue(context, args)
      .then(() => manager.upgrades(context, { ...args, dist_upgrade }))
      .catch((error: unknown) => {
        if (error instanceof ExecutionError) return error;
        throw error;
      });
    // An earlier state may yet add or mend the repository.
    if (upgrades instanceof ExecutionError) return blocked(upgrades.message, 'System update will be performed');
    const { installed } = await manager.inventory(context);
    const waiting = [...upgrades].filter(([one]) => only?.includes(one) ?? true);
    if (waiting.length === 0) return settled('System is already up-to-date');
    const changes = new Dict(waiting.map(([one, to]) => [one, dict({ new: to, old: versionText(installed, one) })]));
    return pending('System update will be performed', changes, async () => {
      const names = only ? waiting.map(([one]) => one) : [];
      const done = await upgrade(context, names, args);
      const left = args.downloadonly ? [] : names.filter((one) => !done.changes.has(one));
      return judge(done, left, 'update', 'Upgrade ran successfully');
    });
  },
});

const downloaded = defineState({
  doc: "Makes sure that packages are in the package manager's cache, or are installed already.",
  params: {
    name,
    version: shared.version,
    pkgs: shared.pkgs,
    fromrepo: shared.fromrepo,
    ignore_epoch: shared.ignore_epoch,
    skip_verify: shared.skip_verify,
    refresh: shared.refreshOnce,
    ...shared.installParams,
  },
  async plan(args, context) {
    const manager = managerOf(context);
    const requests = await requestsOf(context, args);
    async function missing(): Promise<Request[]> {
      const { installed } = await manager.inventory(context);
      const cached = await downloads(context);
      return requests.filter(({ name, version }) => {
        const here = [
          ...(installed.get(name) ?? []),
          ...cached.flatMap((file) => (file.name === name ? file.version : [])),
        ];
        return !here.some(versionTest(version ?? '*', manager.scheme, args));
      });
    }
    const needed = await missing();
    if (needed.length === 0) return settled('All specified packages are already downloaded');
    const changes = new Dict(namesOf(needed).map((one) => [one, dict({ new: 'downloaded', old: '' })]));
    return pending(`The following packages would be downloaded: ${sorted(namesOf(needed))}`, changes, async () => {
      await refreshIfDue(context, args);
      const done = await install(context, needed, { ...args, downloadonly: true });
      const left = namesOf(await missing());
      for (const one of left) changes.delete(one);
      return judge({ ...done, changes }, left, 'download', `Packages downloaded: ${sorted(namesOf(needed))}`);
    });
  },
});

async function planHolds(context: Context, hold: readonly string[], release: readonly string[]): Promise<Plan> {
  const holding = await holdsToChange(context, hold, true);
  const releasing = await holdsToChange(context, release, false);
  const steps = [...holding.map((one) => [one, true] as const), ...releasing.map((one) => [one, false] as const)];
  if (steps.length === 0) return settled('No changes made');
  const comment = steps.map(([one, held]) => `The following package would be ${held ? 'held' : 'unheld'}: ${one}`);
  const predicted = new Dict(
    steps.map(([one, held]) => [one, dict({ name: one, changes: holdChange(context, held) })]),
  );
  return pending(comment.join('\n'), predicted, async () => {
    const changes = new Dict([
      ...(await changeHolds(context, holding, true)),
      ...(await changeHolds(context, releasing, false)),
    ]);
    const left = steps.map(([one]) => one).filter((one) => traverse(changes.get(one) ?? null, 'result') !== true);
    for (const one of left) changes.delete(one);
    return judge(
      { changes },
      left,
      'be held or released',
      steps.map(([one, held]) => holdComment(one, held)).join('\n'),
    );
  });
}

const holdParams = { name, version: param.ignored('A package is held at its installed version.'), pkgs: shared.pkgs };

const held = defineState({
  doc: 'Makes sure that packages are held, so that upgrades pass them by.',
  params: { ...holdParams, replace: param.flag('Release every other package.').default(false) },
  async plan({ name, pkgs, replace }, context) {
    const names = namesOf(await requestsOf(context, { name, pkgs }));
    const holds = replace ? await managerOf(context).holds(context) : [];
    return planHolds(
      context,
      names,
      [...holds].filter((one) => !names.includes(one)),
    );
  },
});

const unheld = defineState({
  doc: 'Makes sure that packages are not held.',
  params: { ...holdParams, all: param.flag('Release every package.').default(false) },
  async plan({ name, pkgs, all }, context) {
    const names = all ? await managerOf(context).holds(context) : namesOf(await requestsOf(context, { name, pkgs }));
    return planHolds(context, [], [...names]);
  },
});

/** As in Salt, a state that watches or listens to another is run again. */
const repeatable = (state: StateFunction): StateFunction => ({ ...state, onWatch: state.plan });

export const pkgStates: StateModule = {
  doc: 'Packages, through apt, dnf, zypper, pacman or apk.',
  unavailable: withoutManager,
  functions: {
    installed: repeatable(installed),
    latest: repeatable(latest),
    removed: repeatable(
      removal('remove', 'Makes sure that packages are not installed. With `version`, only that version is removed.'),
    ),
    purged: repeatable(
      removal('purge', 'Makes sure that packages are not installed, and that their configuration files are gone.'),
    ),
    uptodate,
    group_installed: groupInstalled,
    downloaded,
    held,
    unheld,
  },
};
