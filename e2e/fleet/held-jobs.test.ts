import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { onlineRawMinion, rawMinion } from '../support/raw-minion.ts';
import { describeNeeding } from '../support/sandbox.ts';

async function knownAndOffline(fleet, id) {
  fleet.startMinion(id);
  await fleet.waitForUp([id]);
  await fleet.minions[id].kill();
  await fleet.waitForUp([]);
}

/** The earlier jobs take longer, so they would end last if they ran side by side. */
async function holdFour(fleet, masters) {
  for (const [index, master] of masters.entries()) {
    const note = (what) => `echo ${what}${index} >> ${fleet.path('out/order')}`;
    await master.submit('--queue-for=1h', 'web', 'cmd.run', `${note('+')}; sleep 0.${3 - index}; ${note('-')}`);
  }
}

async function expectInOrder(fleet) {
  await expect.poll(() => fleet.runner('jobs.open')).toEqual({});
  expect(fleet.read('out/order').trim().split('\n').join(' ')).toBe('+0 -0 +1 -1 +2 -2 +3 -3');
}

test('held jobs run one after another in the order asked, also after a restart of the master', async () => {
  const fleet = await Fleet.start();
  await knownAndOffline(fleet, 'web');
  await holdFour(fleet, [fleet, fleet, fleet, fleet]);
  await fleet.master.kill();
  await fleet.startMaster();
  fleet.startMinion('web');
  await expectInOrder(fleet);
});

describeNeeding('two masters', { programs: ['redis-server'] }, () => {
  test('keep the order of the jobs that each of them holds', async () => {
    const { a, b } = await twoMasters('redis');
    await knownAndOffline(a, 'web');
    await holdFour(a, [b, a, b, a]);
    a.startMinion('web');
    await expectInOrder(a);
  });
});

test('a held job waits for the one before it past its time, as long as the minion stays connected', async () => {
  const fleet = await Fleet.start();
  const { session, identity } = await onlineRawMinion(fleet.port, 'web');
  session.close('it is switched off');
  await fleet.waitForUp([]);
  const minion = await rawMinion(fleet.port, { identity });
  await minion.enrol('web');
  const first = await fleet.submit('--queue-for=1h', 'web', 'test.ping');
  const second = await fleet.submit('--queue-for=3s', 'web', 'test.ping');
  await minion.ask('ready');
  const orders = () => minion.received.map(({ params }) => [params.jid, params.held]);
  const { held_until } = (await fleet.runner('jobs.status', second)).web;
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(held_until) + 200);
  expect(orders()).toEqual([[first, true]]);
  await minion.ask('job.lost', { jid: first, detail: 'It is over' });
  await expect.poll(() => orders().at(-1)).toEqual([second, true]);
});

test('a job that a stopping minion left unanswered is sent again, however long the stop took', async () => {
  const fleet = await Fleet.start();
  const stopping = await onlineRawMinion(fleet.port, 'web');
  stopping.session.dispatch = () => new Promise(() => {});
  const minion = await rawMinion(fleet.port, { identity: stopping.identity });
  const sentAt = performance.now();
  const jid = await fleet.submit('-t', '2', 'web', 'test.ping');
  await expect.poll(() => performance.now()).toBeGreaterThan(sentAt + 3000);
  const orders = [];
  await minion.enrol('web');
  minion.session.dispatch = (method, order) => (method === 'job.status' ? { taken: [] } : void orders.push(order.jid));
  await minion.ask('ready');
  await expect.poll(() => orders).toEqual([jid]);
});
