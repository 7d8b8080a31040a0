import { appendFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const ALONE = {
  master_type: 'disable',
  file_roots: { base: ['@ROOT@/states'] },
  pillar_roots: { base: ['@ROOT@/pillar'] },
};
const PILLAR_TOP = { 'pillar/top.sls': "base: {'*': [data]}" };
const note = (name: string) => `echo x >> @ROOT@/out/${name}`;
const lines = (fleet: Fleet, name: string) => fleet.read(`out/${name}`)?.match(/\n/g)?.length ?? 0;
const call = async (fleet: Fleet, ...args: string[]) =>
  (await fleet.json('salt-call', '-c', fleet.path('web1'), ...args)).local;
const apply = async (fleet: Fleet, ...args: string[]) =>
  Object.values(await call(fleet, 'state.apply', ...args)).map(({ result, comment }) => [result, comment]);

async function start(fleet: Fleet, options?: object) {
  await fleet.minions.web1?.kill();
  const minion = fleet.startMinion('web1', options);
  await expect.poll(() => minion.stderr).toContain('is running');
  return minion;
}

test('without a master, salt-call changes the running schedule, and the changes outlive a restart', async () => {
  const pillar = {
    db_password: 'hunter2-hunter2',
    schedule: { piped: { function: 'cmd.run', args: [note('piped')], cron: '* * * * * *' } },
  };
  const fleet = await Fleet.create({
    files: {
      ...PILLAR_TOP,
      'pillar/data.sls': JSON.stringify(pillar),
      'states/job.sls': `secret: {schedule.present: [function: cmd.run, job_args: ['echo {{ pillar.db_password }} > @ROOT@/out/secret'], seconds: 0.2]}`,
    },
  });
  const daily = { function: 'test.ping', days: 1 };
  await start(fleet, { ...ALONE, mine_enabled: false, schedule: { kept: daily, dropped: daily } });
  await expect.poll(() => lines(fleet, 'piped')).toBeGreaterThan(0);

  expect(await apply(fleet, 'job', 'test=True')).toEqual([[null, 'Job: secret would be added to schedule.']]);
  expect(await apply(fleet, 'job')).toEqual([[true, 'Adding new job secret to schedule']]);
  await expect.poll(() => fleet.read('out/secret')).toBe('hunter2-hunter2\n');
  const asked = ['function=cmd.run', `job_args=["echo x >> ${fleet.path('out/asked')}"]`, 'once=2099-01-02T03:04:05'];
  expect(await call(fleet, 'schedule.add', 'asked', ...asked, 'persist=False')).toEqual({
    result: true,
    comment: 'Added job: asked to schedule.',
    changes: { asked: 'added' },
  });
  await call(fleet, 'schedule.postpone_job', 'kept', '2099-01-01T00:00:00', '2099-01-01T01:00:00');
  expect((await call(fleet, 'schedule.show_next_fire_time', 'asked')).next_fire_time).toBe('2099-01-02T03:04:05');
  await call(fleet, 'schedule.run_job', 'asked');
  await expect.poll(() => lines(fleet, 'asked')).toBe(1);
  expect((await call(fleet, 'schedule.delete', 'dropped')).result).toBe(true);
  expect(await call(fleet, 'schedule.delete', 'piped')).toMatchObject({ result: false, comment: /pillar/ });
  expect((await call(fleet, 'schedule.add', 'bad', 'function=test.ping', 'when=noonish')).comment).toMatch(
    /not a time/,
  );
  expect(fleet.read('web1/minion.d/_schedule.conf')).toMatch(/secret:/);
  expect(fleet.read('web1/minion.d/_schedule.conf')).not.toMatch(/hunter2|piped|asked/);
  expect(statSync(fleet.path('web1/minion.d/_schedule.conf')).mode & 0o777).toBe(0o600);

  await fleet.minions.web1.kill();
  expect((await call(fleet, 'schedule.add', 'offline', 'function=test.ping', 'hours=1')).result).toBe(true);
  expect(fleet.read('web1/minion.d/_schedule.conf')).not.toMatch(/hunter2/);
  fleet.write({ 'out/secret': '' });
  await start(fleet, { ...ALONE, schedule: { kept: daily, dropped: daily, later: daily } });
  await expect.poll(() => fleet.read('out/secret')).toBe('hunter2-hunter2\n');
  const listed = await call(fleet, 'schedule.list', 'return_yaml=False');
  expect(Object.keys(listed).sort()).toEqual(['kept', 'later', 'offline', 'piped', 'secret']);
  expect(await apply(fleet, 'job')).toEqual([[true, 'Job secret in correct state']]);
}, 180_000);

test('startup_states run once for each start of the daemon, and not when it reconnects', async () => {
  const fleet = await Fleet.start({
    minions: { web1: { startup_states: 'sls', sls_list: ['boot'] } },
    files: {
      'states/boot.sls': `'${note('boot')}': cmd.run`,
      'states/top.sls': "base: {'*': [boot]}",
      'states/other.sls': "base: {'*': [boot]}",
    },
  });
  await expect.poll(() => lines(fleet, 'boot')).toBe(1);
  await fleet.master.kill();
  await fleet.startMaster();
  await fleet.waitForUp(['web1']);
  await fleet.salt('web1', 'state.single', 'test.nop', 'name=after', 'queue=True');
  expect(lines(fleet, 'boot')).toBe(1);
  await start(fleet, { ...ALONE, startup_states: 'highstate' });
  await expect.poll(() => lines(fleet, 'boot')).toBe(2);
  await start(fleet, { ...ALONE, startup_states: 'top', top_file: 'other.sls' });
  await expect.poll(() => lines(fleet, 'boot')).toBe(3);
}, 120_000);

test("beacons reach the master with Salt's tags and data, but not what a state run changes", async () => {
  const files = { '@ROOT@/watched': { mask: ['modify'] } };
  const beacons = { inotify: [{ files }, { disable_during_state_run: true }, { interval: 0.1 }] };
  const fleet = await Fleet.start({
    minions: { web1: { beacons: { memusage: [{ percent: '0%' }, { interval: 0.2 }] } } },
    files: {
      ...PILLAR_TOP,
      'pillar/data.sls': JSON.stringify({ beacons }),
      'watched/by-hand': '',
      'watched/by-state': '',
      'states/edit.sls': `'echo x >> @ROOT@/watched/by-state': cmd.run`,
      'states/disk.sls': 'root: {beacon.present: [save: True, beacon_module: diskusage, /: 0%, interval: 0.2]}',
    },
  });
  const listener = fleet.spawn(['salt-run', 'state.event', 'salt/beacon/*']);
  const heard = (name: string) =>
    listener.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split('\t'))
      .filter(([tag]) => tag.startsWith(`salt/beacon/web1/${name}/`))
      .map(([tag, data]) => ({ tag, ...JSON.parse(data), _stamp: undefined }));
  await expect
    .poll(() => heard('memusage')[0])
    .toEqual({ tag: 'salt/beacon/web1/memusage/', id: 'web1', memusage: expect.any(Number) });

  await fleet.salt('web1', 'state.apply', 'edit');
  await apply(fleet, 'edit');
  appendFileSync(fleet.path('watched/by-hand'), 'x');
  await expect
    .poll(() => heard('inotify'))
    .toEqual([
      {
        tag: `salt/beacon/web1/inotify/${fleet.path('watched')}`,
        id: 'web1',
        path: fleet.path('watched/by-hand'),
        change: 'IN_MODIFY',
      },
    ]);
  expect(fleet.read('watched/by-state')).toBe('x\nx\n');

  expect((await fleet.salt('web1', 'beacons.add', 'lod', '[]')).web1.comment).toMatch(/not available.*load/);
  expect((await fleet.salt('web1', 'beacons.delete', 'memusage')).web1.result).toBe(true);
  expect(await apply(fleet, 'disk')).toEqual([[true, 'Adding root to beacons']]);
  await expect.poll(() => heard('root')[0]).toMatchObject({ mount: '/', diskusage: expect.any(Number) });

  const alone = await start(fleet, ALONE);
  await expect.poll(() => alone.stderr).toContain('Beacon event salt/beacon/web1/root/');
  expect(await apply(fleet, 'disk')).toEqual([[true, 'Job root in correct state']]);
  expect(Object.keys(await call(fleet, 'beacons.list', 'return_yaml=False'))).toEqual(['inotify', 'root']);
}, 120_000);

