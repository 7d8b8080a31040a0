import type { ExecutionFunction, ExecutionModule } from '@brine/sdk';
import { ArgumentError, defineFunction, param, withTraits } from '@brine/sdk';
import { applySelectionsFile } from '../debconf/selections.ts';
import { groupFunctions } from './groups.ts';
import { changeHolds } from './holds.ts';
import { changesOf, install, removable, remove, upgrade } from './operations.ts';
import * as shared from './params.ts';
import { managerOf, withoutManager } from './provider.ts';
import { queries } from './queries.ts';
import { refreshIfDue, refreshIndex } from './refresh.ts';
import { repoFunctions } from './repos/functions.ts';
import { namesOf, requestsOf } from './requests.ts';
import { servicesNeedRestart } from './restarts.ts';
import { selectionFunctions } from './selections.ts';

const name = param.text('A package, or several parted by commas.').optional();
const { cache_valid_time, ...dnfParams } = shared.repoParams;
const test = param.unsupported('the function has no dry run: use the state with `test=True`');
const refresh = param.flag('Whether to refresh the package index first.');

function removal(purge: boolean, doc: string): ExecutionFunction {
  return defineFunction({
    doc,
    lenient: true,
    params: { name, pkgs: shared.pkgs, version: shared.version, env: shared.env, test },
    async run(args, context) {
      const targets = await removable(context, await requestsOf(context, args), purge, {});
      return changesOf(await remove(context, targets, purge, args));
    },
  });
}

function holding(held: boolean, doc: string): ExecutionFunction {
  return defineFunction({
    doc,
    lenient: true,
    params: { name, pkgs: shared.pkgs, sources: shared.sources, test },
    async run(args, context) {
      const names = namesOf(await requestsOf(context, args));
      if (names.length === 0) throw new ArgumentError('One of name, pkgs, or sources must be specified.');
      return changeHolds(context, names, held);
    },
  });
}

const changes: Record<string, ExecutionFunction> = {
  refresh_db: defineFunction({
    doc: 'Refreshes the package index. apt tells what it fetched; dnf gives True if upgrades are waiting.',
    lenient: true,
    params: {
      cache_valid_time,
      failhard: param.flag('apt: fail if any repository cannot be reached.').default(false),
      fromrepo: shared.fromrepo,
      ...dnfParams,
    },
    run: (args, context) => refreshIndex(context, args),
  }),

  install: defineFunction({
    doc: 'Installs or upgrades packages, and gives the old and new version of each that changed.',
    lenient: true,
    params: {
      name,
      refresh: refresh.default(false),
      fromrepo: shared.fromrepo,
      skip_verify: shared.skip_verify,
      debconf: param.text('apt: a file of debconf answers to load first.').optional(),
      pkgs: shared.pkgs,
      sources: shared.sources,
      reinstall: param.flag('Install again what is already installed.').default(false),
      downloadonly: shared.upgradeParams.downloadonly,
      ignore_epoch: shared.ignore_epoch,
      version: shared.version,
      normalize: shared.normalize,
      ...shared.installParams,
      test,
    },
    async run(args, context) {
      const requests = await requestsOf(context, args);
      await refreshIfDue(context, args);
      if (args.debconf) await applySelectionsFile(context, { source: args.debconf, saltenv: args.saltenv });
      return changesOf(await install(context, requests, args));
    },
  }),

  remove: removal(false, 'Removes packages, and gives the old version of each that went. A name may be a glob.'),
  purge: removal(true, 'Removes packages together with their configuration files.'),

  autoremove: defineFunction({
    doc: 'Removes the packages that were installed for others that are gone.',
    params: {
      list_only: param.flag('Name them, and remove nothing.').default(false),
      purge: param.flag('Remove their configuration files too.').default(false),
    },
    async run({ list_only, purge }, context) {
      const names = (await managerOf(context).unneeded(context)).sort();
      if (list_only) return names;
      const changed = changesOf(
        await remove(
          context,
          names.map((one) => ({ name: one })),
          purge,
          {},
        ),
      );
      return purge && changed.has('removed') ? (changed.get('installed') ?? changed) : changed;
    },
  }),

  upgrade: defineFunction({
    doc: 'Upgrades every package, or those named, and gives the old and new version of each that changed.',
    lenient: true,
    params: {
      refresh: refresh.default(true),
      dist_upgrade: param.flag('apt: also upgrade where that installs or removes other packages.').default(false),
      name,
      pkgs: shared.pkgs,
      ...shared.upgradeParams,
      test,
    },
    async run(args, context) {
      const names = namesOf(await requestsOf(context, args));
      // An empty list must not come to mean everything.
      if (args.pkgs?.length === 0) return {};
      await refreshIfDue(context, args);
      return changesOf(await upgrade(context, names, args));
    },
  }),

  hold: holding(true, 'Holds packages, so that upgrades pass them by.'),
  unhold: holding(false, 'Releases held packages.'),
};

export const pkgFunctions: ExecutionModule = {
  doc: 'Packages and their repositories, through apt, dnf, zypper, pacman or apk.',
  unavailable: withoutManager,
  functions: {
    ...queries,
    ...withTraits({ changesPackages: true }, changes),
    ...groupFunctions,
    ...repoFunctions,
    ...selectionFunctions,
    services_need_restart: servicesNeedRestart,
  },
};
