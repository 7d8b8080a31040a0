import { ExecutionError, type Plan, pending, settled } from '@brine/sdk';
import { BrineError, type Plain } from '@brine/value';

/** For `catch`: begins the message with Salt's phrase for the failure, which scripts match on. */
export const failWith =
  (phrase: string) =>
  (cause: unknown): never => {
    throw cause instanceof BrineError ? new ExecutionError(`${phrase}: ${cause.message}`, { cause }) : cause;
  };

/** The plan of a database's states: one action, reported as `{name: change}`, and with no changes in a dry run. */
export function planAction(
  name: string,
  change: Plain,
  [expected, done, failure]: [expected: string, done: string, failure: string],
  act: () => Promise<unknown>,
): Plan {
  return pending(expected, {}, async () => {
    await act().catch(failWith(failure));
    return { comment: done, changes: { [name]: change } };
  });
}

/** `place` is the database that holds it, where Salt's messages name that. */
export function planRemoval(
  name: string,
  subject: string,
  found: unknown,
  remove: () => Promise<unknown>,
  place?: string,
): Plan {
  const [within, from] = place ? [` in ${place}`, ` from ${place}`] : ['', ''];
  if (!found) return settled(`${subject} is not present${within}, so it cannot be removed`);
  return planAction(
    name,
    'Absent',
    [`${subject} is set to be removed${from}`, `${subject} has been removed${from}`, `${subject} failed to be removed`],
    remove,
  );
}
