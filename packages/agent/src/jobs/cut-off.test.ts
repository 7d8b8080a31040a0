import { dict, toJs } from '@brine/value';
import { expect, test } from 'vitest';
import { call } from '../testing/spool.ts';
import { resultSoFar } from './cut-off.ts';

const state = (id) => ({ tag: id, name: id, id, sls: 'web' });
const output = (text, more = {}) => ({
  kind: 'output',
  command: 1,
  stream: 'stdout',
  data: Buffer.from(text),
  ...more,
});

const STATE_RUN = [
  { kind: 'planned', run: 1, states: ['one', 'two', 'three'].map(state) },
  { kind: 'started', run: 1, state: state('one') },
  { kind: 'finished', run: 1, tag: 'one', result: dict({ result: true }) },
  { kind: 'started', run: 1, state: state('two') },
  output('half way\n', { state: state('two') }),
];

async function cutOff(records, { functions = ['state.apply'], isComplete = true } = {}) {
  const journal = {
    async *records() {
      yield* records;
      return isComplete;
    },
  };
  const result = await resultSoFar(journal, {
    calls: functions.map(call),
    cause: 'Killed.',
    retcode: 137,
    streams: true,
  });
  return result && { ...result, value: toJs(result.value) };
}

test('a job that has recorded nothing has no result', async () => {
  expect(await cutOff([])).toBeUndefined();
});

test('a state run tells which states ended, which was interrupted and which never started', async () => {
  expect(await cutOff(STATE_RUN)).toMatchObject({
    retcode: 137,
    outputter: 'highstate',
    value: {
      one: { result: true },
      two: { result: false, comment: expect.stringMatching(/^Interrupted/), changes: { stdout: 'half way' } },
      three: { result: false, comment: 'Never started. Killed.', __state_ran__: false },
    },
  });
});

test('a journal that may stop short does not claim that a state never started', async () => {
  const { value } = await cutOff(STATE_RUN, { isComplete: false });
  expect(value.three.comment).toMatch(/^Not known to have started/);
  expect(value.three).not.toHaveProperty('__state_ran__');
});

test('a run that was cut off after its last state does not look like a success', async () => {
  const { value } = await cutOff([{ kind: 'planned', run: 1, states: [state('one')] }, ...STATE_RUN.slice(1, 3)]);
  expect(Object.values(value).map(({ result }) => result)).toEqual([true, false]);
});

test('the states of a run that a state starts are left out', async () => {
  const inner = [
    { kind: 'planned', run: 2, states: [state('inner')] },
    { kind: 'started', run: 2, state: state('inner') },
  ];
  expect(Object.keys((await cutOff([...STATE_RUN, ...inner])).value)).toEqual(['one', 'two', 'three']);
});

test('each of several functions has its own outcome, and the secrets are known', async () => {
  const records = [
    { kind: 'secrets', secrets: ['hunter2-hunter2'] },
    { kind: 'returned', value: true },
    output('so far'),
  ];
  const { value, secrets } = await cutOff(records, { functions: ['test.ping', 'cmd.run', 'pkg.upgrade'] });
  expect(value).toEqual({
    'test.ping': true,
    'cmd.run': 'ERROR: Killed. Its output until then:\nso far',
    'pkg.upgrade': 'ERROR: Never started. Killed.',
  });
  expect(secrets).toEqual(['hunter2-hunter2']);
});

test('long output stays in the journal', async () => {
  const { value, longTexts } = await cutOff([output('x'.repeat(2 ** 21))], { functions: ['cmd.run'] });
  expect(longTexts).toMatchObject([{ token: value, command: 1, size: 2 ** 21 }]);
});
