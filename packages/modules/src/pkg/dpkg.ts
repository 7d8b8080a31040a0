import { type Context, defineFact, ExecutionError, runChecked } from '@brine/sdk';
import type { Inventory, PackageManager, Versions } from './manager.ts';
import { dated, FIELD_END, RECORD_END, recordsOf, rowsOf } from './tool.ts';

interface Database extends Inventory {
  held: Set<string>;
  provided: Set<string>;
}

const format = (fields: readonly string[], between: string, end: string): string =>
  `--showformat=${fields.map((field) => `\${${field}}`).join(between)}${end}`;

const database = defineFact(async (context): Promise<Database> => {
  const columns = format(['Package', 'Architecture', 'Version', 'Status', 'Provides'], '\t', '\n');
  const rows = rowsOf(await runChecked(context, ['dpkg-query', '--show', columns, '*']));
  const native = rows.find(([name]) => name === 'dpkg')?.[1];
  const implied = new RegExp(`:(all|any|${native})?$`);
  const normalize = (name: string): string => name.replace(implied, '');
  const [installed, broken, leftOver] = [new Map(), new Map(), new Map()] as [Versions, Versions, Versions];
  const purgeDesired: Versions = new Map();
  const held = new Set<string>();
  const provided = new Set<string>();
  for (const [bare, architecture, version = '', status = '', provides = ''] of rows) {
    const name = normalize(`${bare}:${architecture}`);
    const [selection, , state = ''] = status.split(' ');
    if (selection === 'hold') held.add(name);
    if (state === 'installed' || state.startsWith('triggers-')) {
      installed.set(name, [version]);
      if (selection === 'purge') purgeDesired.set(name, [version]);
      for (const [, virtual] of provides.matchAll(/(?:^|, )([^ ,]+)/g)) {
        provided.add(normalize(`${virtual}:${architecture}`));
      }
    } else if (state !== 'not-installed') {
      (state === 'config-files' ? leftOver : broken).set(name, [version]);
    }
  }
  return { installed, broken, leftOver, purgeDesired, held, provided, normalize };
});

const DESCRIBED = {
  name: 'Package',
  arch: 'Architecture',
  packager: 'Maintainer',
  source: 'source:Package',
  version: 'Version',
  group: 'Section',
  vendor: 'Origin',
  url: 'Homepage',
  description: 'Description',
  written: 'db-fsys:Last-Modified',
};

/** Where a package is installed for two architectures, dpkg wants to be told which is meant. */
async function qualified(context: Context, name: string): Promise<string> {
  const { installed } = await database.get(context);
  if (![...installed.keys()].some((other) => other.startsWith(`${name}:`))) return name;
  return `${name}:${(await runChecked(context, ['dpkg', '--print-architecture'])).trim()}`;
}

/** The questions that dpkg's own database answers. */
export const dpkg = {
  inventory: (context) => database.get(context),
  holds: async (context) => (await database.get(context)).held,
  isProvided: async (context, name) => (await database.get(context)).provided.has(name),

  async readPackageFile(context, path) {
    const columns = format(['Package', 'Architecture', 'Version'], '\t', '\n');
    const [name, architecture, version = ''] =
      rowsOf(await runChecked(context, ['dpkg-deb', '--show', columns, '--', path]))[0] ?? [];
    return { name: (await database.get(context)).normalize(`${name}:${architecture}`), version };
  },

  async owner(context, path) {
    // Without the backslashes, a path such as /usr/bin/[ is a pattern.
    const literal = path.replace(/[*?[\\]/g, '\\$&');
    const { code, stdout, stderr } = await context.exec(['dpkg-query', '--search', '--', literal]);
    if (code > 1) throw new ExecutionError(`Cannot find the package of ${path}: ${stderr.toString().trim()}`);
    return /^(?!(?:local )?diversion )[^:,\n]+/m.exec(stdout.toString())?.[0];
  },

  async files(context, name) {
    const listing = await runChecked(context, ['dpkg-query', '--listfiles', '--', await qualified(context, name)]);
    return listing.split('\n').filter((line) => line.startsWith('/'));
  },

  async describe(context, names) {
    const { normalize } = await database.get(context);
    const columns = format(Object.values(DESCRIBED), FIELD_END, RECORD_END);
    const output = await runChecked(context, ['dpkg-query', '--show', columns, '--', ...names]);
    return recordsOf(output, Object.keys(DESCRIBED)).map(({ written, ...fields }) => [
      normalize(`${fields.name}:${fields.arch}`),
      { ...fields, ...(written && dated('install_date', Number(written))) },
    ]);
  },
} satisfies Partial<PackageManager>;
