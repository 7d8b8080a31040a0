// The pages under docs/reference are this file's snapshots. `npm run docs` writes them anew.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { IGNORED_OPTIONS, MASTER_OPTIONS, MINION_OPTIONS, type Option, REFUSED_OPTIONS } from '@brine/config';
import { repr } from '@brine/value';
import { expect, test } from 'vitest';
import { wheelFunctions } from '../apps/master/src/automation/wheel/run.ts';
import { SALT_NAMES } from '../packages/extensions/src/salt-names.ts';
import { functions, states } from '../packages/modules/src/catalog.ts';
import { functionDoc, stateDoc } from '../packages/modules/src/sys/docs.ts';
import { REPOSITORY } from './support/commands.ts';
import { Fleet } from './support/fleet.ts';
import { TRIED } from './support/salt-pythons.ts';

const FOLDER = join(REPOSITORY, 'docs/reference');
const NOTE = '<!-- Generated from the declarations by `npm run docs`. -->';

interface Subject {
  name: string;
  doc?: string;
  members: [name: string, text: string][];
}

const page = (title: string, ...blocks: string[]) =>
  `${[NOTE, `# ${title}`, ...blocks].filter(Boolean).join('\n\n')}\n`;
const code = (text: string) => `\`${text}\``;
const row = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
const table = (head: string[], rows: string[][]) =>
  [row(head), `|${'---|'.repeat(head.length)}`, ...rows.map(row)].join('\n');
const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);
/** Outside code spans and indented examples, Markdown would take `*args` for emphasis and `<name>` for a tag. */
const escaped = (text: string) =>
  text.replace(/^ {4}.+|`[^`\n]*`|[*<]/gm, (found) => (found.length > 1 ? found : `\\${found}`));

async function subjectsOf(registry, write): Promise<Subject[]> {
  const subjects = [];
  for (const name of registry.moduleNames()) {
    const module = await registry.module(name);
    const members = Object.entries(module.functions).map(([key, declared]) => [
      `${name}.${key}`,
      write(`${name}.${key}`, declared),
    ]);
    subjects.push({ name, doc: module.doc, members });
  }
  return subjects;
}

async function runnerSubjects(): Promise<Subject[]> {
  const members = Object.entries<string>(await (await Fleet.start()).runner('doc.runner'));
  const names = new Set(members.map(([name]) => name.split('.')[0]));
  return [...names].sort().map((name) => ({ name, members: members.filter(([full]) => full.startsWith(`${name}.`)) }));
}

function optionsPage(): string {
  const rows = (options: [string, Option][]) =>
    table(
      ['Option', 'Takes', 'Default', 'Meaning'],
      options
        .sort(byName)
        .map(([name, { expects, default: usual, doc }]) => [
          code(name),
          expects,
          usual === undefined ? '' : code(repr(usual)),
          escaped(doc),
        ]),
    );
  const isShared = ([name]: [string, Option]) =>
    JSON.stringify(MASTER_OPTIONS[name]) === JSON.stringify(MINION_OPTIONS[name]);
  const own = (options) => Object.entries<Option>(options).filter((entry) => !isShared(entry));
  return page(
    'Options',
    'See [Configuration](../configuration.md) for the files that hold them.',
    '## Master',
    rows(own(MASTER_OPTIONS)),
    '## Minion',
    rows(own(MINION_OPTIONS)),
    '## Both',
    rows(Object.entries<Option>(MASTER_OPTIONS).filter(isShared)),
    "## Salt's options that stop start-up",
    'Brine does not honour these, and to run without the restriction would be unsafe.',
    table(
      ['Option', 'Side', 'In Salt it would'],
      Object.entries(REFUSED_OPTIONS).map(([name, { side = 'both', would }]) => [code(name), side, would]),
    ),
    "## Salt's options that have no effect",
    'Those that are set are named once in the log. An option in the tables above is honoured on its own side.',
    table(
      ['Because', 'Options'],
      Object.entries(IGNORED_OPTIONS).map(([reason, globs]) => [reason, globs.map(code).join(', ')]),
    ),
  );
}

const ABSENT = { engine: "Absent: a part of Salt's engine", system: 'Absent: not for Linux' };

async function saltModulesTable(kind: 'modules' | 'states', registry): Promise<string> {
  const rows = [];
  for (const [name, { functions = '', absent }] of Object.entries(SALT_NAMES[kind])) {
    const native = await registry.module(name);
    if (native) {
      const called = functions.split(' ').filter((member) => !/^(mod_(aggregate|beacon|init|watch))?$/.test(member));
      const lacking = called.filter((member) => !Object.hasOwn(native.functions, member));
      rows.push([`[${name}](${kind}/${name}.md)`, 'Native', lacking.map(code).join(', ')]);
    } else {
      const library = `Through Salt's library, ${TRIED[kind].includes(name) ? 'tried' : 'not tried'}`;
      rows.push([code(name), absent ? ABSENT[absent] : library, '']);
    }
  }
  return table(['Module', 'In Brine', "Salt's functions that are not native"], rows);
}

