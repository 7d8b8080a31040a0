import { Dict } from '@brine/value';
import { expect, test } from 'vitest';
import { outsideInputs, renderData } from '../index.ts';
import { testContext } from '../testing/setup.ts';
import { notingOutside, repeatable } from './repeatable.ts';

test('a filter that nobody has declared repeatable is taken to call out', () => {
  const { context } = testContext();
  const filters = notingOutside({ brand_new: () => 1, ...repeatable({ md5: () => 2 }) });
  expect(Object.values(filters).map((filter) => filter([], new Dict(), { host: { context } }))).toEqual([1, 2]);
  expect([...outsideInputs.get(context)]).toEqual(['brand_new']);
});

test.each([
  ["'a' | md5 | regex_replace('a', 'b') | upper is match('.') and odict() | json", []],
  ['[1] | random ~ 3 | random_hash ~ lipsum(1) | length', ['random', 'random_hash', 'lipsum']],
  ["['sh'] | map('which') | list | length ~ None | strftime('%Y')", ['which', 'strftime']],
])('%s uses %j', async (expression, used) => {
  const { context } = testContext();
  await renderData(context, { text: `a: {{ ${expression} }}`, path: 'a.sls', saltenv: 'base', sls: 'a' });
  expect([...outsideInputs.get(context)]).toEqual(used);
});
