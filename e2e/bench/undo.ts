// What keeping old contents costs. Runs with and without it take turns, since the machine's own pace varies by more.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { unlessMissingSync } from '@brine/runtime';
import { BIN } from '../support/commands.ts';
import { median, until } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { range } from './tree.ts';
import { checkStates, loop } from './workload.ts';

const FILES = 300;
const LARGE_BYTES = 10 * 2 ** 20;
const PAIRS_PER_RUN = 5;
const SMALL = Buffer.from('old = 1\n'.repeat(20));
const LARGE = Buffer.alloc(LARGE_BYTES, 'a line of a large file\n')
  .fill('old\n', LARGE_BYTES - 4)
  .fill('first', 0, 5);

interface Run {
  what: string;
  sls: (out: string) => string;
  /** How many files it finds, what each holds, and how many states it has. */
  files: number;
  content?: Buffer;
  states?: number;
}

const RUNS: Run[] = [
  { what: 'Replacing one small file', sls: (out) => `${out}/0: {file.managed: [contents: new]}`, files: 1 },
  {
    what: `Replacing ${FILES} small files`,
    sls: (out) => loop(FILES, `${out}/{{ n }}: {file.managed: [{contents: 'port = {{ n }}'}]}`),
    files: FILES,
    states: FILES,
  },
  {
    what: `Making ${FILES} folders`,
    sls: (out) => loop(FILES, `${out}/folder{{ n }}: file.directory`),
    files: 0,
    states: FILES,
  },
  {
    what: 'Making them with a mode',
    sls: (out) => loop(FILES, `${out}/folder{{ n }}: {file.directory: [mode: 750]}`),
    files: 0,
    states: FILES,
  },
  {
    what: 'Replacing a file of 10 MiB',
    sls: (out) => `${out}/0: {file.managed: [source: salt://large]}`,
    files: 1,
    content: LARGE,
  },
  {
    what: 'Editing a line of such a file',
    sls: (out) => `${out}/0: {file.replace: [pattern: old, repl: new, backup: false]}`,
    files: 1,
    content: LARGE,
  },
  {
    what: 'Editing its first line and its last',
    sls: (out) => `${out}/0: {file.replace: [pattern: 'first|old', repl: new, backup: false]}`,
    files: 1,
    content: LARGE,
  },
  {
    what: 'Editing each of its lines',
    sls: (out) => `${out}/0: {file.replace: [pattern: large, repl: big, backup: false, show_changes: false]}`,
    files: 1,
    content: LARGE,
  },
  {
    what: 'Appending to it',
    sls: (out) => `${out}/0: {file.append: [text: new]}`,
    files: 1,
    content: LARGE,
  },
  { what: 'Deleting a folder of 8 such files', sls: (out) => `${out}: file.absent`, files: 8, content: LARGE },
  { what: `Deleting a folder of ${10 * FILES} small files`, sls: (out) => `${out}: file.absent`, files: 10 * FILES },
  { what: 'Moving that folder', sls: (out) => `${out}-moved: {file.rename: [source: ${out}]}`, files: 10 * FILES },
  {
    what: 'Changing the mode of all in it',
    sls: (out) => `${out}: {file.directory: [dir_mode: 700, file_mode: 600, recurse: [mode]]}`,
    files: 10 * FILES,
  },
];

export const undoRows = (runs: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    const out = site.path('out');
    site.write({
      ...Object.fromEntries(RUNS.map(({ sls }, index) => [`states/run${index}.sls`, sls(out)])),
      'states/large': '\x01'.repeat(LARGE_BYTES),
    });
    site.startMaster();
    await site.startMinions(['with']);
    await site.startMinions(['without'], site.ports, { undo_max_bytes: 0 });
    const commands = {
      salt: (id: string, sls: string) => site.timed('salt', 'master', '--timeout=300', id, 'state.apply', sls),
      'salt-call': (id: string, sls: string) =>
        site.timed('salt-call', id, '--local', `--file-root=${site.path('states')}`, 'state.apply', sls),
    };
    const aside = site.path('with/var/lib/salt/minion/undo-1/aside');

    async function prepare({ files, content = SMALL }: Run): Promise<void> {
      // The sealer of one run must not slow the other of its pair.
      await until('the sealer', () => !unlessMissingSync(() => readdirSync(aside))?.length, 60_000, 10);
      for (const path of [out, `${out}-moved`]) rmSync(path, { recursive: true, force: true });
      mkdirSync(out);
      for (const n of range(files)) writeFileSync(`${out}/${n}`, content);
      // Old files are on the disk.
      execFileSync('sync', ['--file-system', out]);
    }

    async function row(run: Run, command: keyof typeof commands): Promise<Row> {
      const pairs = [];
      for (const round of range(1 + PAIRS_PER_RUN * runs)) {
        const times = {};
        for (const id of round % 2 ? ['with', 'without'] : ['without', 'with']) {
          await prepare(run);
          const { ms, result } = await commands[command](id, `run${RUNS.indexOf(run)}`);
          checkStates(Object.values(result)[0], run.states ?? 1, run.states ?? 1);
          times[id] = ms;
        }
        if (round > 0) pairs.push(times);
      }
      const share = median(pairs.map((times) => times.with / times.without)) - 1;
      const without = median(pairs.map((times) => times.without));
      return [
        `${run.what}, through ${command}`,
        `${(share * 100).toFixed(0)}% longer than ${without.toFixed(0)} ms`,
        '10%',
      ];
    }

    const rows: Row[] = [];
    for (const run of RUNS) rows.push(await row(run, 'salt'), await row(run, 'salt-call'));
    return rows;
  });
