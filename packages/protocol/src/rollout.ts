import { Dict } from '@brine/value';
import * as v from 'valibot';
import { call, count } from './api.ts';

const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
/** A number of minions, or a share of the targets. */
const share = { size: amount, percent: v.boolean() };

const rollout = v.object({
  /** Each begins when the one before has ended. The targets that they leave over are one last wave. */
  waves: v.optional(v.pipe(v.array(v.object(share)), v.maxLength(100))),
  soakSeconds: v.optional(amount),
  /** After each wave, wait to be resumed. */
  pause: v.optional(v.boolean()),
  check: v.optional(v.object({ call, retries: count, intervalSeconds: amount })),
  drain: v.optional(call),
  restore: v.optional(call),
  /** Undo the state run on the minions where it, or the check, fails. */
  undo: v.optional(v.boolean()),
  /** The job restarts the machine, though its function does not declare so. */
  reboots: v.optional(v.boolean()),
  rebootSeconds: v.optional(amount),
});

/** How a job is spread over its targets. */
export const rolloutFields = {
  batch: v.optional(v.object({ ...share, waitSeconds: amount, maxFailures: v.optional(count) })),
  rollout: v.optional(rollout),
};

export const steering = v.picklist(['pause', 'resume', 'abort']);

/** Where a rollout with waves, checks, hooks or reboots stands. */
export const rolloutReport = v.object({
  stage: v.picklist(['running', 'soaking', 'undoing', 'ended']),
  wave: count,
  waves: count,
  paused: v.boolean(),
  halted: v.optional(v.string()),
  failures: v.array(v.object({ id: v.string(), why: v.string() })),
  undone: v.array(v.string()),
  partlyUndone: v.optional(v.array(v.string())),
  notUndone: v.optional(v.array(v.string())),
});

export type Steering = v.InferOutput<typeof steering>;
export type RolloutReport = v.InferOutput<typeof rolloutReport>;
export type RolloutOptions = v.InferOutput<typeof rollout>;
type Call = v.InferOutput<typeof call>;

export const undoCall = (jid: string): Call => ({
  fun: 'state.undo',
  args: [jid],
  kwargs: new Dict([['queue', true]]),
});

/** What a rollout may run on its targets beside the job. The user must be allowed each. */
export function stepCalls({ check, drain, restore, undo }: Omit<RolloutOptions, 'waves'> = {}): Call[] {
  return [drain, check?.call, restore, undo ? undoCall('0'.repeat(20)) : undefined].filter(
    (step) => step !== undefined,
  );
}
