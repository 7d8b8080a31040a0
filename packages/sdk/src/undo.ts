// What the master and the minion both know of applying a plan and undoing a run.
import { parseDuration } from '@brine/runtime';
import { nearest, str, type Value } from '@brine/value';
import { ArgumentError } from './errors.ts';
import { param } from './params.ts';

/** The return code of `state.undo` on a minion that has no record of the job. */
export const NO_RECORD_RETCODE = 3;

/** That of `state.apply_plan` on a minion that no longer matches the plan. */
export const PLAN_MISMATCH_RETCODE = 4;

function revertSeconds(value: Value): number | undefined {
  const seconds = parseDuration(str(value));
  return seconds && seconds <= 86_400 ? seconds : undefined;
}

/**
 * Whether a name is `revert_in`, or a slip for it. One that is `passedOn` to a state with that value may be the state's
 * own, as `revert_to=v2` is, unless the value is a time.
 */
export function meansRevertIn(name: string, passedOn?: Value): boolean {
  if (/^revert.?in$/i.test(name)) return true;
  if (passedOn !== undefined && revertSeconds(passedOn) === undefined) return false;
  return /^revert$/i.test(name) || nearest(name, ['revert_in']) !== undefined;
}

function readRevertTime(value: Value): number {
  const seconds = revertSeconds(value);
  if (seconds) return seconds;
  throw new ArgumentError(`must be a time from 1s to 1d, such as 90s or 2m, not '${str(value)}'`);
}

export const revertIn = param
  .custom(
    'time',
    'Undo the run unless the minion can open a new connection to a master within this time after it.',
    readRevertTime,
  )
  .optional()
  .safeguard(meansRevertIn);
