import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeSync } from 'node:fs';
import { claimFormat, commitInParts, SpoolStore, SqliteStore } from '@brine/cache';
import { connectLocally, loginSocketPath } from '@brine/protocol/admin';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Clock } from './support/clock.ts';
import { Fleet } from './support/fleet.ts';

const [MASTER_DATA, MINION_DATA] = ['master/var/lib/salt/master', 'web/var/lib/salt/minion'];
const [STORE, SPOOL] = [`${MASTER_DATA}/store.sqlite`, `${MINION_DATA}/spool.sqlite`];
const put = (table, key, value = Buffer.from('x'), expiresInSeconds?) => ({
  kind: 'put',
  table,
  key,
  value,
  expiresInSeconds,
});

function scribble(path: string, at: number, length: number) {
  const file = openSync(path, 'r+');
  writeSync(file, Buffer.alloc(length, 'garbage'), 0, length, at);
  closeSync(file);
}

async function spoil(path: string, table: string) {
  const store = new SqliteStore(path);
  await store.commit([put(table, table === 'meta' ? 'format' : 'bad', Buffer.from([0xc1]))]);
  await store.close();
}

const DAMAGE = {
  header: (path) => scribble(path, 0, 100),
  'cut off': (path) => truncateSync(path, 6000),
  pages: (path) => scribble(path, 8192, statSync(path).size - 8192),
  label: (path) => spoil(path, 'meta'),
};

test('a damaged spool is set aside with an error, and the minion takes jobs', async () => {
  const fleet = await Fleet.start({ minions: ['web'] });
  const path = fleet.path(SPOOL);
  const afterStop = { ...DAMAGE, empty: () => truncateSync(path, 0), record: () => spoil(path, 'entries') };
  const afterCrash = {
    'WAL header': () => scribble(`${path}-wal`, 0, 32),
    'WAL frame': () => scribble(`${path}-wal`, 200, 8),
  };
  for (const [name, damage] of Object.entries({ ...afterStop, ...afterCrash })) {
    await fleet.minions.web.kill(name in afterCrash ? 'SIGKILL' : 'SIGTERM');
    await damage(path);
    const minion = fleet.startMinion('web');
    await expect.poll(() => !minion.alive || minion.stderr.includes('is running')).toBe(true);
    expect(minion.stderr, name).toMatch(/ERROR.*damaged.*moved to .*spool\.sqlite\.\d+/);
    await expect.poll(() => fleet.salt('web', 'test.ping')).toEqual({ web: true });
  }
  expect(readdirSync(fleet.path(MINION_DATA)).filter((name) => /\.\d+$/.test(name))).toHaveLength(3);
});

test('a spool that is found damaged while in use keeps what can be read', async () => {
  const path = (await Fleet.create()).path('spool.sqlite');
  const filled = new SqliteStore(path);
  const keys = Array.from({ length: 3000 }, (_, index) => String(index).padStart(4, '0'));
  await commitInParts(
    filled,
    keys.map((key) => put('t', key, Buffer.alloc(3000, key))),
  );
  await filled.close();
  const errors = [];
  const claim = async (store) => void (await claimFormat(store, 'spool', 1));
  const spool = await SpoolStore.open(path, claim, { error: (message) => errors.push(message), warning() {} });
  onTestFinished(() => spool.close());
  scribble(path, 100 * 4096, 3 * 4096);

  const saved = await spool.list('t', { limit: 9999 });
  expect(errors).toEqual([expect.stringContaining('is damaged')]);
  expect(saved.length).toBeGreaterThan(2990);
  expect(saved.filter(({ key, value }) => !Buffer.alloc(3000, key).equals(value))).toEqual([]);
  expect(await spool.commit([put('t', 'more')])).toBe(true);
});

