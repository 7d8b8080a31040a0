import { dict, type Value } from '@brine/value';
import { expect, test } from 'vitest';
import { hasPassed, isHealthy } from './rollout-steps.ts';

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
