import { expect, test } from 'vitest';
import { parseArgument, parseArguments } from './arguments.ts';
import recorded from './fixtures/arguments.json' with { type: 'json' };
import { repr, tuple } from './index.ts';

test.each(recorded as [string, string][])('reads %j as Salt 3007 does', (word, expected) => {
  const { args, kwargs } = parseArguments([word]);
  expect(repr(tuple([args, kwargs]))).toBe(expected);
});

test('leaves the values of chosen keys as text', () => {
  expect(repr(parseArguments(['name=010', 'mode=010'], { noParse: ['name'] }).kwargs)).toBe(
    "{'name': '010', 'mode': 10}",
  );
});

test('a command with a colon and a hash stays text, where Salt makes a mapping of it', () => {
  expect(parseArgument('echo note: done # twice')).toBe('echo note: done # twice');
});

test('a negated command keeps its `!`, which Salt drops', () => {
  expect(parseArgument('! grep -q BAD /etc/app')).toBe('! grep -q BAD /etc/app');
});
