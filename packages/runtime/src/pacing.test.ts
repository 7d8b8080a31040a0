import { expect, test, vi } from 'vitest';
import { Backoff, Pacer } from './pacing.ts';

test('delays double up to the ceiling, differ between peers, and start anew after a success', () => {
  const peers = Array.from({ length: 50 }, () => new Backoff(100, 1000));
  for (const most of [100, 200, 400, 800, 1000, 1000]) {
    const delays = peers.map((peer) => peer.next());
    expect(delays.filter((delay) => delay < most / 2 || delay > most)).toEqual([]);
    expect(new Set(delays).size).toBeGreaterThan(40);
  }
  peers[0].reset();
  expect(peers[0].next()).toBeLessThanOrEqual(100);
});

test('paced work keeps its order, and leaves the event loop a turn after each slice', async () => {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  const pacer = new Pacer();
  const done = [];
  const all = Array.from({ length: 100 }, async (_, index) => {
    const turn = pacer.turn();
    if (turn) await turn;
    now++;
    done.push(index);
  });
  const perTurn = [];
  for (let seen = 0; seen < 100; await new Promise(setImmediate)) {
    perTurn.push(done.length - seen);
    seen = done.length;
  }
  await Promise.all(all);
  clock.mockRestore();
  expect(done).toEqual([...done.keys()]);
  expect(Math.max(...perTurn)).toBe(10);
});
