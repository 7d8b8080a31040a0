import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { Dict } from '@brine/value';
import { BIN } from '../support/commands.ts';
import { connectAdmin, times } from './fleet.ts';
import { memoryOf } from './measure.ts';
import { Site } from './site.ts';
import { range, timeWarmRun, writeTree } from './tree.ts';

const JOBS_AT_ONCE = 20;

export type Row = [what: string, figure: string, goal: string];

function withOneMinion(work: (site: Site) => Promise<Row[]>): Promise<Row[]> {
  return Site.with(BIN, async (site) => {
    writeTree(site);
    site.startMaster();
    await site.startMinions(['web0']);
    return work(site);
  });
}

export const bigTreeRows = (files: number, runs: number): Promise<Row[]> =>
  withOneMinion(async (site) => {
    await timeWarmRun(site, 'web0', 500, runs);
    const smallMs = await timeWarmRun(site, 'web0', 500, runs);
    for (const index of range(files)) site.write({ [`states/bulk/${index % 500}/${index}.txt`]: `${index}\n` });
    const bigMs = await timeWarmRun(site, 'web0', 500, runs);
    return [[`Warm run beside ${files} files`, `${bigMs.toFixed(0)} ms, ${times(bigMs, smallMs)}`, '1.5 times']];
  });

export const manyJobsRows = (jobs: number): Promise<Row[]> =>
  withOneMinion(async (site) => {
    const calls = [{ fun: 'test.ping', args: [], kwargs: new Dict() }];
    const job = { target: 'web0', targetType: 'glob', calls, graceSeconds: 60, watch: true };
    const runJobs = async (count: number): Promise<void> => {
      for (const _ of range(count)) {
        const ends = new EventEmitter();
        const ended = once(ends, 'end');
        const { master, socket } = await connectAdmin(site, (_method, { reports = [] }) => {
          for (const report of reports) if (!/queued|delivered|running/.test(report.state)) ends.emit('end', report);
        });
        await master.ask('job.submit', job);
        const [{ state, retcode }] = await ended;
        assert.deepEqual([state, retcode], ['returned', 0]);
        socket.destroy();
      }
    };
    const samples = { master: [], minion: [] };
    for (const _ of range(5)) {
      await Promise.all(range(JOBS_AT_ONCE).map(() => runJobs(Math.ceil(jobs / 5 / JOBS_AT_ONCE))));
      samples.master.push(memoryOf(site.master.child.pid).toFixed(0));
      samples.minion.push(memoryOf(site.minions.get('web0').child.pid).toFixed(0));
    }
    return Object.entries(samples).map(([name, sizes]) => [
      `Memory of the ${name} after each fifth of ${jobs} jobs`,
      `${sizes.join(', ')} MiB`,
      'levels off',
    ]);
  });
