import type { TargetStatus } from '@brine/cache';
import type { JobCounts } from '@brine/protocol/views';
import { unpack } from '@brine/value/codec';

/** Beside the results of a job with many targets: how they ended, so that a listing need not read each. */
export const countsKey = (jid: string): string => `${jid}/counts`;
export const readCounts = (packed: Uint8Array): JobCounts => unpack(packed) as JobCounts;

export function kindOf(status: TargetStatus): keyof JobCounts {
  if (status.state === 'returned') {
    // For a plan and a drift report, 2 only says that something would change.
    const hasChanges = status.retcode === 2 && (status.outputter === 'plan' || status.outputter === 'drift');
    return status.retcode === 0 || hasChanges ? 'ok' : 'failed';
  }
  if (status.state === 'lost') return 'failed';
  return status.state === 'offline' || status.state === 'expired' ? 'missed' : 'open';
}

export function countTargets(statuses: Iterable<TargetStatus>): JobCounts {
  const counts = { ok: 0, failed: 0, open: 0, missed: 0 };
  for (const status of statuses) counts[kindOf(status)]++;
  return counts;
}
