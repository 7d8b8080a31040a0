import { chmodSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ApiFleet } from '../support/api.ts';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { STORE_PROGRAMS } from '../support/stores.ts';

const WEB = ['web1', 'web2', 'web3'];
const noting = (fleet, word) => `echo ${word} $MINION >> ${fleet.path('out/log')}`;
const hook = (line) => `cmd.run '${line}'`;
const logOf = (fleet) => fleet.read('out/log')?.trim().split('\n') ?? [];
const turnsOf = (ids, ...words) => ids.flatMap((id) => words.map((word) => `${word} ${id}`));
const status = async (fleet, jid) => JSON.parse((await fleet.run('brine', 'job', 'status', jid, '--out=json')).stdout);

/** Minions whose `shutdown` only leaves a note. The test then stops and starts their daemons. */
async function rebootable(ids) {
  const fleet = await Fleet.start();
  fleet.write({ 'bin/shutdown': `#!/bin/sh\ntest $1 = --help && exec echo stand-in\n${noting(fleet, 'shutdown')}\n` });
  chmodSync(fleet.path('bin/shutdown'), 0o755);
  const boot = (id) => {
    fleet.configureMinion(id);
    const env = { MINION: id, PATH: `${fleet.path('bin')}:${process.env.PATH}` };
    fleet.minions[id] = fleet.spawn(['salt-minion', '-c', fleet.path(id)], { env });
  };
  ids.forEach(boot);
  await fleet.waitForUp(ids);
  // Harmless if it were the real one.
  const found = await fleet.salt('*', 'cmd.run', 'shutdown --help', 'python_shell=False');
  expect(Object.values(found)).toEqual(ids.map(() => 'stand-in'));
  return { fleet, boot };
}

test('a rolling reboot never has two minions down, though the master restarts, and halts at one that stays away', async () => {
  const { fleet, boot } = await rebootable(WEB);
  const command = fleet.spawn(['salt', '-b', '1', '-t', '1', 'web*', 'system.reboot']);
  for (const [index, id] of WEB.entries()) {
    const soFar = turnsOf(WEB.slice(0, index + 1), 'shutdown');
    await expect.poll(() => logOf(fleet)).toEqual(soFar);
    await expect.poll(() => command.stdout).toContain(`${id}:`);
    await fleet.minions[id].kill();
    if (index === 1) {
      await fleet.master.kill();
      await fleet.startMaster();
    }
    await fleet.waitForUp(WEB.filter((other) => other !== id));
    expect(logOf(fleet)).toEqual(soFar);
    expect(command.alive).toBe(true);
    boot(id);
  }
  expect(await command.done).toMatchObject({ code: 0 });

  rmSync(fleet.path('out/log'));
  const stuck = await fleet.run('salt', '-b', '1', '--reboot-timeout', '1s', 'web*', 'system.reboot');
  expect(stuck).toMatchObject({ code: 1, stderr: expect.stringContaining('web1: It did not restart within 1 s.') });
  expect(logOf(fleet)).toEqual(['shutdown web1']);
});

test('waves wait for hooks, checks, the soak and the operator, and a master that is killed in the middle carries on', async () => {
  const fleet = await Fleet.start({ minions: WEB });
  const check = `${noting(fleet, 'check')}; test $MINION != web2 || { ${fleet.gate('check')}; }`;
  const jid = await fleet.submit(
    ...['--waves', '1', '-b', '1', '--pause', '--soak', '1s', '-t', '30', '--check', hook(check)],
    ...['--drain', hook(noting(fleet, 'drain')), '--restore', hook(noting(fleet, 'restore'))],
    ...['web*', 'cmd.run', noting(fleet, 'job')],
  );
  const turn = ['drain', 'job', 'check', 'restore'];
  const canary = turnsOf(['web1'], ...turn, 'check');
  await expect.poll(() => status(fleet, jid)).toMatchObject({ wave: 2, waves: 2, paused: true });
  expect(logOf(fleet)).toEqual(canary);

  await fleet.run('brine', 'job', 'resume', jid);
  await fleet.waitForStart('check');
  await fleet.master.kill();
  fleet.release('check');
  await fleet.startMaster();
  expect(await fleet.run('brine', 'job', 'follow', jid)).toMatchObject({ code: 0 });
  expect(logOf(fleet)).toEqual([...canary, ...turnsOf(['web2', 'web3'], ...turn)]);
  await expect.poll(() => fleet.runner('jobs.open')).toEqual({});
});

