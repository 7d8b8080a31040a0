import { MASK, Secrets } from '@brine/runtime';
import { dict, toJs } from '@brine/value';
import { describe, expect, it } from 'vitest';
import { bindArguments, noteArguments } from './bind.ts';
import { ArgumentError } from './errors.ts';
import { param } from './params.ts';
import { revertIn } from './undo.ts';

const bind = (params, positional = [], keywords = {}) => bindArguments('a.b', params, positional, dict(keywords));

const PARAMS = {
  name: param.text(''),
  user: param.text('').alias('runas').optional(),
  tries: param.int('').default(3),
};

describe('arguments', () => {
  it("refuses a slip for a safeguard, but passes on what may be a state's own argument", () => {
    const passesOn = { revert_in: revertIn, rest: param.keywords('') };
    expect(() => bind({ revert_in: revertIn }, [], { revert_to: 1 })).toThrow("Did you mean 'revert_in'?");
    for (const slip of [{ 'revert-in': true }, { revet_in: 120 }, { revert: '2m' }]) {
      expect(() => bind(passesOn, [], slip)).toThrow("Did you mean 'revert_in'?");
    }
    const own = { revert_to: 'v2', revert: true, revert_at: '14:30' };
    expect(toJs(bind(passesOn, [], own).args.rest)).toEqual(own);
  });

  it.each([
    [['x'], {}, { name: 'x', user: undefined, tries: 3 }],
    [['x', 'root', 1], {}, { name: 'x', user: 'root', tries: 1 }],
    [[], { tries: '5', name: 'x' }, { name: 'x', user: undefined, tries: 5 }],
    [['x'], { runas: 'root' }, { name: 'x', user: 'root', tries: 3 }],
    [['x'], { runas: 'alias', user: 'own' }, { name: 'x', user: 'own', tries: 3 }],
    [['x', null, null], {}, { name: 'x', user: undefined, tries: 3 }],
  ])('%j %j are bound', (positional, keywords, args) => {
    expect(bind(PARAMS, positional, keywords)).toStrictEqual({ args, unknown: [] });
  });

  it.each([
    [[], {}, "a.b needs the argument 'name'"],
    [[null], {}, "a.b needs the argument 'name'"],
    [['x'], { name: 'y' }, "a.b was given the argument 'name' twice"],
    [['x', 'root'], { runas: 'y' }, "a.b was given the argument 'user' twice"],
    [['x', 'root', 1, 2], {}, 'a.b takes at most 3 positional arguments, but was given 4'],
    [['x'], { tries: 'many' }, "The argument 'tries' of a.b must be a number, not a value of type str"],
  ])('%j %j are refused', (positional, keywords, message) => {
    expect(() => bind(PARAMS, positional, keywords)).toThrow(ArgumentError);
    expect(() => bind(PARAMS, positional, keywords)).toThrow(message);
  });
});

it('reports an unknown keyword with the nearest name', () => {
  expect(bind(PARAMS, ['x'], { trie: 1 }).unknown).toEqual(["a.b has no argument 'trie'. Did you mean 'tries'?"]);
});

it("gathers the rest as Python does, and leaves the caller's keywords alone", () => {
  const params = { first: param.text(''), rest: param.rest(''), more: param.keywords(''), last: param.int('') };
  const keywords = dict({ last: 1, extra: 2 });
  const { args, unknown } = bindArguments('a.b', params, ['a', 'b', 'c'], keywords);
  expect({ ...args, more: toJs(args.more) }).toEqual({ first: 'a', rest: ['b', 'c'], more: { extra: 2 }, last: 1 });
  expect([unknown, keywords.size]).toEqual([[], 2]);
});

describe('what an empty template leaves', () => {
  it.each([[''], [false], [[]]])('%j leaves out an optional argument of another type', (given) => {
    expect(bind({ env: param.dict('').optional() }, [given]).args.env).toBeUndefined();
  });

  it('does not stand for a required argument, or a default that is on', () => {
    expect(() => bind({ env: param.dict('') }, [''])).toThrow('must be a mapping');
    expect(() => bind(PARAMS, ['x'], { tries: false })).toThrow('must be a number');
  });

  it('withholds a permission, and is a value like any other where anything goes', () => {
    const params = { create: param.permission(''), value: param.value('').default('usual') };
    expect(bind(params).args).toEqual({ create: true, value: 'usual' });
    expect(bind(params, [null, null]).args).toEqual({ create: false, value: null });
  });
});

it("does not take a reader's own fault for a bad argument", () => {
  const broken = param.custom('x', '', () => JSON.parse('{')).optional();
  expect(() => bind({ broken }, [''])).toThrow(SyntaxError);
});

it('notes the arguments that are declared secret or named as credentials', () => {
  const params = { name: param.text(''), seed: param.text('').secret(), password: param.text('') };
  const secrets = new Secrets();
  noteArguments(params, bind(params, ['db-Zx81kq', 'Qm93xLp2vT', 'Hh72kWq9zB']).args, secrets);
  expect(secrets.mask('db-Zx81kq Qm93xLp2vT Hh72kWq9zB')).toBe(`db-Zx81kq ${MASK} ${MASK}`);
});
