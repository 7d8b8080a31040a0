import { toJs } from '@brine/value';
import { expect, test } from 'vitest';
import { testContext } from '../testing/context.ts';

const render = async (string: string) => toJs(await testContext().context.call('slsutil.renderer', [], { string }));

test('toml is read, after a template, and an error names its line', async () => {
  expect(await render('#!jinja|toml\n[a]\nid = "{{ grains.id }}"\nday = 2020-01-02\n')).toEqual({
    a: { id: 'web1', day: '2020-01-02' },
  });
  await expect(render('#!toml\na = 1\nb = \n')).rejects.toThrow(/line 3.*not valid TOML/);
});

test('yamlex refuses an anchor that holds itself', async () => {
  await expect(render('#!yamlex\na: &a [*a]\n')).rejects.toThrow('too deeply nested');
});
