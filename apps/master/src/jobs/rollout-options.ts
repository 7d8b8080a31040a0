import type { JobSpec, RolloutSpec, RolloutState } from '@brine/cache';
import type { Submission } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';

const countOf = ({ size, percent }: { size: number; percent: boolean }, targets: number): number =>
  Math.max(1, Math.floor(percent ? (size * targets) / 100 : size));

/** The sizes of the waves that there are targets for. The last takes all that are left. */
function wavesOf(shares: { size: number; percent: boolean }[], targets: number): number[] {
  const waves = [];
  let left = targets;
  for (const share of [...shares, { size: 100, percent: true }]) {
    const size = Math.min(countOf(share, targets), left);
    if (size > 0) waves.push(size);
    left -= size;
  }
  return waves;
}

/** What is stored of how a job is to be spread over this many targets. */
export function spreadOf({ calls, batch, rollout }: Submission, targets: number): Pick<JobSpec, 'batch' | 'rollout'> {
  if (!batch && !rollout) return {};
  if (rollout?.undo && !calls.every(({ fun }) => traitsOf(fun).compilesStates))
    throw new Refusal('bad-request', 'Only a state run can be undone');
  const reboots = rollout?.reboots || calls.some(({ fun }) => traitsOf(fun).reboots);
  const { waitSeconds = 0, maxFailures } = batch ?? {};
  return {
    batch: { size: batch ? countOf(batch, targets) : targets, waitSeconds, maxFailures },
    rollout: rollout || reboots ? { ...rollout, reboots, waves: wavesOf(rollout?.waves ?? [], targets) } : undefined,
  };
}

export const firstState = ({ waves }: RolloutSpec): RolloutState => ({
  stage: 'running',
  wave: 1,
  waves: waves.length,
  paused: false,
  failures: [],
  undone: [],
});
