import { compileTarget } from '@brine/targeting';
import { Dict, dict, float, tuple } from '@brine/value';
import { fromTree, pack, toTree, unpack } from '@brine/value/codec';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CompactDict } from './compact-dict.ts';

const WORDS = ['a', 'b', 'a:b', '0', '80', 'True', 'k'.repeat(300)];
const word = fc.constantFrom(...WORDS);
const scalar = fc.oneof(word, fc.constantFrom(80, true, null, float(1), 'x'.repeat(1500), 'y'.repeat(5000)));
const { mapping } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 4 }, scalar, fc.array(tie('value'), { maxLength: 3 }), tie('mapping'), tie('mapping')),
  mapping: fc
    .array(fc.tuple(fc.oneof(word, fc.constantFrom(80, true, tuple(['a']))), tie('value')), { maxLength: 5 })
    .map((entries) => new Dict(entries)),
}));
const path = fc.array(fc.constantFrom(...WORDS, 'a', 'b', '*', 'x*'), { minLength: 2, maxLength: 4 });

test('it is packed, sent to a worker and unpacked as the mapping that it was made of', () => {
  const property = fc.property(mapping, (data) => {
    const compact = new CompactDict(data);
    const message = { before: 1, list: [compact, 'between', compact], after: 2 };
    const plain = pack({ ...message, list: [data, 'between', data] });
    expect(Buffer.compare(pack(message), plain)).toBe(0);
    expect(fromTree(toTree(message))).toEqual(unpack(plain));
    expect(compact.get('a')).toEqual(data.get('a'));
    expect(compact.equals(new CompactDict(pack(data)))).toBe(true);
    expect(compact.equals(new CompactDict(data.copy().set('a', 'other')))).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a target matches it exactly when it matches the mapping', () => {
  let matches = 0;
  const property = fc.property(
    fc.array(mapping, { minLength: 4 }),
    fc.array(path, { minLength: 8 }),
    (fleet, paths) => {
      const compacts = fleet.map((data) => new CompactDict(data));
      for (const steps of paths) {
        const target = compileTarget(steps.join(':'), 'grain');
        const expected = fleet.map((grains) => target.matches({ id: 'one', grains }));
        expect(compacts.map((grains) => target.matches({ id: 'one', grains }))).toEqual(expected);
        matches += expected.filter(Boolean).length;
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 60 });
  expect(matches).toBeGreaterThan(50);
});

test("a minion's pillar takes room only for what the others' lack", () => {
  const users = Object.fromEntries(Array.from({ length: 500 }, (_, uid) => [`user${uid}`, { uid, shell: '/bin/sh' }]));
  const [one, other] = ['web1', 'web2'].map((name) => new CompactDict(dict({ users, host: { name } })));
  expect(one.bytesBeside(undefined)).toBeGreaterThan(10_000);
  expect(one.bytesBeside(other)).toBeLessThan(100);
});
