import { ArgumentError, bindArguments, type ExecutionFunction, optionsOf } from '@brine/sdk';
import type { Dict, Value } from '@brine/value';
import { isQueued, type RunArgs } from './params.ts';

export const waitsForLock = (args: RunArgs, opts: Dict): boolean => args.queue ?? isQueued(optionsOf(opts).state_queue);

/** Whether a call of a function that declares `locksStates` takes the lock, and if so whether it waits for it. */
export function lockRequest(
  { params }: ExecutionFunction,
  { fun, args, kwargs }: { fun: string; args: Value[]; kwargs: Dict },
  opts: Dict,
): { queue: boolean } | undefined {
  try {
    const bound: RunArgs = bindArguments(fun, params, args, kwargs).args;
    return bound.concurrent ? undefined : { queue: waitsForLock(bound, opts) };
  } catch (error) {
    // The job says so itself.
    if (error instanceof ArgumentError) return undefined;
    throw error;
  }
}
