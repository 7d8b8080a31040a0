import { isDict, isInt, isTuple, LruCache, repr, typeName, type Value, ValueError } from '@brine/value';
import { checkItemCount, checkTextSize } from '../limits.ts';
import { asInteger } from './callable.ts';
import { floatDigits, integerDigits, radixPrefix, signOf } from './digits.ts';
import { escaped, Markup, unmarked } from './markup.ts';
import { numeric, toDouble, truncate } from './numbers.ts';
import { pad, substring, textLength, toRepr, toText } from './text.ts';
import { defined, isUndefined } from './undefined.ts';

const CONVERSION = /%(?:\(([^)]*)\))?([-+ #0]*)(\*|\d+)?(?:\.(\*|\d*))?[hlL]?(.?)/gsu;

/** One `%` of a format string, with the text before it. */
interface Conversion {
  before: string;
  whole: string;
  key: string | undefined;
  flags: string;
  width: string;
  precision: string | undefined;
  style: string;
}

interface Format {
  conversions: Conversion[];
  end: string;
}

/** A loop uses one format string many times. The limit is in characters. */
const formats = new LruCache<string, Format>(64 * 1024);

function parseFormat(template: string): Format {
  const conversions: Conversion[] = [];
  let start = 0;
  for (const match of template.matchAll(CONVERSION)) {
    const [whole, key, flags = '', width = '0', precision, style = ''] = match;
    checkItemCount(conversions.length);
    conversions.push({ before: template.slice(start, match.index), whole, key, flags, width, precision, style });
    start = match.index + whole.length;
  }
  return { conversions, end: template.slice(start) };
}

/** Python's `ascii`. */
export function asciiRepr(value: Value): string {
  return toRepr(value).replace(/[^\0-\x7f]/gu, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16);
    if (hex.length <= 2) return `\\x${hex}`;
    return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`;
  });
}

export function characterAt(code: number): string {
  if (code < 0 || code > 0x10ffff) throw new ValueError(`${code} is not the code of a character`);
  return String.fromCodePoint(code);
}

function convertText(value: Value, style: string): string {
  if (style === 's') return toText(value);
  if (style !== 'c') return style === 'r' ? toRepr(value) : asciiRepr(value);
  const plain = unmarked(value);
  return typeof plain === 'string' && textLength(plain) === 1 ? plain : characterAt(asInteger(value));
}

function convertNumber(
  value: Value,
  style: string,
  flags: string,
  precision?: number,
): [prefix: string, digits: string] {
  const number = numeric(defined(value));
  if (number === undefined || ('oxX'.includes(style) && !isInt(number))) {
    throw new ValueError(`%${style} cannot format a value of type '${typeName(value)}'`);
  }
  const positive = flags.includes('+') ? '+' : flags.includes(' ') ? ' ' : '';
  const alternate = flags.includes('#');
  if ('eEfFgG'.includes(style)) {
    return [signOf(toDouble(number), positive), floatDigits(toDouble(number), style, precision, alternate)];
  }
  const whole = truncate(number);
  const prefix = signOf(whole, positive) + (alternate ? radixPrefix(style) : '');
  return [prefix, pad(integerDigits(whole, style), precision ?? 0, '>', '0')];
}

/** Python's `template % operand`. With `escapes`, as Markup does it. */
export function formatPercent(template: string, operand: Value, escapes = false): string {
  const args: Value[] = isTuple(operand) ? operand : [operand];
  let used = 0;
  const next = (): Value => {
    if (used === args.length) throw new ValueError('not enough arguments for the format string');
    return args[used++] as Value;
  };
  const named = (key: string): Value => {
    if (!isDict(operand))
      throw new ValueError(`%(${key}) needs a dict, not a value of type '${typeName(defined(operand))}'`);
    used = 1;
    if (!operand.has(key)) throw new ValueError(`the format string names the key ${repr(key)}, which is missing`);
    return operand.get(key) as Value;
  };
  const count = (written: string): number => (written === '*' ? asInteger(next()) : Number(written));

  function convert({ whole, key, flags, width: wide, precision: fine, style }: Conversion): string {
    if (whole === '%%') return '%';
    if (style === '' || !'sracdiuoxXeEfFgG'.includes(style))
      throw new ValueError(`'${whole}' is not a valid format. Write %% for a percent sign.`);
    const width = count(wide);
    const precision = fine === undefined ? undefined : Math.max(0, count(fine));
    const value = key === undefined ? next() : named(key);
    const align = flags.includes('-') || width < 0 ? '<' : '>';
    if ('srac'.includes(style)) {
      const text =
        escapes && !(value instanceof Markup) ? escaped(convertText(value, style)) : convertText(value, style);
      return pad(
        precision === undefined || style === 'c' ? text : substring(text, 0, precision),
        Math.abs(width),
        align,
      );
    }
    const [prefix, digits] = convertNumber(value, style, flags, precision);
    if (flags.includes('0') && align === '>') return prefix + pad(digits, width - prefix.length, '>', '0');
    return pad(prefix + digits, Math.abs(width), align);
  }

  const { conversions, end } = formats.remember(template, () => parseFormat(template), template.length);
  let result = '';
  for (const conversion of conversions) {
    result += conversion.before + convert(conversion);
    checkTextSize(result.length);
  }
  // Python takes anything that has items, apart from a tuple or a string, for a mapping that may go unused.
  const mayGoUnused = isDict(operand) || isUndefined(operand) || (Array.isArray(operand) && !isTuple(operand));
  if (used < args.length && !mayGoUnused) throw new ValueError('more arguments than the format string uses');
  return result + end;
}
