import { cpSync, symlinkSync } from 'node:fs';
import { expect, it } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const said = ({ stdout, stderr }) => stdout + stderr;

it("a minion's guards hold in its workers, schedule and extensions, and for its peers", async () => {
  const fleet = await Fleet.create({
    master: { peer: { '.*': ['cmd.run'] }, fileserver_ignoresymlinks: true },
    files: {
      'states/_modules/site.py': [
        'def through_salt(): return __salt__["cmd.run"]("echo ran")',
        'def through_import():\n  import salt.modules.cmdmod\n  return salt.modules.cmdmod.run("echo ran")',
      ].join('\n'),
      'states/_modules/unwanted.py': '__virtualname__ = "other"\ndef __virtual__(): return "other"\ndef hi(): return 1',
      'states/_grains/kept.py': 'def all(): return {"kept": 1, "secret_own": 2}',
      'states/_grains/dropped.py': 'def all(): return {"dropped": 1}',
      'states/folder/file': 'text',
      'web/grains': 'secret_static: 1\nrack: 4',
    },
  });
  symlinkSync('folder/file', fleet.path('states/link'));
  symlinkSync('folder', fleet.path('states/linked'));
  await fleet.startMaster();
  fleet.startMinion('web', {
    disable_modules: ['cmdmod', 'unwanted'],
    disable_grains: ['dropped', 'disks'],
    grains_blacklist: ['secret_*', 'ipv[46]', 'kernel.+'],
    grains: { secret_configured: 3 },
    schedule: { tick: { function: 'cmd.run', args: ['id'], seconds: 3600, returner: 'rawfile_json' } },
    'rawfile_json.filename': fleet.path('out/scheduled'),
  });
  fleet.startMinion('peer');
  await fleet.waitForUp(['peer', 'web']);
  await fleet.salt('web', 'saltutil.sync_all');

  for (const call of [['cmd.run', 'echo ran'], ['site.through_salt'], ['site.through_import']])
    expect((await fleet.salt('web', ...call)).web).toContain("disable_modules lists 'cmdmod'");
  expect((await fleet.salt('web', 'other.hi')).web).toContain('is not available');
  expect(said(await fleet.call('peer', 'publish.publish', 'web', 'cmd.run', 'id'))).toContain('disable_modules');
  await fleet.salt('web', 'schedule.run_job', 'tick');
  await expect.poll(() => fleet.read('out/scheduled')).toContain('disable_modules');

  const known = Object.keys((await fleet.runner('cache.grains', 'web')).web);
  expect(known.filter((name) => /^(secret_|ipv[46]$|kernel|kept|dropped|disks|ssds|rack)/.test(name)).sort()).toEqual([
    'kept',
    'kernel',
    'rack',
    'secret_configured',
  ]);

  const listed = (await fleet.salt('web', 'cp.list_master')).web.filter((path) => !path.startsWith('_'));
  expect(listed).toEqual(['folder/file', 'linked/file']);
  expect(await fleet.salt('web', 'cp.get_file_str', 'salt://link')).toEqual({ web: 'text' });
});

it("the master's guards hold for commands, hooks, runners, peers and the reactor", async () => {
  const fleet = await Fleet.start({
    minions: ['web'],
    master: {
      publisher_acl_blacklist: { users: ['sudo_mallory'], modules: ['cmd.*'] },
      disable_runners: ['cache'],
      disable_pillars: ['cmd_yaml'],
      ext_pillar: [{ cmd_yaml: 'echo "a: 1"' }],
      peer: { '.*': ['cmd.run'] },
      reactor: [{ 'go/*': ['salt://react.sls'] }],
    },
    files: {
      'states/orch.sls': 'cmd.run: {salt.function: [tgt: web, arg: [id]]}',
      'states/ping.sls': 'test.ping: {salt.function: [tgt: web]}',
      'states/react.sls': 'go: {local.cmd.run: [tgt: web, arg: [id]]}',
    },
  });
  const BARRED = 'publisher_acl_blacklist lets nobody run cmd.run';
  const attempts = [
    ['salt', 'web', 'cmd.run', 'id'],
    ['salt', 'web', 'test.ping,cmd.run', ',', 'id'],
    ['salt', '-b', '1', '--drain', 'cmd.run id', 'web', 'test.ping'],
    ['salt-run', 'state.orch', 'orch'],
    ['salt-call', '-c', fleet.path('web'), 'publish.publish', 'web', 'cmd.run', 'id'],
  ];
  for (const argv of attempts) expect(said(await fleet.run(...argv)), argv.join(' ')).toContain(BARRED);
  await fleet.call('web', 'event.send', 'go/now');
  await expect.poll(() => fleet.master.stderr).toMatch(new RegExp(`react.*${BARRED}`));

  const as = (SUDO_USER, ...argv) => fleet.spawn(argv, { env: { SUDO_USER } }).done.then(said);
  expect(await as('alice', 'salt', 'web', 'test.ping')).toContain('True');
  expect(await as('mallory', 'salt', 'web', 'test.ping')).toContain('does not let sudo_mallory start jobs');
  expect(await as('mallory', 'salt-run', 'state.orch', 'ping')).toContain('does not let sudo_mallory start jobs');

  expect(said(await fleet.run('salt-run', 'cache.grains', 'web'))).toContain('disable_runners');
  expect(await fleet.salt('web', 'pillar.items')).toEqual({ web: {} });
});

