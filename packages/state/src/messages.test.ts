import { expect, test } from 'vitest';
import { minionWith, states } from './testing/tree.ts';

// Scripts match on these, so each message starts with the whole of Salt's phrase.
test.each([
  [states('b same require_in: [cmd: Z]'), "Cannot extend ID 'Z' in 'base:a'. It is not part of the high state."],
  ['extend: {Z: {cmd: []}}', "Cannot extend ID 'Z' in 'base:a'. It is not part of the high state."],
  [states('b same prereq: Z'), "The prereq statement in state 'b' in SLS 'a' needs to be formed as a list"],
  [states('b same names: Z'), "The 'names' argument in state 'b' in SLS 'a' needs to be formed as a list"],
  [states('b same require: [cmd: [Z]]'), `Illegal requisite "['Z']" in SLS "a", please check your syntax.`],
  [states('b same require: [cmd.run: Z]'), "Invalid requisite type 'cmd.run' in state 'b', in SLS 'a'."],
  ['b: {cmd.run: {name: x}}', "State 'b' in SLS 'a' is not formed as a list"],
  ['b: {cmd.run: [], cmd.wait: []}', "ID 'b' in SLS 'a' contains multiple state declarations of the same type"],
  ['b: {cmd: [name: x]}', "No function declared in state 'b' in SLS 'a'"],
  ['b: {cmd: [run, wait]}', "Too many functions declared in state 'b' in SLS 'a'."],
  ['b: 1', 'ID b in SLS a is not a dictionary'],
  ['[b]', 'SLS a does not render to a dictionary'],
  ['include: b', 'Include Declaration in SLS a is not formed as a list'],
  ['include: [b]', 'Unknown include: Specified SLS base: b is not available on the salt master in saltenv(s): base'],
])('the problem of %j', async (sls, phrase) => {
  const [problem = ''] = (await minionWith(sls).call('state.apply', ['a'])) as string[];
  expect(problem.slice(0, phrase.length)).toBe(phrase);
  expect(problem).toContain("See SLS 'base:a'");
});

test('a state function that does not exist', async () => {
  const [state] = await minionWith('b: cmd.rn').apply();
  expect(state?.comment).toMatch(/^State 'cmd.rn' was not found in SLS 'a'\nReason: .*a\.sls, line 1/);
});
