import { compare, equals, isDict, isInt, isTuple, typeName, type Value, ValueError } from '@brine/value';
import { type Awaitable, after } from '../awaitable.ts';
import { asKey, isIterable, iterateLater } from './iterate.ts';
import { unmarked } from './markup.ts';
import { TemplateObject } from './object.ts';
import { Range } from './sequences.ts';
import { defined } from './undefined.ts';

export type Comparison = '==' | '!=' | '<' | '<=' | '>' | '>=' | 'in' | 'not in';

/** Python's ordering, host objects included: negative, zero or positive, or NaN where neither is the greater. */
export function order(first: Value, second: Value): number {
  const left = unmarked(first);
  const right = unmarked(second);
  if (Array.isArray(left) && Array.isArray(right) && isTuple(left) === isTuple(right)) {
    for (let at = 0; at < left.length && at < right.length; at++) {
      if (!equals(left[at] as Value, right[at] as Value)) return order(left[at] as Value, right[at] as Value);
    }
    return left.length - right.length;
  }
  const direct = left instanceof TemplateObject ? left.compare?.(right) : undefined;
  if (direct !== undefined) return direct;
  const reflected = right instanceof TemplateObject ? right.compare?.(left) : undefined;
  return reflected === undefined ? compare(left, right) : -reflected;
}

/** Python's `value in container`. */
export function contains(holder: Value, value: Value): Awaitable<boolean> {
  const container = unmarked(holder);
  const item = unmarked(value);
  if (isDict(container)) return container.has(asKey(item));
  if (typeof container === 'string') {
    if (typeof item === 'string') return container.includes(item);
    throw new ValueError(`'in' a string needs a string on its left, not a value of type '${typeName(defined(item))}'`);
  }
  if (container instanceof Uint8Array) {
    if (item instanceof Uint8Array) return Buffer.from(container).includes(Buffer.from(item));
    if (!isInt(item))
      throw new ValueError(`'in' bytes needs bytes on its left, not a value of type '${typeName(item)}'`);
  }
  if (container instanceof Range && typeof item === 'number') {
    const index = (item - container.start) / container.step;
    return Number.isInteger(index) && index >= 0 && index < container.size();
  }
  if (container instanceof TemplateObject && container.contains) return container.contains(item);
  if (!isIterable(container)) throw new ValueError(`'in' cannot search a value of type '${typeName(container)}'`);
  return after(iterateLater(container), (items) => {
    for (const candidate of items) if (equals(candidate, item)) return true;
    return false;
  });
}

export function holds(operator: Comparison, left: Value, right: Value): Awaitable<boolean> {
  switch (operator) {
    case '==':
      return equals(left, right);
    case '!=':
      return !equals(left, right);
    case 'in':
      return contains(right, left);
    case 'not in':
      return after(contains(right, left), (found) => !found);
    case '<':
      return order(left, right) < 0;
    case '<=':
      return order(left, right) <= 0;
    case '>':
      return order(left, right) > 0;
    case '>=':
      return order(left, right) >= 0;
  }
}