it.skipIf(process.geteuid?.() !== 0)('sudo_acl holds those who use sudo to their publisher_acl', async () => {
  const fleet = await Fleet.start({
    minions: ['web'],
    master: { sudo_acl: true, publisher_acl: { 'ali.*': ['test.ping'] } },
    files: { 'states/echo.sls': 'test.echo: {salt.function: [tgt: web, arg: [hi]]}' },
  });
  const as = (SUDO_USER, ...argv) => fleet.spawn(argv, { env: { SUDO_USER } }).done.then(said);
  expect(await as('alice', 'salt', 'web', 'test.ping')).toContain('True');
  expect(await as('bob', 'salt', 'web', 'test.ping')).toContain('does not let sudo_bob run test.ping');
  for (const argv of [
    ['salt', 'web', 'test.echo', 'hi'],
    ['salt-run', 'state.orch', 'echo'],
    ['salt-cp', 'web', fleet.path('states/echo.sls'), fleet.path('out')],
  ])
    expect(await as('alice', ...argv)).toContain('publisher_acl does not let sudo_alice run');
  expect(await as('bob', 'salt-key', '-L')).toContain('web');
  expect(await fleet.salt('web', 'test.echo', 'hi')).toEqual({ web: 'hi' });
});

it('a key is accepted by a grain that its minion offers, and an id comes from id_function', async () => {
  const fleet = await Fleet.start({
    master: { auto_accept: false, autosign_grains_dir: 'autosign' },
    files: { 'master/autosign/serial': '# racks\n\n 1234 \n' },
  });
  const offering = { autosign_grains: ['serial'] };
  fleet.startMinion('named', {
    ...offering,
    grains: { serial: 1234 },
    id: null,
    id_function: { 'test.echo': { text: 'db7' } },
  });
  fleet.startMinion('other', { ...offering, grains: { serial: '' } });
  fleet.startMinion('silent', { grains: { serial: 1234 } });
  await expect
    .poll(() => fleet.json('salt-key', '-L'))
    .toMatchObject({ minions: ['db7'], minions_pre: ['other', 'silent'] });
  expect(fleet.read('named/etc/salt/minion_id')).toBe('db7\n');

  fleet.configureMinion('broken', { id: null, id_function: 'test.ping' });
  expect(said(await fleet.call('broken', '--local', 'test.ping'))).toContain('id_function: its result must be a name');
});

it('a minion fails back to its first master between jobs, and reports grains that have changed', async () => {
  const second = await Fleet.start();
  const first = await Fleet.create({
    files: { 'pillar/top.sls': "base: {'*': [a]}", 'pillar/a.sls': 'rack: {{ grains.get("rack") }}' },
  });
  const minion = second.startMinion('web', {
    master: [first, second].map(({ port }) => `127.0.0.1:${port}`),
    master_type: 'failover',
    master_failback: true,
    master_failback_interval: 0.2,
    grains_refresh_every: 0.005,
    random_startup_delay: 0.2,
  });
  await second.waitForUp(['web']);
  const job = second.salt('web', 'cmd.run', `${second.gate('job')}; echo done`);
  await second.waitForStart('job');
  // Masters of one minion share a key.
  cpSync(second.path('master/etc/salt/pki'), first.path('master/etc/salt/pki'), { recursive: true });
  first.configureMaster({ trusted_grains: ['pid', 'rack'] });
  await first.startMaster();
  expect(await first.runner('manage.up')).toEqual([]);
  second.release('job');
  expect(await job).toEqual({ web: 'done' });
  await first.waitForUp(['web']);
  expect(minion.stderr).toContain('master_failback');

  second.write({ 'web/grains': 'rack: 9' });
  await expect.poll(() => first.salt('web', 'pillar.get', 'rack')).toEqual({ web: 9 });
});
