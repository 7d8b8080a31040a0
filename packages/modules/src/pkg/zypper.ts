import { type Context, ExecutionError } from '@brine/sdk';
import { readTextFile } from '../shared/fs/text.ts';
import type { ChangeOptions, PackageManager, RepoOptions, Target } from './manager.ts';
import { identify, rpm, splitArchitecture } from './rpm.ts';
import { runPackageTool } from './tool.ts';
import { collectVersions, rpmVersions } from './versions.ts';

/** From zypper(8): patches wait, a reboot or a second run is due, or a repository was passed over. */
const SUCCESSES = [0, 100, 101, 102, 103, 106];
const NO_MATCH = 104;
const ZYPPER = ['zypper', '--non-interactive', '--no-color'];
const WAIT_FOR_LOCK = { ZYPP_LOCK_TIMEOUT: '1800' };

const only = (flag: string, { fromrepo }: RepoOptions): string[] => (fromrepo ? [`--${flag}=${fromrepo}`] : []);

async function query(context: Context, words: readonly string[]): Promise<string> {
  const { code, stdout, stderr } = await context.exec([...ZYPPER, '--no-refresh', ...words], { env: WAIT_FOR_LOCK });
  if (code === NO_MATCH || SUCCESSES.includes(code)) return stdout.toString();
  throw new ExecutionError(`Cannot list the available packages: ${stderr.toString().trim() || stdout}`);
}

/** The packages that an XML answer has as `element`, each with its repository. */
async function listed(context: Context, element: string, words: string[]): Promise<[string, string, string][]> {
  const { normalize } = await rpm.inventory(context);
  const tags = (await query(context, ['--xmlout', ...words])).match(new RegExp(`<${element} [^>]*>`, 'g')) ?? [];
  return tags.map((tag) => {
    const field = (name: string): string => new RegExp(` ${name}="([^"]*)"`).exec(tag)?.[1] ?? '';
    return [...identify(normalize, [`${field('name')}.${field('arch')}`, field('edition')]), field('repository')];
  });
}

const withoutArchitecture = (name: string): string => splitArchitecture(name)[0];
const spell = ({ name, version, file }: Target): string => file ?? (version ? `${name}=${version}` : name);

export function runZypper(context: Context, words: readonly string[], options: ChangeOptions = {}): Promise<string> {
  const argv = [...ZYPPER, ...(options.skip_verify ? ['--no-gpg-checks'] : []), ...words];
  return runPackageTool(context, argv, { ...WAIT_FOR_LOCK, ...options.env }, SUCCESSES);
}

async function fetch(
  context: Context,
  words: string[],
  operands: readonly string[],
  options: ChangeOptions,
): Promise<void> {
  const flags = [
    '--auto-agree-with-licenses',
    ...(options.downloadonly ? ['--download-only'] : []),
    ...(options.install_recommends === false ? ['--no-recommends'] : []),
  ];
  await runZypper(context, ['--no-refresh', ...words, ...flags, '--', ...operands], options);
}

export const zypper: PackageManager = {
  ...rpm,
  kind: 'zypper',
  extension: '.rpm',
  scheme: rpmVersions,
  notHeld: '',
  overridesHolds: false,
  downloadFolder: () => '/var/cache/zypp/packages',
  hasIndex: () => true,

  holds: async () => new Set((await readTextFile('/etc/zypp/locks')).text.match(/(?<=^solvable_name: *)\S+/gm)),

  // Unlike a search, `info` heeds the priorities of repositories.
  async candidates(context, names, options) {
    if (names.length === 0) return new Map();
    const { normalize } = await rpm.inventory(context);
    const text = await query(context, [
      'info',
      '--type=package',
      ...only('repo', options),
      '--',
      ...names.map(withoutArchitecture),
    ]);
    const rows = text.matchAll(/^Name +: (\S+)\nVersion +: (\S+)\nArch +: (\S+)/gm);
    return new Map(
      Array.from(rows, ([, name, version = '', arch]) => identify(normalize, [`${name}.${arch}`, version])),
    );
  },

  async available(context, names, options) {
    const words = ['search', '--details', '--match-exact', '--type=package', ...only('repo', options)];
    const found = await listed(context, 'solvable', [...words, '--', ...names.map(withoutArchitecture)]);
    const offered = found.filter(([, , repository]) => repository !== '(System Packages)');
    return collectVersions(
      offered.map(([name, version]) => [name, version] as const),
      rpmVersions,
    );
  },

  async upgrades(context, options) {
    const found = await listed(context, 'update', ['list-updates', ...only('repo', options)]);
    return new Map(found.map(([name, version]) => [name, version]));
  },

  unneeded: async (context) =>
    (await query(context, ['packages', '--unneeded'])).match(/(?<=^i[^|]*\|[^|]*\| )\S+/gm) ?? [],

  async refresh(context) {
    const said = await runZypper(context, ['refresh'], {}).catch((error: unknown) => {
      if (error instanceof ExecutionError && /no enabled repositories/i.test(error.message)) return '';
      throw error;
    });
    const rows = said.matchAll(/^(Building r|R)epository '(.*)' (?:cache|is up to date)/gm);
    return Object.fromEntries(Array.from(rows, ([, start, name]) => [name, start !== 'R']));
  },

  install(context, targets, options) {
    const flags = [
      ...only('from', options),
      ...(targets.some(({ version }) => version) ? ['--oldpackage'] : []),
      ...(options.reinstall ? ['--force'] : []),
    ];
    return fetch(context, ['install', ...flags], targets.map(spell), options);
  },

  async remove(context, targets, _purge, { env }) {
    await runZypper(context, ['--no-refresh', 'remove', '--', ...targets.map(spell)], { env });
  },

  upgrade(context, names, options) {
    if (names.length === 0 && options.security) return fetch(context, ['patch', '--category=security'], [], options);
    const isWhole = options.dist_upgrade && names.length === 0;
    return fetch(
      context,
      isWhole ? ['dist-upgrade', ...only('from', options)] : ['update', ...only('repo', options)],
      names,
      options,
    );
  },

  async setHeld(context, names, held) {
    await runZypper(context, [held ? 'addlock' : 'removelock', '--', ...names]);
  },
};
