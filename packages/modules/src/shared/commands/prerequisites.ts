import { which } from '@brine/runtime';
import { type Context, PrerequisiteError, type StateFunction, unlessBlocked } from '@brine/sdk';
import { users } from '../os/accounts.ts';

export function requireProgram(...names: string[]): string {
  const found = names.find((name) => which(name));
  if (found === undefined) throw new PrerequisiteError(`The ${names.join(' or ')} program is not installed`);
  return found;
}

export async function requireAccount(context: Context, user: string | undefined): Promise<void> {
  if (user === undefined || (await users.find(context, user))) return;
  throw new PrerequisiteError(`User '${user}' does not exist`);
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
