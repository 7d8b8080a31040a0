import { createHash, verify } from 'node:crypto';
import { cpSync, symlinkSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { encode } from '../../apps/master/src/doors/salt/wire.ts';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { STORE_PROGRAMS, StoreServer } from '../support/stores.ts';
import { StockClient } from './client.ts';
import { MASTER, ONE, OTHER, PKI, REFUSED, TWO, takeOver } from './take-over.ts';

const saltFinger = (pub: string) =>
  createHash('sha256')
    .update(pub.replace(/^-.*\n/gm, ''))
    .digest('hex')
    .match(/../g)
    .join(':');

it('serves only its short list, and lets no stock minion pass as another', async () => {
  const { fleet, one, two, client } = await takeOver(
    { auto_accept: true },
    { 'states/a.txt': 'text', 'outside.txt': 'private' },
  );
  fleet.startMinion('brine', {});
  await expect.poll(() => fleet.minions.brine.stderr).toContain('Connected');
  expect([await one.signIn(), await two.signIn()]).toEqual(['accepted', 'accepted']);
  expect(one.masterPub).toBe(MASTER.pub.trim());

  for (const cmd of ['publish', 'runner', 'wheel', 'mk_token', 'get_token', '_prep_auth_info', '_pillar']) {
    expect(await one.exchange({ enc: 'clear', version: 2, load: { cmd, id: 'one' } })).toBe(REFUSED);
  }
  for (const cmd of ['publish', 'minion_publish', '_syndic_return', 'constructor', '_auth']) {
    expect(await one.ask(cmd, { tok: one.tok })).toBe(false);
  }
  for (const junk of [
    Buffer.of(0xc1),
    Buffer.of(0xdd, 255, 255, 255, 255),
    encode([]),
    encode({ enc: 'aes', version: 2, load: 'x' }),
  ]) {
    expect(await one.exchange(junk)).toBe(REFUSED);
  }
  expect(await client('one', ONE, 1).signIn()).toBe(REFUSED);
  expect(await one.signIn({ id: '../one' })).toBe(false);
  expect(await one.signIn({ pub: 'no key' })).toBe(REFUSED);
  expect(await one.signIn({ nonce: 'f'.repeat(200) })).toBe(REFUSED);

  expect(await one.ask('_serve_file', { path: 'a.txt', saltenv: 'base', loc: 1 })).toEqual({
    data: Buffer.from('ext'),
    dest: 'a.txt',
  });
  for (const path of ['../outside.txt', fleet.path('outside.txt')]) {
    expect(await one.ask('_serve_file', { path, saltenv: 'base', loc: 0 })).toEqual({ data: '', dest: '' });
  }

  expect(await one.ask('_pillar', { grains: { id: 'two' } })).toEqual({ password: 'hunter2-one' });
  expect(await one.ask('_pillar', { id: 'two', grains: {} })).toBe('unreadable');
  for (const tok of [one.tok, undefined]) {
    expect(await one.ask('_mine', { id: 'two', tok, data: { ip: 'forged' } })).toBe(REFUSED);
  }
  expect(await one.give('req', 'test.ping', true, { id: 'two', tok: one.tok })).toBe(REFUSED);
  const forOne = { __saltmine_acl__: 1, __data__: 'shy', allow_tgt: 'two' };
  expect(await two.ask('_mine', { tok: two.tok, data: { ip: '10.0.0.2', kept: forOne } })).toBe(true);
  expect(await one.ask('_mine_get', { tok: one.tok, tgt: '*', fun: 'ip,kept' })).toEqual({ ip: { two: '10.0.0.2' } });
  expect(await two.ask('_mine_get', { tok: two.tok, tgt: '*', fun: 'kept' })).toEqual({ two: 'shy' });

  expect(await client('brine', OTHER).signIn()).toBe(false);
  expect(await one.ask('_pillar', { id: 'brine', grains: {} })).toBe(REFUSED);
  expect(await one.give('req', 'test.ping', true, { id: 'brine' })).toBe(REFUSED);

  const { _errors } = await one.ask('_pillar', { grains: { role: 'db' } });
  expect(_errors).toEqual([expect.stringContaining('salt-key --approve-grains one')]);
  await fleet.run('salt-key', '-y', '--approve-grains', 'one');
  expect(await one.ask('_pillar', { grains: { role: 'db' } })).toHaveProperty('db_password');
});

it('holds protocol 3 to its session key, time and token, and lets nobody fall back from it', async () => {
  const { fleet, options, one, two, client } = await takeOver({ request_server_ttl: 300 });
  one.version = 3;
  await Promise.all([one.signIn(), two.signIn()]);
  expect(await one.ask('_pillar', { grains: {} })).toEqual({ password: 'hunter2-one' });
  expect(await one.ask('_file_envs')).toEqual(['base']);
  for (const fields of [{ ts: 1 }, { tok: two.tok }, { tok: undefined }, { id: 'two', tok: two.tok }]) {
    expect(await one.ask('_file_envs', fields)).toBe(REFUSED);
  }
  expect(await two.give('req', 'test.ping', true, { id: 'one' })).toBe(REFUSED);
  Object.assign(two, { version: 3, session: two.shared });
  expect(await two.ask('_file_envs')).toBe(REFUSED);

  await fleet.master.kill('SIGTERM');
  await fleet.startMaster();
  expect(await client('one', ONE, 2).signIn()).toBe(true);
  expect(await one.signIn()).toBe('accepted');

  await fleet.master.kill('SIGTERM');
  fleet.configureMaster({ ...options, minimum_auth_version: 3 });
  await fleet.startMaster();
  expect(await client('two', TWO, 2).signIn()).toBe(REFUSED);
  await expect.poll(() => fleet.master.stderr).toMatch(/"two" speaks protocol 2.*minimum_auth_version/);
  expect(await two.signIn()).toBe('accepted');
});

it('refuses to list a folder that would lack what is behind a link out of the roots', async () => {
  const { fleet, one } = await takeOver({}, { 'states/tls/readme': '', 'states/tl/a': '', 'issued/site.pem': '' });
  symlinkSync(fleet.path('issued'), fleet.path('states/tls/live'));
  await one.signIn();
  const list = (prefix: string) => one.ask('_file_list', { saltenv: 'base', prefix });
  expect([await list('tls/'), await list('tls/live/')]).toEqual([REFUSED, REFUSED]);
  await expect.poll(() => fleet.master.stderr).toContain('salt://tls/live is a symbolic link');
  for (const prefix of ['', 'tl/']) expect(await list(prefix)).toContain('tl/a');
});

it("serves a minion whose clock is slow, and takes Salt 3008's list of resources", async () => {
  const { fleet, client } = await takeOver();
  const one = client('one', ONE, 3);
  await one.signIn();
  expect(await one.ask('_file_envs', { ts: 1 })).toEqual(['base']);
  expect(await one.ask('_register_resources', { resources: {} })).toBe(true);
  expect(await one.ask('_register_resources', { resources: { ssh: ['edge'] } })).toBe(true);
  await expect.poll(() => fleet.master.stderr).toContain('manages resources');
  expect(fleet.master.stderr.match(/manages resources|does not serve/g)).toHaveLength(1);
});

it('holds a job after its start for a minion that has signed in, and does not get publications yet', async () => {
  const { fleet, one, two, publish_port } = await takeOver();
  await one.signIn();
  await two.listen(publish_port);
  const pinged = fleet.salt('one', 'test.ping');
  await expect.poll(() => two.overheard.some(({ tgt }) => tgt.includes('one'))).toBe(true);
  await one.listen(publish_port);
  expect(await pinged).toEqual({ one: true });
});

it('signs jobs with publish_signing_algorithm', async () => {
  const { one, publish_port } = await takeOver({ publish_signing_algorithm: 'PKCS1v15-SHA224' });
  await one.listen(publish_port);
  const { load, sig, sig_algo } = one.lastFrame;
  expect([sig_algo, verify('sha224', load, MASTER.pub, sig)]).toEqual(['PKCS1v15-SHA224', true]);
});

it('lists stock keys like any other, and changes the shared key when one is deleted', async () => {
  const { fleet, one, two, client } = await takeOver(
    {},
    {
      [`${PKI}/minions/broken`]: 'no key',
      [`${PKI}/minions_rejected/banned`]: OTHER.pub,
      'master/var/cache/salt/master/grains/one.p': encode({ role: 'web' }),
      'master/var/cache/salt/master/mine/one.p': encode({ ip: '10.0.0.1' }),
      'master/var/cache/salt/master/minions/two/mine.p': encode({ ip: '10.0.0.2' }),
      'master/var/cache/salt/master/minions/two/data.p': encode({ grains: { role: 'web' }, pillar: {} }),
    },
  );
  const late = client('late', OTHER);
  expect([await late.signIn(), await client('banned', OTHER).signIn()]).toEqual([true, false]);
  expect(await fleet.json('salt-key', '-F')).toMatchObject({
    minions: { one: saltFinger(ONE.pub), two: saltFinger(TWO.pub) },
    minions_pre: { late: saltFinger(OTHER.pub) },
    minions_rejected: { banned: saltFinger(OTHER.pub) },
  });
  await fleet.run('salt-key', '-ya', 'late');
  for (const each of [late, one, two]) expect(await each.signIn()).toBe('accepted');
  const query = { tok: one.tok, tgt: 'role:web', tgt_type: 'grain', fun: 'ip' };
  expect(await one.ask('_mine_get', query)).toEqual({ one: '10.0.0.1', two: '10.0.0.2' });

  await fleet.run('salt-key', '-yd', 'two');
  expect(await two.ask('_file_envs')).toBe(REFUSED);
  await one.signIn();
  expect(one.shared.text).not.toBe(two.shared.text);
  expect(await one.ask('_file_envs')).toEqual(['base']);

  await fleet.master.kill('SIGTERM');
  await fleet.startMaster();
  expect((await fleet.json('salt-key', '-L')).minions).toEqual(['late', 'one']);
});

it('finds out the fate of each job, sends none twice, and keeps the jobs of Brine minions to them', async () => {
  const { fleet, one, two, publish_port } = await takeOver({ auto_accept: true, gather_job_timeout: 3, timeout: 1 });
  fleet.startMinion('brine', {});
  await Promise.all([one.listen(publish_port), two.listen(publish_port)]);
  await one.ask('_pillar', { grains: {} });
  await fleet.waitForUp(['brine', 'one', 'two']);
  expect(await fleet.salt('*', 'test.ping')).toEqual({ brine: true, one: true, two: true });
  await fleet.salt('brine', 'test.echo', 'for-brine');
  expect(JSON.stringify(one.overheard)).not.toContain('brine');
  expect(one.jobs('test.ping')).toMatchObject([{ tgt: ['one', 'two'] }]);

  two.silent = true;
  const jid = await fleet.submit('-L', 'one,two', 'state.apply', 'app', 'test=True');
  one.running.add(jid);
  await expect.poll(() => fleet.states(jid)).toEqual({ one: 'running', two: 'offline' });
  expect(await fleet.runner('manage.down')).toEqual(['two']);

  await fleet.master.kill();
  await fleet.startMaster();
  one.running.clear();
  await expect.poll(() => fleet.states(jid)).toEqual({ one: 'lost', two: 'offline' });
  await expect.poll(async () => JSON.stringify(await fleet.runner('jobs.open'))).not.toContain(jid);
  expect(one.jobs('state.apply')).toMatchObject([{ arg: ['app', { __kwarg__: true, test: true }] }]);

  const long = 'x'.repeat(600_000);
  const state = {
    __run_num__: 0,
    result: true,
    comment: 'Set hunter2-one',
    changes: { diff: '-old\n+hunter2-one', long },
  };
  await one.give(jid, 'state.apply', { 'file_|-a_|-a_|-managed': state });
  const [late] = Object.values((await fleet.runner('jobs.lookup_jid', jid)).one);
  expect(late).toMatchObject({ comment: 'Set **********', changes: { diff: '-**********\n+**********' } });
  expect(late.changes.long === long).toBe(true);

  const waited = await fleet.run('salt', 'two', 'test.ping');
  expect(waited).toMatchObject({ code: 1, stdout: expect.stringContaining('Minion did not return. [No response]') });
});

describeNeeding('two masters', { programs: [STORE_PROGRAMS.redis] }, () => {
  it('reach a stock minion through the one that it signed in at', async () => {
    const store = await StoreServer.start('redis');
    onTestFinished(() => store.end());
    const { fleet: first, options, one, publish_port } = await takeOver({ ...store.options, timeout: 1 });
    const second = await Fleet.create({ master: { ...options, publish_port: await freePort() } });
    cpSync(first.path(PKI), second.path(PKI), { recursive: true });
    await second.startMaster();
    await one.listen(publish_port);
    expect(await second.salt('one', 'test.ping')).toEqual({ one: true });
    // The public key is no secret.
    await new StockClient(second.port, 'one', { keys: { ...OTHER, pub: ONE.pub } }).signIn();
    expect(await second.salt('one', 'test.ping')).toEqual({ one: true });
    const jid = await second.submit('one', 'cmd.run', 'true');
    one.running.add(jid);
    await expect.poll(() => second.states(jid)).toEqual({ one: 'running' });
    await one.give(jid, 'cmd.run', '');
    await expect.poll(() => second.states(jid)).toEqual({ one: 'returned' });
    expect(one.jobs('cmd.run')).toHaveLength(1);
  });
});

it("lets a host change to Brine's minion under its pins and its id, and then refuses its old key", async () => {
  const minionPki = (name: string) => `${name}/etc/salt/pki/minion`;
  const { fleet, options, one, two } = await takeOver(
    {},
    {
      [`${minionPki('one')}/minion.pem`]: ONE.pem,
      [`${minionPki('one')}/minion_master.pub`]: MASTER.pub.trim(),
      [`${minionPki('impostor')}/minion.pem`]: ONE.pem,
      [`${minionPki('impostor')}/minion_master.pub`]: MASTER.pub,
      [`${minionPki('stranger')}/minion_master.pub`]: OTHER.pub,
    },
  );
  await Promise.all([one.signIn(), two.signIn()]);
  const ping = async (name: string, settings = {}) => {
    fleet.configureMinion(name, settings);
    return (await fleet.call(name, 'test.ping')).stderr;
  };
  expect(await ping('stranger')).toMatch(/not vouched for.*minion_master\.pub/);
  expect(await ping('stranger', { master_finger: saltFinger(OTHER.pub) })).toContain('master_finger is');
  expect(await ping('one')).toContain('was denied');
  expect(await one.ask('_file_envs')).toEqual(['base']);
  const impostor = fleet.startMinion('impostor', { id: 'two' });
  await expect.poll(() => impostor.stderr).toContain('was denied');
  await impostor.kill();

  const swapped = fleet.startMinion('one', { master_finger: saltFinger(MASTER.pub) });
  await expect.poll(() => swapped.stderr).toContain('Connected to the master');
  await expect.poll(() => fleet.salt('one', 'pillar.get', 'password')).toEqual({ one: 'hunter2-one' });
  expect(await one.ask('_file_envs')).toBe(REFUSED);
  expect(await one.signIn()).toBe(false);

  await fleet.master.kill('SIGTERM');
  fleet.configureMaster({ ...options, salt_minions: false });
  await fleet.startMaster();
  await fleet.waitForUp(['one']);
});