const saltModulesPage = async () =>
  page(
    "Salt's modules",
    "Each module of Salt 3006 and 3007. What is not native needs [`salt_python`](../salt-library.md). The last column counts the functions of all of Salt's providers, for any system.",
    '## State modules',
    await saltModulesTable('states', states),
    '## Execution modules',
    await saltModulesTable('modules', functions),
  );

test('the reference pages say what the declarations say', async () => {
  const runners = await runnerSubjects();
  const kinds: [folder: string, title: string, lookUp: string, subjects: Subject[]][] = [
    ['modules', 'Execution modules', 'salt-call sys.doc NAME', await subjectsOf(functions, functionDoc)],
    ['states', 'State modules', 'salt-call sys.state_doc NAME', await subjectsOf(states, stateDoc)],
    ['runners', 'Runners', 'salt-run -d NAME', runners],
  ];
  const pages = new Map([
    ['options.md', optionsPage()],
    ['salt-modules.md', await saltModulesPage()],
  ]);
  const index = [
    '[Options](options.md) lists the configuration options.',
    "[Salt's modules](salt-modules.md) says which are native.",
  ];
  for (const [folder, title, lookUp, subjects] of kinds) {
    const rows = subjects.map(({ name, doc, members }) => {
      const sections = members.sort(byName).map(([member, text]) => `## ${member}\n\n${escaped(text)}`);
      pages.set(`${folder}/${name}.md`, page(`${title}: ${name}`, doc && escaped(doc), ...sections));
      const summary = doc ? escaped(doc.split('\n')[0]) : members.map(([member]) => code(member)).join(', ');
      return [`[${name}](${folder}/${name}.md)`, String(members.length), summary];
    });
    index.push(`## ${title}`, `${code(lookUp)} shows the same text.`, table(['Name', 'Functions', 'Subject'], rows));
  }
  pages.set('README.md', page('Reference', ...index));

  for (const [path, text] of pages)
    await expect.soft(text, 'Run: npm run docs').toMatchFileSnapshot(join(FOLDER, path));
  // `brine check` cannot import the master, so it is told the names.
  const names = {
    runners: runners.flatMap(({ members }) => members.map(([name]) => name)),
    wheel: Object.keys(wheelFunctions({})).sort(),
  };
  await expect
    .soft(`${JSON.stringify(names, null, 2)}\n`, 'Run: npm run docs')
    .toMatchFileSnapshot(join(REPOSITORY, 'apps/cli/src/check/master-names.json'));
  const written = readdirSync(FOLDER, { recursive: true }).filter((path) => path.endsWith('.md'));
  expect(
    written.filter((path) => !pages.has(path)),
    'Pages of modules that are gone',
  ).toEqual([]);
});
