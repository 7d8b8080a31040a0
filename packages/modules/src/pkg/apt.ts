import { readdirSync, statSync } from 'node:fs';
import { unlessMissingSync } from '@brine/runtime';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { Dict } from '@brine/value';
import { dpkg } from './dpkg.ts';
import type { ChangeOptions, PackageManager, RepoOptions, Target } from './manager.ts';
import { runPackageTool } from './tool.ts';
import { collectVersions, debianVersions } from './versions.ts';

const LISTS = '/var/lib/apt/lists';
const UNATTENDED = {
  DEBIAN_FRONTEND: 'noninteractive',
  APT_LISTBUGS_FRONTEND: 'none',
  APT_LISTCHANGES_FRONTEND: 'none',
  UCF_FORCE_CONFFOLD: '1',
};
/** Else apt takes a name that it does not know, such as `python3.9`, as a regular expression, and acts on every match. */
const LITERAL_NAMES = ['-o', 'APT::Cmd::Pattern-Only=true'];

const release = ({ fromrepo }: RepoOptions): string[] => (fromrepo ? [`--target-release=${fromrepo}`] : []);
const upgradeVerb = (options: ChangeOptions): string => (options.dist_upgrade ? 'dist-upgrade' : 'upgrade');

function aptGet(context: Context, words: readonly string[], options: ChangeOptions): Promise<string> {
  const conffiles = options.force_conf_new ? ['confnew'] : ['confold', 'confdef'];
  const flags = Object.entries({
    '--allow-unauthenticated': options.skip_verify || options.force_yes,
    '--allow-downgrades': options.allow_downgrades || options.force_yes,
    '--allow-change-held-packages': options.force_yes,
    '--allow-remove-essential': options.force_yes,
    '--install-recommends': options.install_recommends,
    '--no-install-recommends': options.install_recommends === false,
    '--only-upgrade': options.only_upgrade,
    '--download-only': options.downloadonly,
    '--reinstall': options.reinstall,
  }).flatMap(([flag, wanted]) => (wanted ? [flag] : []));
  const dpkgOptions = conffiles.flatMap((choice) => ['-o', `DPkg::Options::=--force-${choice}`]);
  const argv = ['apt-get', '-q', '-y', ...LITERAL_NAMES, ...dpkgOptions, ...flags, ...release(options), ...words];
  return runPackageTool(context, argv, { ...UNATTENDED, ...options.env });
}

/** What `apt-cache policy` says of each package that it knows. */
async function policies(context: Context, names: readonly string[], options: RepoOptions): Promise<[string, string][]> {
  if (names.length === 0) return [];
  const output = await runChecked(context, ['apt-cache', ...LITERAL_NAMES, ...release(options), 'policy', ...names]);
  return output.split(/^(?=\S+:$)/m).map((block) => [block.slice(0, block.indexOf(':\n')), block]);
}

const spell = ({ name, version, file }: Target): string => file ?? (version ? `${name}=${version}` : name);

export const apt: PackageManager = {
  ...dpkg,
  kind: 'apt',
  extension: '.deb',
  scheme: debianVersions,
  notHeld: 'install',
  overridesHolds: true,
  downloadFolder: () => '/var/cache/apt/archives',

  hasIndex: () => (unlessMissingSync(() => readdirSync(LISTS)) ?? []).some((file) => file.includes('_Packages')),

  async candidates(context, names, options) {
    const found = new Map<string, string>();
    for (const [name, policy] of await policies(context, names, options)) {
      const candidate = /^ {2}Candidate: (\d\S*)$/m.exec(policy)?.[1];
      if (candidate) found.set(name, candidate);
    }
    return found;
  },

  async available(context, names, options) {
    const pairs = (await policies(context, names, options)).flatMap(([name, policy]) =>
      Array.from(policy.matchAll(/^ (?:\*{3}| {3}) (\S+) -?\d+/gm), ([, version = '']) => [name, version] as const),
    );
    return collectVersions(pairs, debianVersions);
  },

  async upgrades(context, options) {
    const output = await runChecked(context, ['apt-get', '--simulate', ...release(options), upgradeVerb(options)]);
    return new Map(Array.from(output.matchAll(/^Conf (\S+) \((\S+)/gm), ([, name = '', to = '']) => [name, to]));
  },

  async unneeded(context) {
    const output = await runChecked(context, ['apt-get', '--simulate', 'autoremove']);
    return Array.from(output.matchAll(/^(?:Remv|Purg) (\S+)/gm), ([, name = '']) => name);
  },

  async refresh(context, { cache_valid_time, failhard }) {
    const fetched = new Dict();
    // A file has only the wall clock's time. If that is in the future, the clock was set back and the age is unknown.
    const age = Date.now() - (unlessMissingSync(() => statSync(LISTS).mtimeMs) ?? 0);
    if (cache_valid_time && age >= 0 && age < cache_valid_time * 1000) return fetched;
    const output = await runPackageTool(context, ['apt-get', '-q', 'update']);
    const failures: string[] = [];
    for (const [, verb, what = ''] of output.matchAll(/^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[[^[]*B\])?$/gm)) {
      fetched.set(what, verb === 'Hit' ? null : verb === 'Get');
      if (verb === 'Err') failures.push(what);
    }
    const complaint = `Error getting repos: ${failures.join(', ')}`;
    if (failures.length > 0 && failhard) throw new ExecutionError(complaint);
    if (failures.length > 0) context.log.warning(complaint);
    return fetched;
  },

  async install(context, targets, options) {
    const { installed } = await dpkg.inventory(context);
    const goesBack = ({ name, version }: Target): boolean =>
      version !== undefined && (installed.get(name) ?? []).some((current) => debianVersions(version, current) < 0);
    const allow_downgrades = options.allow_downgrades || targets.some(goesBack);
    await aptGet(context, ['install', ...targets.map(spell)], { ...options, allow_downgrades });
  },

  async remove(context, targets, purge, { env }) {
    await aptGet(context, [purge ? 'purge' : 'remove', ...targets.map(({ name }) => name)], { env });
  },

  async upgrade(context, names, options) {
    // Unlike `upgrade NAME`, this leaves the other packages alone.
    const words = names.length > 0 ? ['--only-upgrade', 'install', ...names] : [upgradeVerb(options)];
    await aptGet(context, words, options);
  },

  async setHeld(context, names, held) {
    await runPackageTool(context, ['apt-mark', ...LITERAL_NAMES, held ? 'hold' : 'unhold', ...names]);
  },
};