test('a check is tried again, one that keeps failing halts the rollout, and an offline minion is no canary', async () => {
  const fleet = await Fleet.start({ minions: ['web0', ...WEB] });
  await fleet.minions.web0.kill();
  await fleet.waitForUp(WEB);
  const seen = fleet.path('out/seen');
  const check = `${noting(fleet, 'check')}; test $MINION = web1 -a -e ${seen} || { touch ${seen}; false; }`;
  const { code, stderr } = await fleet.run(
    ...['salt', '--waves', '1,25%', '--check', hook(check), '--check-retries', '2', '--check-interval', '0'],
    ...['--drain', 'test.true', '--restore', hook(noting(fleet, 'restore')), 'web*', 'cmd.run', noting(fleet, 'job')],
  );
  expect(logOf(fleet)).toEqual([
    ...turnsOf(['web1'], 'job', 'check', 'check', 'restore'),
    ...turnsOf(['web2'], 'job', 'check', 'check', 'check'),
  ]);
  expect(code).toBe(1);
  expect(stderr).toMatch(
    /web2: The health check did not pass in 3 tries: cmd.run failed with return code 1 in job \d{20}. It has not been restored/,
  );
  expect(stderr).toContain('web3: expired. The rollout was halted after 1 failed.');

  // An abort sees the minion through whose turn it is, and a kill does not.
  for (const [action, log] of [
    ['abort', ['restore web1']],
    ['kill', []],
  ]) {
    rmSync(fleet.path('out/log'), { force: true });
    const hooks = ['--check', hook(fleet.gate(action)), '--restore', hook(noting(fleet, 'restore'))];
    const jid = await fleet.submit('-b', '1', ...hooks, 'web[12]', 'test.ping');
    await fleet.waitForStart(action);
    expect(await fleet.run('brine', 'job', action, jid)).toMatchObject({ code: 0 });
    if (action === 'abort') fleet.release(action);
    expect(await fleet.run('brine', 'job', 'follow', jid)).toMatchObject({ code: 1 });
    expect([logOf(fleet), await fleet.states(jid)]).toEqual([log, { web1: 'returned', web2: 'expired' }]);
    await expect.poll(() => fleet.runner('jobs.open')).toEqual({});
  }
});

