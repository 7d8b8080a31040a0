import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const master = { id: 'boss_master' };
const byId = (results) => Object.fromEntries(Object.values(results).map((state) => [state.__id__, state]));

test('steps have the shapes of Salt, and fail for a minion that is offline', async () => {
  const fleet = await Fleet.start({
    master,
    minions: ['web1', 'web2'],
    files: {
      'states/app.sls': 'app: test.succeed_with_changes',
      'states/orch.sls': `
deploy:
  salt.state: [tgt: 'web*', sls: app, batch: 1]
echo:
  salt.function: [name: test.arg_clean, tgt: 'web*', arg: [one, n=2], kwarg: {k: v}]
lenient:
  salt.function: [name: test.ping, tgt: 'web*', expect_minions: False]
keys:
  salt.wheel: [name: key.list_all]
both:
  salt.parallel_runners: [runners: {up: [name: manage.up], arg: [name: test.arg, kwarg: {a: 1}]}]
nested:
  salt.runner: [name: state.orchestrate, mods: inner, pillar: {n: {{ salt.saltutil.runner('manage.up') | length }} }]
`,
      'states/inner.sls': 'up-{{ pillar.n }}: test.nop',
      'states/self.sls': 'again:\n  salt.runner: [name: state.orch, mods: self]',
    },
  });
  const dry = byId((await fleet.runner('state.orch', 'orch', 'test=True')).data.boss_master);
  expect(Object.values(dry).map(({ result }) => result)).toEqual(Array(6).fill(null));
  expect(byId(dry.deploy.changes.ret.web1).app.result).toBe(null);

  const whole = await fleet.runner('state.orchestrate', 'orch');
  expect(whole).toMatchObject({ outputter: 'highstate', retcode: 0 });
  const steps = byId(whole.data.boss_master);
  expect(steps.deploy).toMatchObject({
    comment: 'States ran successfully. Updating web1, web2.',
    changes: { out: 'highstate' },
  });
  expect(await fleet.states(steps.deploy.__jid__)).toEqual({ web1: 'returned', web2: 'returned' });
  expect(steps.echo.changes.ret.web2).toEqual({ args: ['one'], kwargs: { n: 2, k: 'v' } });
  expect(steps.keys.changes.return.minions).toEqual(['web1', 'web2']);
  expect(steps.both.changes.ret).toEqual({ up: ['web1', 'web2'], arg: { args: [], kwargs: { a: 1 } } });
  expect(Object.keys(byId(steps.nested.changes.return.data.boss_master))).toEqual(['up-2']);

  await fleet.minions.web2.kill();
  await fleet.waitForUp(['web1']);
  const { stdout, code } = await fleet.run('salt-run', 'state.orch', 'orch');
  expect(code).toBe(1);
  expect(stdout).toContain('Run failed on minions: web2');
  expect(stdout).toContain('Minion did not return. [Not connected]');
  expect(stdout).toMatch(/Summary for web1[\s\S]*Summary for boss_master\n-+\nSucceeded: 4.*\nFailed: +2/);

  expect(JSON.stringify(await fleet.runner('state.orch', 'self'))).toContain('nested over 8 deep');
});

test('a run in the background is in the history, waits for events, and can be killed or lost', async () => {
  const fleet = await Fleet.start({ master, minions: ['web1'] });
  fleet.write({
    'states/wait.sls': `
wait:
  salt.wait_for_event: [name: 'app/*', id_list: [web1], timeout: {{ pillar.get('seconds', 300) }}]`,
    'states/slow.sls': `
slow:
  salt.function: [name: cmd.run, tgt: web1, arg: ["${fleet.gate('slow')}"]]`,
  });
  const start = async (...args) => /\d{20}/.exec((await fleet.run('salt-run', '--async', ...args)).stdout)[0];
  const waiting = await start('state.orch', 'wait', 'pillar={api_key: hunter2hunter2}');
  expect(await fleet.states(waiting)).toEqual({ boss_master: 'running' });
  await expect
    .poll(() => fleet.salt('web1', 'event.send', 'app/up').then(() => fleet.states(waiting)))
    .toEqual({ boss_master: 'returned' });
  const record = (await fleet.runner('jobs.lookup_jid', waiting)).boss_master;
  expect(record).toMatchObject({ fun: 'runner.state.orch', jid: waiting, success: true });
  expect(byId(record.return.data.boss_master).wait.changes).toEqual({ minions_seen: ['web1'] });
  expect((await fleet.run('salt-run', 'jobs.lookup_jid', waiting)).stdout).toContain('Summary for boss_master');
  expect((await fleet.runner('jobs.list_jobs'))[waiting].Arguments).toEqual([
    'wait',
    { __kwarg__: true, pillar: { api_key: '**********' } },
  ]);

  const late = await fleet.runner('state.orch', 'wait', 'pillar={seconds: 0.1}');
  expect(byId(late.data.boss_master).wait.comment).toBe('Timeout value reached. No event came for: web1');

  const slow = await start('state.orch', 'slow');
  await fleet.waitForStart('slow');
  await fleet.run('brine', 'job', 'kill', slow);
  await expect.poll(() => fleet.salt('web1', 'saltutil.running')).toEqual({ web1: [] });
  expect((await fleet.runner('jobs.lookup_jid', slow)).boss_master).toMatchObject({
    success: false,
    return: 'The run was killed',
  });

  const orphan = await start('state.orch', 'wait');
  await fleet.master.kill();
  await fleet.startMaster();
  await expect.poll(() => fleet.states(orphan)).toEqual({ boss_master: 'lost' });
});

test("a worker that has run commands closes none of the master's descriptors when it ends", async () => {
  const fleet = await Fleet.start({
    files: { 'states/twice.sls': 'commands:\n  cmd.run: [names: [echo 1, echo 2, test -p /dev/stdout]]' },
  });
  expect((await fleet.runner('state.orch', 'twice')).retcode).toBe(0);
  // Node says this of a descriptor that it would close a second time.
  expect(fleet.master.stderr).not.toContain('unmanaged mode');
});

test('a pillar that calls a runner is never cached, and a minion cannot call one that way', async () => {
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: {
      'pillar/top.sls': "base: {'*': [fleet]}",
      'pillar/fleet.sls': `
release: {{ salt.saltutil.runner('cache.fetch', bank='app', key='release') | json }}
keys: {{ salt.saltutil.wheel('key.list_all')['return'].minions }}`,
    },
  });
  for (const release of [1, 2]) {
    await fleet.run('salt-run', 'cache.store', 'app', 'release', String(release));
    expect(await fleet.salt('web1', 'pillar.items')).toEqual({ web1: { release, keys: ['web1'] } });
  }
  expect((await fleet.salt('web1', 'saltutil.runner', 'manage.up')).web1).toContain('on the master only');
  expect(await fleet.runner('salt.cmd', 'test.echo', 'hello')).toBe('hello');
  expect(await fleet.runner('salt.execute', '*', 'test.ping')).toEqual({ web1: true });
});
