import { expect, test } from 'vitest';
import recorded from '../fixtures/glob.json' with { type: 'json' };
import { matchesGlob } from './glob.ts';

const NAMES = ['', 'a', 'ab', 'abc', 'A', 'a.b', '.a', 'a/b', 'a\nb', '[', '[a', ']', '-', '!', '^', '\\', '🙂', 'b'];

test.each(recorded as [string, string[]][])('%j matches what it does in Python 3.11', (pattern, expected) => {
  expect(NAMES.filter((name) => matchesGlob(name, pattern))).toEqual(expected);
});

test('many stars do not backtrack', () => {
  expect(matchesGlob('a'.repeat(10_000), `${'*a'.repeat(100)}*b`)).toBe(false);
});

test('refuses a pattern past the limit', () => {
  expect(() => matchesGlob('a', '?'.repeat(10_001))).toThrow('longer than 10000 characters');
});
