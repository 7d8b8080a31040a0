import { toJs, toValue } from '@brine/value';
import { expect, test, vi } from 'vitest';
import { failed, type Outcome, type Plan, settled } from './define.ts';
import { ExecutionError, PrerequisiteError } from './errors.ts';
import { around, blocked, change, compose, type Step, steps, unlessBlocked } from './plans.ts';

function apply(plan: Plan): Promise<Outcome> {
  if (plan.kind !== 'pending') throw new Error(`The plan is ${plan.kind}`);
  return plan.apply();
}

const step = (name: string, act = async () => {}): Step => ({
  expected: `would ${name}`,
  done: `did ${name}`,
  changes: { [name]: true },
  act,
});

test('steps that are all right already are settled', () => {
  expect(steps(['a', 'b'], ', ')).toEqual(settled('a, b'));
});

test('steps stop at a failure, and report what was changed before it', async () => {
  const last = vi.fn();
  const plan = steps([step('a'), 'fine', step('b', () => Promise.reject(new ExecutionError('no'))), step('c', last)]);
  expect(plan).toMatchObject({ comment: 'would a\nfine\nwould b\nwould c', changes: { a: true, b: true, c: true } });
  const { result, comment, changes = {} } = await apply(plan);
  expect([result, comment, toJs(toValue(changes))]).toEqual([false, 'did a\nfine\nno', { a: true }]);
  expect(last).not.toHaveBeenCalled();
});

test('the parts of a composed plan act and remember only when it is applied', async () => {
  const [act, remember] = [vi.fn(), vi.fn()];
  const plan = compose('all', {}, async (carryOut) => {
    await carryOut({ ...settled(''), remember });
    await carryOut(change('', '', {}, act));
    return carryOut(failed('no'));
  });
  expect([act.mock.calls.length, remember.mock.calls.length]).toEqual([0, 0]);
  expect(await apply(plan)).toEqual({ result: false, comment: 'no' });
  expect([act.mock.calls.length, remember.mock.calls.length]).toEqual([1, 1]);
});

test('around keeps the rest of a plan, and leaves one without an action alone', async () => {
  const wrap = (plan: Plan) => around(plan, { b: 2 }, async (act) => ({ comment: `${(await act()).comment}!` }));
  const plan = wrap({ ...change('would', 'did', { a: 1 }, () => {}), cosmetic: true });
  expect(plan).toMatchObject({ comment: 'would', changes: { b: 2 }, cosmetic: true });
  expect(await apply(plan)).toEqual({ comment: 'did!' });
  expect(wrap(settled('fine'))).toEqual(settled('fine'));
});

test('a missing prerequisite is a change to a dry run and a failure to a real one', async () => {
  const failing = (error: Error) => unlessBlocked('It would be made', () => Promise.reject(error));
  const plan = await failing(new PrerequisiteError('No git'));
  expect(plan.comment).toBe('It would be made, unless this still holds by then: No git');
  await expect(apply(plan)).rejects.toThrow('No git');
  await expect(failing(new ExecutionError('Broken'))).rejects.toThrow('Broken');
  expect(blocked('No git').comment).toBe('No git. This state will fail unless an earlier one provides it.');
});
