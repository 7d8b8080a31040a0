import { lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { Relay } from '../support/relay.ts';

const SECRET = 'hunter2-correct-horse';

function filesUnder(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) =>
    join(entry.parentPath, entry.name),
  );
}

test('a secret reaches the code and the operator who asks, and no log, event, diff, listing, disk or wire', async () => {
  const fleet = await Fleet.start({
    master: { log_level: 'trace', pillar_roots: { base: ['@ROOT@/pillar'], qa: ['@ROOT@/qa'] } },
    files: {
      'qa/top.sls': "qa: {'*': [app]}",
      'qa/app.sls': 'db: {password: hunter2-of-qa}\ncert: hunter2-qa-certificate',
      'pillar/top.sls': "base: {'*': [app]}",
      'pillar/app.sls': `db: {password: ${SECRET}}\ncert: ${SECRET}-certificate`,
      'out/conf': 'password=the-old-one\n',
      'states/app.sls': `
conf:
  file.managed:
    - name: @ROOT@/out/conf
    - contents: password={{ pillar.db.password }}
cert:
  file.managed:
    - name: @ROOT@/out/cert
    - contents_pillar: cert
login:
  cmd.run:
    - name: echo {{ pillar.db.password }} >&2; false
    - fire_event: True
{% do salt['log.warning']('using ' ~ pillar.db.password) %}`,
    },
  });
  const relay = await Relay.to(fleet.port, { record: true });
  fleet.startMinion('web1', { master: relay.address, log_level: 'trace', pillarenv: 'base' });
  await fleet.waitForUp(['web1']);
  const events = fleet.spawn(['salt-run', 'state.event']);
  const flush = (word) =>
    expect.poll(() => fleet.salt('web1', 'test.echo', word).then(() => events.stdout)).toContain(`"return": "${word}"`);
  await flush('listening');

  const states = Object.values((await fleet.salt('web1', 'state.apply', 'app')).web1);
  expect(fleet.read('out/conf')).toBe(`password=${SECRET}\n`);
  expect(await fleet.salt('web1', 'pillar.get', 'db:password')).toEqual({ web1: SECRET });
  expect((await fleet.salt('web1', 'pillar.items')).web1.db.password).toBe(SECRET);
  await fleet.salt('web1', 'cmd.run', `true ${SECRET}`);
  await fleet.salt('web1', 'test.arg', `api_token=${SECRET}-typed`);
  await fleet.salt('web1', 'event.send', 'app/deployed', 'with_pillar=True');
  await fleet.salt('web1', 'state.apply', 'app', 'pillarenv=qa');
  expect(fleet.read('out/conf')).toBe('password=hunter2-of-qa\n');
  await flush('finished');

  const views = {
    comments: JSON.stringify(states.map(({ comment, changes }) => [comment, changes.diff])),
    events: events.stdout,
    listing: JSON.stringify(await fleet.runner('jobs.list_jobs')),
    logs: fleet.master.stderr + fleet.minions.web1.stderr,
    wire: Buffer.concat([...relay.toMaster, ...relay.toMinion]).toString('latin1'),
  };
  for (const path of ['master', 'web1'].flatMap((name) => filesUnder(fleet.path(name)))) {
    if (lstatSync(path).isFile()) views[path] = readFileSync(path, 'latin1');
  }
  expect(Object.keys(views).filter((name) => /hunter2|the-old-one/.test(views[name]))).toEqual([]);
  for (const name of ['events', 'listing', 'logs']) expect(views[name], name).toContain('**********');
});

test("a running job's secret arguments are masked in the minion's own listing", async () => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  fleet.write({ 'states/slow.sls': `slow: {cmd.run: [name: ${JSON.stringify(fleet.gate('job'))}]}` });
  await fleet.submit('web1', 'state.apply', 'slow', `pillar={db_password: ${SECRET}, version: v2}`);
  await fleet.waitForStart('job');
  const [{ arg }] = (await fleet.salt('web1', 'saltutil.running')).web1;
  expect(arg).toEqual(['slow', { __kwarg__: true, pillar: { db_password: '**********', version: 'v2' } }]);
});

test('keys, sockets, store, spool and logs are private, even under a lax umask', async () => {
  const fleet = await Fleet.create();
  fleet.configureMinion('web1');
  for (const line of ['salt-master', 'salt-minion -c web1']) fleet.spawn(['bash', '-c', `umask 000; exec ${line}`]);
  await expect.poll(async () => (await fleet.run('salt', 'web1', 'test.ping')).code).toBe(0);
  const made = ['master', 'web1']
    .flatMap((name) => filesUnder(fleet.path(name)))
    .filter((path) => !/(web1\/minion|\.pid)$/.test(path));
  expect(made.join()).toMatch(/(?=.*admin\.sock)(?=.*store\.sqlite-wal)(?=.*spool\.sqlite)(?=.*identity\.key)/);
  const open = made.filter((path) => statSync(path).mode & (statSync(path).isDirectory() ? 0o022 : 0o077));
  expect(open).toEqual([]);
});

