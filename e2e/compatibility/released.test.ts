import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { buildReleasedMinion, historyHasRelease, RELEASED_COMMIT } from '../support/released.ts';

const JIDS = { returned: '20270101070344151000', queued: '20270101070345472000', spooled: '20270101070345632000' };
const FOLDERS = { pki_dir: '/kept', data_dir: '/kept' };
const fixture = (name: string) => join(import.meta.dirname, 'fixtures', name);
const seq = (last: number) => Array.from({ length: last }, (_, index) => index + 1).join('\n');

async function asLeft(names: string[], files = {}) {
  const fleet = await Fleet.create({ master: { ...FOLDERS, auto_accept: false, keep_jobs_seconds: 0 }, files });
  for (const name of names) cpSync(fixture(`release-0.1.0/${name}`), fleet.path(name, 'kept'), { recursive: true });
  for (const name of ['web1', 'web2']) fleet.configureMinion(name, FOLDERS);
  return fleet;
}

async function expectDelivered(fleet: Fleet) {
  await expect.poll(() => fleet.runner('jobs.lookup_jid', JIDS.queued)).toEqual({ web2: 'queued' });
  await expect.poll(() => fleet.states(JIDS.spooled)).toEqual({ web1: 'returned' });
  expect(await fleet.runner('jobs.lookup_jid', JIDS.spooled)).toEqual({ web1: seq(50001) });
}

test.each(['its folder', 'a backup of format 1'])('what 0.1.0 stored opens whole from %s', async (source) => {
  const fleet = await asLeft(source === 'its folder' ? ['master', 'web1', 'web2'] : ['web1', 'web2']);
  if (source !== 'its folder') expect((await fleet.run('brine', 'restore', fixture('backup-1'))).code).toBe(0);
  await fleet.startMaster();
  expect((await fleet.json('salt-key', '-L')).minions).toEqual(['web1', 'web2']);
  expect(await fleet.runner('mine.get', '*', 'test.echo')).toEqual({ web1: 'from web1', web2: 'from web2' });
  expect(await fleet.runner('cache.pillar', 'web2')).toEqual({ web2: { tier: 'front' } });
  expect((await fleet.run('salt-run', '--out=raw', 'cache.fetch', 'bank', 'key')).stdout).toBe("{'ratio': 1.0}\n");
  expect(await fleet.runner('jobs.lookup_jid', JIDS.returned)).toEqual({ web1: seq(50000) });
  expect(await fleet.states(JIDS.queued)).toEqual({ web2: 'queued' });
  expect(await fleet.runner('history.search', 'minion=web1')).toContainEqual(
    expect.objectContaining({ jid: JIDS.returned, outcome: 'ok' }),
  );

  const daemons = [fleet.master, fleet.startMinion('web1'), fleet.startMinion('web2')];
  await expectDelivered(fleet);
  expect(daemons.map(({ stderr }) => stderr).join('')).not.toContain('ERROR');
});

test("the minion of 0.1.0 works with today's master", async ({ skip }) => {
  skip(Number.parseInt(process.versions.node, 10) >= 26, '0.1.0 cannot read its keys under Node 26');
  if (!historyHasRelease()) {
    const reason = `needs the commit ${RELEASED_COMMIT}, which this clone's history lacks`;
    process.stderr.write(`Skipped the released minion: it ${reason}\n`);
    skip(reason);
  }
  const fleet = await asLeft(['master', 'web1', 'web2'], {
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': 'tier: back',
    'states/top.sls': "base: {'*': [site]}",
    'states/site.sls': '@ROOT@/out/{{ grains.id }}:\n  file.managed: [source: "salt://site.j2", template: jinja]',
    'states/site.j2': '{{ pillar.tier }} on {{ grains.brineversion }}',
  });
  const bin = await buildReleasedMinion(fleet.path('released'));
  const released = (command, name, ...args) =>
    fleet.spawn([process.execPath, join(bin, `${command}.js`), '-c', fleet.path(name), ...args]);
  await fleet.startMaster();
  for (const name of ['web1', 'web2']) released('salt-minion', name);
  await expectDelivered(fleet);

  const applied = await fleet.run('salt', '--batch', '1', '*', 'state.apply');
  expect([applied.code, fleet.read('out/web2')], applied.stdout).toEqual([0, 'back on 0.1.0']);
  expect((await fleet.runner('plan.create', '*')).unplanned).toEqual([
    { reason: expect.stringContaining('Unsupported'), minions: ['web1', 'web2'] },
  ]);
  expect((await fleet.salt('web1', 'state.apply', 'revert_in=1m')).web1).toContain('revert_in is not supported');
  await fleet.salt('web1', 'mine.send', 'test.ping');
  const called = await released('salt-call', 'web2', '--out=json', 'mine.get', 'web1', 'test.ping').done;
  expect(JSON.parse(called.stdout)).toEqual({ local: { web1: true } });
  const killed = await fleet.submit('web1', 'cmd.run', fleet.gate('killed'));
  await fleet.waitForStart('killed');
  await fleet.run('brine', 'job', 'kill', killed);
  await expect.poll(() => fleet.states(killed)).toEqual({ web1: 'returned' });

  // It cannot tell a link out of the roots from an empty folder, whether it asks anew or checks what it has read.
  fleet.write({
    'states/tls.sls': "tls: {file.recurse: [name: '@ROOT@/out/tls', source: 'salt://tls', clean: True]}",
    'states/tls/readme': 'r',
    'states/tls/live/site.pem': 'cert',
    'issued/site.pem': 'cert',
  });
  expect((await fleet.run('salt', 'web1', 'state.apply', 'tls')).code).toBe(0);
  rmSync(fleet.path('states/tls/live'), { recursive: true });
  symlinkSync(fleet.path('issued'), fleet.path('states/tls/live'));
  for (const id of ['web1', 'web2']) {
    const { stdout } = await fleet.run('salt', id, 'state.apply', 'tls');
    expect(stdout).toContain('salt://tls/live is a symbolic link');
  }
  expect(fleet.read('out/tls/live/site.pem')).toBe('cert');

  // Its result reaches a master that has lost its store meanwhile.
  await fleet.submit('web1', 'cmd.run', `${fleet.gate('job')}; echo kept`);
  await fleet.waitForStart('job');
  await fleet.master.kill();
  fleet.release('job');
  for (const end of ['', '-wal', '-shm']) rmSync(fleet.path(`master/kept/store.sqlite${end}`));
  fleet.configureMaster(FOLDERS);
  await fleet.startMaster();
  const results = async () =>
    Promise.all(Object.keys(await fleet.runner('jobs.list_jobs')).map((jid) => fleet.runner('jobs.lookup_jid', jid)));
  await expect.poll(results).toEqual([{ web1: 'kept' }]);
});
