import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { Fleet } from './support/fleet.ts';
import { describeNeeding } from './support/sandbox.ts';
import { STORE_PROGRAMS, StoreServer } from './support/stores.ts';

const [PKI, DATA] = ['master/etc/salt/pki/master', 'master/var/lib/salt/master'];
const failure = (text: string | RegExp) => ({ code: 1, stderr: expect.stringMatching(text) });

async function brine(fleet: Fleet, ...args: string[]) {
  const { code, stdout, stderr } = await fleet.run('brine', ...args);
  expect(code, stderr).toBe(0);
  return stdout;
}

describeNeeding('a backup', { programs: Object.values(STORE_PROGRAMS) }, () => {
  it('carries a running master from each back end to the next, and its minion goes on', async () => {
    const fleet = await Fleet.start({ minions: ['web'], files: { [`${PKI}/minions/old`]: 'a key of Salt' } });
    const jid = await fleet.submit('web', 'cmd.run', 'seq 200000');
    await expect.poll(() => fleet.states(jid)).toEqual({ web: 'returned' });
    const result = await fleet.runner('jobs.lookup_jid', jid);

    for (const kind of ['redis', 'etcd', 'sqlite'] as const) {
      await brine(fleet, 'backup', `to-${kind}`);
      expect(statSync(fleet.path(`to-${kind}`)).mode & 0o777).toBe(0o600);
      if (kind === 'etcd') {
        cpSync(fleet.path('etc/master'), fleet.path('other/master'));
        fleet.write({ 'other/master.d/root.conf': `root_dir: ${fleet.path('other')}` });
        expect(await fleet.run('brine', 'restore', '-c', 'other', '--force', 'to-etcd')).toMatchObject(
          failure('A master is using the store'),
        );
        expect(existsSync(fleet.path('other/etc/salt/pki'))).toBe(false);
      }
      await fleet.master.kill();
      rmSync(fleet.path('master'), { recursive: true });
      const server = kind === 'sqlite' ? undefined : await StoreServer.start(kind);
      onTestFinished(() => server?.end());
      fleet.configureMaster({ ...server?.options, auto_accept: false });
      await brine(fleet, 'restore', `to-${kind}`);
      expect(await fleet.run('brine', 'restore', `to-${kind}`)).toMatchObject(failure('--force'));
      await fleet.startMaster();
      await expect.poll(() => fleet.salt('web', 'test.ping')).toEqual({ web: true });
      expect(await fleet.runner('jobs.lookup_jid', jid)).toEqual(result);
      expect(fleet.read(`${PKI}/minions/old`)).toBe('a key of Salt');
      expect(fleet.master.stderr).not.toContain('ERROR');
    }
  });
});

it('a restore refuses what is unsafe before it changes anything, and keeps what it replaces', async () => {
  const fleet = await Fleet.create();
  expect(await fleet.run('brine', 'backup', 'good')).toMatchObject(failure('nothing to back up'));
  await fleet.startMaster();
  await fleet.runner('cache.store', 'bank', 'key', 'early');
  await brine(fleet, 'backup', 'good');
  expect(await fleet.run('brine', 'backup', 'good')).toMatchObject(failure('exists. Add --force'));
  expect(await fleet.run('brine', 'backup', 'no/such/folder')).toMatchObject(
    failure(/^No backup was made: ENOENT.*\n$/),
  );
  expect(await fleet.run('brine', 'restore', '--force', 'good')).toMatchObject(failure('The master is running'));
  await fleet.runner('cache.store', 'bank', 'key', 'late');
  await fleet.master.kill();
  fleet.write({ [`${PKI}/brine_identity.key`]: 'another' });

  const good = readFileSync(fleet.path('good'));
  const flipped = Buffer.from(good);
  flipped[good.length - 100] ^= 1;
  const contents = () =>
    [PKI, DATA].flatMap((folder) =>
      readdirSync(fleet.path(folder)).map((name) => [name, statSync(fleet.path(folder, name)).mtimeMs]),
    );
  const before = contents();
  for (const [content, complaint] of [
    [good.subarray(0, -1), 'damaged or cut off'],
    [good.subarray(0, 300), 'damaged or cut off'],
    [flipped, 'damaged or cut off'],
    ['', "was not made by 'brine backup'"],
    ['brine-backup-2\n', 'of format 2'],
  ] as const) {
    fleet.write({ bad: content });
    expect(await fleet.run('brine', 'restore', '--force', 'bad')).toMatchObject(failure(complaint));
  }
  expect(await fleet.run('brine', 'restore', 'good')).toMatchObject(
    failure(/store.sqlite, .*brine_identity.key. Add --force/),
  );
  expect(contents()).toEqual(before);

  const kept = (await brine(fleet, 'restore', '--force', 'good')).match(/(?<=kept as ).*(?=\.)/g);
  expect([kept.length, readFileSync(kept[0], 'utf8')]).toEqual([2, 'another']);
  // Of a stopped master, and through a pipe.
  await fleet.run('sh', '-c', 'brine backup - | cat > piped');
  expect(readdirSync(fleet.path(DATA))).not.toContain('store.sqlite-wal');
  await brine(fleet, 'restore', '--force', 'piped');
  await fleet.startMaster();
  expect(await fleet.runner('cache.fetch', 'bank', 'key')).toBe('early');
});

describeNeeding('a master that runs as another user', { root: true }, () => {
  it('is backed up by root to where that user cannot write, and owns what is restored', async () => {
    const fleet = await Fleet.create({ master: { user: 'nobody' } });
    chmodSync(fleet.root, 0o755);
    await fleet.startMaster();
    await brine(fleet, 'backup', 'copy');
    await fleet.master.kill();
    rmSync(fleet.path('master'), { recursive: true });
    await brine(fleet, 'restore', 'copy');
    const owners = ['copy', `${PKI}/brine_storage.key`, `${DATA}/store.sqlite`].map(
      (name) => statSync(fleet.path(name)).uid,
    );
    expect(owners).toEqual([0, 65534, 65534]);
  });
});

it('completion offers both commands and their flags, and leaves file names to the shell', async () => {
  const fleet = await Fleet.create();
  const lines = [['ba'], ['restore', '--fo'], ['backup', '']];
  const offered = await Promise.all(lines.map((words) => brine(fleet, 'completion', '--', 'brine', ...words)));
  expect(offered).toEqual(['backup\n', '--force\n', '']);
});
