import { type Context, defineFact, ExecutionError, runChecked } from '@brine/sdk';
import { isFile, isFolder, namesIn } from '../shared/fs/paths.ts';
import { readTextFile } from '../shared/fs/text.ts';
import type { ChangeOptions, PackageManager, Versions } from './manager.ts';
import { dated, plainInventory, runPackageTool } from './tool.ts';
import { apkVersions, collectVersions } from './versions.ts';

const DATABASE = '/lib/apk/db/installed';
const CACHE = '/var/cache/apk';
const DESCRIBED = { V: 'version', T: 'summary', A: 'arch', U: 'url', L: 'license', m: 'packager', I: 'size' };

const field = (record: string, letter: string): string => new RegExp(`^${letter}:(.*)`, 'm').exec(record)?.[1] ?? '';

/** Each installed package's record, by its name. */
const database = defineFact(async (): Promise<Map<string, string>> => {
  const { text } = await readTextFile(isFile(DATABASE) ? DATABASE : `/usr${DATABASE}`);
  const records = text.split('\n\n').filter((record) => record.trim());
  return new Map(records.map((record) => [field(record, 'P'), record]));
});

/** `F` names a folder, and each `R` after it a file there. */
function filesIn(record: string): string[] {
  let folder = '';
  return Array.from(record.matchAll(/^([FR]):(.*)/gm), ([, letter, name]) => {
    if (letter === 'F') folder = name ? `/${name}` : '';
    return letter === 'F' ? folder || '/' : `${folder}/${name}`;
  });
}

/** A version that is only installed, or only in a tagged repository, is not on offer. */
async function offers(context: Context, names: readonly string[]): Promise<Versions> {
  const text = await runChecked(context, ['apk', 'policy', '--', ...(names.length > 0 ? names : ['*'])]);
  const pairs = text.split(/^(?=\S+ policy:$)/m).flatMap((block) => {
    const versions = [...block.matchAll(/^ {2}(\S+):\n((?: {4}.*\n?)*)/gm)];
    const offered = versions.filter(([, , places = '']) => /^ {4}(?!@|\S*lib\/apk\/db\/installed)/m.test(places));
    return offered.map(([, version = '']) => [block.slice(0, block.indexOf(' ')), version] as const);
  });
  return collectVersions(pairs, apkVersions);
}

async function change(
  context: Context,
  words: string[],
  operands: readonly string[],
  options: ChangeOptions,
): Promise<void> {
  const flags = ['--no-progress', ...(options.skip_verify ? ['--allow-untrusted'] : [])];
  await runPackageTool(context, ['apk', ...words, ...flags, '--', ...operands], options.env);
}

export const apk: PackageManager = {
  kind: 'apk',
  extension: '.apk',
  scheme: apkVersions,
  notHeld: '',
  overridesHolds: true,
  downloadFolder: () => CACHE,
  hasIndex: () => isFolder(CACHE) && namesIn(CACHE).some((name) => name.startsWith('APKINDEX')),

  inventory: async (context) =>
    plainInventory(Array.from(await database.get(context), ([name, record]) => [name, field(record, 'V')])),
  // apk holds a package by pinning its version in the world file.
  holds: async () => new Set((await readTextFile('/etc/apk/world')).text.match(/^[^\s=<>~]+(?==)/gm)),
  isProvided: async (context, name) => (await context.exec(['apk', 'info', '--installed', '--', name])).code === 0,
  available: offers,
  // apk removes them by itself.
  unneeded: async () => [],
  files: async (context, name) => filesIn((await database.get(context)).get(name) ?? ''),
  owner: async (context, path) =>
    [...(await database.get(context))].find(([, record]) => filesIn(record).includes(path))?.[0],

  async candidates(context, names) {
    if (names.length === 0) return new Map();
    return new Map(Array.from(await offers(context, names), ([name, versions]) => [name, versions.at(-1) ?? '']));
  },

  async upgrades(context) {
    const text = await runChecked(context, ['apk', 'upgrade', '--simulate', '--no-progress']);
    return new Map(
      Array.from(text.matchAll(/ Upgrading ([^\s@]+)\S* \(\S+ -> (\S+)\)/g), ([, name = '', to = '']) => [name, to]),
    );
  },

  async readPackageFile(context, path) {
    const text = await runChecked(context, ['tar', '-xzOf', path, '.PKGINFO']);
    return { name: /^pkgname = (.*)/m.exec(text)?.[1] ?? '', version: /^pkgver = (.*)/m.exec(text)?.[1] ?? '' };
  },

  async describe(context, names) {
    const records = [...(await database.get(context))].filter(([name]) => names.includes(name));
    return records.map(([name, record]) => {
      const fields = Object.entries(DESCRIBED).map(([letter, label]) => [label, field(record, letter)]);
      return [name, { ...Object.fromEntries(fields), ...dated('build_date', Number(field(record, 't'))) }];
    });
  },

  async refresh(context) {
    const said = await runPackageTool(context, ['apk', 'update', '--no-progress']);
    return Object.fromEntries(Array.from(said.matchAll(/\[(\S+)\]$/gm), ([, url]) => [url, true]));
  },

  async install(context, targets, options) {
    if (options.downloadonly) throw new ExecutionError('apk cannot download a package without installing it');
    const versioned = targets.filter(({ version, file }) => version && !file).map(({ name }) => name);
    const newest = await apk.candidates(context, versioned, options);
    // To name the newest version would pin it, and keep later upgrades out.
    const operands = targets.map(
      ({ name, version, file }) => file ?? (!version || version === newest.get(name) ? name : `${name}=${version}`),
    );
    await change(context, ['add', ...(versioned.length > 0 ? ['--upgrade'] : [])], operands, options);
    if (options.reinstall)
      await change(
        context,
        ['fix', '--reinstall'],
        targets.map(({ name }) => name),
        options,
      );
  },

  remove: (context, targets, purge, { env }) =>
    change(
      context,
      ['del', ...(purge ? ['--purge'] : [])],
      targets.map(({ name }) => name),
      { env },
    ),

  async upgrade(context, names, options) {
    if (options.downloadonly) throw new ExecutionError('apk cannot download a package without installing it');
    await change(context, ['upgrade'], names, options);
  },

  async setHeld(context, names, held) {
    const records = [...(await database.get(context))].filter(([name]) => names.includes(name));
    if (records.length === 0) return;
    await change(
      context,
      ['add'],
      records.map(([name, record]) => (held ? `${name}=${field(record, 'V')}` : name)),
      {},
    );
  },
};
