import { chmodSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { StockClient } from './client.ts';
import { needRealSalt, RELEASES, SLOWLY, startSalt } from './real-salt.ts';

const BLOB = Buffer.from(Array.from({ length: 600_000 }, (_, at) => (at * 7) % 251));

const FILES = {
  'pillar/top.sls': "base: {'*': [app]}",
  'pillar/app.sls':
    'owner: {{ grains.id }}\nratio: 1.0\npassword: hunter2-{{ grains.id }}\nmine_functions: {test.echo: [{{ grains.id }}]}',
  'states/top.sls': "base: {'*': [app]}",
  'states/app/init.sls': `
@ROOT@/out/{{ grains.id }}/conf:
  file.managed: [source: salt://app/conf.j2, template: jinja, makedirs: true]
@ROOT@/out/{{ grains.id }}/tree:
  file.recurse: [source: salt://app/tree, file_mode: keep]`,
  'states/app/conf.j2': '{{ pillar.owner }} {{ pillar.ratio }} {{ pillar.password }}\n',
  'states/app/tree/blob': BLOB,
  'states/app/tree/deep/empty': '',
  'states/app/tree/naïve.sh': 'true\n',
};

it('takes over the running minions of a real Salt master', { timeout: 1_200_000 }, async ({ skip }) => {
  needRealSalt(skip);
  const publish_port = await freePort();
  const options = { salt_minions: true, auto_accept: false, publish_port, gather_job_timeout: 60 };
  const fleet = await Fleet.create({ master: options, files: FILES });
  chmodSync(fleet.path('states/app/tree/naïve.sh'), 0o750);

  const speaksProtocol3 = async (release: string) => {
    const { stdout } = await fleet.run(join(release, 'salt-minion'), '--version');
    const [major, minor] = /(\d{4})\.(\d+)/.exec(stdout).slice(1).map(Number);
    return major > 3007 || minor >= ({ 3006: 12, 3007: 4 }[major] ?? Infinity);
  };

  const user = userInfo().username;
  const forSalt = { auto_accept: true, worker_threads: 1, user, enable_fqdns_grains: false };
  fleet.write({ 'salt-etc/master': JSON.stringify({ ...JSON.parse(fleet.read('etc/master')), ...forSalt }) });
  const saltMaster = startSalt(fleet, RELEASES[0], 'salt-master', 'salt-etc');
  const stock = RELEASES.map((_, at) => `stock${at}`);
  const minions = stock.map((id, at) => {
    const address = { master: '127.0.0.1', master_port: fleet.port, publish_port };
    const own = { user, grains: { kind: 'stock' }, enable_fqdns_grains: false, sign_pub_messages: true };
    fleet.configureMinion(id, { ...address, ...own });
    return startSalt(fleet, RELEASES[at], 'salt-minion', id);
  });
  const logs = () =>
    [fleet.master, ...minions.map(({ daemon }) => daemon)].map((ran) => ran?.stderr.slice(-3000)).join('\n');
  const areReady = () => minions.every(({ daemon }) => daemon.stderr.includes('Minion is ready to receive requests'));
  await expect.poll(areReady, SLOWLY).toBe(true);
  await saltMaster.stop();
  const saltKey = await fleet.run(join(RELEASES[0], 'salt-key'), '-c', fleet.path('salt-etc'), '-F', '--out=json');
  const saltsFingers = JSON.parse(saltKey.stdout);

  const newest = await Promise.all(RELEASES.map(speaksProtocol3));
  // Releases that know only protocol 2 also know only SHA-1.
  if (newest.every(Boolean))
    fleet.configureMaster({ ...options, minimum_auth_version: 3, publish_signing_algorithm: 'PKCS1v15-SHA224' });
  await fleet.startMaster();
  expect((await fleet.json('salt-key', '-F')).minions).toEqual(saltsFingers.minions);
  fleet.startMinion('brine');
  await expect.poll(() => fleet.master.stderr).toContain('The key of brine is pending');
  await fleet.run('salt-key', '-ya', 'brine');
  const all = ['brine', ...stock];
  const each = (ids: string[], value: (id: string) => unknown) => Object.fromEntries(ids.map((id) => [id, value(id)]));
  await expect.poll(() => fleet.runner('manage.up'), SLOWLY).toEqual(all);

  expect(await fleet.salt('*', 'test.ping'), logs()).toEqual(each(all, () => true));
  expect(await fleet.salt('-G', 'kind:stock', 'test.ping,test.echo', ',', 'hi')).toEqual(
    each(stock, () => ({ 'test.ping': true, 'test.echo': 'hi' })),
  );
  expect(await fleet.salt('*', 'pillar.items'), logs()).toMatchObject(each(all, (owner) => ({ owner })));

  fleet.write(
    each(
      all.map((id) => `out/${id}/conf`),
      () => 'the-old-password\n',
    ) as Record<string, string>,
  );
  const applied = await fleet.salt('*', 'state.highstate');
  for (const id of all) {
    expect(Object.values(applied[id]), logs()).toMatchObject([{ result: true }, { result: true }]);
    expect(fleet.read(`out/${id}/conf`)).toBe(`${id} 1.0 hunter2-${id}\n`);
    expect(fleet.read(`out/${id}/tree/blob`) === fleet.read('states/app/tree/blob')).toBe(true);
    expect(fleet.read(`out/${id}/tree/deep/empty`)).toBe('');
    expect(statSync(fleet.path(`out/${id}/tree/naïve.sh`)).mode & 0o777).toBe(0o750);
  }
  expect(JSON.stringify(applied)).not.toMatch(/hunter2|the-old-password/);

  await fleet.salt('*', 'mine.send', 'greeting', 'mine_function=test.echo', 'text=hello');
  await expect
    .poll(() => fleet.salt('*', 'mine.get', '*', 'greeting'), SLOWLY)
    .toEqual(each(all, () => each(all, () => 'hello')));

  // Some builds of Salt give a job's `cmd.run` no shell.
  const jid = await fleet.submit('stock*', 'cmd.shell', fleet.gate('long'));
  await expect.poll(() => fleet.states(jid), SLOWLY).toEqual(each(stock, () => 'running'));
  fleet.release('long');
  await expect.poll(() => fleet.states(jid), SLOWLY).toEqual(each(stock, () => 'returned'));
  expect(fleet.starts('long')).toBe(stock.length);

  const doomed = await fleet.submit('stock*', 'cmd.shell', fleet.gate('doomed'));
  await expect.poll(() => fleet.states(doomed), SLOWLY).toEqual(each(stock, () => 'running'));
  await fleet.run('brine', 'job', 'kill', doomed);
  await expect.poll(() => fleet.states(doomed), SLOWLY).toEqual(each(stock, () => 'lost'));
  fleet.release('doomed');

  await fleet.run('salt-cp', 'stock0', fleet.path('states/top.sls'), fleet.path('out/copy'));
  expect(fleet.read('out/copy')).toBe(FILES['states/top.sls']);

  const events = fleet.spawn(['salt-run', 'state.event', 'tagmatch=from/salt', 'count=1']);
  const last = stock.at(-1);
  const call = [
    join(RELEASES.at(-1), 'salt-call'),
    '-c',
    fleet.path(last),
    'event.send',
    'from/salt',
    `said=hunter2-${last}`,
  ];
  await expect.poll(async () => (await fleet.run(...call)) && events.stdout, SLOWLY).toContain('"said": "**********"');
  expect(Object.values(await fleet.runner('jobs.list_jobs'))).toContainEqual(
    expect.objectContaining({ Function: 'event.send' }),
  );

  // Where a minion has spoken protocol 3, nobody may sign in as it with 2.
  for (const [at, id] of stock.entries()) {
    const pub = fleet.read(`master/etc/salt/pki/master/minions/${id}`);
    const load = { cmd: '_auth', id, nonce: '0'.repeat(32), pub };
    const reply = await new StockClient(fleet.port, id).exchange({ enc: 'clear', version: 2, load });
    expect(Buffer.from(reply.load ?? '').includes('publish_port'), id).toBe(!newest[at]);
  }

  // The swap changes the shared key under the others.
  await minions[0].stop();
  fleet.startMinion('stock0', { master_finger: saltsFingers.local['master.pub'] });
  await expect.poll(() => fleet.minions.stock0.stderr).toContain('Connected to the master');
  expect(fleet.master.stderr).toContain('The key that stock minions share has been changed');
  await expect.poll(() => fleet.salt('*', 'test.ping'), SLOWLY).toEqual(each(all, () => true));
  expect((await fleet.salt('stock0', 'grains.get', 'brineversion')).stock0).toMatch(/^\d/);
  expect(fleet.master.stderr).not.toContain('does not serve');
});