test('a rollout that fails its check is undone, the latest wave first, and reaches no further minion', async () => {
  const files = Object.fromEntries(WEB.map((id) => [`out/${id}.conf`, 'old']));
  files['states/app.sls'] = '@ROOT@/out/{{ grains.id }}.conf: {file.managed: [contents: new]}';
  const fleet = await Fleet.start({ minions: WEB, files });
  const conf = fleet.path('out/$MINION.conf');
  const rollOut = (check, ...flags) =>
    fleet.run(
      ...['salt', '--waves', '1,1', '--undo', '--check', hook(check), '--check-retries', '0', ...flags],
      ...['--drain', hook(noting(fleet, 'drain')), '--restore', hook(noting(fleet, `restore $(cat ${conf})`))],
      ...['web*', 'state.apply', 'app'],
    );
  const { code, stderr } = await rollOut(`test $MINION != web2 || grep old ${conf}`);
  expect([code, stderr]).toEqual([1, expect.stringContaining('Undone on: web1, web2')]);
  expect(stderr).not.toContain('not been restored');
  expect(logOf(fleet)).toEqual([
    ...turnsOf(['web1'], 'drain', 'restore new'),
    ...turnsOf(['web2', 'web1'], 'drain', 'restore old'),
  ]);

  // This canary falls ill only once it is in service.
  rmSync(fleet.path('out/log'));
  const soaked = await rollOut(`grep old ${conf} || ! grep restore ${fleet.path('out/log')}`, '--soak', '1s');
  expect(soaked.stderr).toContain('web1: After the soak: The health check did not pass');
  expect(logOf(fleet)).toEqual(turnsOf(['web1'], 'drain', 'restore new', 'drain', 'restore old'));
  expect(WEB.map((id) => fleet.read(`out/${id}.conf`))).toEqual(['old', 'old', 'old']);

  // An undo that has worked says so, though the minion is no better for it.
  const unwell = await rollOut('! true');
  expect(unwell.stderr).toMatch(/After the undo: The health check .* It has not been restored.*Undone on: web1/s);

  // The undoing stops at a minion that it leaves unwell, and names those that it did not come to.
  fleet.write({ 'states/app.sls': `${files['states/app.sls']}\n'exit 0': cmd.run` });
  const stuck = await rollOut(`test $MINION = web1 || { test $MINION = web2 && grep new ${conf}; }`);
  expect(stuck.stderr).toMatch(
    /Undone on: web2, web3\nCommands .* not undone on: web2, web3\nThe change is still on: web1/,
  );
  fleet.write({ 'out/web1.conf': 'old' });

  // So it names one whose undo fails, here as the check edits the file.
  const edited = await rollOut(`echo edited > ${conf}; exit 1`);
  expect(edited.stderr).toMatch(/The undo did not succeed.*The change is still on: web1/s);
  fleet.write({ 'out/web1.conf': 'old' });

  // A run that is refused has nothing to undo, and its minion goes back into service.
  rmSync(fleet.path('out/log'));
  await fleet.run('brine', 'lock', 'web1', '--reason', 'busy');
  const refused = await rollOut('exit 0');
  expect([refused.code, refused.stderr]).toEqual([1, expect.not.stringMatching(/undo/i)]);
  expect(logOf(fleet)).toEqual(turnsOf(['web1'], 'drain', 'restore old'));
  expect((await fleet.run('salt', '--undo', '*', 'test.ping')).stderr).toContain('Only a state run can be undone');
});

test('a failed run without a record counts as undone only if it changed nothing', async () => {
  const fleet = await Fleet.start({
    minions: { web1: { undo_max_bytes: 0 }, web2: {}, web3: {} },
    files: { 'states/app.sls': '@ROOT@/out/{{ grains.id }}.conf: {file.managed: [contents: new]}' },
  });
  const flags = ['--waves', '1', '--undo', '--drain', 'test.true', '--restore', hook(noting(fleet, 'restore'))];
  const { id } = JSON.parse((await fleet.run('brine', 'plan', 'web*', 'app', '--out=json')).stdout);
  fleet.write({ 'out/web1.conf': 'by hand' });
  const mismatched = await fleet.run('brine', 'apply', id, '--yes', ...flags);
  expect([mismatched.code, mismatched.stderr]).toEqual([1, expect.not.stringMatching(/undo/i)]);
  expect(logOf(fleet)).toEqual(['restore web1']);

  fleet.write({ 'states/bad.sls': 'include: [app]\nbad: test.fail_without_changes' });
  const { stderr } = await fleet.run('salt', ...flags, 'web*', 'state.apply', 'bad');
  expect(stderr).toMatch(/web1: .*The undo did not succeed.*It has not been restored/);
  expect(logOf(fleet)).toEqual(['restore web1']);

  // An undo by hand leaves out the minions that a halted rollout has spared.
  const jid = await fleet.submit('--waves', '1', 'web[23]', 'state.apply', 'bad');
  await fleet.run('brine', 'job', 'follow', jid);
  const undone = await fleet.run('brine', 'undo', jid, '--yes', '--out=json');
  expect([undone.code, Object.keys(JSON.parse(undone.stdout))]).toEqual([0, ['web2']]);
});

