import { StoreDamagedError, StoreError } from '@brine/cache';
import { Backoff, type Logger } from '@brine/runtime';

/** Whether the store may yet come back, or find room. Any other error would only come again. */
export const isTransient = (error: unknown): error is StoreError =>
  error instanceof StoreError && !(error instanceof StoreDamagedError);

/**
 * Repeats work for as long as its failure is a passing one.
 * `what` is the subject of "... waiting for the store".
 */
export async function retryStore<T>(log: Logger, what: string, work: () => Promise<T>): Promise<T> {
  for (const backoff = new Backoff(100, 2000); ; await backoff.wait()) {
    try {
      return await work();
    } catch (error) {
      if (!isTransient(error)) throw error;
      log.error(`${what} waiting for the store: ${error.message}`);
    }
  }
}
