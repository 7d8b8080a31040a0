import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { Handshake, keyPairFrom } from '@brine/crypto';
import { Listener } from '@brine/protocol/listener';
import { createLogger } from '@brine/runtime';
import { dict, toJs } from '@brine/value';
import { pack } from '@brine/value/codec';
import { expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { onlineRawMinion, rawMinion } from '../support/raw-minion.ts';
import { Relay } from '../support/relay.ts';
import { frame, zmtpPeer } from '../support/zmtp.ts';

const refusal = (code) => expect.objectContaining({ code });
const returning = (jid, value) => ({ jid, index: 0, data: pack(value), retcode: 0 });

test("a minion gets nothing of another's job or pillar, whatever it claims", async () => {
  const files = {
    'pillar/top.sls': "base: {web1: [web], 'G@id:web1': [web]}",
    'pillar/web.sls': 'note: for web1 only',
  };
  const fleet = await Fleet.start({ minions: ['web1'], files });
  const other = await onlineRawMinion(fleet.port, 'other', { id: 'web1' });
  expect(await fleet.salt('web1', 'pillar.get', 'note')).toEqual({ web1: 'for web1 only' });
  await other.ask('grains.report', { grains: dict({ id: 'web1' }) });
  expect(toJs((await other.ask('pillar.compile', { id: 'web1', usual: true })).data)).toEqual({});
  expect(other.received).toEqual([]);
});

test('a minion cannot return as another, nor for a job that it was not sent', async () => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  const other = await onlineRawMinion(fleet.port, 'other');
  const jid = await fleet.submit('web1', 'cmd.run', `${fleet.gate('job')}; echo genuine`);
  await expect(other.ask('job.return', { id: 'web1', ...returning(jid, 'forged') })).rejects.toEqual(
    refusal('unknown-job'),
  );
  await expect(other.ask('job.lost', { id: 'web1', jid, detail: '' })).rejects.toEqual(refusal('unknown-job'));
  fleet.release('job');
  await expect.poll(() => fleet.runner('jobs.lookup_jid', jid)).toEqual({ web1: 'genuine' });
});

test('a result cannot claim pieces that were not sent, and one that is stored cannot be replaced', async () => {
  const fleet = await Fleet.start();
  const minion = await onlineRawMinion(fleet.port, 'web1');
  const jid = await fleet.submit('web1', 'test.ping');
  await expect.poll(() => minion.received.length).toBe(1);
  await expect(minion.ask('job.return', { ...returning(jid, 'end'), index: 2047 })).rejects.toEqual(
    refusal('incomplete'),
  );
  for (const value of ['first', 'second']) await minion.ask('job.return', returning(jid, value));
  expect(await fleet.runner('jobs.lookup_jid', jid)).toEqual({ web1: 'first' });
});

test("the master stamps an event's origin, and refuses reserved tags", async () => {
  const fleet = await Fleet.start();
  const minion = await onlineRawMinion(fleet.port, 'other');
  for (const tag of [
    'salt/auth',
    'salt/job/20260101000000000000/ret/web1',
    'salt/minion/other/start',
    'salt/beacon/web1/x',
    'a\nsalt/key',
  ]) {
    await expect(minion.ask('event.fire', { tag, data: dict() })).rejects.toEqual(refusal('reserved-tag'));
  }
  // A beacon's data is the event itself, and any other is wrapped.
  const shapes = { 'salt/beacon/other/x': { id: 'other' }, 'my/tag': { id: 'other', data: { id: 'web1' } } };
  for (const [tag, shape] of Object.entries(shapes)) {
    const listener = fleet.spawn(['salt-run', 'state.event', tag, 'count=1']);
    const fire = () => minion.ask('event.fire', { id: 'web1', tag, data: dict({ id: 'web1' }) });
    await expect.poll(() => fire().then(() => listener.stdout)).toContain('\n');
    expect(JSON.parse(listener.stdout.split('\t')[1])).toMatchObject(shape);
  }
});