describe('a grain that a minion changes', () => {
  const files = {
    'pillar/top.sls': "base: {'G@role:db': [db], 'G@role:cache': [cache], '*': [all]}",
    'pillar/db.sls': `db_password: ${SECRET}`,
    'pillar/cache.sls': 'size: 64',
    'pillar/all.sls': 'backup_token: everyone-has-this',
    'web1/grains': 'role: web\nrack: 1',
  };
  const claim = async (fleet, grains) => {
    fleet.write({ 'web1/grains': grains });
    return fleet.run('salt', 'web1', 'saltutil.refresh_grains');
  };
  const password = async (fleet) => (await fleet.salt('web1', 'pillar.get', 'db_password')).web1;

  test('gets it no new secret until an operator approves', async () => {
    const fleet = await Fleet.start({ minions: ['web1'], files });
    expect((await claim(fleet, 'role: cache\nrack: 2')).code).toBe(0);
    const refused = await claim(fleet, 'role: db\nrack: 2');
    expect(refused).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/the grain 'role' has changed.*salt-key --approve-grains web1/),
    });
    expect(await fleet.salt('web1', 'pillar.item', 'size', 'db_password')).toEqual({
      web1: { size: 64, db_password: '' },
    });
    expect((await fleet.call('web1', 'pillar.items')).stdout).not.toContain(SECRET);

    expect(await fleet.json('salt-key', '-y', '--approve-grains', 'web1')).toMatchObject({
      web1: { role: { old: 'web', new: 'db' } },
    });
    await fleet.salt('web1', 'saltutil.refresh_pillar');
    expect(await password(fleet)).toBe(SECRET);
  });

  test("is approved by an operator's job as far as the job's own arguments go", async () => {
    const fleet = await Fleet.start({ minions: ['web1'], files });
    fleet.write({ 'web1/grains': 'role: db' });
    await fleet.run('salt', 'web1', 'grains.setval', 'rack', '2');
    await fleet.call('web1', 'grains.setval', 'role', 'db');
    expect(await password(fleet)).toBe('');
    await fleet.salt('web1', 'grains.setval', 'role', 'db');
    expect(await password(fleet)).toBe(SECRET);
  });

  test('needs no approval if trusted_grains names it', async () => {
    const fleet = await Fleet.start({ minions: ['web1'], files, master: { trusted_grains: ['role'] } });
    await claim(fleet, 'role: db');
    expect(await password(fleet)).toBe(SECRET);
  });

  test('counts from the grains that came with the key, not from its first contact after acceptance', async () => {
    const fleet = await Fleet.start({ files, master: { auto_accept: false } });
    fleet.configureMinion('web1');
    await fleet.call('web1', 'test.ping');
    await fleet.run('salt-key', '-y', '-A');
    fleet.write({ 'web1/grains': 'role: db' });
    expect((await fleet.call('web1', 'pillar.items')).stderr).toContain('--approve-grains');
  });
});

test("a pillar that fails stops state runs, and leaves the minion's last good one", async () => {
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: {
      'pillar/top.sls': "base: {'*': [a, b]}",
      'pillar/a.sls': 'a: 1',
      'pillar/b.sls': 'b: 1',
      'states/s.sls': '@ROOT@/out/ran: file.touch',
    },
  });
  fleet.write({ 'pillar/a.sls': 'a: 2', 'pillar/b.sls': `b: [${SECRET}` });
  for (const job of [['saltutil.refresh_pillar'], ['state.apply', 's']]) {
    const { code, stdout } = await fleet.run('salt', 'web1', ...job);
    expect([code, stdout]).toEqual([1, expect.stringContaining('b.sls')]);
    expect(stdout).not.toContain(SECRET);
  }
  expect([await fleet.salt('web1', 'pillar.item', 'a', 'b'), fleet.read('out/ran')]).toEqual([
    { web1: { a: 1, b: 1 } },
    undefined,
  ]);
});

test('pillar= may carry secrets of its own, and cannot steer an external pillar to others', async () => {
  const files = {
    'stack/config': "{{ pillar.get('role', 'web') }}.yml",
    'stack/web.yml': 'port: 80',
    'stack/db.yml': `password: ${SECRET}`,
  };
  const fleet = await Fleet.start({
    minions: ['web1'],
    files,
    master: { ext_pillar: [{ stack: '@ROOT@/stack/config' }] },
  });
  expect(await fleet.salt('web1', 'pillar.items', 'pillar={token: my-own-token}')).toEqual({
    web1: { port: 80, token: 'my-own-token' },
  });
  const { web1 } = await fleet.salt('web1', 'pillar.items', 'pillar={role: db}');
  expect(web1).toContain('the values of pillar= would give it secrets');
});
