import { Session } from 'node:inspector';
import { expect, onTestFinished, test, vi } from 'vitest';
import { shrinkHeapWhenIdle } from './idle-heap.ts';

const MIB = 2 ** 20;
const heap = vi.hoisted(() => ({ total_heap_size: 0, used_heap_size: 0 }));
vi.mock('node:v8', () => ({ getHeapStatistics: () => heap }));

test('a daemon collects once after its heap has grown, and neither while it is busy nor when its heap is large', async () => {
  vi.useFakeTimers({ toFake: ['setInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const loop = { idle: 0, active: 0, utilization: 0 };
  vi.spyOn(performance, 'eventLoopUtilization').mockReturnValue(loop);
  const begun = vi.spyOn(Session.prototype, 'connect');
  const ended = vi.spyOn(Session.prototype, 'disconnect');
  async function collectionsAfter(totalMib: number, usedMib: number, utilization = 0) {
    Object.assign(heap, { total_heap_size: totalMib * MIB, used_heap_size: usedMib * MIB });
    loop.utilization = utilization;
    vi.advanceTimersToNextTimer();
    await vi.waitUntil(() => ended.mock.calls.length === begun.mock.calls.length, { timeout: 30_000 });
    return begun.mock.calls.length;
  }
  const garbage = new WeakRef({});
  shrinkHeapWhenIdle();
  expect(await collectionsAfter(20, 10, 0.1)).toBe(0);
  expect(await collectionsAfter(20, 10)).toBe(1);
  expect(garbage.deref()).toBeUndefined();
  expect(await collectionsAfter(21, 10)).toBe(1);
  expect(await collectionsAfter(300, 200)).toBe(1);
  expect(await collectionsAfter(30, 10)).toBe(2);
});
