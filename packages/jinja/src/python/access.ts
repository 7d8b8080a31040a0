import { didYouMean, isDict, isInt, isList, isNumber, typeName, type Value } from '@brine/value';
import { type Awaitable, after } from '../awaitable.ts';
import { TemplateFunction } from './callable.ts';
import { findItem } from './items.ts';
import { Markup, unmarked } from './markup.ts';
import { BYTES_METHODS } from './methods/bytes.ts';
import { DICT_METHODS, ORDERED_DICT_METHODS } from './methods/dict.ts';
import { LIST_METHODS, SEQUENCE_METHODS } from './methods/list.ts';
import { MARKUP_METHODS } from './methods/markup.ts';
import type { Methods } from './methods/method.ts';
import { FLOAT_METHODS, INT_METHODS } from './methods/number.ts';
import { SET_METHODS, VIEW_METHODS } from './methods/set.ts';
import { STR_METHODS } from './methods/str.ts';
import { numberProperty } from './numbers.ts';
import { type CallContext, TemplateObject } from './object.ts';
import { Range } from './sequences.ts';
import { DictView, PySet } from './sets.ts';
import { toRepr } from './text.ts';

/** The names of the items of tuples that have them, such as those that `groupby` gives. */
export const FIELD_NAMES = new WeakMap<Value[], string[]>();

function withMethods<R>(object: Value, use: <T>(methods: Methods<T, Awaitable<Value>>, self: T) => R): R | undefined {
  if (isDict(object)) return use(object.ordered ? ORDERED_DICT_METHODS : DICT_METHODS, object);
  if (typeof object === 'string') return use(STR_METHODS, object);
  if (isList(object)) return use<Value[]>(LIST_METHODS, object);
  if (Array.isArray(object) || object instanceof Range) return use(SEQUENCE_METHODS, object);
  if (object instanceof Markup) return use(MARKUP_METHODS, object.text);
  if (object instanceof Uint8Array) return use(BYTES_METHODS, object);
  if (object instanceof PySet) return use(SET_METHODS, object);
  if (object instanceof DictView) return use(VIEW_METHODS, object);
  if (isInt(object) || typeof object === 'boolean') return use(INT_METHODS, BigInt(object));
  return isNumber(object) ? use(FLOAT_METHODS, object) : undefined;
}

/** Python's `getattr`, or undefined where there is no such attribute. Only names in our own tables are found. */
export function findAttribute(object: Value, name: string): Awaitable<Value | undefined> {
  const method = withMethods(object, (methods, self) => {
    const run = Object.hasOwn(methods, name) ? methods[name] : undefined;
    return run && new TemplateFunction(name, (args, kwargs, context) => run(self, args, kwargs, context));
  });
  if (method) return method;
  if (object instanceof TemplateObject) return object.attribute?.(name);
  if (Array.isArray(object)) return object[FIELD_NAMES.get(object)?.indexOf(name) ?? -1];
  return numberProperty(object, name);
}

/** Jinja's `object.name`: an attribute, or else an item. */
export function getAttribute(object: Value, name: string): Awaitable<Value | undefined> {
  if (isDict(object) && !Object.hasOwn(ORDERED_DICT_METHODS, name)) return object.get(name);
  return after(findAttribute(object, name), (found) => (found === undefined ? findItem(object, name) : found));
}

/** Jinja's `object[key]`: an item, or else an attribute. */
export function getItem(object: Value, key: Value): Awaitable<Value | undefined> {
  const name = unmarked(key);
  if (typeof name !== 'string' || (isDict(object) && object.has(name))) return findItem(object, key);
  return after(findItem(object, name), (found) => (found === undefined ? findAttribute(object, name) : found));
}

function describeMissing(object: Value, key: Value): string {
  const owner = object === null ? "'None'" : `'${typeName(object)} object'`;
  const name = unmarked(key);
  if (typeof name !== 'string') return `${owner} has no element ${toRepr(key)}.`;
  const keys = isDict(object) ? [...object.keys()].filter((candidate) => typeof candidate === 'string') : [];
  const hosted = (object instanceof TemplateObject && object.names?.()) || [];
  const methods = withMethods(object, (table) => Object.keys(table)) ?? [];
  return `${owner} has no attribute '${name}'.${didYouMean(name, [...keys, ...hosted]) || didYouMean(name, methods)}`;
}

/** What was found at `key` of `object`, or an undefined value that says what is missing. */
export function orUndefined(
  found: Awaitable<Value | undefined>,
  object: Value,
  key: Value,
  context: CallContext,
): Awaitable<Value> {
  if (found instanceof Promise) return found.then((settled) => orUndefined(settled, object, key, context));
  return found === undefined ? context.undefined(() => describeMissing(object, key)) : found;
}
