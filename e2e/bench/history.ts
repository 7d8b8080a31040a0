import assert from 'node:assert/strict';
import { commitInParts, type Records, type Write } from '@brine/cache';
import { BIN } from '../support/commands.ts';
import { medianOf } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { acceptedKeys, BODIES, closedJob, drifting, PATH, startOnHistory } from './stored-jobs.ts';
import { range } from './tree.ts';

const MINIONS = 1000;
const IDS = range(MINIONS).map((index) => `web${index}`);

/** Of each 50,000 results, 45 jobs ping the fleet, 4 are its highstate, and each minion runs a scheduled one. */
const KINDS = [...Array(45).fill('ping'), ...Array(4).fill('highstate'), 'scheduled'];

/** Only the oldest highstate changes the file. */
async function fill(records: Records, results: number): Promise<void> {
  let at = Date.now() - 3_600_000;
  const job = (fun: string, user: string, ids: string[], bodyOf: (id: string) => Uint8Array): Write[] =>
    closedJob(records, { at: ++at, fun, user, ids, bodyOf });
  const write = (writes: Write[]) => commitInParts(records.store, writes);
  await write(acceptedKeys(records, IDS));
  await write(job('state.apply', 'ann', IDS, () => BODIES.changed));
  for (const index of range(Math.ceil(results / MINIONS))) {
    const kind = KINDS[index % KINDS.length];
    if (kind === 'ping') await write(job('test.ping', 'root', IDS, () => BODIES.ping));
    else if (kind === 'highstate') await write(job('state.apply', 'root', IDS, drifting));
    else await write(IDS.flatMap((id) => job('state.apply', `${id}:root`, [id], drifting)));
  }
}

export const historyRows = (results: number, runs: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    const indexMs = await startOnHistory(site, (records) => fill(records, results));
    const rows: Row[] = [[`Indexing ${results} stored results`, `${(indexMs / 1000).toFixed(0)} s`, '']];

    async function time(words: string, check: (answer) => unknown, expected: number): Promise<void> {
      const ms = await medianOf(runs, async () => {
        const began = performance.now();
        const { stdout, stderr } = await site.spawn('salt-run', 'master', '--out=json', ...words.split(' ')).done;
        const took = performance.now() - began;
        assert.equal(check(JSON.parse(stdout)), expected, stderr);
        return took;
      });
      rows.push([words, `${ms.toFixed(0)} ms`, '1 s']);
    }
    const count = (found) => found.length;
    await time(`history.search minion=web1 path=${PATH}`, count, 1);
    await time('history.search user=ann function=state.*', count, 50);
    await time('history.search minion=web7', count, 50);
    await time('history.search minion=nobody', count, 0);
    await time('history.search state=s0 user=root', count, 0);
    await time('drift.report', ({ summary }) => summary.drifted, MINIONS / 10);
    return rows;
  });
