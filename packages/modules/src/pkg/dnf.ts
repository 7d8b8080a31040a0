import { type Context, defineFact, ExecutionError, runChecked } from '@brine/sdk';
import { dnfProgram, isDnf5 } from './dnf-program.ts';
import type { ChangeOptions, PackageManager, RepoOptions, Target } from './manager.ts';
import { IDENTITY, identify, rpm, splitArchitecture } from './rpm.ts';
import { rowsOf, runPackageTool } from './tool.ts';
import { collectVersions, rpmVersions } from './versions.ts';

const UPDATES_ARE_WAITING = 100;

function excludesLifted(which: string | undefined): string[] {
  if (!which) return [];
  return [isDnf5() ? `--setopt=disable_excludes=${which === 'all' ? '*' : which}` : `--disableexcludes=${which}`];
}

export function repoFlags(options: RepoOptions): string[] {
  const { fromrepo } = options;
  const flags = Object.entries({
    disablerepo: fromrepo ? ['*'] : options.disablerepo,
    enablerepo: fromrepo ? [fromrepo] : options.enablerepo,
    exclude: options.exclude,
    setopt: options.setopt,
  }).flatMap(([flag, values = []]) => values.map((value) => `--${flag}=${value}`));
  return [...flags, ...excludesLifted(options.disableexcludes)];
}

/** `-y` accepts the key that a repository names for its signed index. */
const query = (options: RepoOptions): string[] => [dnfProgram(), '-q', '-y', ...repoFlags(options)];

async function change(context: Context, verb: string, words: readonly string[], options: ChangeOptions): Promise<void> {
  const flags = [...(options.skip_verify ? ['--nogpgcheck'] : []), ...(options.downloadonly ? ['--downloadonly'] : [])];
  await runPackageTool(context, [dnfProgram(), '-y', ...repoFlags(options), verb, ...flags, ...words], options.env);
}

/** The newest version of each package that `list` or `check-update` shows. Unlike repoquery, they heed repositories' priorities. */
async function list(context: Context, words: readonly string[], options: RepoOptions): Promise<Map<string, string>> {
  const { code, stdout, stderr } = await context.exec([...query(options), ...words]);
  // Of a name that it does not know, dnf 4 says so, and dnf 5 says nothing.
  const noMatch = code === 1 && /^$|No match/i.test(`${stdout}${stderr}`.trim());
  if (code !== 0 && code !== UPDATES_ARE_WAITING && !noMatch) {
    throw new ExecutionError(`Cannot list the available packages: ${stderr.toString().trim()}`);
  }
  const { normalize } = await rpm.inventory(context);
  // A long name pushes the other columns on to the next line.
  const [table = ''] = stdout.toString().split(/^Obsoleting packages/im);
  const rows = Array.from(table.matchAll(/^(\S+\.\w+)\s+(\S+-\S+)\s+\S/gm), (row) => row.slice(1));
  const pairs = rows.filter(([name]) => !name?.endsWith('.src')).map((row) => identify(normalize, row));
  return new Map(Array.from(collectVersions(pairs, rpmVersions), ([name, all]) => [name, all.at(-1) ?? '']));
}

async function repoquery(
  context: Context,
  words: readonly string[],
  options: RepoOptions,
): Promise<[string, string][]> {
  const { normalize } = await rpm.inventory(context);
  const output = await runChecked(context, [...query(options), 'repoquery', '--queryformat', IDENTITY, ...words]);
  return rowsOf(output).map((row) => identify(normalize, row));
}

/** The kinds of advisory that an upgrade is limited to. A minimal one goes only as far as some advisory asks. */
function advised({ security, minimal }: ChangeOptions): string[] {
  if (security) return ['--security'];
  return minimal ? ['--security', '--bugfix', '--enhancement', '--newpackage'] : [];
}

function spell({ name, version, file }: Target): string {
  if (file || !version) return file ?? name;
  return splitArchitecture(name).join(`-${version}`);
}

