import { asText, define, defined, toList, toText } from '@brine/jinja';
import { quoteWord } from '@brine/runtime';
import {
  Dict,
  float,
  int,
  isDict,
  isInt,
  isList,
  isNumber,
  toNumber,
  truthy,
  tuple,
  type Value,
  ValueError,
} from '@brine/value';
import { compileRegex, escapeRegex, type Match, matchesExpression, type Regex } from '@brine/value/regex';
import { strftime } from '@brine/value/strftime';
import type { Callables } from '../host.ts';
import { harmless, repeatable } from '../repeatable.ts';

const DIGITS = String.raw`\d+(?:_\d+)*`;
const INTEGER = new RegExp(`^[+-]?${DIGITS}$`);
const DECIMAL = new RegExp(String.raw`^[+-]?(${DIGITS}(\.(${DIGITS})?)?|\.${DIGITS})(e[+-]?${DIGITS})?$`, 'i');
const SIZE_PREFIXES = 'bkmgtpezy';

export function regexOf(pattern: Value, ignoreCase?: Value, multiline?: Value): Regex {
  return compileRegex(asText(pattern), { ignoreCase: truthy(ignoreCase), multiline: truthy(multiline) });
}

/** Without groups it gives the whole match, since an empty tuple would count as false. */
function groupsOf(match: Match | undefined): Value {
  if (!match) return null;
  return tuple(match.groups.length > 0 ? match.groups.map((group) => group ?? null) : [match.text]);
}

/** The number that a text spells, or else the text. */
function toNum(value: Value): Value {
  if (isNumber(value) || typeof value === 'boolean') return isInt(value) ? value : Math.trunc(toNumber(value));
  const text = asText(value).trim();
  if (INTEGER.test(text)) return int(BigInt(text.replace(/[_+]/g, '')));
  return DECIMAL.test(text) ? float(Number(text.replaceAll('_', ''))) : value;
}

function toBool(value: Value): boolean {
  if (typeof value === 'string') return ['yes', '1', 'true'].includes(value.toLowerCase());
  if (isInt(value)) return value > 0;
  return (value === true || isList(defined(value)) || isDict(value)) && truthy(value);
}

function humanToBytes(size: Value, defaultUnit: Value = 'B', metric: Value = false): Value {
  const [, amount = '', written] = /^([\d.]*)\s*(.*)$/s.exec(toText(size).trim()) ?? [];
  const unit = (written || asText(defaultUnit)).toLowerCase();
  const number = toNum(amount);
  if (!isNumber(number) || !/^(b|[kmgtpezy](i?b)?)$/.test(unit)) return 0;
  const factor = (truthy(metric) && unit.length === 2 ? 1000n : 1024n) ** BigInt(SIZE_PREFIXES.indexOf(unit.charAt(0)));
  return int(isInt(number) ? BigInt(number) * factor : BigInt(Math.trunc(toNumber(number) * Number(factor))));
}

function matchesAny(text: string, patterns: Value): boolean {
  return (typeof patterns === 'string' ? [patterns] : toList(patterns))
    .map(asText)
    .some((pattern) => matchesExpression(text, pattern));
}

/** None is now. Also read: seconds since the epoch, and a date in year-month-day order with an optional time. */
function dateOf(value: Value): Date {
  if (value === null) return new Date();
  const seconds = typeof value === 'string' ? toNum(value) : defined(value);
  const [, day, time = '00:00'] = /^(\d{4}[-/]\d\d[-/]\d\d)(?:[T ](.+))?$/.exec(toText(value)) ?? [];
  const date = new Date(isNumber(seconds) ? toNumber(seconds) * 1000 : `${day?.replaceAll('/', '-')}T${time}`);
  if (Number.isNaN(date.getTime())) {
    throw new ValueError(`'${toText(value)}' is no date: give None, seconds since the epoch, or YYYY-MM-DD [HH:MM:SS]`);
  }
  return date;
}

/** Reads the lines of a table that the mysql client printed. */
function mysqlToDict(lines: Value, key: Value): Dict {
  const [header = [], ...rows] = toList(lines)
    .map(asText)
    .filter((line) => line !== '' && !line.startsWith('+'))
    .map((line) => line.split('|').slice(1, -1));
  const records = rows.map((row) => new Dict(header.map((name, at) => [name.trim(), toNum(row[at]?.trim() ?? '')])));
  if (records.some((record) => !record.has(key))) throw new ValueError(`the table has no column '${toText(key)}'`);
  return new Dict(records.map((record) => [record.get(key) ?? null, record]));
}

const capitalize = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();
const formatDate = define('date, format?', (date, format = '%Y-%m-%d') => strftime(dateOf(date), asText(format)));

export const textFilters: Callables = repeatable({
  skip: define('data', () => ''),
  to_bool: define('val', toBool),
  to_num: define('text', toNum),
  str_to_num: define('text', toNum),
  is_hex: define(
    'value',
    (value) => typeof value === 'string' && /^\s*[+-]?(0x_?)?[\da-f]+(_[\da-f]+)*\s*$/i.test(value),
  ),
  contains_whitespace: define('text', (text) => /\s/.test(asText(text))),
  human_to_bytes: define('size, default_unit?, handle_metric?', humanToBytes),
  quote: define('txt', (value) => quoteWord(truthy(value) ? asText(value) : '', { bareEquals: true })),
  to_snake_case: define('camel_input', (text) =>
    asText(text)
      .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=.)(?=\p{Lu}\p{Ll})/gsu, '_')
      .toLowerCase(),
  ),
  to_camelcase: define('snake_input, uppercamel?', (text, upper) =>
    asText(text)
      .split('_')
      .map((word, index) => (index > 0 || truthy(upper) ? capitalize(word) : word))
      .join(''),
  ),
  check_whitelist_blacklist: define(
    'value, whitelist?, blacklist?',
    (value, allowed = null, refused = null) =>
      !(truthy(refused) && matchesAny(asText(value), refused)) &&
      (!truthy(allowed) || matchesAny(asText(value), allowed)),
  ),
  mysql_to_dict: define('data, key', mysqlToDict),
  ...harmless({ strftime: formatDate, date_format: formatDate }),
  regex_escape: define('value', (value) => escapeRegex(asText(value))),
  regex_search: define('txt, rgx, ignorecase?, multiline?', (text, pattern, ignoreCase, multiline) =>
    groupsOf(regexOf(pattern, ignoreCase, multiline).search(asText(text))),
  ),
  regex_match: define('txt, rgx, ignorecase?, multiline?', (text, pattern, ignoreCase, multiline) =>
    groupsOf(regexOf(pattern, ignoreCase, multiline).match(asText(text))),
  ),
  regex_replace: define(
    'txt, rgx, val, ignorecase?, multiline?',
    (text, pattern, replacement, ignoreCase, multiline) =>
      regexOf(pattern, ignoreCase, multiline).substitute(asText(text), asText(replacement)).text,
  ),
});
