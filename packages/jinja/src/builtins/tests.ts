import { equals, isDict, isFloat, isInt, type Value } from '@brine/value';
import { binder, define, defineWithContext } from '../python/callable.ts';
import { type Comparison, holds } from '../python/comparison.ts';
import { isIterable } from '../python/iterate.ts';
import { Markup } from '../python/markup.ts';
import { numeric } from '../python/numbers.ts';
import { type Callable, TemplateObject } from '../python/object.ts';
import { operate } from '../python/operators.ts';
import { isLowerCase, isUpperCase } from '../python/strings.ts';
import { toText } from '../python/text.ts';
import { isUndefined } from '../python/undefined.ts';

const bindValue = binder('value');

function is(check: (value: Value) => boolean): Callable {
  return (args, kwargs) => check(bindValue(args, kwargs)[0] as Value);
}

function comparing(operator: Comparison, ...names: string[]): Record<string, Callable> {
  const test = define(operator === 'in' ? 'value, seq' : 'value, other', (left, right) => holds(operator, left, right));
  return Object.fromEntries([operator, ...names].map((name) => [name, test]));
}

function isSequence(value: Value): boolean {
  if (isUndefined(value)) return !value.strict;
  if (value instanceof TemplateObject && !(value instanceof Markup)) return Boolean(value.size && value.item);
  return isIterable(value);
}

export const TESTS: Record<string, Callable> = {
  ...comparing('==', 'eq', 'equalto'),
  ...comparing('!=', 'ne'),
  ...comparing('<', 'lt', 'lessthan'),
  ...comparing('<=', 'le'),
  ...comparing('>', 'gt', 'greaterthan'),
  ...comparing('>=', 'ge'),
  ...comparing('in'),
  boolean: is((value) => typeof value === 'boolean'),
  callable: is((value) => value instanceof TemplateObject && value.call !== undefined),
  defined: is((value) => !isUndefined(value)),
  divisibleby: define('value, num', (value, divisor) => equals(operate('%', value, divisor), 0)),
  escaped: is((value) => value instanceof Markup),
  even: is((value) => equals(operate('%', value, 2), 0)),
  false: is((value) => value === false),
  filter: defineWithContext('value', (context, name) => typeof name === 'string' && context.has('filter', name)),
  float: is(isFloat),
  integer: is(isInt),
  iterable: is((value) => (isUndefined(value) && value.strict ? value.fail() : isIterable(value))),
  lower: is((value) => isLowerCase(toText(value))),
  mapping: is((value) => isDict(value) || (value instanceof TemplateObject && value.isMapping === true)),
  none: is((value) => value === null),
  number: is((value) => numeric(value) !== undefined),
  odd: is((value) => equals(operate('%', value, 2), 1)),
  sameas: define('value, other', (value, other) => Object.is(value, other)),
  sequence: is(isSequence),
  string: is((value) => typeof value === 'string' || value instanceof Markup),
  test: defineWithContext('value', (context, name) => typeof name === 'string' && context.has('test', name)),
  true: is((value) => value === true),
  undefined: is(isUndefined),
  upper: is((value) => isUpperCase(toText(value))),
};
