import { rmSync } from 'node:fs';
import { dict } from '@brine/value';
import { pack } from '@brine/value/codec';
import { expect, onTestFinished, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { onlineRawMinion, rawMinion } from '../support/raw-minion.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { dataOf, empty, snapshotStore } from '../support/snapshots.ts';
import { STORE_PROGRAMS, StoreServer } from '../support/stores.ts';

/** The results in the history of the jobs that minions have announced. */
async function announced(fleet) {
  const jobs = Object.entries(await fleet.runner('jobs.list_jobs')).filter(([, { User }]) => User.includes(':'));
  return Promise.all(jobs.map(([jid]) => fleet.runner('jobs.lookup_jid', jid)));
}

async function startWith(kind, minions) {
  const server = kind && (await StoreServer.start(kind));
  if (server) onTestFinished(() => server.end());
  return { server, fleet: await Fleet.start({ master: server?.options, minions }) };
}

async function restoreUnderJobs(kind?) {
  const { fleet, server } = await startWith(kind, ['a', 'b']);
  const batch = await fleet.submit('--batch=1', '*', 'cmd.run', fleet.gate('batch'));
  await expect.poll(() => fleet.states(batch)).toEqual({ a: 'running', b: 'queued' });
  const restore = snapshotStore(fleet, server);
  fleet.release('batch');
  await expect.poll(() => fleet.states(batch)).toEqual({ a: 'returned', b: 'returned' });
  const waiting = fleet.spawn(['salt', 'a', 'cmd.run', `${fleet.gate('newer')}; echo kept`]);
  await fleet.waitForStart('newer');

  await restore();
  const { code, stderr } = await waiting.done;
  expect(stderr).toContain('restored from a backup');
  expect(code).not.toBe(0);
  fleet.release('newer');
  await expect.poll(() => announced(fleet)).toEqual([{ a: 'kept' }]);
  await expect.poll(() => fleet.runner('jobs.open')).toEqual({});
  const lost = { state: 'lost', detail: expect.stringContaining('restored from a backup') };
  expect(await fleet.runner('jobs.status', batch)).toMatchObject({ a: lost, b: lost });
  expect([fleet.starts('batch'), fleet.starts('newer')]).toEqual([2, 1]);
}

const title = 'after a restore no target stays running, no job runs twice, and a waiting command ends with the cause';
test(title, () => restoreUnderJobs());
for (const kind of ['redis', 'etcd'] as const) {
  describeNeeding(`under a master that runs on ${kind}`, { programs: [STORE_PROGRAMS[kind]] }, () => {
    test(title, () => restoreUnderJobs(kind));
  });
}

describeNeeding('a Redis that comes back empty', { programs: ['redis-server'] }, () => {
  test('is named as the cause, and takes the results that minions hold under new jids', async () => {
    const { fleet, server } = await startWith('redis', ['a', 'b']);
    const waiting = fleet.spawn(['salt', '--batch=1', '*', 'cmd.run', `${fleet.gate('job')}; echo kept`]);
    await fleet.waitForStart('job');
    await server.stop();
    empty(server.folder);
    fleet.release('job');
    await server.start();

    expect(await waiting.done).toMatchObject({ code: 1, stderr: expect.stringContaining('it was emptied') });
    await expect.poll(() => announced(fleet)).toEqual([{ a: 'kept' }]);
    await expect.poll(() => fleet.master.stderr).toContain('The store has been emptied');
    await fleet.waitForUp(['a', 'b']);
    expect(await fleet.salt('*', 'test.ping')).toEqual({ a: true, b: true });
    expect(fleet.starts('job')).toBe(1);
  });
});

test.each([
  ['its store', []],
  ['its store and the note of its id', ['master/etc/salt/pki/master/brine_store.id']],
])('a master that has lost %s takes the results that minions hold under new jids', async (_, alsoLost) => {
  const fleet = await Fleet.start({ minions: ['a'] });
  await fleet.submit('a', 'cmd.run', `${fleet.gate('job')}; echo kept`);
  await fleet.waitForStart('job');
  await fleet.master.kill();
  fleet.release('job');
  empty(dataOf(fleet));
  for (const name of alsoLost) rmSync(fleet.path(name));
  await fleet.startMaster();
  await expect.poll(() => announced(fleet)).toEqual([{ a: 'kept' }]);
});

test('a minion of 0.1.0, which does not say that it has handed a result over, is asked what it still runs', async () => {
  const fleet = await Fleet.start();
  const grains = { brineversion: '0.1.0' };
  const { identity } = await onlineRawMinion(fleet.port, 'old', grains);
  const over = await fleet.submit('old', 'test.ping');
  const going = await fleet.submit('old', 'test.ping');
  await expect.poll(() => fleet.states(going)).toEqual({ old: 'running' });
  await fleet.master.kill();
  await fleet.startMaster();

  const minion = await rawMinion(fleet.port, { identity });
  await minion.enrol('old', { grains: dict(grains) });
  minion.session.dispatch = (method, { jid, jids }) => {
    if (method === 'job.status') return { taken: jids };
    void minion.ask('job.return', { jid, index: 0, data: pack([dict({ jid: going })]), retcode: 0 });
  };
  await minion.ask('ready');
  await expect.poll(() => fleet.states(over), { interval: 1000 }).toEqual({ old: 'lost' });
  expect(await fleet.states(going)).toEqual({ old: 'running' });
});
