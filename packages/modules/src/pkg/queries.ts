import { statSync } from 'node:fs';
import { type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, isDict, type Plain, str, toValue, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { unlessEmpty } from '../shared/optional.ts';
import type { Versions } from './manager.ts';
import { downloads, freshlyOffered, versionText } from './operations.ts';
import { fromrepo, repoParams } from './params.ts';
import { managerOf } from './provider.ts';
import { refreshIfDue } from './refresh.ts';
import { checkedName } from './requests.ts';
import { show } from './show.ts';
import { verify } from './verify.ts';
import { withoutEpoch } from './versions.ts';

const refresh = param.flag('Whether to refresh the package index first.').default(true);
const versions_as_list = param.flag('Give lists, not versions joined by commas.').default(false);

/** One answer stands alone; several come by name. */
function answers(pairs: readonly (readonly [string, Plain])[]): Plain {
  return pairs.length > 1 ? new Dict(pairs.map(([key, value]) => [key, toValue(value)])) : (pairs[0]?.[1] ?? '');
}

/** The installed packages that names or globs stand for, and the names that stand for none. No names means all. */
async function lookUp(context: Context, patterns: readonly Value[]): Promise<{ found: string[]; missing: string[] }> {
  const { installed, normalize } = await managerOf(context).inventory(context);
  const globs = patterns.length > 0 ? patterns.map((pattern) => normalize(str(pattern))) : ['*'];
  const found = [...installed.keys()].filter((name) => globs.some((glob) => matchesGlob(name, glob)));
  return { found, missing: globs.filter((glob) => !found.some((name) => matchesGlob(name, glob))) };
}

async function filesByPackage(
  context: Context,
  names: Value[],
): Promise<{ errors: string[]; lists: [string, string[]][] }> {
  const { found, missing } = await lookUp(context, names);
  const lists: [string, string[]][] = [];
  for (const name of found) lists.push([name, await managerOf(context).files(context, name)]);
  return { errors: missing.map((name) => `package ${name} is not installed`), lists };
}

const ATTRIBUTES = ['epoch', 'version', 'release', 'arch', 'install_date', 'install_date_time_t'];

async function withAttributes(context: Context, asked: readonly string[]): Promise<Dict> {
  const shown = ATTRIBUTES.filter((key) => asked.includes('all') || [...asked, 'version', 'arch'].includes(key));
  const { found } = await lookUp(context, []);
  const listed = new Map(found.map((name): [string, Dict[]] => [name, []]));
  for (const [name, fields] of found.length > 0 ? await managerOf(context).describe(context, found) : []) {
    listed.get(name)?.push(new Dict(shown.map((key) => [key, fields[key] ?? null])));
  }
  return new Dict(listed);
}

const newestFirst = (offers: Versions): Dict =>
  new Dict(Array.from(offers, ([name, versions]) => [name, versions.toReversed()]));

const owner = defineFunction({
  doc: 'The package that a file belongs to, or nothing. Several paths give a mapping.',
  lenient: true,
  params: { paths: param.rest('The files.') },
  async run({ paths }, context) {
    const pairs: [string, string][] = [];
    for (const path of paths.map(str)) pairs.push([path, (await managerOf(context).owner(context, path)) ?? '']);
    return answers(pairs);
  },
});

const latestVersion = defineFunction({
  doc: 'The version of each package that installing it would bring, or nothing if it is up to date or unknown.',
  lenient: true,
  params: {
    names: param.rest('The packages.'),
    refresh,
    fromrepo,
    show_installed: param.flag('Give the version even if it is the installed one.').default(false),
    ...repoParams,
  },
  async run(args, context) {
    const { installed, normalize } = await managerOf(context).inventory(context);
    const names = args.names.map((name) => checkedName(str(name)));
    const newer = await freshlyOffered(context, names.map(normalize), args);
    const current = (name: string): string => (args.show_installed && installed.get(name)?.at(-1)) || '';
    return answers(names.map((name) => [name, newer.get(normalize(name)) ?? current(normalize(name))]));
  },
});

export const queries: Record<string, ExecutionFunction> = {
  version: defineFunction({
    doc: 'The installed version of a package, or nothing. Several names, or a glob, give a mapping.',
    lenient: true,
    params: { names: param.rest('The packages.'), versions_as_list },
    async run({ names, versions_as_list }, context) {
      const { installed, normalize } = await managerOf(context).inventory(context);
      const shown = (name: string): Value =>
        versions_as_list ? [...(installed.get(name) ?? [])] : versionText(installed, name);
      const asked = names.map(str);
      const pairs = asked
        .flatMap((name) => (name.includes('*') ? [...installed.keys()].filter((one) => matchesGlob(one, name)) : name))
        .map((name) => [name, shown(normalize(name))] as const);
      return asked.some((name) => name.includes('*')) ? new Dict(pairs) : answers(pairs);
    },
  }),

  version_cmp: defineFunction({
    doc: 'Compares two versions as the package manager would: -1, 0 or 1.',
    lenient: true,
    params: {
      pkg1: param.text('A version.'),
      pkg2: param.text('Another.'),
      ignore_epoch: param.flag('Compare without the epochs.').default(false),
    },
    run({ pkg1, pkg2, ignore_epoch }, context) {
      const { scheme } = managerOf(context);
      return ignore_epoch ? scheme(withoutEpoch(pkg1), withoutEpoch(pkg2)) : scheme(pkg1, pkg2);
    },
  }),

  list_pkgs: defineFunction({
    doc: 'The installed packages, with their versions.',
    lenient: true,
    params: {
      versions_as_list,
      removed: param.flag('apt: list the removed packages whose configuration files remain.').default(false),
      purge_desired: param.flag('apt: list the installed packages that are marked to be purged.').default(false),
      attr: unlessEmpty(
        param.commaList(`dnf: give each version as a mapping, with \`all\` or some of: ${ATTRIBUTES.join(', ')}.`),
      ),
    },
    async run({ versions_as_list, removed, purge_desired, attr }, context) {
      const manager = managerOf(context);
      if (attr && manager.extension === '.rpm') return withAttributes(context, attr);
      const { installed, leftOver, purgeDesired } = await manager.inventory(context);
      const present = purge_desired ? purgeDesired : installed;
      const listed = [...(removed ? leftOver : present)];
      return new Dict(listed.map(([name, all]) => [name, versions_as_list ? [...all] : all.join(',')]));
    },
  }),

  normalize_name: defineFunction({
    doc: "A package's name without the machine's own architecture.",
    params: { name: param.text('The name.') },
    run: async ({ name }, context) => (await managerOf(context).inventory(context)).normalize(name),
  }),

  show,
  verify,
  latest_version: latestVersion,
  available_version: latestVersion,

  upgrade_available: defineFunction({
    doc: 'Whether installing a package would bring a newer version.',
    lenient: true,
    params: { name: param.text('The package.'), refresh, fromrepo, ...repoParams },
    run: async (args, context) =>
      (await latestVersion.run({ ...args, names: [args.name], show_installed: false }, context)) !== '',
  }),

  list_upgrades: defineFunction({
    doc: 'The upgrades that are waiting, with their versions.',
    lenient: true,
    params: {
      refresh,
      dist_upgrade: param.flag('apt: count those that install or remove other packages.').default(true),
      fromrepo,
      ...repoParams,
    },
    async run(args, context) {
      await refreshIfDue(context, args);
      return new Dict(await managerOf(context).upgrades(context, args));
    },
  }),

  list_repo_pkgs: defineFunction({
    doc: 'Every version on offer of each package, newest first.',
    lenient: true,
    params: {
      names: param.rest('Names or globs. Default: every package.'),
      fromrepo,
      byrepo: param.flag('dnf: give a mapping for each repository.').default(false),
      ...repoParams,
    },
    async run(args, context) {
      const names = args.names.length > 0 ? args.names.map((name) => checkedName(str(name))) : ['*'];
      const manager = managerOf(context);
      if (!args.byrepo || !manager.availableByRepo) return newestFirst(await manager.available(context, names, args));
      const byRepo = await manager.availableByRepo(context, names, args);
      return new Dict(Array.from(byRepo, ([repo, offers]) => [repo, newestFirst(offers)]));
    },
  }),

  list_holds: defineFunction({
    doc: 'The names of the held packages.',
    lenient: true,
    params: {},
    run: async (_, context) => [...(await managerOf(context).holds(context))],
  }),

  list_downloaded: defineFunction({
    doc: "The package files in the package manager's cache, by name and version.",
    lenient: true,
    params: {},
    async run(_, context) {
      const listed = new Dict();
      for (const { name, version, path } of await downloads(context)) {
        const { size, ctime } = statSync(path);
        const file = dict({
          path,
          size,
          creation_date_time_t: Math.floor(ctime.getTime() / 1000),
          creation_date_time: ctime.toISOString().slice(0, 19),
        });
        const others = listed.get(name);
        listed.set(name, (isDict(others) ? others : new Dict()).set(version, file));
      }
      return listed;
    },
  }),

  owner,
  which: owner,

  file_list: defineFunction({
    doc: 'The files of installed packages, in one list.',
    lenient: true,
    params: { packages: param.rest('The packages. Default: all.') },
    async run({ packages }, context) {
      const { errors, lists } = await filesByPackage(context, packages);
      return { errors, files: [...new Set(lists.flatMap(([, files]) => files))].sort() };
    },
  }),

  file_dict: defineFunction({
    doc: 'The files of installed packages, by package.',
    lenient: true,
    params: { packages: param.rest('The packages. Default: all.') },
    async run({ packages }, context) {
      const { errors, lists } = await filesByPackage(context, packages);
      return { errors, packages: new Dict(lists) };
    },
  }),

  info_installed: defineFunction({
    doc: 'What the package database records of installed packages.',
    params: {
      names: param.rest('The packages. Default: all.'),
      attr: param.commaList('Only these fields.').optional(),
      failhard: param.flag('Fail if one of the packages is not installed.').default(true),
      all_versions: param.flag('Give a list for each package, with an item for each installed version.').default(false),
      errors: param.ignored('Text that is not UTF-8 is always shown with replacement characters.'),
    },
    async run({ names, attr, failhard, all_versions }, context) {
      const { found, missing } = await lookUp(context, names);
      if (failhard && missing.length > 0) throw new ExecutionError(`Not installed: ${missing.join(', ')}`);
      const described = found.length > 0 ? await managerOf(context).describe(context, found) : [];
      const info = new Dict();
      for (const [name, fields] of described.filter(([one]) => found.includes(one))) {
        const chosen = new Dict(Object.entries(fields).filter(([field]) => attr?.includes(field) ?? true));
        const earlier = info.get(name);
        info.set(name, all_versions ? [...(Array.isArray(earlier) ? earlier : []), chosen] : chosen);
      }
      return info;
    },
  }),
};
