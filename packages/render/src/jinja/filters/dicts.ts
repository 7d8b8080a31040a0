import { asText, type Callable, define, defined, toData, toList } from '@brine/jinja';
import {
  Dict,
  dict,
  equals,
  isDict,
  isList,
  messageOf,
  type Plain,
  str,
  toJs,
  toValue,
  traverse,
  truthy,
  typeName,
  type Value,
  ValueError,
} from '@brine/value';
import type { Callables } from '../host.ts';
import { repeatable } from '../repeatable.ts';

/** What `dict(source)` would hold: the items of a mapping, or a sequence of pairs. */
export function pairsOf(source: Value): [Value, Value][] {
  if (isDict(source)) return [...source];
  return toList(source).map((pair) => {
    const [key, value, ...more] = toList(pair);
    if (key === undefined || value === undefined || more.length > 0)
      throw new ValueError('expected pairs of two items');
    return [key, value];
  });
}

export function asDict(value: Value): Dict {
  if (isDict(value)) return value;
  throw new ValueError(`expected a mapping, not a value of type '${typeName(defined(value))}'`);
}

function asList(value: Value): Value[] {
  if (isList(value)) return value;
  throw new ValueError(`the key holds a value of type '${typeName(value)}', not a list`);
}

/** A filter that replaces the value at a path, making the mappings on the way, and gives back the changed whole. */
function editAtPath(edit: (present: Value, value: Value, fresh: () => Dict) => Value): Callable {
  return define('in_dict, keys, value, delimiter?, ordered_dict?', (whole, path, value, delimiter = ':', ordered) => {
    const fresh = (): Dict => (truthy(ordered) ? Dict.ordered() : new Dict());
    const steps = asText(path).split(asText(delimiter));
    const last = steps.pop() ?? '';
    let parent = asDict(whole);
    for (const step of steps) {
      const present = parent.get(step);
      const child = isDict(present) ? present : fresh();
      parent.set(step, child);
      parent = child;
    }
    parent.set(last, edit(parent.get(last) ?? null, value, fresh));
    return whole;
  });
}

function extend(present: Value, items: Value[]): Value[] {
  const list = asList(present ?? []);
  for (const item of [...items]) list.push(item);
  return list;
}

function compareDicts(before: Value, now: Value): Dict {
  const old = asDict(before);
  const current = asDict(now);
  const changes = new Dict();
  for (const key of [...current.keys(), ...old.keys()]) {
    const was = old.get(key);
    const is = current.get(key);
    if (is === undefined) changes.set(key, dict({ new: '', old: was }));
    else if (was === undefined) changes.set(key, dict({ old: '', new: is }));
    else if (!equals(was, is)) changes.set(key, dict({ old: was, new: is }));
  }
  return changes;
}

function fromEntries(entries: Value): Dict {
  const result = new Dict();
  for (const entry of toList(entries)) {
    const fields = new Dict(pairsOf(entry).map(([name, value]) => [str(name).toLowerCase(), value]));
    const key = fields.get('key') ?? fields.get('name');
    if (key !== undefined) result.set(key, fields.get('value') ?? null);
  }
  return result;
}

async function jsonQuery(data: Value, expression: Value): Promise<Value> {
  const { search } = await import('@jmespath-community/jmespath');
  // JMESPath works on plain JavaScript. What it merely selects goes back as the value that it was.
  const originals = new Map<unknown, Value>();
  const plain = (value: Value): unknown => {
    if (!isDict(value) && !Array.isArray(value)) return typeof value === 'bigint' ? Number(value) : toJs(value);
    const copy = isDict(value)
      ? Object.setPrototypeOf(Object.fromEntries(Array.from(value, ([key, item]) => [str(key), plain(item)])), null)
      : value.map(plain);
    originals.set(copy, value);
    return copy;
  };
  const restored = (found: unknown): Value => {
    if (typeof found === 'function') return null;
    if (typeof found !== 'object' || found === null) return toValue((found ?? null) as Plain);
    const made = (): Value =>
      Array.isArray(found)
        ? found.map(restored)
        : new Dict(Object.entries(found).map(([key, item]) => [key, restored(item)]));
    return originals.get(found) ?? made();
  };
  const input = plain(toData(data)) as Parameters<typeof search>[0];
  const query = asText(expression);
  try {
    return restored(search(input, query));
  } catch (cause) {
    // The library throws plain errors, for bad syntax and for bad types alike.
    throw new ValueError(`the JMESPath query '${query}' failed: ${messageOf(cause)}`, { cause });
  }
}

export const dictFilters: Callables = repeatable({
  traverse: define('data, key, default?, delimiter?', (data, path, fallback = null, delimiter = ':') => {
    const found = traverse(defined(data), toData(path), asText(delimiter));
    return found === undefined ? fallback : found;
  }),
  set_dict_key_value: editAtPath((_, value) => value),
  update_dict_key_value: editAtPath((present, value, fresh) => {
    const target = asDict(present ?? fresh());
    for (const [key, item] of pairsOf(value)) target.set(key, item);
    return target;
  }),
  append_dict_key_value: editAtPath((present, value) => extend(present, [value])),
  extend_dict_key_value: editAtPath((present, value) => extend(present, toList(value))),
  compare_dicts: define('old, new', compareDicts),
  to_entries: define('data', (data) =>
    [...(isList(data) ? data.entries() : asDict(data))].map(([key, value]) => dict({ key, value })),
  ),
  from_entries: define('entries', fromEntries),
  json_query: define('data, expr', jsonQuery),
});
