import { expect, test } from 'vitest';
import { Clock } from '../support/clock.ts';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { Relay } from '../support/relay.ts';
import { describeNeeding } from '../support/sandbox.ts';

const DAY = 86_400;

async function restart(fleet, clock) {
  await fleet.master.kill('SIGTERM');
  await clock.run(() => fleet.startMaster());
}

/** A master on a clock of its own, which knows the minion `away` and has it offline. */
async function startWithClock(setup = {}) {
  const clock = new Clock();
  const fleet = await Fleet.create(setup);
  await clock.run(() => fleet.startMaster());
  fleet.startMinion('away');
  await fleet.waitForUp(['away']);
  await fleet.minions.away.kill();
  await fleet.waitForUp([]);
  return { clock, fleet };
}

test('a step forward expires no queued job and prunes no history, also after a restart', async () => {
  const { clock, fleet } = await startWithClock({ master: { keep_jobs_seconds: 3600 } });
  const closed = await fleet.submit('away', 'test.ping');
  const queued = await fleet.submit('--queue-for=10m', 'away', 'test.ping');
  clock.step(DAY);
  await restart(fleet, clock);
  fleet.startMinion('away');
  await expect.poll(() => fleet.states(queued)).toEqual({ away: 'returned' });
  expect(Object.keys(await fleet.runner('jobs.list_jobs'))).toContain(closed);
});

test('a step back prolongs no queued job and leads to no earlier jid, also after a restart', async () => {
  const { clock, fleet } = await startWithClock();
  const queued = await fleet.submit('--queue-for=3s', 'away', 'test.ping');
  clock.step(-DAY);
  await restart(fleet, clock);
  expect((await fleet.submit('away', 'test.ping')) > queued).toBe(true);
  await expect.poll(() => fleet.states(queued)).toEqual({ away: 'expired' });
});

test('the time for which the master was down counts', async () => {
  const { clock, fleet } = await startWithClock();
  const queued = await fleet.submit('--queue-for=10m', 'away', 'test.ping');
  await fleet.master.kill();
  clock.step(3600);
  await restart(fleet, clock);
  await expect.poll(() => fleet.states(queued)).toEqual({ away: 'expired' });
});

test('a step while a link is being mended does not halt a --failhard batch', async () => {
  const { clock, fleet } = await startWithClock();
  const relay = await Relay.to(fleet.port);
  fleet.startMinion('a', { master: relay.address });
  fleet.startMinion('b');
  await fleet.waitForUp(['a', 'b']);
  const jid = await fleet.submit('--batch=1', '--failhard', '-t', '40', '-L', 'a,b', 'cmd.run', fleet.gate('job'));
  await fleet.waitForStart('job');
  relay.refusing = true;
  relay.cut();
  await fleet.waitForUp(['b']);
  clock.step(60);
  await restart(fleet, clock);
  await fleet.waitForUp(['b']);
  relay.refusing = false;
  fleet.release('job');
  await expect.poll(() => fleet.runner('jobs.open')).toEqual({});
  expect(await fleet.states(jid)).toEqual({ a: 'returned', b: 'returned' });
});

describeNeeding('two masters', { programs: ['redis-server'] }, () => {
  test('agree on deadlines, whatever their clocks show', async () => {
    const { a, b } = await twoMasters('redis');
    a.startMinion('away');
    await a.waitForUp(['away']);
    await a.minions.away.kill();
    await a.waitForUp([]);
    const queued = await a.submit('--queue-for=10m', 'away', 'test.ping');
    const clock = new Clock();
    clock.step(DAY);
    await restart(b, clock);
    expect(a.master.stderr + b.master.stderr).not.toContain('gone silent');
    await a.master.kill('SIGTERM');
    a.startMinion('away', { master: `127.0.0.1:${b.port}` });
    await expect.poll(() => b.states(queued)).toEqual({ away: 'returned' });
  });

  test('in two time zones run a cron entry by one of them', async () => {
    const { a, b, store } = await twoMasters('redis');
    const schedule = { nightly: { function: 'manage.up', cron: '* 3 * * * */2' } };
    const clock = new Clock();
    const start = async (fleet, TZ) => {
      await fleet.master.kill('SIGTERM');
      fleet.configureMaster({ ...store.options, schedule });
      fleet.master = fleet.spawn(['salt-master'], { env: { ...clock.env, TZ } });
      await expect.poll(() => fleet.master.stderr).toContain('is listening');
    };
    const runs = async () => Object.keys(await b.runner('jobs.list_jobs'));
    const hourOf = (jid) => jid.slice(8, 10);
    // 03:30 of the next day in UTC, which is 22:30 in Bogota.
    clock.step(DAY - ((Date.now() / 1000) % DAY) + 3.5 * 3600);
    await start(a, 'UTC');
    await start(b, 'America/Bogota');
    expect(b.master.stderr).toContain("the other masters' time zone, UTC");
    await a.master.kill('SIGTERM');
    const before = (await runs()).length;
    await expect.poll(async () => (await runs()).length).toBeGreaterThan(before + 1);
    expect(new Set((await runs()).map(hourOf))).toEqual(new Set(['03']));
  });
});
