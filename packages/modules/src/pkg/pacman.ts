import { type Context, defineFact, ExecutionError, runChecked } from '@brine/sdk';
import { matchesGlob } from '@brine/value/glob';
import type { ChangeOptions, Inventory, PackageManager, RepoOptions } from './manager.ts';
import { dated, plainInventory, runPackageTool } from './tool.ts';
import { collectVersions, pacmanVersions } from './versions.ts';

const DESCRIBED = {
  Version: 'version',
  Description: 'summary',
  Architecture: 'arch',
  URL: 'url',
  Licenses: 'license',
  Packager: 'packager',
};

/** The words of each line. When it finds nothing, pacman fails with no error. */
async function query(context: Context, words: readonly string[]): Promise<string[][]> {
  const { code, stdout, stderr } = await context.exec(['pacman', ...words]);
  if (code !== 0 && /^error: (?!No package owns|failed to read file)/m.test(stderr.toString())) {
    throw new ExecutionError(`pacman ${words[0]} failed: ${stderr.toString().trim()}`);
  }
  return (stdout.toString().match(/.+/g) ?? []).map((line) => line.split(' '));
}

const database = defineFact(async (context): Promise<Inventory> => {
  const rows = await query(context, ['--query']);
  return plainInventory(rows.map(([name = '', version = '']) => [name, version]));
});

/** In the order of the repositories, of which the first wins. */
async function offers(
  context: Context,
  names: readonly string[],
  { fromrepo }: RepoOptions,
): Promise<[string, string][]> {
  const rows = await query(context, ['--sync', '--list', '--', ...(fromrepo ? [fromrepo] : [])]);
  const isAsked = (name: string): boolean => names.length === 0 || names.some((pattern) => matchesGlob(name, pattern));
  return rows.flatMap(([, name = '', version = '']) => (isAsked(name) ? [[name, version]] : []));
}

async function change(
  context: Context,
  flags: string[],
  operands: readonly string[],
  options: ChangeOptions,
): Promise<void> {
  const common = ['--noconfirm', '--noprogressbar', ...(options.downloadonly ? ['--downloadonly'] : [])];
  await runPackageTool(context, ['pacman', ...flags, ...common, '--', ...operands], options.env);
}

export const pacman: PackageManager = {
  kind: 'pacman',
  extension: '.pkg.tar.zst',
  scheme: pacmanVersions,
  notHeld: '',
  overridesHolds: false,
  downloadFolder: () => '/var/cache/pacman/pkg',
  hasIndex: () => true,

  inventory: (context) => database.get(context),
  holds: async (context) => new Set((await runChecked(context, ['pacman-conf', 'IgnorePkg'])).match(/\S+/g)),
  isProvided: async (context, name) => (await context.exec(['pacman', '--deptest', '--', name])).code === 0,
  candidates: async (context, names, options) =>
    new Map(names.length === 0 ? [] : (await offers(context, names, options)).reverse()),
  available: async (context, names, options) => collectVersions(await offers(context, names, options), pacmanVersions),
  unneeded: async (context) => (await query(context, ['--query', '--deps', '--unrequired', '--quiet'])).flat(),
  owner: async (context, path) => (await query(context, ['--query', '--owns', '--quiet', '--', path]))[0]?.[0],
  files: async (context, name) =>
    (await runChecked(context, ['pacman', '--query', '--list', '--quiet', '--', name])).match(/.+/g) ?? [],

  async upgrades(context) {
    const rows = (await query(context, ['--query', '--upgrades'])).filter((row) => row.at(-1) !== '[ignored]');
    return new Map(rows.map(([name = '', , , version = '']) => [name, version]));
  },

  async readPackageFile(context, path) {
    const [name = '', version = ''] = (await runChecked(context, ['pacman', '--query', '--file', '--', path])).split(
      /\s/,
    );
    return { name, version };
  },

  async describe(context, names) {
    const text = await runChecked(context, ['pacman', '--query', '--info', '--', ...names], { env: { TZ: 'UTC' } });
    return text
      .trim()
      .split('\n\n')
      .map((block) => {
        const field = (label: string): string => new RegExp(`^${label} +: (.*)`, 'm').exec(block)?.[1] ?? '';
        const time = (label: string): number => Date.parse(`${field(label)} UTC`) / 1000;
        const fields = Object.fromEntries(Object.entries(DESCRIBED).map(([label, name]) => [name, field(label)]));
        return [
          field('Name'),
          { ...fields, ...dated('build_date', time('Build Date')), ...dated('install_date', time('Install Date')) },
        ];
      });
  },

  async refresh(context) {
    const said = await runPackageTool(context, ['pacman', '--sync', '--refresh', '--noprogressbar']);
    const rows = said.matchAll(/^ (\S+) (is up to date|downloading)/gm);
    return Object.fromEntries(Array.from(rows, ([, name, what]) => [name, what === 'downloading']));
  },

  install(context, targets, options) {
    const files = targets.flatMap(({ file }) => file ?? []);
    const flags = [files.length > 0 ? '--upgrade' : '--sync', ...(options.reinstall ? [] : ['--needed'])];
    const repo = options.fromrepo ? `${options.fromrepo}/` : '';
    const names = targets.map(({ name, version }) => `${repo}${name}${version ? `=${version}` : ''}`);
    return change(context, flags, files.length > 0 ? files : names, options);
  },

  remove: (context, targets, purge, { env }) =>
    change(
      context,
      ['--remove', ...(purge ? ['--recursive', '--nosave'] : [])],
      targets.map(({ name }) => name),
      { env },
    ),
  upgrade: (context, names, options) =>
    change(context, ['--sync', names.length > 0 ? '--needed' : '--sysupgrade'], names, options),
  setHeld: () =>
    Promise.reject(new ExecutionError('pacman has no command to hold a package: set IgnorePkg in /etc/pacman.conf')),
};
