import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { writeFiles } from '../support/commands.ts';
import { copyChecked, editFiles, hashFile, replaceFiles } from './floors.ts';
import { range } from './tree.ts';
import { apply, emptyOut, loop, MINION, type Scene, type StateRun, shell, type Workload } from './workload.ts';

const MIB = 2 ** 20;
const pathsIn = ({ out }: Scene, count: number): string[] => range(count).map((n) => `${out}/${n}.conf`);

/** Before each run, the files hold this. */
const filling = (count: number, content: string) => (scene: Scene) => {
  for (const path of pathsIn(scene, count)) writeFileSync(path, content);
};

const lastHolds = (count: number, pattern: RegExp) => (scene: Scene) =>
  assert.match(readFileSync(pathsIn(scene, count).at(-1), 'utf8'), pattern);

const holdsFiles = (count: number) => (scene: Scene) =>
  assert.equal(readdirSync(scene.out, { recursive: true }).filter((name) => name.endsWith('.conf')).length, count);

const managed = (count: number, before: Workload['before']): StateRun => ({
  sls: loop(count, `@OUT@/{{ n }}.conf: {file.managed: [{contents: 'port = {{ n }}'}, {mode: '0644'}]}`),
  states: count,
  changed: count,
  before,
  check: lastHolds(count, /^port = \d+\n$/),
  floor: (scene) => replaceFiles(pathsIn(scene, count), 'port = 1\n'),
});

/** In folders of 100. */
const manyFiles = (count: number): Record<string, string> =>
  Object.fromEntries(range(count).map((n) => [`many/${Math.floor(n / 100)}/${n}.conf`, `value = ${n}\n`.repeat(40)]));

const recurse = (count: number): StateRun => ({
  sls: '@OUT@: {file.recurse: [{source: salt://many}]}',
  files: manyFiles(count),
  states: 1,
  check: holdsFiles(count),
});

const large = (size: number): StateRun => ({
  sls: '@OUT@/large: {file.managed: [{source: salt://large}]}',
  states: 1,
  prepare: ({ tree, out }) => shell(`head -c ${size} /dev/urandom | tee ${out}/large >large`, tree),
  check: ({ out }) => assert.equal(statSync(`${out}/large`).size, size),
});

const archive = (count: number, name: string, pack: string): StateRun => ({
  sls: `@OUT@: {archive.extracted: [{source: salt://${name}}]}`,
  states: 1,
  prepare({ tree }) {
    writeFiles(tree, manyFiles(count));
    shell(`${pack} ${name} many; rm -r many`, tree);
  },
  check: holdsFiles(count),
});

const untar = ({ tree, out }: Scene): void => void shell(`tar -xzf ${tree}/many.tar.gz`, out);
const anew = { changed: 1, before: emptyOut };

const EDITS = `
replace{{ n }}: {file.replace: [{name: @OUT@/{{ n }}.conf}, {pattern: '^port = .*'}, {repl: port = 81}, {backup: false}]}
append{{ n }}: {file.append: [{name: @OUT@/{{ n }}.conf}, {text: last = 1}]}
block{{ n }}: {file.blockreplace: [{name: @OUT@/{{ n }}.conf}, {content: inner}, {append_if_not_found: true}, {backup: false}]}`;
const UNEDITED = `${'# A comment\n'.repeat(100)}port = 80\n`;

async function copyToMinion({ site, tree, out }: Scene): Promise<number> {
  const { ms } = await site.printed('salt-cp', 'master', MINION, `${tree}/copied`, `${out}/copied`);
  assert.equal(readFileSync(`${out}/copied`, 'utf8'), readFileSync(`${tree}/copied`, 'utf8'));
  return ms;
}

export const FILES: Workload[] = [
  apply('write-1', 'local', managed(1, emptyOut)),
  apply('write-1000', 'local', managed(1000, emptyOut)),
  apply('rewrite-300', 'local', managed(300, filling(300, 'old\n'))),
  apply('rewrite-10-paused', 'salt', { ...managed(10, filling(10, 'old\n')), paused: true }),
  apply('edit-300', 'local', {
    sls: loop(100, EDITS),
    states: 300,
    changed: 300,
    before: filling(100, UNEDITED),
    check: lastHolds(100, /port = 81\nlast = 1\n.*\ninner\n/),
    floor: (scene) =>
      editFiles(
        range(3).flatMap(() => pathsIn(scene, 100)),
        'last = 1\n',
      ),
  }),
  apply('edit-300-unchanged', 'local', {
    sls: loop(100, EDITS),
    states: 300,
    prepare: filling(100, UNEDITED),
    floor(scene) {
      for (const path of range(3).flatMap(() => pathsIn(scene, 100))) readFileSync(path);
    },
  }),
  apply('folders-and-links', 'local', {
    sls: loop(300, '@OUT@/{{ n }}: {file.directory: [{mode: 750}]}\n@OUT@/{{ n }}/l: {file.symlink: [{target: ..}]}'),
    states: 600,
    changed: 600,
    before: emptyOut,
    floor({ out }) {
      for (const n of range(300)) {
        mkdirSync(`${out}/${n}`, 0o750);
        symlinkSync('..', `${out}/${n}/l`);
      }
    },
  }),
  apply('recurse-500', 'salt', {
    ...recurse(500),
    ...anew,
    floor: (scene) => replaceFiles(pathsIn(scene, 500), 'value = 1\n'.repeat(40)),
  }),
  apply('recurse-500-unchanged', 'salt', recurse(500)),
  apply('recurse-2000-local-unchanged', 'local', recurse(2000)),
  apply('large-unchanged', 'local', large(300 * MIB)),
  apply('large-touched', 'local', {
    ...large(300 * MIB),
    before: ({ out }) => shell('touch large', out),
    floor: ({ out }) => hashFile(`${out}/large`),
  }),
  apply('large-from-master', 'salt', {
    ...large(100 * MIB),
    changed: 1,
    before(scene) {
      emptyOut(scene);
      shell(`printf %8d ${scene.round} | dd of=large conv=notrunc status=none`, scene.tree);
    },
    floor: ({ tree, out }) => copyChecked(`${tree}/large`, `${out}/large`),
  }),
  apply('extract-5000', 'local', { ...archive(5000, 'many.tar.gz', 'tar -czf'), ...anew, floor: untar }),
  apply('extract-5000-unchanged', 'local', archive(5000, 'many.tar.gz', 'tar -czf')),
  apply('extract-zip-1000', 'local', {
    ...archive(1000, 'many.zip', 'python3 -m zipfile -c'),
    ...anew,
    floor: ({ out }) => writeFiles(out, manyFiles(1000)),
  }),
  {
    name: 'salt-cp',
    site: 'single',
    files: { copied: 'A line\n'.repeat(5000) },
    before: emptyOut,
    measure: copyToMinion,
  },
];