test('before its key is accepted, a peer can only enrol, as one valid id, in small messages and not too often', async () => {
  const fleet = await Fleet.start({ master: { auto_accept: false } });
  const pending = await rawMinion(fleet.port);
  expect(await pending.enrol('new')).toEqual({ state: 'pending' });
  for (const method of ['files.environments', 'pillar.compile', 'ready']) {
    await expect(pending.ask(method, { usual: true })).rejects.toEqual(refusal('unknown-request'));
  }
  await Promise.allSettled(Array.from({ length: 20 }, () => pending.enrol('new')));
  await pending.session.closed;

  for (const misdeed of [
    (peer) => peer.enrol('../../etc/cron.d/x'),
    (peer) => peer.enrol('red\x1b[31m'),
    (peer) => peer.enrol('big', { grains: dict({ filler: 'x'.repeat(2 ** 20) }) }),
    (peer) => peer.enrol('one').then(() => peer.enrol('two')),
  ]) {
    const peer = await rawMinion(fleet.port);
    await expect(misdeed(peer)).rejects.toThrow();
    await peer.session.closed;
  }
  expect(await fleet.json('salt-key', '-l', 'pre')).toEqual({ minions_pre: ['new', 'one'] });
});

test('the sessions of a pending key do not keep out the minion that is then given its id', async () => {
  const fleet = await Fleet.start({ master: { auto_accept: false } });
  const identity = keyPairFrom();
  const squat = async () => (await rawMinion(fleet.port, { identity })).enrol('web1');
  for (let count = 0; count < 64; count++) await squat();
  await expect(squat()).rejects.toEqual(refusal('busy'));
  const invite = /\b[0-9a-f]{40}\b/.exec((await fleet.run('salt-key', '--invite')).stdout)[0];
  expect(await (await rawMinion(fleet.port)).enrol('web1', { invite })).toMatchObject({ state: 'accepted' });
});

test('an accepted minion that asks too much at once is told so', async () => {
  const fleet = await Fleet.start();
  const minion = await onlineRawMinion(fleet.port, 'greedy');
  const answers = await Promise.allSettled(
    Array.from({ length: 500 }, () => minion.ask('pillar.compile', { usual: false })),
  );
  expect(answers).toContainEqual({ status: 'rejected', reason: refusal('busy') });
  expect(await minion.ask('files.environments')).toEqual(['base']);
});

test('a flood of handshakes is turned away in part, and a peer gets through afterwards', async () => {
  const warnings = [];
  const log = createLogger((_, message) => warnings.push(message));
  const listener = await Listener.open({
    host: '127.0.0.1',
    port: await freePort(),
    identity: keyPairFrom(),
    silenceMs: 25_000,
    log,
    onSession() {},
  });
  // With the clock stopped, all of them come in one instant, however slow this machine is.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  onTestFinished(() => {
    clock.mockRestore();
    listener.close();
  });
  const opening = new Handshake('initiator', keyPairFrom(), Buffer.from('brine')).write(
    pack({ oldest: 1, newest: 1, capabilities: [] }),
  );
  for (let sent = 0; sent < 1001; sent++) {
    const socket = zmtpPeer(listener.port);
    await once(socket.end(frame(0, opening)), 'close');
  }
  await expect.poll(() => warnings.at(-1)).toContain('Too many are being made at once');
  clock.mockRestore();
  expect((await rawMinion(listener.port)).session.isOpen).toBe(true);
});

