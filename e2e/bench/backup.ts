import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { pack } from '@brine/value/codec';
import { BIN, Running } from '../support/commands.ts';
import { milliseconds, peakMemoryOf, until } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { closedJob, startOnHistory } from './stored-jobs.ts';
import { range } from './tree.ts';

const MIB = 2 ** 20;
const IDS = range(8).map((index) => `web${index}`);

async function watch(site: Site, command: string, ...args: string[]): Promise<string> {
  const run = new Running([join(BIN, 'brine'), command, '-c', site.path('master'), ...args], { cwd: site.root });
  let peak = 0;
  const hasEnded = (): boolean => {
    peak = Math.max(peak, peakMemoryOf(run.child.pid));
    return !run.alive;
  };
  const ms = await milliseconds(() => until(`the ${command}`, hasEnded, 600_000, 10));
  assert.equal((await run.done).code, 0, run.stderr);
  return `${(ms / 1000).toFixed(1)} s, ${peak.toFixed(0)} MiB at its peak`;
}

const rowsFor = (mebibytes: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    const bodyOf = (): Uint8Array => pack(randomBytes(MIB / IDS.length));
    await startOnHistory(site, async (records) => {
      const first = Date.now() - 3_600_000;
      for (const job of range(mebibytes))
        await records.store.commit(
          closedJob(records, { at: first + job, fun: 'cmd.run', user: 'root', ids: IDS, bodyOf }),
        );
    });
    const file = site.path('master.brine');
    const backup = await watch(site, 'backup', file);
    assert(statSync(file).size > mebibytes * MIB);
    await site.master.kill();
    return [
      [`brine backup of ${mebibytes} MiB of results`, backup, 'flat'],
      ['brine restore of that', await watch(site, 'restore', '--force', file), 'flat'],
    ];
  });

export const backupRows = async (): Promise<Row[]> => [...(await rowsFor(100)), ...(await rowsFor(1000))];
