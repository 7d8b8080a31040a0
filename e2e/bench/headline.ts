import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, memoryOf } from './measure.ts';
import type { Site } from './site.ts';
import { slowPort } from './slow-link.ts';
import { teamPillar, timeHighstate } from './tree.ts';
import { call, type Scene, shell, type Workload } from './workload.ts';

const ROUND_TRIP_MS = 180;

async function onAll(site: Site, expected: unknown, ...words: string[]): Promise<number> {
  const { ms, result } = await site.timed('salt', 'master', '--timeout=120', '*', ...words);
  assert.deepEqual(result, Object.fromEntries(Array.from(site.minions.keys(), (id) => [id, expected])));
  return ms;
}

async function refreshPillar({ site, round }: Scene): Promise<number> {
  site.write({ 'pillar/team0.sls': teamPillar(0, `/bin/sh${round}`) });
  const ms = await onAll(site, true, 'saltutil.refresh_pillar', 'wait=True');
  await onAll(site, `/bin/sh${round}`, 'pillar.get', 'team0:user0:shell');
  return ms;
}

async function printLargeOutput({ site }: Scene): Promise<number> {
  const ids = [...site.minions.keys()].slice(0, 5);
  const { ms, stdout } = await site.printed(
    'salt',
    'master',
    '--timeout=120',
    '-L',
    ids.join(),
    'cmd.run',
    'seq 140000',
  );
  assert.equal(stdout.match(/^ +\d+$/gm)?.length, ids.length * 140_000);
  return ms;
}

async function inBatches({ site }: Scene): Promise<number> {
  const { ms, stdout } = await site.printed('salt', 'master', '--batch=5', '--out=txt', '*', 'cmd.run', 'uname');
  assert.equal(stdout.match(/: Linux$/gm)?.length, site.minions.size);
  return ms;
}

async function minionMemory({ site }: Scene): Promise<number> {
  await site.becomeIdle();
  return median(Array.from(site.minions.values(), ({ child }) => memoryOf(child.pid)));
}

async function masterMemory({ site }: Scene): Promise<number> {
  await site.becomeIdle();
  return memoryOf(site.master.child.pid);
}

async function overSlowLink({ site, round }: Scene): Promise<number> {
  if (round === 0) {
    const ports = {
      ret: await slowPort(site.ports.ret, ROUND_TRIP_MS),
      publish: await slowPort(site.ports.publish, ROUND_TRIP_MS),
    };
    await site.startMinions(['far'], ports);
  }
  return timeHighstate(site, 'far', 50, round);
}

/** Runs a command that many times, on all cores. */
const onAllCores = (count: number, command: string, cwd: string): void =>
  void shell(`seq ${count} | xargs -P ${availableParallelism()} -I @ sh -c '${command}' >/dev/null`, cwd);

const unameForEach = ({ site, out }: Scene): void => onAllCores(site.minions.size, 'uname', out);

const fleet = (
  name: string,
  goal: number,
  measure: Workload['measure'],
  details: Partial<Workload> = {},
): Workload => ({
  name,
  site: 'fleet',
  goal,
  measure,
  ...details,
});

const andPaused = (workload: Workload): Workload[] => [
  workload,
  { ...workload, name: `${workload.name}-paused`, paused: true },
];

/** In the order in which they run. Memory is read after the everyday jobs, and the last adds a minion. */
export const HEADLINE: Workload[] = [
  call('local-ping', 'local', ['test.ping'], (value) => assert.equal(value, true), { goal: 8 }),
  ...andPaused(fleet('ping', 20, ({ site }) => onAll(site, true, 'test.ping'))),
  ...andPaused(fleet('cmd-run', 14, ({ site }) => onAll(site, 'Linux', 'cmd.run', 'uname'), { floor: unameForEach })),
  ...andPaused(fleet('states', 25, ({ site, round }) => timeHighstate(site, 'web0', 500, round))),
  fleet('refresh-pillar', 20, refreshPillar),
  fleet('minion-memory', 5, minionMemory, { unit: 'MiB', once: true }),
  fleet('master-memory', 5, masterMemory, { unit: 'MiB', once: true }),
  fleet('large-output', 5, printLargeOutput, { floor: ({ out }) => onAllCores(5, 'seq 140000 >@ && sync @', out) }),
  fleet('batch', 5, inBatches, { floor: unameForEach }),
  fleet('slow-link', 90, overSlowLink, { floor: () => sleep(ROUND_TRIP_MS) }),
];
