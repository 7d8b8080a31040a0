import { machine } from 'node:os';
import { defineFact, ExecutionError, runChecked } from '@brine/sdk';
import { str } from '@brine/value';
import type { Inventory, PackageManager } from './manager.ts';
import { dated, FIELD_END, RECORD_END, recordsOf, rowsOf } from './tool.ts';
import { collectVersions, rpmVersions } from './versions.ts';

/** A row that both rpm and dnf can print, and `identify` reads. */
export const IDENTITY = '%{name}.%{arch}\t%{epoch}:%{version}-%{release}\n';

const ARCHITECTURE = /\.(x86_64(?:_v2)?|i[3-6]86|aarch64|armv7hl|ppc64le|s390x?|riscv64|noarch)$/;

/** The second part has the dot, or is empty. */
export const splitArchitecture = (name: string): [string, string] => [
  name.replace(ARCHITECTURE, ''),
  ARCHITECTURE.exec(name)?.[0] ?? '',
];

export function identify(normalize: Inventory['normalize'], [name = '', version = '']: string[]): [string, string] {
  return [normalize(name), version.replace(/^(0|\(none\)):/, '')];
}

const database = defineFact(async (context): Promise<Inventory> => {
  const native = str(context.grains.get('cpuarch') ?? machine());
  // AlmaLinux builds all of its packages a second time, as x86_64_v2, for older processors.
  const implied = ['.noarch', `.${native}`, `.${native}_v2`];
  const normalize = (name: string): string =>
    implied.some((suffix) => name.endsWith(suffix)) ? name.slice(0, name.lastIndexOf('.')) : name;
  const rows = rowsOf(await runChecked(context, ['rpm', '--query', '--all', '--queryformat', IDENTITY]));
  // Signing keys are listed too, with no architecture.
  const pairs = rows.filter(([name]) => !name?.endsWith('.(none)')).map((row) => identify(normalize, row));
  const installed = collectVersions(pairs, rpmVersions);
  return { installed, broken: new Map(), leftOver: new Map(), purgeDesired: new Map(), normalize };
});

const DESCRIBED = {
  name: 'name',
  epoch: 'epoch',
  version: 'version',
  release: 'release',
  arch: 'arch',
  vendor: 'vendor',
  packager: 'packager',
  group: 'group',
  license: 'license',
  size: 'size',
  url: 'url',
  build_host: 'buildhost',
  source_rpm: 'sourcerpm',
  summary: 'summary',
  description: 'description',
  built: 'buildtime',
  written: 'installtime',
};

/** The questions that rpm's own database answers. */
export const rpm = {
  inventory: (context) => database.get(context),
  isProvided: async (context, name) => (await context.exec(['rpm', '--query', '--whatprovides', name])).code === 0,

  async readPackageFile(context, path) {
    const query = ['rpm', '--query', '--package', '--nosignature', '--nomanifest', '--queryformat', IDENTITY];
    const [row = []] = rowsOf(await runChecked(context, [...query, '--', path]));
    const [name, version] = identify((await database.get(context)).normalize, row);
    return { name, version };
  },

  async owner(context, path) {
    const { code, stdout, stderr } = await context.exec(['rpm', '-qf', '--queryformat', '%{name}\n', '--', path]);
    if (code === 0) return stdout.toString().split('\n')[0];
    if (/not owned by|No such file/.test(`${stdout}${stderr}`)) return undefined;
    throw new ExecutionError(`Cannot find the package of ${path}: ${stderr.toString().trim()}`);
  },

  async files(context, name) {
    const listing = await runChecked(context, ['rpm', '--query', '--list', '--', name]);
    return listing.split('\n').filter((line) => line.startsWith('/'));
  },

  async describe(context, names) {
    const { normalize } = await database.get(context);
    const columns = Object.values(DESCRIBED).map((tag) => `%{${tag}}`);
    const query = ['rpm', '--query', '--queryformat', columns.join(FIELD_END) + RECORD_END];
    const output = await runChecked(context, [...query, '--', ...names]);
    return recordsOf(output, Object.keys(DESCRIBED)).map(({ name, built, written, ...fields }) => [
      normalize(`${name}.${fields.arch}`),
      { ...fields, ...dated('build_date', Number(built)), ...dated('install_date', Number(written)) },
    ]);
  },
} satisfies Partial<PackageManager>;
