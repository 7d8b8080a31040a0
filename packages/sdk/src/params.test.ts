import { dict, float, toJs, toValue } from '@brine/value';
import { describe, expect, it } from 'vitest';
import { ArgumentError } from './errors.ts';
import { param } from './params.ts';

const read = (declared, given) => declared.shape.read(toValue(given));

describe('a parameter reads', () => {
  it.each([
    ['text', 80, '80'],
    ['text', true, 'True'],
    ['text', float(1), '1.0'],
    ['text', Buffer.from('é'), 'é'],
    ['int', ' -12 ', -12],
    ['int', float(3), 3],
    ['number', '0.5', 0.5],
    ['flag', 'False', false],
    ['flag', 'off', false],
    ['flag', '0', false],
    ['flag', [], false],
    ['flag', 'anything', true],
    ['list', 'a,b', ['a,b']],
    ['texts', [1, 'b'], ['1', 'b']],
    ['commaList', ' a, b,,', ['a', 'b']],
    ['commaList', ['a,b'], ['a,b']],
  ])('%s from %j', (kind, given, expected) => expect(read(param[kind](''), given)).toEqual(expected));

  it('a mapping as it is', () => expect(toJs(read(param.dict(''), { a: 1 }))).toEqual({ a: 1 }));

  it('a choice by its text', () => expect(read(param.choice(['4', '6'], ''), 6)).toBe('6'));
});

describe('a parameter refuses', () => {
  it.each([
    ['text', ['hunter2'], 'must be text, not a value of type list'],
    ['texts', [{ a: 'hunter2' }], 'must be text, not a value of type dict'],
    ['int', '1.5', 'must be a whole number, not a value of type str'],
    ['number', 'hunter2', 'must be a number, not a value of type str'],
    ['number', '', 'must be a number, not a value of type str'],
    ['dict', 'hunter2', 'must be a mapping, not a value of type str'],
  ])('%s from %j, without showing the value', (kind, given, message) => {
    expect(() => read(param[kind](''), given)).toThrow(new ArgumentError(message));
  });

  it('what is none of its choices', () => {
    expect(() => read(param.choice(['a', 'b'], ''), 'c')).toThrow("must be one of a, b, not 'c'");
  });
});

it('an unsupported argument may only ask for what happens anyway', () => {
  expect(read(param.unsupported('no reason'), dict({}))).toBeUndefined();
  expect(read(param.unsupported('no reason', true), true)).toBeUndefined();
  expect(() => read(param.unsupported('no reason'), 'x')).toThrow('is not supported by Brine: no reason');
  expect(() => read(param.unsupported('no reason', true), false)).toThrow(ArgumentError);
});

it("unlessEmpty takes '' and False for the default, but not 0", () => {
  const declared = param.text('').default('usual').unlessEmpty();
  expect(['', false, 0].map((given) => read(declared, given))).toEqual(['usual', 'usual', '0']);
});

it('refining a parameter leaves the shared one as it was', () => {
  const shared = param.text('');
  const before = { ...shared.shape };
  const refined = shared.default('x').secret().alias('other');
  expect(refined.shape).toMatchObject({ fallback: { value: 'x' }, secret: true, aliases: ['other'] });
  expect(shared.shape).toEqual(before);
});
