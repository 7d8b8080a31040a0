import type { Records } from '@brine/cache';
import { describeFault, type Logger } from '@brine/runtime';
import type { Membership } from './membership.ts';
import { retryStore } from './retry.ts';

/** A commit that was reported as failed may yet arrive, however late. */
const SWEEP_EVERY_MS = 30_000;

interface SweepParts {
  records: Records;
  membership: Pick<Membership, 'on'>;
  log: Logger;
}

/** Runs `sweep`, one at a time, whenever work may have been left without a master. Gives the call that asks for one more. */
export function sweepAfterLosses(
  { records, membership, log }: SweepParts,
  what: string,
  sweep: () => Promise<void>,
): () => Promise<void> {
  let last = Promise.resolve();
  let queued = false;
  function sweepSoon(): Promise<void> {
    if (queued) return last;
    queued = true;
    last = last.then(() => {
      queued = false;
      return retryStore(log, `${what} are`, sweep).catch((error) =>
        log.error(`${what} were not taken over: ${describeFault(error)}`),
      );
    });
    return last;
  }
  membership.on('gone', sweepSoon).on('recovered', sweepSoon);
  if (records.store.shared) setInterval(sweepSoon, SWEEP_EVERY_MS).unref();
  return sweepSoon;
}
