import { float, int, isInt, isTuple, toNumber, tuple, typeName, type Value, ValueError } from '@brine/value';
import { checkItemCount, checkTextSize } from '../limits.ts';
import { escaped, Markup, markedLike, unmarked } from './markup.ts';
import { arithmetic, numeric } from './numbers.ts';
import { type BinaryOperator, TemplateObject } from './object.ts';
import { formatPercent } from './percent.ts';
import { repeatText } from './text.ts';

function add(left: Value, right: Value): Value | undefined {
  const a = unmarked(left);
  const b = unmarked(right);
  if (typeof a === 'string' && typeof b === 'string') {
    checkTextSize(a.length + b.length);
    return left instanceof Markup || right instanceof Markup ? new Markup(escaped(left) + escaped(right)) : a + b;
  }
  if (Array.isArray(a) && Array.isArray(b) && isTuple(a) === isTuple(b)) {
    checkItemCount(a.length + b.length);
    return isTuple(a) ? tuple(a.concat(b)) : a.concat(b);
  }
  if (!(a instanceof Uint8Array && b instanceof Uint8Array)) return undefined;
  checkTextSize(a.length + b.length);
  return Buffer.concat([a, b]);
}

function repeat(sequence: Value, count: Value): Value | undefined {
  if (!isInt(count) && typeof count !== 'boolean') return undefined;
  const times = Math.max(0, Number(count));
  const plain = unmarked(sequence);
  if (typeof plain === 'string') return markedLike(sequence, repeatText(plain, times));
  if (plain instanceof Uint8Array)
    return Buffer.from(repeatText(Buffer.from(plain).toString('latin1'), times), 'latin1');
  if (!Array.isArray(plain)) return undefined;
  const length = plain.length && plain.length * times;
  checkItemCount(length);
  const items = Array.from({ length }, (_, index) => plain[index % plain.length] as Value);
  return isTuple(plain) ? tuple(items) : items;
}

function operateOnSequence(operator: BinaryOperator, left: Value, right: Value): Value | undefined {
  if (operator === '+') return add(left, right);
  if (operator === '*') return repeat(left, right) ?? repeat(right, left);
  if (operator !== '%') return undefined;
  if (left instanceof Markup) return new Markup(formatPercent(left.text, right, true));
  return typeof left === 'string' ? formatPercent(left, right) : undefined;
}

export function operate(operator: BinaryOperator, left: Value, right: Value): Value {
  const a = numeric(left);
  const b = numeric(right);
  if (a !== undefined && b !== undefined) return arithmetic(operator, a, b);
  const result =
    operateOnSequence(operator, left, right) ??
    (left instanceof TemplateObject ? left.operate?.(operator, right, false) : undefined) ??
    (right instanceof TemplateObject ? right.operate?.(operator, left, true) : undefined);
  if (result !== undefined) return result;
  const hint =
    operator === '+' && (typeof left === 'string' || typeof right === 'string') ? " To join text, use '~'." : '';
  throw new ValueError(
    `'${operator}' does not apply to values of type '${typeName(left)}' and '${typeName(right)}'.${hint}`,
  );
}

export function negate(value: Value): Value {
  if (value instanceof TemplateObject && value.negate) return value.negate();
  const number = numeric(value);
  if (number === undefined) throw new ValueError(`a value of type '${typeName(value)}' cannot take a sign`);
  if (typeof number === 'bigint') return int(-number);
  return isInt(number) ? 0 - number : float(-toNumber(number));
}

export function unaryPlus(value: Value): Value {
  return negate(negate(value));
}
