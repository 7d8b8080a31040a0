// Plans that are made of parts. A resource builds them with these, and never calls a plan's `apply` itself.
import { errorCode } from '@brine/runtime';
import { BrineError, dict, type PlainRecord } from '@brine/value';
import { type Changes, type Outcome, type Plan, pending, type Reverse, type StateFunction, settled } from './define.ts';
import { ExecutionError, PrerequisiteError } from './errors.ts';

/** A change that is reported alike before and after it is made. */
export function change(expected: string, done: string, changes: Changes, act: () => unknown): Plan {
  return pending(expected, changes, async () => {
    await act();
    return { comment: done, changes };
  });
}

/** One part of a state: a sentence if it is right already, or else what to do and what to say before and after. */
export type Step = string | { expected: string; done: string; changes: PlainRecord; act(): Promise<unknown> };

async function takeSteps(parts: readonly Step[], separator: string): Promise<Outcome> {
  const said: string[] = [];
  const changes = dict();
  for (const step of parts) {
    if (typeof step === 'string') {
      said.push(step);
      continue;
    }
    try {
      await step.act();
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      return { result: false, comment: [...said, error.message].join(separator), changes };
    }
    said.push(step.done);
    for (const [key, value] of dict(step.changes)) changes.set(key, value);
  }
  return { comment: said.join(separator), changes };
}

/** The steps run in order. If one fails, the state still reports what those before it changed. */
export function steps(parts: readonly Step[], separator = '\n'): Plan {
  const expected = parts.map((step) => (typeof step === 'string' ? step : step.expected)).join(separator);
  const actions = parts.filter((step) => typeof step !== 'string');
  if (actions.length === 0) return settled(expected);
  return pending(expected, Object.assign({}, ...actions.map(({ changes }) => changes)), () =>
    takeSteps(parts, separator),
  );
}

/** Brings about one of the plans that a composed plan consists of. */
export type CarryOut = (part: Plan) => Promise<Outcome>;

const carryOut: CarryOut = async (part) => {
  await part.remember?.();
  return part.kind === 'pending' ? part.apply() : { result: part.kind === 'settled', comment: part.comment };
};

/** As `pending`, for an action that consists of other plans. They may be made beforehand, or only when it runs. */
export function compose(comment: string, changes: Changes, act: (carryOut: CarryOut) => Promise<Outcome>): Plan {
  return pending(comment, changes, () => act(carryOut));
}

/** The same plan with other `changes`, and with `act` around its action. One that has no action is left as it is. */
export function around(plan: Plan, changes: Changes, act: (apply: () => Promise<Outcome>) => Promise<Outcome>): Plan {
  return plan.kind === 'pending' ? { ...plan, changes, apply: () => act(() => plan.apply()) } : plan;
}

/**
 * Something is missing that an earlier state may provide. A real run fails with `obstacle`. A dry run cannot tell, so
 * it reports a change, which `expected` may describe.
 */
export function blocked(obstacle: string, expected?: string): Plan {
  const comment = expected
    ? `${expected}, unless this still holds by then: ${obstacle}`
    : `${obstacle}. This state will fail unless an earlier one provides it.`;
  return pending(comment, {}, () => Promise.reject(new ExecutionError(obstacle)));
}

/** The plan, or `blocked` if making it throws a PrerequisiteError or needs a program that is not installed. */
export async function unlessBlocked(expected: string, plan: () => Plan | Promise<Plan>): Promise<Plan> {
  try {
    return await plan();
  } catch (error) {
    const isMissing = error instanceof BrineError && errorCode(error.cause) === 'ENOENT';
    if (error instanceof PrerequisiteError || isMissing) return blocked(error.message, expected);
    throw error;
  }
}

/** The plan, with all that it changes. With no `reverses`, it leaves nothing behind to undo. */
export function reversible(plan: Plan, ...reverses: Reverse[]): Plan {
  return plan.kind === 'pending' ? { ...plan, reverses: [...(plan.reverses ?? []), ...reverses] } : plan;
}

/** Makes every plan of these states `reversible` in the same way. */
export function reversibleStates(
  reverses: Reverse[],
  states: Record<string, StateFunction>,
): Record<string, StateFunction> {
  const wrap = (state: StateFunction): StateFunction => {
    const plan: StateFunction['plan'] = async (...args) => reversible(await state.plan(...args), ...reverses);
    return { ...state, plan, ...(state.onWatch === state.plan && { onWatch: plan }) };
  };
  return Object.fromEntries(Object.entries(states).map(([name, state]) => [name, wrap(state)]));
}
