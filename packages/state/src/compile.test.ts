import { BrineError } from '@brine/value';
import { describe, expect, it } from 'vitest';
import { minionWith, outline, states } from './testing/tree.ts';

describe('compile errors', () => {
  it.each<[string, string[]]>([
    [states('b same require_in: [test: nothing]'), ['require_in: (test: nothing)', 'b.sls, line 2']],
    ['include:\n  - lib\n  - libb\n', ['base: libb is not available', 'b.sls, line 3', "Did you mean 'lib'?"]],
    ['include: [...up]', ['goes beyond top level package']],
    ['include: [lib]\nshared: test.nop', ["'shared'", 'b.sls, line 2', 'lib.sls, line 1']],
    ['web: test.nop\nextend:\n  wbe:\n    test: []', ['b.sls, line 3', "Did you mean 'web'?"]],
    ['80: test.nop', ['Put it in quotes']],
    ['b:\n  test.nop:\n', ['trailing colon']],
    ['b:\n  test.nop:\n    - name x\n', ["lacks its ':'"]],
    [states('b same require: [test.nop: b]'), ['must not contain dots']],
    ['{{ nothing }}', ["Rendering SLS 'base:b' failed", 'nothing']],
  ])('%j', async (sls, parts) => {
    const files = { 'states/b.sls': sls, 'states/lib.sls': 'shared: test.nop' };
    const { call, context } = minionWith('include: [b]', { files });
    const problems = (await call('state.apply', ['a'])) as string[];
    expect(problems).toHaveLength(1);
    for (const part of [...parts, 'included by']) expect(problems[0]).toContain(part);
    expect(context.job.retcode).toBe(1);
  });
});

describe('a requisite that cannot be met', () => {
  it.each<[string, string[]]>([
    [
      'web: test.nop\nb:\n  test.nop:\n    - order: 1\n    - require:\n      - test: wbe\n',
      ['b.sls, line 5', "mean 'web'"],
    ],
    [states('web same', 'b same require: [file: web]'), ["Did you mean 'test: web'?"]],
    [
      states('x same require: [y]', 'y same watch: [z]', 'z same require: [y]'),
      ['test: y -> test: z -> test: y', 'line 6'],
    ],
  ])('%j', async (sls, parts) => {
    const { apply, context } = minionWith('include: [b]', { files: { 'states/b.sls': sls } });
    const first = (await apply()).find(({ result }) => result === false);
    for (const part of [...parts, 'included by']) expect(first?.comment).toContain(part);
    expect(context.job.retcode).toBe(2);
  });
});

describe('the compiler', () => {
  it('does not extend the states that share a list through a YAML alias', async () => {
    const sls = 'x: test.fail_without_changes\na:\n  test.nop: &shared\n    - require: []\nb:\n  test.nop: *shared\n';
    const { apply } = minionWith(`${sls}extend:\n  a:\n    test: [require: [x]]\n`);
    expect(outline(await apply())).toBe('x! a! b');
  });

  it('forgets the _in requisites of an excluded state', async () => {
    const { apply } = minionWith(states('a same', 'b fails require_in: [test: a]', 'c same require_in: [test: b]'));
    expect(outline(await apply({ exclude: [{ id: 'b' }] }))).toBe('a c');
  });

  it('runs the high data that it shows', async () => {
    const { context } = minionWith(`${states('a same', 'b same')}extend:\n  a:\n    test: [fail_without_changes]`);
    const results = await context.call('state.high', [await context.call('state.show_sls', ['a'])]);
    expect([...(results as Map<string, unknown>).keys()][0]).toBe('test_|-a_|-a_|-fail_without_changes');
  });
});

describe('a highstate that has nothing to run', () => {
  it.each([
    [undefined, 'No top file was found'],
    ['base: [', 'Unable to read the top file'],
    ['base:\n  db*: [a]', "No target in the top file gives states to 'web1'"],
  ])('with the top file %j', async (top, message) => {
    const { call, context } = minionWith('a: test.nop', { files: top ? { 'states/top.sls': top } : {} });
    const [{ comment }] = Object.values((await call('state.apply')) as object);
    expect(comment).toContain(message);
    expect(comment).toContain("Environments searched: 'base'");
    expect(context.job.retcode).toBe(2);
  });
});

describe('no state runs', () => {
  const refuse = () => Promise.reject(new BrineError('the cause'));
  it.each([
    ['when the pillar fails', { freshPillar: refuse }, 5],
    ['when another run has the lock', { lockStateRun: refuse }, 1],
  ])('%s', async (_, agent, retcode) => {
    const { call, context } = minionWith('a: test.nop', { agent });
    expect(await call('state.apply', ['a'])).toContain('the cause');
    expect(context.job.retcode).toBe(retcode);
  });

  it('from a disabled SLS', async () => {
    const { call } = minionWith('a: test.nop', { grains: { state_runs_disabled: ['a'] } });
    expect(await call('state.apply', ['a'])).toEqual([expect.stringContaining('currently disabled')]);
  });
});
