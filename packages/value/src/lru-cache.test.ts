import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LruCache } from './lru-cache.ts';

test('holds what a list in order of use would hold, whatever is done to it', () => {
  const kind = fc.constantFrom('set', 'set', 'set', 'get', 'get', 'delete', 'clear');
  const steps = fc.array(fc.tuple(kind, fc.nat(5), fc.integer({ min: 1, max: 7 })), { maxLength: 60, size: 'max' });
  const property = fc.property(steps, (taken) => {
    const cache = new LruCache(6);
    let list = [];
    for (const [kind, key, weight] of taken) {
      const found = list.find((entry) => entry.key === key);
      list = kind === 'clear' ? [] : list.filter((entry) => entry !== found);
      if (kind === 'get') expect(cache.get(key)).toBe(found?.weight);
      else cache[kind](key, weight, weight);
      if (kind === 'get' && found) list.push(found);
      if (kind === 'set' && weight <= 6) list.push({ key, weight });
      while (list.reduce((sum, entry) => sum + entry.weight, 0) > 6) list.shift();
      expect([0, 1, 2, 3, 4, 5].filter((each) => cache.has(each))).toEqual(list.map((entry) => entry.key).sort());
    }
  });
  fc.assert(property, { seed: 1 });
});

test('remembers a value that is false, and no failure', () => {
  const cache = new LruCache(2);
  expect(() => cache.remember('a', () => JSON.parse('{'))).toThrow(SyntaxError);
  expect([cache.remember('a', () => false), cache.remember('a', () => true)]).toEqual([false, false]);
});