test('a damaged store stops the master with a message that names the remedy, which works', async () => {
  const fleet = await Fleet.start();
  await fleet.master.kill('SIGTERM');
  await fleet.run('brine', 'backup', 'good');
  for (const [name, damage] of Object.entries({ ...DAMAGE, record: (path) => spoil(path, 'keys') })) {
    await damage(fleet.path(STORE));
    const master = fleet.spawn(['salt-master']);
    await expect.poll(() => master.stderr, { message: name }).toMatch(/is damaged.*'brine restore/);
    expect((await master.done).code).toBe(1);
    expect((await fleet.run('brine', 'restore', '--force', 'good')).code).toBe(0);
  }
  await fleet.startMaster();
});

test('a clean stop leaves one whole file, and a copy of it opens after a stop or a crash', async () => {
  const fleet = await Fleet.start({ minions: ['web'] });
  await fleet.runner('cache.store', 'bank', 'key', 'copied');
  await fleet.minions.web.kill('SIGTERM');
  await fleet.master.kill('SIGTERM');
  const names = [MASTER_DATA, MINION_DATA].flatMap((folder) => readdirSync(fleet.path(folder)));
  expect(names.filter((name) => /-(wal|shm|journal)$/.test(name))).toEqual([]);
  const copy = readFileSync(fleet.path(STORE));

  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    await fleet.startMaster();
    await fleet.master.kill('SIGTERM');
    await fleet.startMaster();
    await fleet.runner('cache.store', 'bank', 'key', 'later'.repeat(9000));
    await fleet.master.kill(signal);
    fleet.write({ [STORE]: copy });
    await fleet.startMaster();
    expect(await fleet.runner('cache.fetch', 'bank', 'key')).toBe('copied');
    expect((await fleet.json('salt-key', '-L')).minions).toEqual(['web']);
    expect(fleet.master.stderr.includes('The WAL beside it does not fit')).toBe(signal === 'SIGKILL');
    await fleet.master.kill('SIGTERM');
  }
});

test('the files of a store in use open whole, at whatever commit they are copied', async () => {
  const fleet = await Fleet.create();
  const options = { reserveBytes: 4096, log: { error: expect.unreachable } };
  const store = new SqliteStore(fleet.path('live/store'), options);
  onTestFinished(() => store.close());
  // Through several checkpoints.
  for (let round = 0; round < 40; round++) {
    await store.commit([put('t', String(round % 3), Buffer.alloc(round % 2 ? 700_000 : 1, round))]);
    await fleet.run('sh', '-c', 'rm -rf copy; cp -r live copy');
    const copy = new SqliteStore(fleet.path('copy/store'), options);
    expect((await copy.get('t', String(round % 3))).value[0]).toBe(round);
    await copy.close();
  }
});

test('a master that has its keys and finds no store says so, and is given the results that wait', async () => {
  const fleet = await Fleet.start({ minions: ['web'] });
  expect(fleet.master.stderr).not.toContain('ERROR');
  await fleet.submit('web', 'cmd.run', `${fleet.gate('job')}; echo kept`);
  await fleet.waitForStart('job');
  await fleet.master.kill();
  fleet.release('job');
  rmSync(fleet.path(MASTER_DATA), { recursive: true });
  await fleet.run('salt-key', '-L');
  await fleet.startMaster();
  expect(fleet.master.stderr).toMatch(/ERROR.*has its keys.*empty or new.*brine restore/);
  const results = async () =>
    Promise.all(Object.keys(await fleet.runner('jobs.list_jobs')).map((jid) => fleet.runner('jobs.lookup_jid', jid)));
  await expect.poll(results).toEqual([{ web: 'kept' }]);
  await fleet.master.kill();
  await fleet.startMaster();
  expect(fleet.master.stderr).not.toContain('empty or new');
});

test.each([7200, -7200])('a lifetime is not changed by a step of %i s, nor by a restart after it', async (step) => {
  const path = (await Fleet.create()).path('store.sqlite');
  const left = async (store) => (await store.list('t', { limit: 1, withExpiry: true }))[0]?.expiresInSeconds;
  const store = new SqliteStore(path);
  await store.commit([put('t', 'a', undefined, 3600)]);
  const now = Date.now;
  const stepped = vi.spyOn(Date, 'now').mockImplementation(() => now() + step * 1000);
  onTestFinished(() => stepped.mockRestore());
  expect(await left(store)).toBeCloseTo(3600, -2);
  await store.commit([put('u', 'b')]);
  await store.close();
  const reopened = new SqliteStore(path);
  expect(await left(reopened)).toBeCloseTo(3600, -2);
  await reopened.close();
});

test('a login is not cut off by a step of the clock', async () => {
  const fleet = await Fleet.create({ master: { external_auth: { pam: { someone: ['test.ping'] } } } });
  const clock = new Clock();
  await clock.run(() => fleet.startMaster());
  const socket = await connectLocally(loginSocketPath(fleet.path('master/var/run/salt/master')));
  onTestFinished(() => void socket.destroy());
  await fleet.runner('manage.up');
  clock.step(3600);
  // The master looks at each login every two seconds.
  await expect(once(socket.resume(), 'close', { signal: AbortSignal.timeout(3000) })).rejects.toThrow('aborted');
});
