import { closeSync, existsSync, openSync, readdirSync } from 'node:fs';
import { SpoolStore, StoreFullError } from '@brine/cache';
import { expect, it, onTestFinished } from 'vitest';
import { smallDisk } from './support/disk.ts';
import { Fleet } from './support/fleet.ts';
import { twoMasters } from './support/masters.ts';
import { describeNeeding } from './support/sandbox.ts';

const print = (bytes: number) => `head -c ${bytes} /dev/zero | tr '\\0' x`;

describeNeeding('a full disk', { root: true, programs: ['mount'] }, () => {
  it('leaves a minion able to start, answer and clear it, and then its reserve is taken back', async () => {
    const fleet = await Fleet.start();
    const disk = smallDisk(fleet.path('web/disk'), 64);
    fleet.configureMinion('web', { root_dir: fleet.path('web/disk') });
    const start = () =>
      fleet.spawn(['salt-minion', '-c', fleet.path('web')], { env: { TMPDIR: fleet.path('web/disk') } });
    let minion = start();
    await fleet.waitForUp(['web']);
    const reserve = () => readdirSync(fleet.path('web/disk/var/lib/salt/minion/spool.sqlite-reserve')).length;
    const whole = reserve();

    disk.fill();
    expect(await fleet.salt('web', 'test.ping')).toEqual({ web: true });
    expect((await fleet.salt('web', 'cmd.run', print(1e6))).web).toHaveLength(1e6);
    const state = await fleet.run('salt', 'web', 'state.single', 'file.absent', fleet.path('web/disk/gone'));
    expect(state.code, state.stdout).toBe(0);
    expect(minion.stderr).toMatch(/ERROR.*The disk of .* is full/);
    for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
      await minion.kill(signal);
      disk.fill();
      minion = start();
      await expect.poll(() => fleet.salt('web', 'test.ping'), { message: signal }).toEqual({ web: true });
    }

    disk.fill();
    expect(reserve()).toBeLessThan(whole);
    expect(await fleet.salt('web', 'cmd.run', `rm -v ${disk.filler}`)).toEqual({ web: `removed '${disk.filler}'` });
    expect(existsSync(disk.filler)).toBe(false);
    await expect.poll(reserve).toBe(whole);
  });

  it('leaves a minion able to start when no inode is free', async () => {
    const fleet = await Fleet.start();
    smallDisk(fleet.path('web/disk'), 64, ',nr_inodes=200');
    fleet.startMinion('web', { root_dir: fleet.path('web/disk') });
    await fleet.waitForUp(['web']);
    await fleet.minions.web.kill('SIGTERM');
    expect(() => {
      for (let name = 0; ; name++) closeSync(openSync(fleet.path('web/disk', String(name)), 'w'));
    }).toThrow('ENOSPC');
    const minion = fleet.startMinion('web');
    await expect
      .poll(async () => (minion.alive ? fleet.salt('web', 'test.ping') : minion.stderr))
      .toEqual({ web: true });
  });

  it('does not use up a spool, though all that is freed is taken at once', async () => {
    const fleet = await Fleet.create();
    const disk = smallDisk(fleet.path('disk'), 64);
    const quiet = { error() {}, warning() {} };
    const spool = await SpoolStore.open(fleet.path('disk/spool.sqlite'), async () => undefined, quiet);
    onTestFinished(() => spool.close());
    const put = (key, bytes) => spool.commit([{ kind: 'put', table: 't', key, value: Buffer.alloc(bytes) }]);
    for (let piece = 0; piece < 14; piece++) await put(`large${piece}`, 2 ** 18);
    for (let job = 0; job < 2000; job++) {
      disk.fill();
      await put(`job${job}`, 500);
      await spool.commit([{ kind: 'delete-prefix', table: 't', prefix: 'job' }]);
    }
    await expect(put('large', 2 ** 20)).rejects.toThrow(StoreFullError);
  });

  it('keeps a result that the master has no room for on its minion, says so, and stops nothing else', async () => {
    const fleet = await Fleet.create();
    const disk = smallDisk(fleet.path('master'), 32);
    await fleet.startMaster();
    fleet.startMinion('web');
    await fleet.waitForUp(['web']);

    const { stdout, stderr, code } = await fleet.run('salt', 'web', 'cmd.run', print(28e6));
    expect([code, stdout + stderr]).toEqual([
      1,
      expect.stringContaining("The master's store has no room for the result"),
    ]);
    const [, jid] = /ERROR.*Job (\d{20}) on web: The master's store has no room/.exec(fleet.master.stderr);
    expect((await fleet.salt('web', 'cmd.run', print(1e6))).web).toHaveLength(1e6);

    for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
      await fleet.master.kill(signal);
      disk.fill();
      await fleet.startMaster();
      await expect.poll(() => fleet.salt('web', 'test.ping')).toEqual({ web: true });
    }
    expect((await fleet.runner('jobs.status', jid)).web.detail).toContain('no room');

    await fleet.run('mount', '-o', 'remount,size=128m', fleet.path('master'));
    await expect.poll(() => fleet.states(jid), { interval: 500 }).toEqual({ web: 'returned' });
    expect((await fleet.runner('jobs.lookup_jid', jid)).web).toHaveLength(28e6);
  });

  it("drops a master's oldest jobs to take new ones, for as long as its disk stays full", async () => {
    const fleet = await Fleet.create();
    const disk = smallDisk(fleet.path('master'), 8);
    await fleet.startMaster();
    fleet.startMinion('web');
    await fleet.waitForUp(['web']);
    // Each job stores its 30 KB of arguments twice, and the reserve is 1 MiB.
    const long = `: ${'x'.repeat(30_000)}`;
    const first = await fleet.submit('web', 'test.ping');
    for (let job = 0; job < 24; job++) {
      disk.fill();
      expect(await fleet.salt('web', 'cmd.run', long), `job ${job}`).toEqual({ web: '' });
    }
    expect(fleet.master.stderr).toContain('half of its reserve is spent, so the oldest jobs are deleted early');
    disk.fill();
    expect(await fleet.salt('web', 'cmd.run', `rm -v ${disk.filler}`)).toEqual({ web: `removed '${disk.filler}'` });
    const kept = Object.keys(await fleet.runner('jobs.list_jobs'));
    expect(kept).not.toContain(first);
    expect(kept.length).toBeGreaterThan(2);
  });
});

describeNeeding('a full Redis with two masters', { programs: ['redis-server', 'redis-cli'] }, () => {
  it("ends the wait on the job's master when the other has no room for the result", async () => {
    const { a, b, store } = await twoMasters('redis');
    const limit = (size) => a.run('redis-cli', '-p', String(store.port), 'config', 'set', 'maxmemory', size);
    await limit('8mb');
    b.startMinion('web');
    await a.waitForUp(['web']);
    const { stdout, stderr, code } = await a.run('salt', 'web', 'cmd.run', print(12e6));
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('has no room for the result')]);
    const [, jid] = /Job (\d{20}) on web: The master's store has no room/.exec(b.master.stderr);
    await limit('200mb');
    await expect.poll(() => a.states(jid), { interval: 500 }).toEqual({ web: 'returned' });
  });
});