test('a plain batch stays paused through a restart of the master, and can be resumed and aborted', async () => {
  const fleet = await Fleet.start({ minions: WEB });
  const line = `if test $MINION = web1; then ${fleet.gate('first')}; else ${fleet.gate('second')}; fi`;
  const jid = await fleet.submit('-b', '1', '-t', '30', 'web*', 'cmd.run', line);
  await fleet.waitForStart('first');
  await fleet.run('brine', 'job', 'pause', jid);
  await fleet.master.kill();
  fleet.release('first');
  await fleet.startMaster();
  await fleet.waitForUp(WEB);
  await expect.poll(() => fleet.states(jid)).toEqual({ web1: 'returned', web2: 'queued', web3: 'queued' });
  await fleet.run('brine', 'job', 'resume', jid);
  await fleet.waitForStart('second');
  await fleet.run('brine', 'job', 'abort', jid);
  fleet.release('second');
  await expect.poll(() => fleet.states(jid)).toEqual({ web1: 'returned', web2: 'returned', web3: 'expired' });
});

test('the REST API starts and steers rollouts, whose hooks and checks need the same permission as any job', async () => {
  const api = await ApiFleet.start({ users: { ann: ['test.*'], bob: ['test.*'] }, minions: ['web1', 'web2'] });
  const [token, other] = [await api.login('ann'), await api.login('bob')];
  const job = { client: 'local_async', tgt: 'web*', fun: 'test.ping', waves: [1] };
  for (const field of ['check', 'drain', 'restore']) {
    const { status, text } = await api.request('/', { token, body: { ...job, [field]: 'cmd.run id' } });
    expect([status, text]).toEqual([401, expect.stringContaining('does not let ann run cmd.run')]);
  }
  expect((await api.request('/', { token, body: { ...job, soak: 'long' } })).text).toContain("'soak' must be a time");

  for (const slip of [{ wave: 1 }, { batch_size: 1 }, { 'check-retries': 1 }, { revert_in: '2m' }])
    expect((await api.request('/', { token, body: { ...job, ...slip } })).status).toBe(400);

  const [{ jid }] = await api.run(token, { ...job, pause: true, check: 'test.true' });
  const rollout = async () => (await api.request(`/rollouts/${jid}`, { token })).json.return[0];
  await expect.poll(rollout).toMatchObject({ wave: 2, paused: true });
  expect((await api.request(`/rollouts/${jid}/resume`, { token: other, body: {} })).status).toBe(401);
  expect((await api.request(`/rollouts/${jid}/resume`, { token, body: {} })).status).toBe(200);
  await expect.poll(rollout).toMatchObject({ stage: 'ended', failures: [] });
  const checks = Object.values(await api.fleet.runner('jobs.list_jobs')).filter((one) => one.Function === 'test.true');
  expect(checks.map(({ User }) => User)).toEqual(['ann', 'ann']);

  const failed = await api.run(token, { ...job, client: 'local_batch', check: 'test.false', check_retries: 0 });
  expect(failed.at(-1).rollout.failures).toMatchObject([{ id: 'web1' }]);
});

describeNeeding('two masters', { programs: [STORE_PROGRAMS.redis] }, () => {
  test('either steers a rollout, and one carries on with it when the other is killed', async () => {
    const { a, b } = await twoMasters('redis');
    for (const id of ['web1', 'web2']) b.startMinion(id);
    await a.waitForUp(['web1', 'web2']);
    const hooks = [
      '--check',
      hook(`${noting(b, 'check')}; ${b.gate('check')}`),
      '--restore',
      hook(noting(b, 'restore')),
    ];
    const jid = await a.submit('--waves', '1', ...hooks, 'web*', 'cmd.run', noting(b, 'job'));
    await b.waitForStart('check');
    expect(await b.run('brine', 'job', 'pause', jid)).toMatchObject({ code: 0 });
    await a.master.kill();
    b.release('check');
    await expect.poll(() => status(b, jid)).toMatchObject({ wave: 2, paused: true });
    await b.run('brine', 'job', 'resume', jid);
    expect(await b.run('brine', 'job', 'follow', jid)).toMatchObject({ code: 0 });
    expect(logOf(b)).toEqual(turnsOf(['web1', 'web2'], 'job', 'check', 'restore'));
  });
});
