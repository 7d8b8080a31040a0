import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { smallDisk } from '../support/disk.ts';
import { Fleet } from '../support/fleet.ts';

/** A minion with a temporary folder of its own, and a run of three states whose second waits at the gate `job`. */
async function withRun(options = {}) {
  const fleet = await Fleet.start({ files: { 'tmp/.keep': '' } });
  fleet.write({
    'states/step.sh': `#!/bin/sh\necho "so far {{ 6 * 7 }}"\n${fleet.gate('job')}\n`,
    'states/three.sls': `
first: {file.managed: [{name: @ROOT@/out/first}, {contents: one}]}
second: {cmd.script: [{source: 'salt://step.sh'}, {template: jinja}]}
third: {file.managed: [{name: @ROOT@/out/third}, {source: 'salt://third.txt'}]}`,
    'states/third.txt': 'three',
  });
  fleet.configureMinion('web1', options);
  const start = () => fleet.spawn(['salt-minion', '-c', fleet.path('web1')], { env: { TMPDIR: fleet.path('tmp') } });
  const minion = start();
  await fleet.waitForUp(['web1']);
  const resultOf = async (jid) => {
    await expect.poll(() => fleet.states(jid)).toEqual({ web1: 'returned' });
    return (await fleet.runner('jobs.lookup_jid', jid)).web1;
  };
  const temporary = () => readdirSync(fleet.path('tmp')).filter((name) => name !== '.keep');
  const journals = () => readdirSync(fleet.path('web1/var/lib/salt/minion/journals'));
  return { fleet, minion, start, resultOf, temporary, journals };
}

const inOrder = (results) => Object.values(results).sort((a, b) => a.__run_num__ - b.__run_num__);

const cutOffBy = (cause) => [
  { __id__: 'first', result: true, changes: { diff: 'New file' } },
  { __id__: 'second', result: false, comment: expect.stringMatching(`^Interrupted.*${cause}`) },
  { __id__: 'third', result: false, comment: expect.stringMatching(`^Never started.*${cause}`), changes: {} },
];

describe('a state run that is cut off tells what it did, and leaves no script behind', () => {
  test('when the job is killed', async () => {
    const { fleet, resultOf, temporary, journals } = await withRun();
    const jid = await fleet.submit('web1', 'state.apply', 'three');
    await fleet.waitForStart('job');
    expect(temporary()).toHaveLength(1);
    const [refusal] = (await fleet.salt('web1', 'state.apply', 'three')).web1;
    expect(refusal).toContain(`brine job kill ${jid}`);
    await fleet.run('brine', 'job', 'kill', jid);
    const states = inOrder(await resultOf(jid));
    expect(states).toMatchObject(cutOffBy('signal 9'));
    expect(states[1].changes.stdout).toBe('so far 42');
    expect([temporary(), journals(), fleet.read('out/third')]).toEqual([[], [], undefined]);
  });

  test('when the daemon is killed', async () => {
    const { fleet, minion, start, resultOf, temporary, journals } = await withRun();
    const jid = await fleet.submit('web1', 'state.apply', 'three');
    await fleet.waitForStart('job');
    const journal = readFileSync(fleet.path('web1/var/lib/salt/minion/journals', journals()[0]), 'latin1');
    expect(journal).not.toContain('second');
    await minion.kill();
    await expect.poll(temporary).toEqual([]);
    start();
    expect(inOrder(await resultOf(jid))).toMatchObject(cutOffBy('The minion stopped'));
    expect(journals()).toEqual([]);
  });

  test('when the pid that it is listed with is killed, which the minion survives', async () => {
    const { fleet, minion, resultOf } = await withRun();
    const jid = await fleet.submit('web1', 'state.apply', 'three');
    await fleet.waitForStart('job');
    const [{ pid }] = (await fleet.salt('web1', 'saltutil.running')).web1;
    expect(pid).not.toBe(minion.child.pid);
    expect((await fleet.call('web1', 'state.apply', 'three')).stdout).toContain(`running as PID ${pid} `);
    process.kill(pid, 'SIGKILL');
    expect(inOrder(await resultOf(jid))).toMatchObject(cutOffBy('signal 9'));
    expect(minion.alive).toBe(true);
  });
});

