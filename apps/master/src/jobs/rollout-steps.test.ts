import { dict, type Value } from '@brine/value';
import { expect, test } from 'vitest';
import { hasPassed, howItFailed, isHealthy } from './rollout-steps.ts';

const answer = (value: Value) => ({ id: 'web1', state: 'returned' as const, retcode: 0, value });

test('a check passes only if it finds something, and all of that is well', () => {
  const well = [true, '', 0, [4711], dict({ nginx: true }), dict({ status: 200, cached: false })];
  const unwell = [false, null, [], dict({}), dict({ 'php8-fpm': true, 'php7-fpm': false }), dict({ error: 'down' })];
  expect(well.filter((value) => !isHealthy(answer(value)))).toEqual([]);
  expect(unwell.filter((value) => isHealthy(answer(value)))).toEqual([]);
});

test('a hook need not return anything', () => {
  expect(hasPassed(answer(null))).toBe(true);
});

test.each([
  ["'a.b' is not available.", 1, 'was not available'],
  ['the password', 7, 'failed with return code 7'],
  [false, 0, 'returned False'],
  [null, 0, 'found nothing'],
  [dict({ one: true, other: false }), 0, 'returned False for a part'],
  [dict({ error: 'the password', status: 503 }), 0, 'got the status 503'],
  [dict({ error: 'the password', status: 0 }), 0, 'returned an error'],
])('a failure names its kind, and quotes nothing: %s', (value, retcode, told) => {
  expect(howItFailed({ fun: 'a.b' }, { ...answer(value), retcode })).toBe(told);
});
