import { errorCode, which } from '@brine/runtime';
import { type Context, ExecutionError, type Plan, type StateFunction } from '@brine/sdk';
import { BrineError } from '@brine/value';
import { blockedForNow } from '../../user/blocked.ts';
import { users } from '../os/accounts.ts';

/** A program, account, folder or database is missing that an earlier state may provide. */
export class PrerequisiteError extends ExecutionError {}

export function requireProgram(...names: string[]): string {
  const found = names.find((name) => which(name));
  if (found === undefined) throw new PrerequisiteError(`The ${names.join(' or ')} program is not installed`);
  return found;
}

export async function requireAccount(context: Context, user: string | undefined): Promise<void> {
  if (user === undefined || (await users.find(context, user))) return;
  throw new PrerequisiteError(`User '${user}' does not exist`);
}

/** Lets a dry run on a new machine expect the change that a missing prerequisite keeps it from checking. */
export async function unlessBlocked(expected: string, plan: () => Promise<Plan>): Promise<Plan> {
  try {
    return await plan();
  } catch (error) {
    // As when a program cannot be started, because it is not installed.
    const isMissing = error instanceof BrineError && errorCode(error.cause) === 'ENOENT';
    if (error instanceof PrerequisiteError || isMissing) return blockedForNow(expected, error.message);
    throw error;
  }
}

/** `unlessBlocked` for each of a module's states. */
export function predicting(
  expected: (name: string) => string,
  states: Record<string, StateFunction>,
): Record<string, StateFunction> {
  const wrap = (state: StateFunction): StateFunction => ({
    ...state,
    plan: (args, context) => unlessBlocked(expected(String(args.name)), async () => state.plan(args, context)),
  });
  return Object.fromEntries(Object.entries(states).map(([name, state]) => [name, wrap(state)]));
}
