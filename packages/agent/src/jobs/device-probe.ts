import type { WorkerPool } from '@brine/runtime/workers';
import type { AskDevice } from '@brine/sdk';

/** A failure that took less is no sign of a hang, and the job finds out for itself. */
const HUNG_MS = 1000;
/** After this, a job that has been told of the hang, and tries again, reaches the device. */
const TRUSTED_MS = 10_000;

type Pool = Pick<WorkerPool<unknown, unknown>, 'waitFor'>;

/** The device as a job in a worker has it: while it is slow, another job may have a worker. */
export const fromWorker =
  (ask: AskDevice, pool: Pool): AskDevice =>
  (name, ...args) =>
    pool.waitFor(ask(name, ...args));

/**
 * As `fromWorker`, once the device has answered. So a job waits for a hung device without a worker, and when it gets
 * one it is told at once that the device did not answer.
 */
export async function afterProbe(ask: AskDevice, pool: Pool): Promise<AskDevice> {
  const direct = fromWorker(ask, pool);
  const began = performance.now();
  try {
    await ask('ping');
    return direct;
  } catch (error) {
    if (performance.now() - began < HUNG_MS) return direct;
    let firstAsked: number | undefined;
    return (name, ...args) => {
      firstAsked ??= performance.now();
      return performance.now() - firstAsked < TRUSTED_MS ? Promise.reject(error) : direct(name, ...args);
    };
  }
}
