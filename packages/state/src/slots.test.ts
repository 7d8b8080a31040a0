import { dict, toJs, toValue } from '@brine/value';
import { expect, it } from 'vitest';
import { fillSlots } from './slots.ts';

/** Every function returns how it was called. */
const context = {
  job: {},
  derive: () => context,
  call: async (fun, args, keywords) => dict({ fun, args, keywords }),
};
const fill = async (value) => toJs(await fillSlots(context, toValue(value)));

it.each([
  ['a.b()', { fun: 'a.b', args: [], keywords: {} }],
  ['a.b(1, two words, k=v=w)', { fun: 'a.b', args: ['1', 'two words'], keywords: { k: 'v=w' } }],
  ["a.b(\"x, (y\", 'it\\'s', [1,2]).args", ['x, (y', "it's", '[1,2]']],
  ['a.b(k=/etc).keywords.k ~ /hosts', '/etc/hosts'],
  ['a.b().missing', null],
])('fills the slot %s', async (slot, expected) => expect(await fill(`__slot__:salt:${slot}`)).toEqual(expected));

it.each([
  ['__slot__:a.b()', 'Malformed slot'],
  ['__slot__:salt:a.b(1', 'Malformed slot'],
  ['__slot__:salt:a.b() more', 'Malformed slot'],
  ['__slot__:salt:a.b().args ~ x', 'its value is of type list, not text'],
])('refuses %s', (slot, message) => expect(fill(slot)).rejects.toThrow(message));

it('fills slots at any depth of a copy, and none in the middle of a text', async () => {
  const slot = '__slot__:salt:a.b().fun';
  const given = dict({ deep: [{ slot }], text: `see ${slot}` });
  expect(toJs(await fillSlots(context, given))).toEqual({ deep: [{ slot: 'a.b' }], text: `see ${slot}` });
  expect(toJs(given).deep).toEqual([{ slot }]);
});