const locks = defineFact(async (context): Promise<Set<string> | undefined> => {
  // dnf 4 would load the repositories for this.
  const argv = [...query(isDnf5() ? {} : { disablerepo: ['*'] }), 'versionlock', 'list'];
  const { code, stdout, stderr } = await context.exec(argv);
  if (/No such command/.test(stderr.toString())) return undefined;
  if (code !== 0) throw new ExecutionError(`Cannot list the held packages: ${stderr.toString().trim()}`);
  // The first form is dnf 4's, the second dnf 5's. With `!`, an entry bars one version and holds nothing.
  const entries = stdout.toString().matchAll(/^([^!\s]\S*)-\d+:\S+$|^Package name: (\S+)\n(?!evr !=)/gm);
  return new Set(Array.from(entries, (entry) => entry[1] ?? entry[2] ?? ''));
});

export const dnf: PackageManager = {
  ...rpm,
  kind: 'dnf',
  extension: '.rpm',
  scheme: rpmVersions,
  notHeld: '',
  overridesHolds: false,
  downloadFolder: () => (isDnf5() ? '/var/cache/libdnf5' : '/var/cache/dnf'),

  hasIndex: () => true,
  holds: async (context) => (await locks.get(context)) ?? new Set(),
  candidates: async (context, names, options) =>
    names.length === 0 ? new Map() : list(context, ['list', '--available', ...names], options),
  available: async (context, names, options) =>
    collectVersions(await repoquery(context, ['--available', ...names], options), rpmVersions),
  upgrades: (context, options) =>
    list(
      context,
      advised(options).length > 0 ? ['check-update', ...advised(options)] : ['list', '--upgrades'],
      options,
    ),
  unneeded: async (context) => (await repoquery(context, ['--unneeded'], {})).map(([name]) => name),

  async availableByRepo(context, names, options) {
    const { normalize } = await rpm.inventory(context);
    const format = `%{repoid}\t${IDENTITY}`;
    const output = await runChecked(context, [
      ...query(options),
      'repoquery',
      '--queryformat',
      format,
      '--available',
      ...names,
    ]);
    const byRepo = new Map<string, [string, string][]>();
    for (const [repo = '', ...row] of rowsOf(output)) {
      if (!byRepo.has(repo)) byRepo.set(repo, []);
      byRepo.get(repo)?.push(identify(normalize, row));
    }
    return new Map(Array.from(byRepo, ([repo, pairs]) => [repo, collectVersions(pairs, rpmVersions)]));
  },

  async refresh(context, options) {
    await runChecked(context, [...query(options), 'clean', 'expire-cache']);
    const { code, stderr } = await context.exec([...query(options), 'check-update']);
    if (code === 0 || code === UPDATES_ARE_WAITING) return code === 0 ? null : true;
    throw new ExecutionError(`Cannot refresh the package index: ${stderr.toString().trim()}`);
  },

  async install(context, targets, options) {
    const { installed } = await rpm.inventory(context);
    const isRepeat = ({ name, version }: Target): boolean =>
      Boolean(options.reinstall) && (installed.get(name) ?? []).some((current) => (version ?? current) === current);
    const again = targets.filter(isRepeat);
    const others = targets.filter((target) => !isRepeat(target));
    // Given a version, `install` also upgrades and downgrades.
    if (others.length > 0) await change(context, 'install', others.map(spell), options);
    if (again.length > 0) await change(context, 'reinstall', again.map(spell), options);
  },

  remove: (context, targets, _purge, { env }) => change(context, 'remove', targets.map(spell), { env }),
  upgrade: (context, names, options) =>
    change(context, options.minimal ? 'upgrade-minimal' : 'upgrade', [...advised(options), ...names], options),

  async setHeld(context, names, held) {
    if (!(await locks.get(context))) {
      throw new ExecutionError('Cannot hold packages: install the package python3-dnf-plugin-versionlock');
    }
    await change(context, 'versionlock', [held ? 'add' : 'delete', ...names], {});
  },
};
