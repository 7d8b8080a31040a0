import { type Outcome, type Plan, pending, settled } from '@brine/sdk';
import { BrineError, dict, type PlainRecord } from '@brine/value';

/** One part of a state: a sentence if it is right already, or else what to do and what to say before and after. */
export type Step = string | { expected: string; done: string; changes: PlainRecord; act(): Promise<unknown> };

/** The steps run in order. If one fails, the state still reports what those before it changed. */
export function planSteps(steps: Step[], separator: string): Plan {
  const actions = steps.filter((step) => typeof step !== 'string');
  if (actions.length === 0) return settled(steps.join(separator));
  const apply = async (): Promise<Outcome> => {
    const said: string[] = [];
    const changes = dict();
    for (const step of steps) {
      try {
        if (typeof step !== 'string') await step.act();
      } catch (error) {
        if (!(error instanceof BrineError)) throw error;
        return { result: false, comment: [...said, error.message].join(separator), changes };
      }
      said.push(typeof step === 'string' ? step : step.done);
      if (typeof step !== 'string') for (const [key, value] of dict(step.changes)) changes.set(key, value);
    }
    return { comment: said.join(separator), changes };
  };
  const expected = steps.map((step) => (typeof step === 'string' ? step : step.expected)).join(separator);
  return pending(expected, Object.assign({}, ...actions.map(({ changes }) => changes)), apply);
}
