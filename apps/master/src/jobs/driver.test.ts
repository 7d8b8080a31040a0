import { createLogger } from '@brine/runtime';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { JobDriver } from './driver.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());
const pass = (ms = 1) => vi.advanceTimersByTimeAsync(ms);

/** A batch of one at a time, whose store and links answer when the test says so. */
async function drive(ids: string[], options = {}) {
  const world = { offline: new Set(), sent: [], states: {}, confirm: () => {}, storeIsBack: Promise.resolve() };
  const table = { put: (key, status) => ({ key, status }), delete: () => ({}) };
  const parts = {
    records: { deliveryStatuses: table, openJobs: table, store: { commit: () => world.storeIsBack.then(() => true) } },
    links: {
      isOnline: (id) => !world.offline.has(id),
      lastSeen: () => Date.now(),
      taken: async (id) => world.sent.includes(id),
      deliver: (id) =>
        new Promise((resolve) => {
          world.sent.push(id);
          world.confirm = resolve;
        }),
    },
    clock: { now: () => Date.now(), wallLead: 0 },
    history: { closeJob: () => ({}) },
    watchers: { post: (_, reports) => reports.map(({ id, state }) => Object.assign(world.states, { [id]: state })) },
    log: createLogger(() => {}),
    sending: { turn() {} },
    onMoved() {},
    onEnded() {},
  };
  const targets = ids.map((id) => [id, { state: 'queued' }]);
  const spec = { calls: [], graceSeconds: 5, targets, batch: { size: 1, waitSeconds: 0 }, ...options };
  const driver = new JobDriver('1', { spec, targets: new Map(targets) }, {}, parts);
  await driver.begin(async () => {});
  await pass();
  return {
    world,
    parts,
    driver,
    returns: (id) => driver.reported(id, { state: 'returned', at: 0, retcode: 0, size: 1, chunks: 1 }),
    cut(id) {
      world.offline.add(id);
      driver.rollout.wentOffline(id);
    },
    mend(id) {
      world.offline.delete(id);
      void driver.enquire(id);
      driver.rollout.cameOnline(id);
    },
    /** Gives the call that ends the outage. */
    stopStore() {
      let resume = () => {};
      world.storeIsBack = new Promise((resolve) => {
        resume = resolve;
      });
      return resume;
    },
  };
}

test('a minion whose link is known to be broken before its confirmation arrives is not waited for without end', async () => {
  const { world, cut } = await drive(['a', 'b']);
  cut('a');
  world.confirm();
  await pass(6000);
  expect(world.states).toEqual({ a: 'offline', b: 'delivered' });
});

test('a job that is killed while a delivery is being recorded is not sent', async () => {
  const { world, driver, returns, stopStore } = await drive(['a', 'b', 'c']);
  const resume = stopStore();
  returns('a');
  await pass();
  expect(driver.cancel()).toBe(2);
  resume();
  await pass();
  expect([world.sent, world.states]).toMatchObject([['a'], { b: 'expired', c: 'expired' }]);
});

test.each(['being written', 'waiting behind another write'])(
  'a queued job reaches a minion that left and came back while its delivery was %s',
  async (where) => {
    const { world, returns, stopStore, cut, mend } = await drive(['a', 'b'], { holdUntil: Date.now() + 3600_000 });
    const resume = stopStore();
    if (where !== 'being written') world.confirm();
    await pass(1000);
    returns('a');
    await pass();
    cut('b');
    await pass(6000);
    mend('b');
    resume();
    await pass(1000);
    expect(world.sent).toEqual(['a', 'b']);
  },
);

test.each([
  ['closes', 'returned', 1],
  ['stays open, as after a restore,', 'running', 0],
])('a job %s when a shared store has its target as %s', async (_, state, commits) => {
  const { parts, returns } = await drive(['a']);
  const commit = vi.fn(async () => true);
  const storeWentBack = vi.fn();
  Object.assign(parts.records.store, { shared: true, commit });
  Object.assign(parts.history, { statuses: async () => new Map([['a', { state }]]) });
  Object.assign(parts, { membership: { storeWentBack } });
  returns('a');
  await pass();
  expect([commit.mock.calls.length, storeWentBack.mock.calls.length]).toEqual([commits, 1 - commits]);
});
