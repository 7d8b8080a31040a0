import { getHeapStatistics } from 'node:v8';

const LOOK_EVERY_MS = 5000;
/** Heartbeats keep the thread busy for less than this share of the time. */
const IDLE_SHARE = 0.005;
const GROWTH_BYTES = 3 * 2 ** 20;
/** Collecting more would hold up a job that comes just then. */
const MAX_USED_BYTES = 32 * 2 ** 20;

/** The inspector's is the only call that shrinks the heap and needs no flag. The session opens no port. */
async function collectGarbage(): Promise<void> {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connect();
  await new Promise((resolve) => session.post('HeapProfiler.collectGarbage', resolve));
  session.disconnect();
}

/** Gives back what work has added to the heap, once the thread is idle. Left to itself, V8 often does not. */
export function shrinkHeapWhenIdle(): void {
  if (!process.features.inspector) return;
  let shrunkTo = 0;
  let before = performance.eventLoopUtilization();
  setInterval(async () => {
    const { utilization } = performance.eventLoopUtilization(before);
    before = performance.eventLoopUtilization();
    const { total_heap_size, used_heap_size } = getHeapStatistics();
    if (utilization > IDLE_SHARE || total_heap_size < shrunkTo + GROWTH_BYTES || used_heap_size > MAX_USED_BYTES)
      return;
    await collectGarbage();
    shrunkTo = getHeapStatistics().total_heap_size;
  }, LOOK_EVERY_MS).unref();
}
