import { MASK, Secrets } from '@brine/runtime';
import { dict, toJs } from '@brine/value';
import { expect, it } from 'vitest';
import { carrying, maskCall, maskResult, saltForm } from './masking.ts';

const SECRET = 'Qm93xLp2vT';
const TRAITS = { 'a.login': { secretArguments: [1, 'seed'] }, 'a.reveal': { returnsSecret: true } };
const declared = (fun) => TRAITS[fun] ?? {};
const call = (fun, args = [], kwargs = {}) => ({ fun, args, kwargs: dict(kwargs) });

it('masks a secret argument by position or name, and wherever else it stands, in the view only', () => {
  const given = call('a.login', ['web', SECRET], { note: `was ${SECRET}`, seed: 'x' });
  const shown = maskCall(given, new Secrets(), declared);
  expect([shown.args, toJs(shown.kwargs)]).toEqual([['web', MASK], { note: `was ${MASK}`, seed: MASK }]);
  expect([given.args[1], given.kwargs.get('seed')]).toEqual([SECRET, 'x']);
});

it('masks bytes, which are a file on its way', () => {
  expect(maskCall(call('a.b', [Buffer.from('x'), 'y']), new Secrets(), declared).args).toEqual([MASK, 'y']);
});

it('carries only the secrets that a call holds, and the receiver masks them', () => {
  const secrets = new Secrets();
  secrets.add([SECRET, 'Hh72kWq9zB']);
  const carried = carrying(call('a.b', [`echo ${SECRET}`]), secrets);
  expect(carried.secrets).toEqual([SECRET]);
  expect(maskCall(carried, new Secrets(), declared).args).toEqual([`echo ${MASK}`]);
  expect(carrying(call('a.b', ['echo']), secrets)).not.toHaveProperty('secrets');
});

it('hides the result of only that function among several which returns a secret', () => {
  const calls = [call('a.b'), call('a.reveal')];
  const shown = (result) => toJs(maskResult(calls, dict(result), new Secrets(), declared));
  expect(shown({ 'a.b': 'open', 'a.reveal': 'shut' })).toEqual({ 'a.b': 'open', 'a.reveal': MASK });
  expect(shown({ unexpected: 'shut' })).toEqual({ unexpected: MASK });
});

it("gives calls in Salt's form", () => {
  const shown = (...calls) => toJs(dict(saltForm(calls)));
  expect(shown(call('a.b', [1], { x: 2 }))).toEqual({ fun: 'a.b', arg: [1, { __kwarg__: true, x: 2 }] });
  expect(shown(call('a.b', [1]), call('a.c'))).toEqual({ fun: ['a.b', 'a.c'], arg: [[1], []] });
});
