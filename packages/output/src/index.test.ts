import { readFileSync } from 'node:fs';
import { Dict, dict, type PlainRecord, toValue, type Value } from '@brine/value';
import { parseJson } from '@brine/value/json';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import recorded from './fixtures/salt-output.json' with { type: 'json' };
import { formatOutput as formatPieces, OUTPUTTERS, outputOptions, terminalSafe } from './index.ts';

const formatOutput = async (...args) => [...(await formatPieces(...args))].join('').replace(/\n$/, '');
const samples = parseJson(readFileSync(new URL('./fixtures/data.json', import.meta.url), 'utf8')) as Dict;
const sample = (name: string): Value => samples.get(name) as Value;

test.each(recorded as [string, string, PlainRecord, string[]][])(
  '%s output of %s with %j is that of Salt 3007',
  async (name, data, opts, lines) => {
    const options = { ...outputOptions(dict(opts)), color: opts.color === true };
    expect(await formatOutput(name, sample(data), options)).toBe(lines.join('\n'));
  },
);

test.each<[string, PlainRecord, string]>([
  ['quiet', { web: true }, ''],
  ['newline_values_only', { a: ['x', 1], b: true }, 'x\n1\nTrue'],
  ['grains', { web: true }, 'web:\n    True'],
  ['nested', { web: [Buffer.from('é'), Buffer.from([0xff])] }, "web:\n    - é\n    - b'\\xff'"],
  ['key', { web: 1 }, 'web:\n    1'],
  ['table', { m: [['a\nb', 'c']] }, 'm:\n----------\n    ---------\n    | a | c |\n    | b |   |\n    ---------'],
])('%s output of %j', async (name, data, expected) => {
  expect(await formatOutput(name, dict(data))).toBe(expected);
});

test('nested output keeps the order of an ordered dict, and is red after a failure', async () => {
  const data = Dict.ordered(dict({ b: [], a: [] }));
  expect(await formatOutput('nested', data, { color: true, retcode: 1 })).toBe(
    '\x1b[0;31mb\x1b[0;0m:\n\x1b[0;31ma\x1b[0;0m:',
  );
});

describe('highstate output', () => {
  test.each<PlainRecord>([
    { web: { os: 'Debian' } },
    { web: [{ state: 'pkg' }] },
    { web: null },
    { web: { 'a_|-b_|-c_|-d': { result: 'odd' } } },
  ])('of %j is nested output', async (data) => {
    expect(await formatOutput('highstate', dict(data))).toBe(await formatOutput('nested', dict(data)));
  });

  test('shows a minion named data', async () => {
    const states = (sample('states') as Dict).get('web');
    expect(await formatOutput('highstate', dict({ data: states }))).toContain('Summary for data');
  });

  test("takes the filter mode's lists from the job's arguments", async () => {
    const options = outputOptions(dict({ state_output: 'filter' }), dict({ exclude: true, terse: 'False,None' }));
    expect((await formatOutput('highstate', sample('states'), options)).match(/(ID|Name): \S+/g)).toEqual([
      'Name: later',
      'Name: bad',
    ]);
  });
});

describe('on a terminal', () => {
  const controls = '\x1b]0;title\x07\x9b2J\b\x7f\r\0';
  const text = fc.constantFrom(controls, 'plain', 'highstate', 'state.orch', '');
  const key = fc.constantFrom(controls, 'ret', 'out', 'return', 'data', 'minions', 1, null);
  const { anything } = fc.letrec<{ anything: Value }>((tie) => ({
    anything: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.constantFrom(null, true, -1.5, Number.NaN, 2n ** 70n, Buffer.from(controls)),
      fc.array(tie('anything'), { maxLength: 3 }),
      fc.array(fc.tuple(key, tie('anything')), { maxLength: 3 }).map((entries) => new Dict(entries)),
    ),
  }));
  const fields = ['name', 'changes', 'comment', 'warnings', 'data', 'duration', 'start_time', '__run_num__', '__sls__'];
  const state = fc.record(
    { result: fc.constantFrom(true, false, null), ...Object.fromEntries(fields.map((field) => [field, anything])) },
    { requiredKeys: ['result'] },
  );
  const stateRun = fc.array(state, { maxLength: 3 }).map((states) => {
    const keyed = states.map(
      (item, at) => [[controls, controls, controls + at, controls].join('_|-'), toValue(item)] as const,
    );
    return new Dict([[controls, new Dict(keyed)]]);
  });
  const options = fc.record({
    color: fc.boolean(),
    stripColors: fc.boolean(),
    stateOutput: fc.constantFrom('full', 'terse'),
    stateTabular: fc.constantFrom(false, true, '{1} {6[comment]} {6}'),
    stateCompressIds: fc.boolean(),
  });
  const ownColor = new RegExp(`${'\x1b'}\\[0;[\\d;]+m`, 'g');

  test.each(OUTPUTTERS)('%s output of any data is free of control characters', async (name) => {
    await fc.assert(
      fc.asyncProperty(fc.oneof(anything, stateRun), options, async (data, chosen) => {
        const output = await formatOutput(name, data, { ...chosen, terminal: true });
        expect(output.replace(ownColor, '')).not.toMatch(/(?![\n\t])\p{Cc}/u);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test('control characters are shown, and JSON stays JSON', async () => {
    expect(terminalSafe('a\x1b[2J\r\x9b\tb\né')).toBe('a\\x1b[2J\\x0d\\x9b\tb\né');
    expect(await formatOutput('nested', '\x1b[0;31mred', { terminal: true })).toBe('\\x1b[0;31mred');
    expect(parseJson(await formatOutput('json', controls, { terminal: true }))).toBe(controls);
  });
});