test('salt-call leaves no script behind when it is killed', async () => {
  const { fleet, temporary } = await withRun();
  const argv = ['salt-call', '-c', fleet.path('web1'), 'cmd.script', 'salt://step.sh'];
  const call = fleet.spawn(argv, { env: { TMPDIR: fleet.path('tmp') } });
  await fleet.waitForStart('job');
  expect(temporary()).toHaveLength(1);
  await call.kill();
  await expect.poll(temporary).toEqual([]);
});

test('a job that is stopped may clean up, and one that does not listen is terminated', async () => {
  const { fleet, resultOf } = await withRun();
  fleet.write({
    'states/polite.sh': `#!/bin/sh\ntrap 'echo tidied; exit 1' TERM\n${fleet.gate('polite')}\n`,
    'states/_modules/stubborn.js': `import { writeFileSync } from 'node:fs';
import { defineFunction } from 'brine';
export const spin = defineFunction({ doc: 'Blocks.', params: {}, run() {
  writeFileSync('@ROOT@/out/spin.started', 'started');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0);
} });`,
  });
  await fleet.salt('web1', 'saltutil.sync_all');
  const polite = await fleet.submit('web1', 'cmd.script', 'salt://polite.sh');
  const stubborn = await fleet.submit('web1', 'stubborn.spin');
  await Promise.all([fleet.waitForStart('polite'), fleet.waitForStart('spin')]);
  await fleet.salt('web1', 'saltutil.term_all_jobs');
  expect(await resultOf(polite)).toMatch(/^ERROR: The job was stopped with signal 15\. .*tidied/s);
  expect(await resultOf(stubborn)).toBe('ERROR: The job was stopped with signal 15');
});

test('the event of a job that was cut off masks the secrets that the job knew', async () => {
  const { fleet, resultOf } = await withRun();
  fleet.write({
    'states/leak.sls': `leak: {cmd.run: [{name: 'echo {{ pillar.db_password }}; ${fleet.gate('job')}'}]}`,
  });
  const listener = fleet.spawn(['salt-run', 'state.event', 'salt/job/*/ret/web1']);
  await expect.poll(async () => (await fleet.salt('web1', 'test.ping')) && listener.stdout).toContain('test.ping');
  const jid = await fleet.submit('web1', 'state.apply', 'leak', 'pillar={"db_password": "kX93-qzt81-Lm"}');
  await fleet.waitForStart('job');
  await fleet.run('brine', 'job', 'kill', jid);
  expect(inOrder(await resultOf(jid))[0].changes.stdout).toBe('kX93-qzt81-Lm');
  await expect.poll(() => listener.stdout).toContain('Interrupted');
  expect(listener.stdout).not.toContain('qzt81');
});

test('of several functions, those that had returned keep their results', async () => {
  const { fleet, resultOf } = await withRun();
  const jid = await fleet.submit(
    'web1',
    'test.echo,cmd.run,test.ping',
    'hello',
    ',',
    `echo begun; ${fleet.gate('job')}`,
    ',',
  );
  await fleet.waitForStart('job');
  await fleet.run('brine', 'job', 'kill', jid);
  expect(await resultOf(jid)).toEqual({
    'test.echo': 'hello',
    'cmd.run': expect.stringMatching(/signal 9.*\nbegun$/),
    'test.ping': expect.stringContaining('Never started'),
  });
});

test('a command that prints outlives the minion, and what it had printed is reported', async () => {
  const { fleet, minion, start, resultOf } = await withRun();
  const command = `seq 300000; ${fleet.gate('job')}; seq 100000 && seq 100000 >&2 && touch ${fleet.path('out/done')}`;
  const jid = await fleet.submit('web1', 'cmd.run_all', command);
  await fleet.waitForStart('job');
  await fleet.salt('web1', 'test.ping');
  await minion.kill();
  fleet.release('job');
  await expect.poll(() => fleet.read('out/done')).toBe('');
  start();
  const lines = (await resultOf(jid)).split('\n');
  expect(lines[0]).toMatch(/^ERROR: The minion stopped/);
  expect([lines.length, lines.at(-1)]).toEqual([300_001, '300000']);
});

