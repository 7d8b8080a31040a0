import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { Relay } from '../support/relay.ts';
import { describeNeeding } from '../support/sandbox.ts';

const reactor = [{ 'note/*': ['salt://first.sls', 'salt://second.sls'] }, { 'salt/job/*/ret/web': 'salt://ret.sls' }];

/** The second file does not render until `render` is released, so a master can be stopped between the two. */
function writeReactions(fleet: Fleet, home: Fleet) {
  const note = (text) => `'echo ${text} >> ${home.path('out/notes')}'`;
  fleet.write({
    'states/first.sls': `
job:
  local.cmd.run: [tgt: web, arg: [${note('job {{ tag }}')}]]
runner:
  caller.cmd.run: [arg: [${note('runner {{ tag }}')}]]`,
    'states/second.sls': `{% do salt.cmd.shell('${home.gate('render')}') %}
job:
  local.cmd.run: [tgt: web, arg: [${note('second {{ tag }}')}]]`,
    'states/ret.sls': `{% if data.fun == 'event.send' %}
job:
  local.cmd.run: [tgt: web, arg: [${note('returned')}]]
{% endif %}`,
  });
}

const notes = (fleet: Fleet) => fleet.read('out/notes')?.trimEnd().split('\n').sort() ?? [];

async function interrupt(fleet: Fleet, survivor: Fleet, stop) {
  await fleet.salt('web', 'event.send', 'note/minion');
  await fleet.runner('event.send', 'note/master');
  await fleet.waitForStart('render', 2);
  await expect.poll(() => notes(fleet).length).toBe(4);
  await stop();
  fleet.release('render');
  const each = ['job', 'runner', 'second'].flatMap((kind) => [`${kind} note/master`, `${kind} note/minion`]);
  await expect.poll(() => notes(fleet).length).toBeGreaterThanOrEqual(7);
  await expect.poll(() => survivor.runner('jobs.open')).toEqual({});
  expect(notes(fleet)).toEqual([...each, 'returned'].sort());
}

test.each(['SIGTERM', 'SIGKILL'])('after %s the reactions that had not begun do, and no other', async (signal) => {
  const fleet = await Fleet.start({ master: { reactor }, minions: ['web'] });
  writeReactions(fleet, fleet);
  await interrupt(fleet, fleet, async () => {
    await fleet.master.kill(signal);
    await fleet.startMaster();
  });
});

test('a runner that a reaction has started ends before the master stops', async () => {
  const fleet = await Fleet.start({ master: { reactor: [{ go: 'salt://go.sls' }] } });
  fleet.write({ 'states/go.sls': `slow:\n  caller.cmd.run: [arg: ['${fleet.gate('slow')}; echo done']]` });
  await fleet.runner('event.send', 'go');
  await fleet.waitForStart('slow');
  const stopped = fleet.master.kill('SIGTERM');
  await expect.poll(() => fleet.master.stderr).toContain('Stopping');
  fleet.release('slow');
  await stopped;
  await fleet.startMaster();
  const [job] = Object.values(await fleet.runner('jobs.last_run', 'function=runner.salt.cmd'));
  expect(Object.values(job.Result)).toMatchObject([{ return: { return: 'done' } }]);
});

test('the job of a reaction that was stored and never arrived is sent by the next master', async () => {
  const fleet = await Fleet.start({ master: { reactor: [{ go: 'salt://go.sls' }], timeout: 60 } });
  fleet.write({ 'states/go.sls': `job:\n  local.cmd.run: [tgt: web, arg: ['${fleet.gate('job')}']]` });
  const relay = await Relay.to(fleet.port);
  fleet.startMinion('web', { master: relay.address });
  await fleet.waitForUp(['web']);
  relay.silent = true;
  await fleet.runner('event.send', 'go');
  await expect.poll(() => fleet.master.stderr).toContain("The reaction 'job' to go is job");
  await fleet.master.kill();
  relay.cut();
  relay.silent = false;
  await fleet.startMaster();
  await fleet.waitForStart('job');
});

describeNeeding('another master', { programs: ['redis-server'] }, () => {
  test('carries on with the reactions of one that dies', async () => {
    const { a, b, addresses } = await twoMasters('redis', { master: { reactor } });
    for (const fleet of [a, b]) writeReactions(fleet, a);
    a.startMinion('web', { master: addresses, master_type: 'failover' });
    await a.waitForUp(['web']);
    await interrupt(a, b, () => a.master.kill());
  });

  test('kills an orchestration, and the job that it waits for', async () => {
    const { a, b } = await twoMasters('redis', { master: { id: 'boss' } });
    a.write({ 'states/slow.sls': `slow:\n  salt.function: [name: cmd.run, tgt: web, arg: ["${a.gate('slow')}"]]` });
    a.startMinion('web');
    await a.waitForUp(['web']);
    const [jid] = /\d{20}/.exec((await a.run('salt-run', '--async', 'state.orch', 'slow')).stdout);
    await a.waitForStart('slow');
    expect((await b.run('brine', 'job', 'kill', jid)).code).toBe(0);
    await expect
      .poll(async () => Object.values(await b.runner('jobs.lookup_jid', jid)))
      .toMatchObject([{ return: 'The run was killed' }]);
    await expect.poll(() => b.salt('web', 'saltutil.running')).toEqual({ web: [] });
  });
});