test('beacon: True watches what the state manages, from the end of the run', async () => {
  const watch = 'beacon: True, beacon_data: {interval: 0.1}';
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: {
      'states/app.sls': `conf: {file.managed: [name: @ROOT@/out/conf, contents: a, ${watch}]}\ndir: {file.directory: [name: @ROOT@/out/dir, ${watch}]}`,
      'states/other.sls': 'other: {test.nop: [beacon: True]}',
    },
  });
  const listener = fleet.spawn(['salt-run', 'state.event', 'salt/beacon/*']);
  const run = async (...args) => Object.values((await fleet.salt('web1', 'state.apply', ...args)).web1);
  const ids = ['conf', 'dir', 'beacon_conf', 'beacon_dir'];
  expect((await run('app', 'test=True')).map(({ result }) => result)).toEqual(ids.map(() => null));
  expect((await run('app')).map(({ result }) => result)).toEqual(ids.map(() => true));
  expect((await run('app')).map(({ changes }) => changes)).toEqual(ids.map(() => ({})));
  for (const [watched, changed] of [
    ['out/conf', 'out/conf'],
    ['out/dir', 'out/dir/new'],
  ]) {
    const touch = () => appendFileSync(fleet.path(changed), 'x') ?? listener.stdout;
    await expect.poll(touch).toContain(`salt/beacon/web1/beacon_inotify_${fleet.path(watched)}/`);
  }
  expect(await run('other')).toMatchObject([
    { __id__: 'other', result: true },
    { __id__: 'beacon_other', result: false, comment: expect.stringContaining('has no beacon') },
  ]);
}, 120_000);
