import { type FileLock, tryLock } from '@brine/cache';
import { pause } from '@brine/runtime';

const POLL_MS = 50;
/** A daemon that has just been sent TERM may take this long to say that it is stopping. */
const PATIENCE_MS = 1000;

const stoppingPath = (path: string): string => `${path}.stopping`;

/** Tells a daemon that starts meanwhile to wait for this one. */
export async function markStopping(path: string): Promise<FileLock> {
  for (; ; await pause(POLL_MS)) {
    const mark = tryLock(stoppingPath(path));
    if (mark) return mark;
  }
}

/** Takes the lock of the one daemon. It waits for another that is stopping, and gives `undefined` for one that is not. */
export async function takeOver(
  path: string,
  onWaiting: () => unknown,
  signal: AbortSignal,
): Promise<FileLock | undefined> {
  let isWaiting = false;
  for (let deadline = performance.now() + PATIENCE_MS; !signal.aborted; await pause(POLL_MS, signal)) {
    const isLate = performance.now() > deadline;
    const lock = tryLock(path);
    if (lock) return lock;
    const mark = tryLock(stoppingPath(path));
    mark?.release();
    if (mark && isLate) break;
    if (mark) continue;
    deadline = performance.now() + PATIENCE_MS;
    if (!isWaiting) await onWaiting();
    isWaiting = true;
  }
  return undefined;
}
