import {
  after,
  asInteger,
  asText,
  builtinFilter,
  type Callable,
  contains,
  define,
  defined,
  getAttribute,
  isIterable,
  isUndefined,
  operate,
  order,
  PySet,
  TemplateObject,
  toList,
  unmarked,
} from '@brine/jinja';
import {
  compareText,
  dict,
  equals,
  float,
  hashKey,
  isDict,
  isList,
  isNumber,
  isTuple,
  toNumber,
  truthy,
  typeName,
  type Value,
  ValueError,
} from '@brine/value';
import { sampleWithSeed } from '../../seeded-random.ts';
import type { Callables } from '../host.ts';
import { harmless, repeatable } from '../repeatable.ts';

/** Text that equal values share, so that membership is a lookup even among lists and dicts. */
function fingerprint(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(fingerprint)}]`;
  if (!isDict(value)) return hashKey(unmarked(defined(value)));
  return `{${Array.from(value, ([key, item]) => `${fingerprint(key)}:${fingerprint(item)}`).sort()}}`;
}

function distinct(items: Value[]): Value[] {
  const seen = new Set<string>();
  return items.filter((item) => seen.size < seen.add(fingerprint(item)).size);
}

function filterBy(items: Value[], others: Value[], present: boolean): Value[] {
  const known = new Set(others.map(fingerprint));
  return items.filter((item) => known.has(fingerprint(item)) === present);
}

/** Salt answers with a set where Python could hash the input, and with a list otherwise. */
const givesSet = (value: Value): boolean =>
  typeof value === 'string' || isTuple(value) || ['generator', 'range', 'dict_values'].includes(typeName(value));

function setOperation(combine: (first: Value[], second: Value[]) => Value[]): Callable {
  return define('lst1, lst2', (first, second) => {
    const items = distinct(combine(toList(first), toList(second)));
    return givesSet(first) && givesSet(second) ? new PySet(items) : items;
  });
}

/** Salt's version of a filter takes no options, so a call that gives some is meant for Jinja's. */
function orJinjas(name: string, salts: (value: Value) => Value): Callable {
  return (args, kwargs, context) =>
    args.length === 1 && kwargs.size === 0
      ? salts(unmarked(args[0] ?? null))
      : builtinFilter(name)(args, kwargs, context);
}

function extreme(value: Value, sign: 1 | -1): Value {
  const items = toList(value);
  if (items.length === 0) throw new ValueError('the sequence is empty');
  return items.reduce((best, item) => (order(item, best) * sign > 0 ? item : best));
}

function average(value: Value): Value {
  if (isNumber(value)) return float(toNumber(value));
  const items = toList(value);
  return operate(
    '/',
    items.reduce((sum, item) => operate('+', sum, item), 0),
    items.length,
  );
}

const isCollection = (value: Value): boolean => typeof unmarked(value) !== 'string' && isIterable(value);

function flatten(data: Value, levels: Value = null, keepNulls: Value = false): Value[] {
  const flat: Value[] = [];
  const open = new Set<Value>();
  const visit = (collection: Value, depth: number): void => {
    if (open.has(collection)) throw new ValueError('the list holds itself');
    open.add(collection);
    for (const item of toList(collection)) {
      if (depth >= 1 && isCollection(item)) visit(item, depth - 1);
      else if (truthy(keepNulls) || ![null, 'None', 'null'].some((nothing) => equals(item, nothing))) flat.push(item);
    }
    open.delete(collection);
  };
  visit(data, levels === null ? Number.POSITIVE_INFINITY : asInteger(levels));
  return flat;
}

function compareLists(before: Value, now: Value): Value {
  const added = filterBy(toList(now), toList(before), false);
  const removed = filterBy(toList(before), toList(now), false);
  return dict({ new: added.length > 0 ? added : undefined, old: removed.length > 0 ? removed : undefined });
}

const methodCall: Callable = ([target = null, name = null, ...args], kwargs, context) =>
  after(getAttribute(target, asText(name)), (method) => {
    if (method === undefined || isUndefined(method)) return null;
    if (method instanceof TemplateObject && method.call) return method.call(args, kwargs, context);
    throw new ValueError(`'${asText(name)}' is not a method`);
  });

const countTrue = (items: Value): number => toList(items).filter((item) => truthy(item)).length;

export const collectionFilters: Callables = repeatable({
  sequence: define('data', (data) => (Array.isArray(data) || isDict(data) || data instanceof PySet ? data : [data])),
  is_list: define('value', isList),
  is_iter: define('thing', isCollection),
  is_sorted: define('value', (value) => toList(value).every((item, at, all) => order(all[at - 1] ?? item, item) <= 0)),
  unique: orJinjas('unique', (value) => (givesSet(value) ? new PySet(toList(value)) : distinct(toList(value)))),
  min: orJinjas('min', (value) => extreme(value, -1)),
  max: orJinjas('max', (value) => extreme(value, 1)),
  avg: define('lst', average),
  union: setOperation((first, second) => [...first, ...second]),
  intersect: setOperation((first, second) => filterBy(first, second, true)),
  difference: setOperation((first, second) => filterBy(first, second, false)),
  symmetric_difference: setOperation((a, b) => [...filterBy(a, b, false), ...filterBy(b, a, false)]),
  flatten: define('data, levels?, preserve_nulls?', flatten),
  compare_lists: define('old, new', compareLists),
  exactly_n_true: define('iterable, amount?', (items, amount = 1) => countTrue(items) === asInteger(amount)),
  exactly_one_true: define('iterable', (items) => countTrue(items) === 1),
  substring_in_list: define('string_to_search_for, list_to_search', (part, items) =>
    toList(items).some((item) => contains(item, part)),
  ),
  sorted_ignorecase: define('to_sort', (items) =>
    toList(items).toSorted((a, b) => compareText(asText(a).toLowerCase(), asText(b).toLowerCase())),
  ),
  ...harmless({
    random_sample: define('value, size, seed?', (items, size, seed = null) =>
      sampleWithSeed(toList(items), asInteger(size), seed),
    ),
    random_shuffle: define('value, seed?', (value, seed = null) => {
      const items = toList(value);
      return sampleWithSeed(items, items.length, seed);
    }),
  }),
  method_call: methodCall,
});
