import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { StateLock } from './state-lock.ts';
import { scratchFolder } from './testing/spool.ts';

const take = (lock, jid, { queue = true, signal = new AbortController().signal } = {}) =>
  lock.take({ jid, fun: 'state.apply', pid: 4321, queue, runningJobs: async () => [] }, signal);

/** Each run notes its turn, and ends. */
async function runIn(order, lock, jid) {
  const held = await take(lock, jid);
  order.push(jid);
  held.release();
}

test('a run that will not wait is told which one has the lock, in whichever process', async () => {
  const folder = scratchFolder();
  const daemon = new StateLock(folder);
  const held = await take(daemon, 'first');
  for (const lock of [daemon, new StateLock(folder)]) {
    await expect(take(lock, 'second', { queue: false })).rejects.toThrow(/running as PID 4321 .* with jid first/);
  }
  held.release();
});

test('runs of the daemon and of salt-call go in the order asked', async () => {
  const folder = scratchFolder();
  const daemon = new StateLock(folder);
  const held = await take(daemon, 'first');
  const order = [];
  const runs = [];
  for (const [jid, lock] of Object.entries({
    a: daemon,
    b: new StateLock(folder),
    c: daemon,
    d: new StateLock(folder),
  })) {
    runs.push(runIn(order, lock, jid));
    await expect.poll(() => readdirSync(join(folder, 'state.queue')).length).toBe(runs.length);
  }
  held.release();
  await Promise.all(runs);
  expect(order).toEqual(['a', 'b', 'c', 'd']);
});

test('a run that is killed while it waits holds up no other', async () => {
  const lock = new StateLock(scratchFolder());
  const held = await take(lock, 'first');
  const kill = new AbortController();
  const killed = take(lock, 'killed', { signal: kill.signal });
  const order = [];
  const next = runIn(order, lock, 'next');
  kill.abort(new Error('Killed'));
  await expect(killed).rejects.toThrow('Killed');
  held.release();
  await next;
  expect(order).toEqual(['next']);
});
