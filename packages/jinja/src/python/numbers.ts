import { type Float, float, type Int, int, isInt, isNumber, toNumber, type Value, ValueError } from '@brine/value';
import { checkIntegerBits } from '../limits.ts';
import type { BinaryOperator } from './object.ts';
import { strip } from './text.ts';

export type Numeric = Int | Float;

/** The value as a number, with True and False as 1 and 0. */
export function numeric(value: Value): Numeric | undefined {
  if (typeof value === 'boolean') return Number(value);
  return isNumber(value) ? value : undefined;
}

export function bitLength(value: Int): number {
  return value ? BigInt(value).toString(2).replace('-', '').length : 0;
}

/** Python's `float` of a number. */
export function toDouble(value: Numeric): number {
  const result = toNumber(value);
  if (typeof value === 'bigint' && !Number.isFinite(result))
    throw new ValueError('the integer is too large for a float');
  return result;
}

/** Python's `int` of a number. */
export function truncate(value: Numeric): Int {
  if (isInt(value)) return value;
  const whole = Math.trunc(toNumber(value));
  if (!Number.isFinite(whole)) throw new ValueError('an infinite or NaN float has no integer value');
  return int(BigInt(whole));
}

function floatModulo(a: number, b: number): number {
  const remainder = a % b;
  if (remainder === 0) return b < 0 ? -0 : 0;
  return remainder < 0 === b < 0 ? remainder : remainder + b;
}

function floatPower(a: number, b: number): number {
  if (a === 0 && b < 0) throw new ValueError('zero cannot be raised to a negative power');
  const result = a === 1 ? 1 : a ** b;
  if (Number.isFinite(result) || !Number.isFinite(a) || !Number.isFinite(b)) return result;
  throw new ValueError(
    Number.isNaN(result) ? 'the result is not a real number' : 'the result is too large for a float',
  );
}

function floatArithmetic(operator: BinaryOperator, a: number, b: number): number {
  switch (operator) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '/':
      return a / b;
    case '//':
      return Math.round((a - floatModulo(a, b)) / b) || Math.sign(a / b) * 0;
    case '%':
      return floatModulo(a, b);
    case '**':
      return floatPower(a, b);
  }
}

function bigArithmetic(operator: Exclude<BinaryOperator, '/'>, a: bigint, b: bigint): bigint {
  switch (operator) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      checkIntegerBits(bitLength(a) + bitLength(b));
      return a * b;
    case '//':
      return (a - bigArithmetic('%', a, b)) / b;
    case '%':
      return ((a % b) + b) % b;
    case '**':
      checkIntegerBits(Math.max(0, bitLength(a) - 1) * Number(b));
      return a ** b;
  }
}

export function arithmetic(operator: BinaryOperator, a: Numeric, b: Numeric): Numeric {
  const divides = operator === '/' || operator === '//' || operator === '%';
  if (divides && toNumber(b) === 0) throw new ValueError('division by zero');
  if (!isInt(a) || !isInt(b) || operator === '/' || (operator === '**' && b < 0)) {
    return float(floatArithmetic(operator, toDouble(a), toDouble(b)));
  }
  if (typeof a === 'number' && typeof b === 'number' && operator !== '**' && Math.abs(a) + Math.abs(b) < 2 ** 52) {
    const result = floatArithmetic(operator, a, b);
    if (Number.isSafeInteger(result)) return result + 0;
  }
  return int(bigArithmetic(operator, BigInt(a), BigInt(b)));
}

/** A finite number as an exact fraction, whose denominator is a power of two. */
export function asFraction(value: Numeric): [numerator: bigint, denominator: bigint] {
  if (isInt(value)) return [BigInt(value), 1n];
  let scaled = toNumber(value);
  let denominator = 1n;
  for (; Number.isFinite(scaled) && !Number.isInteger(scaled); scaled *= 2) denominator *= 2n;
  return [BigInt(truncate(scaled)), denominator];
}

/** The magnitude of `value * 10 ** places`, rounded exactly, with halves going to the even neighbour. */
export function scaleAndRound(value: Numeric, places: number): bigint {
  let [numerator, denominator] = asFraction(value);
  if (numerator < 0n) numerator = -numerator;
  if (places >= 0) numerator *= 10n ** BigInt(places);
  else denominator *= 10n ** BigInt(-places);
  const quotient = numerator / denominator;
  const excess = 2n * (numerator % denominator) - denominator;
  return excess > 0n || (excess === 0n && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/** No double has a digit this far from the point. */
export const MOST_PLACES = 1100;

/** Python's `round(value, places)`. */
export function round(value: Numeric, places: number): Numeric {
  const size = toNumber(value);
  if (isInt(value)) {
    if (places >= 0) return value;
    if (-places > bitLength(value)) return 0;
    return int(scaleAndRound(value, places) * 10n ** BigInt(-places) * BigInt(Math.sign(size)));
  }
  if (!Number.isFinite(size) || size === 0) return value;
  const bounded = Math.max(-MOST_PLACES, Math.min(MOST_PLACES, places));
  return float(Math.sign(size) * Number(`${scaleAndRound(value, bounded)}e${-bounded}`));
}

const PREFIXES = new Map(Object.entries({ '0b': 2, '0o': 8, '0x': 16 }));
const MOST_DIGITS = 4300;

/** Trims, and writes the decimal digits of any script in ASCII. Each script's digits run from 0 to 9 in order. */
function asciiNumber(text: string): string {
  return strip(text, 'both')
    .toLowerCase()
    .replace(/(?![0-9])\p{Nd}/gu, (digit) => {
      const code = digit.codePointAt(0) ?? 0;
      let zero = code;
      while (/\p{Nd}/u.test(String.fromCodePoint(zero - 1))) zero--;
      return String((code - zero) % 10);
    });
}

/** Python's `int(text, base)`, or undefined where that fails. */
export function parseInteger(text: string, base = 10): Int | undefined {
  if (/^[+-]?\d{1,15}$/.test(text) && base === 10) return Number(text) + 0;
  const [, sign, written = ''] = /^([+-]?)(\w+)$/.exec(asciiNumber(text)) ?? [];
  const announced = PREFIXES.get(written.slice(0, 2));
  const radix = base === 0 ? (announced ?? 10) : base;
  const digits = announced === radix ? written.slice(2).replace(/^_/, '') : written;
  if (digits.length > MOST_DIGITS || radix < 2 || radix > 36 || !/^[^_]+(_[^_]+)*$/.test(digits)) return undefined;
  let result = 0n;
  for (const digit of digits.replaceAll('_', '')) {
    const worth = Number.parseInt(digit, radix);
    if (Number.isNaN(worth)) return undefined;
    result = result * BigInt(radix) + BigInt(worth);
  }
  return int(sign === '-' ? -result : result);
}

/** Python's `float(text)`, or undefined where that fails. */
export function parseDouble(text: string): number | undefined {
  const written = asciiNumber(text).replace(/(?<=\d)_(?=\d)/g, '');
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/.test(written)) return Number(written);
  if (/^[+-]?inf(inity)?$/.test(written)) return Number(written.replace(/inf.*/, 'Infinity'));
  return /^[+-]?nan$/.test(written) ? Number.NaN : undefined;
}

export function numberProperty(object: Value, name: string): Value | undefined {
  const number = numeric(object);
  if (number === undefined || name === 'real') return number;
  if (name === 'imag') return isInt(number) ? 0 : float(0);
  if (!isInt(number)) return undefined;
  if (name === 'numerator') return number;
  return name === 'denominator' ? 1 : undefined;
}
