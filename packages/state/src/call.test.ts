import { ArgumentError, ExecutionError, failed, pending, settled } from '@brine/sdk';
import { toJs } from '@brine/value';
import { describe, expect, it, vi } from 'vitest';
import { runPlan } from './call.ts';

const newContext = (signal = new AbortController().signal) => ({
  signal,
  memos: new Map(),
  facts: new Map([[{}, 'read earlier']]),
});
const shown = ({ result, comment, changes }) => [result, comment, toJs(changes)];
const change = (apply) => pending('would', { planned: 1 }, apply);

describe('a plan', () => {
  it.each([
    [settled('right'), [true, 'right', {}]],
    [failed('wrong'), [false, 'wrong', {}]],
  ])('with nothing to apply ends as it says, and keeps the facts', async (plan, expected) => {
    const context = newContext();
    expect(shown(await runPlan(context, false, () => plan))).toEqual(expected);
    expect(context.facts.size).toBe(1);
  });

  it('is only reported in a dry run', async () => {
    const act = vi.fn();
    const ended = await runPlan(newContext(), true, () => ({ ...change(act), remember: act }));
    expect(shown(ended)).toEqual([null, 'would', { planned: 1 }]);
    expect(act).not.toHaveBeenCalled();
  });

  it('remembers, then applies, and reports what was done with the warnings of both', async () => {
    const done = [];
    const apply = async () => {
      done.push('apply');
      return { comment: 'did', changes: { made: 1 }, warnings: ['later'] };
    };
    const plan = { ...change(apply), warnings: ['first'], remember: async () => done.push('remember') };
    const ended = await runPlan(newContext(), false, () => plan);
    expect([shown(ended), ended.warnings]).toEqual([
      [true, 'did', { made: 1 }],
      ['first', 'later'],
    ]);
    expect(done).toEqual(['remember', 'apply']);
  });

  it('leaves no fact standing when it fails half way', async () => {
    const context = newContext();
    const ended = await runPlan(context, false, () => change(() => Promise.reject(new ExecutionError('no room'))));
    expect([shown(ended), context.facts.size]).toEqual([[false, 'no room', {}], 0]);
  });

  it('is not applied once the job has been stopped', async () => {
    const apply = vi.fn();
    const stopped = newContext(AbortSignal.abort(new ExecutionError('killed')));
    expect((await runPlan(stopped, false, () => change(apply))).comment).toContain('The job was stopped');
    expect(apply).not.toHaveBeenCalled();
  });

  it.each([new ArgumentError('bad'), new TypeError('bug')])('throws %s, which nothing may overrule', async (error) => {
    await expect(runPlan(newContext(), false, () => Promise.reject(error))).rejects.toBe(error);
  });
});