test('on TERM a run finishes and reports, and the next daemon waits and gets the jobs that came meanwhile', async () => {
  const { fleet, minion, start, resultOf } = await withRun();
  const jid = await fleet.submit('web1', 'state.apply', 'three');
  await fleet.waitForStart('job');
  minion.child.kill('SIGTERM');
  const next = start();
  await expect.poll(() => next.stderr).toContain('Waiting for the last salt-minion');
  expect((await fleet.salt('web1', 'saltutil.running')).web1).toMatchObject([{ jid }]);
  const later = await fleet.submit('-t', '120', 'web1', 'grains.get', 'pid');
  fleet.release('job');
  expect((await minion.done).code).toBe(0);
  expect(inOrder(await resultOf(jid)).map(({ result }) => result)).toEqual([true, true, true]);
  expect(await resultOf(later)).toBe(next.child.pid);
  expect(fleet.read('web1/var/run/salt-minion.pid')).toBe(String(next.child.pid));
});

test('minion.restart reports, and starts a background daemon again', async () => {
  const fleet = await Fleet.start();
  fleet.configureMinion('web1');
  const pid = () => Number(fleet.read('web1/var/run/salt-minion.pid'));
  await fleet.run('salt-minion', '-d', '-c', fleet.path('web1'));
  onTestFinished(() => void (pid() > 0 && process.kill(pid(), 'SIGKILL')));
  await fleet.waitForUp(['web1']);
  const before = pid();
  expect((await fleet.salt('web1', 'minion.restart')).web1).toMatchObject({ killed: before, retcode: 0 });
  await expect
    .poll(async () => (await fleet.salt('web1', 'grains.get', 'pid')).web1 === pid() && pid() !== before)
    .toBe(true);
});

describe('long output', () => {
  test('is the same text as short output would be', async () => {
    const { fleet, journals } = await withRun();
    const command = `yes 'é€' | head -n 400000; printf '\\377 \\n\\n'; seq 300000 >&2`;
    const { stdout, stderr, retcode } = (await fleet.salt('web1', 'cmd.run_all', command)).web1;
    expect([stdout === `${'é€\n'.repeat(400_000)}\ufffd`, stderr.split('\n').length, retcode]).toEqual([
      true,
      300_000,
      0,
    ]);
    expect(journals()).toEqual([]);
  });

  test('of states is in their results, also those of a run that is killed', async () => {
    const { fleet, resultOf } = await withRun();
    fleet.write({
      'states/long.sls': `
a: {cmd.run: [{name: seq 300000}, {parallel: true}]}
b: {cmd.run: [{name: seq 400000 >&2}, {parallel: true}]}
c: {cmd.run: [{name: 'seq 500000; ${fleet.gate('job')}'}, {require: [a, b]}]}`,
    });
    const lastLines = (results) =>
      inOrder(results)
        .map(({ changes }) => (changes.stdout + changes.stderr).split('\n'))
        .map((lines) => [lines.length, lines.at(-1)])
        .sort((x, y) => x[1] - y[1]);
    const jid = await fleet.submit('web1', 'state.apply', 'long');
    await fleet.waitForStart('job');
    await fleet.run('brine', 'job', 'kill', jid);
    const whole = [300_000, 400_000, 500_000].map((count) => [count, String(count)]);
    expect(lastLines(await resultOf(jid))).toEqual([whole[0], whole[1], [expect.any(Number), '500000']]);
    fleet.release('job');
    expect(lastLines((await fleet.salt('web1', 'state.apply', 'long')).web1)).toEqual(whole);
  });

  test('does not grow the minion by its size', async () => {
    const { fleet, minion } = await withRun();
    const peak = () =>
      Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${minion.child.pid}/status`, 'utf8'))[1]) / 1024;
    const before = peak();
    const jid = await fleet.submit('web1', 'cmd.run', 'head -c 250000000 /dev/zero');
    await expect.poll(() => fleet.states(jid), { interval: 500 }).toEqual({ web1: 'returned' });
    // Buffers that wait for the garbage collector account for some 80 to 130 MiB, whatever the size.
    expect(peak() - before).toBeLessThan(200);
  });

  test.runIf(process.getuid() === 0)('arrives whole from a minion whose disk has no room for it', async () => {
    const fleet = await Fleet.start();
    smallDisk(fleet.path('web1/var/lib'), 32);
    fleet.startMinion('web1');
    await fleet.waitForUp(['web1']);
    const lines = (await fleet.salt('web1', 'cmd.run', 'seq -f %099g 300000')).web1.split('\n');
    expect(lines.every((line, index) => Number(line) === index + 1) && lines.length).toBe(300_000);
  });
});