test('a job that is delivered twice runs once, even across a restart of the minion', async () => {
  const fleet = await Fleet.create();
  const sessions = [];
  const answers = {
    enrol: { state: 'accepted', store: 'store', options: dict() },
    'pillar.compile': { data: dict(), secrets: [] },
  };
  const returned = [];
  const onSession = (session) => {
    session.dispatch = (method, params) => {
      if (method === 'ready') sessions.push(session);
      if (method === 'job.return') returned.push(params.jid);
      return answers[method];
    };
  };
  const listener = await Listener.open({
    host: '127.0.0.1',
    port: fleet.port,
    identity: keyPairFrom(),
    silenceMs: 25_000,
    log: createLogger(() => {}),
    onSession,
  });
  onTestFinished(() => listener.close());
  const deliver = (jid, fun, ...args) =>
    sessions.at(-1).peer.request('job.run', {
      jid: jid.repeat(20),
      calls: [{ fun, args, kwargs: dict() }],
      user: 'root',
      target: '*',
      targetType: 'glob',
    });
  const append = () => deliver('1', 'cmd.run', `echo ran >> ${fleet.path('out/log')}`);

  for (const run of [1, 2]) {
    const minion = fleet.startMinion('web1');
    await expect.poll(() => sessions.length).toBe(run);
    await Promise.all([append(), append()]);
    await expect.poll(() => returned).toContain('1'.repeat(20));
    await append();
    await deliver(String(run + 1), 'cmd.run', 'true');
    await expect.poll(() => returned).toContain(String(run + 1).repeat(20));
    await minion.kill();
  }
  expect(fleet.read('out/log')).toBe('ran\n');
});

test.each([
  ['altered', (chunk) => Buffer.concat([chunk.subarray(0, -1), Buffer.of(chunk.at(-1) ^ 1)])],
  ['replayed', (chunk) => Buffer.concat([chunk, chunk])],
  ['random', () => Buffer.concat([Buffer.of(0, 100), randomBytes(100)])],
])('an %s message closes that session and no other', async (_, tamper) => {
  const fleet = await Fleet.start({ minions: ['web1'] });
  const relay = await Relay.to(fleet.port);
  const victim = await onlineRawMinion(relay.port, 'victim');
  relay.tamper = tamper;
  victim.session.peer.notify('files.environments', {});
  await victim.session.closed;
  await expect.poll(() => fleet.master.stderr).toContain('The link to victim closed: a message was invalid');
  expect(await fleet.salt('web1', 'test.ping')).toEqual({ web1: true });
  expect(fleet.minions.web1.stderr).not.toContain('closed');
});

test('the file server stays inside its roots', async () => {
  const fleet = await Fleet.start({
    master: { file_roots: { base: ['@ROOT@/states'], __env__: ['@ROOT@/envs/__env__'] }, file_ignore_glob: ['*/.git'] },
    files: { 'states/a/inside': 'served', 'states/.git/config': 'hidden', 'pillar/secret': 'hidden', 'envs/qa/x': '' },
  });
  symlinkSync('../pillar', fleet.path('states/folder-link'));
  symlinkSync(fleet.path('pillar/secret'), fleet.path('states/file-link'));
  symlinkSync('a/inside', fleet.path('states/good-link'));
  const minion = await onlineRawMinion(fleet.port, 'web1');
  const outside = [
    '../pillar/secret',
    'a/../../pillar/secret',
    fleet.path('pillar/secret'),
    '.git/config',
    'a/inside\0',
  ];
  for (const place of [
    ...outside.map((path) => ({ environment: 'base', path })),
    { environment: '../pillar', path: 'secret' },
  ]) {
    expect(
      [await minion.ask('files.stat', place), await minion.ask('files.read', { ...place, offset: 0 })],
      place.path,
    ).toEqual([null, null]);
  }
  const leadsOut = 'is a symbolic link that leads out of file_roots';
  for (const path of ['folder-link/secret', 'file-link']) {
    for (const method of ['files.stat', 'files.read']) {
      await expect(minion.ask(method, { environment: 'base', path, offset: 0 })).rejects.toThrow(leadsOut);
    }
  }
  // The link's name is listed, so that a copy of its folder fails on it and does not pass it over.
  const list = async (path) => (await minion.ask('files.list', { environment: 'base', path })).files;
  expect([await list(''), await list('..'), await list('.git')]).toEqual([
    ['a/inside', 'file-link', 'good-link'],
    [],
    [],
  ]);
  await expect(list('folder-link')).rejects.toThrow(leadsOut);
});
