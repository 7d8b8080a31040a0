// What keeping old contents costs. Runs with and without it take turns, since the machine's own pace varies by more.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { BIN } from '../support/commands.ts';
import { median } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { range } from './tree.ts';
import { checkStates, loop } from './workload.ts';

const FILES = 300;
const LARGE_BYTES = 10 * 2 ** 20;
const PAIRS_PER_RUN = 5;
/** The files that a run finds, and how many states it has. */
const SMALL = { files: FILES, content: Buffer.from('old = 1\n'.repeat(20)), states: FILES };

export const undoRows = (runs: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    const out = site.path('out');
    site.write({
      'states/files.sls': loop(FILES, `${out}/{{ n }}: {file.managed: [{contents: 'port = {{ n }}'}]}`),
      'states/folders.sls': loop(FILES, `${out}/folder{{ n }}: file.directory`),
      'states/large.sls': `${out}/0: {file.managed: [{source: salt://large}]}`,
      'states/large': '\x01'.repeat(LARGE_BYTES),
      'states/absent.sls': `${out}: file.absent`,
    });
    site.startMaster();
    await site.startMinions(['with']);
    await site.startMinions(['without'], site.ports, { undo_max_bytes: 0 });
    const commands = {
      salt: (id: string, sls: string) => site.timed('salt', 'master', '--timeout=300', id, 'state.apply', sls),
      'salt-call': (id: string, sls: string) =>
        site.timed('salt-call', id, '--local', `--file-root=${site.path('states')}`, 'state.apply', sls),
    };

    async function row(what: string, command: keyof typeof commands, sls: string, start = SMALL): Promise<Row> {
      const ratios = [];
      for (const round of range(1 + PAIRS_PER_RUN * runs)) {
        const times = {};
        for (const id of round % 2 ? ['with', 'without'] : ['without', 'with']) {
          rmSync(out, { recursive: true, force: true });
          mkdirSync(out);
          for (const n of range(start.files)) writeFileSync(`${out}/${n}`, start.content);
          const { ms, result } = await commands[command](id, sls);
          checkStates(Object.values(result)[0], start.states, start.states);
          times[id] = ms;
        }
        if (round > 0) ratios.push(times.with / times.without);
      }
      return [`${what}, through ${command}`, `${((median(ratios) - 1) * 100).toFixed(0)}% longer`, '10%'];
    }

    return [
      await row(`Replacing ${FILES} files`, 'salt', 'files'),
      await row(`Replacing ${FILES} files`, 'salt-call', 'files'),
      await row(`Making ${FILES} folders`, 'salt-call', 'folders'),
      await row(`Deleting a folder of ${10 * FILES} files`, 'salt-call', 'absent', {
        ...SMALL,
        files: 10 * FILES,
        states: 1,
      }),
      await row('Replacing a file of 10 MiB', 'salt-call', 'large', {
        files: 1,
        states: 1,
        content: Buffer.alloc(LARGE_BYTES),
      }),
    ];
  });
