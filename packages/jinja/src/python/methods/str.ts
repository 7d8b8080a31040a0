import { Dict, isDict, isTuple, repr, truthy, tuple, typeName, type Value, ValueError } from '@brine/value';
import { asInteger, asText } from '../callable.ts';
import { formatString } from '../format.ts';
import { toList } from '../iterate.ts';
import { characterAt } from '../percent.ts';
import * as strings from '../strings.ts';
import { codePoints, joinTexts, pad, type Side, splitLines, strip, textLength } from '../text.ts';
import { defined } from '../undefined.ts';
import { encode } from './encodings.ts';
import { type Method, type Methods, method } from './method.ts';

const optionalText = (value: Value = null): string | undefined => (value === null ? undefined : asText(value));
const optionalInteger = (value: Value = null): number | undefined => (value === null ? undefined : asInteger(value));

function asDict(value: Value): Dict {
  if (!isDict(value)) throw new ValueError(`expected a dict, not a value of type '${typeName(defined(value))}'`);
  return value;
}

function searching(missed: Value, search: (part: string, wanted: Value, offset: number) => Value): Method<string> {
  return method('sub, start?, end?', (text, wanted, start, end) => {
    const window = strings.searchWindow(text, optionalInteger(start), optionalInteger(end));
    return window ? search(window.part, wanted, window.offset) : missed;
  });
}

function finding(direction: 'indexOf' | 'lastIndexOf'): Method<string> {
  return searching(-1, (part, wanted, offset) => {
    const at = part[direction](asText(wanted));
    return at === -1 ? -1 : offset + textLength(part.slice(0, at));
  });
}

function insisting(find: Method<string>): Method<string> {
  return (text, args, kwargs) => {
    const index = find(text, args, kwargs);
    if (index === -1) throw new ValueError(`${repr(args[0] ?? null)} is not in the string`);
    return index;
  };
}

function affix(test: 'startsWith' | 'endsWith'): Method<string> {
  return searching(false, (part, wanted) =>
    (isTuple(wanted) ? wanted : [wanted]).some((one) => part[test](asText(one))),
  );
}

function padding(justify: (text: string, width: number, fill: string) => string): Method<string> {
  return method('width, fillchar?', (text, width, fill = ' ') => {
    if (textLength(asText(fill)) !== 1) throw new ValueError('the fill must be exactly one character');
    return justify(text, asInteger(width), asText(fill));
  });
}

function stripping(side: Side): Method<string> {
  return method('chars?', (text, characters) => strip(text, side, optionalText(characters)));
}

function splitting(split: typeof strings.split): Method<string> {
  return method('sep?, maxsplit?', (text, separator, most = -1) =>
    split(text, optionalText(separator), asInteger(most)),
  );
}

/** Whether the text has characters, and none that `other` matches. */
function allOf(other: RegExp): Method<string> {
  return method('', (text) => text !== '' && !other.test(text));
}

function makeTranslation(_: string, from: Value, to?: Value, removed: Value = ''): Dict {
  const code = (key: Value): Value => (typeof key === 'string' ? (key.codePointAt(0) ?? 0) : key);
  if (to === undefined) return new Dict(Array.from(asDict(from), ([key, value]) => [code(key), value]));
  const keys = [...asText(from)];
  const values = [...asText(to)];
  if (keys.length !== values.length) throw new ValueError('the first two arguments of maketrans must be equally long');
  const table = new Dict(keys.map((key, index) => [code(key), code(values[index] as string)]));
  for (const character of asText(removed)) table.set(code(character), null);
  return table;
}

function translate(text: string, table: Value): string {
  const pieces = Array.from(codePoints(text), (character) => {
    const found = asDict(table).get(character.codePointAt(0) ?? 0);
    if (found === undefined) return character;
    return typeof found === 'number' ? characterAt(found) : (optionalText(found) ?? '');
  });
  return joinTexts(pieces, '');
}

const title = (text: string): string => text.replace(/\p{Cased}+/gu, strings.capitalize);
const swapCase = (run: string): string => (strings.isUpperCase(run) ? run.toLowerCase() : run.toUpperCase());

export const STR_METHODS: Methods<string> = {
  capitalize: method('', strings.capitalize),
  casefold: method('', (text) => text.toLowerCase().toUpperCase().toLowerCase().replaceAll('ς', 'σ')),
  center: padding(strings.center),
  count: searching(0, (part, wanted) => (wanted === '' ? textLength(part) + 1 : part.split(asText(wanted)).length - 1)),
  encode: method('encoding?, errors?', (text, name = 'utf-8', errors = 'strict') =>
    encode(text, asText(name), asText(errors)),
  ),
  endswith: affix('endsWith'),
  expandtabs: method('tabsize?', (text, size = 8) => strings.expandTabs(text, asInteger(size))),
  find: finding('indexOf'),
  format: (text, args, kwargs) => formatString(text, args, kwargs),
  format_map: method('mapping', (text, mapping) => formatString(text, [], asDict(mapping))),
  index: insisting(finding('indexOf')),
  isalnum: allOf(/[^\p{L}\p{N}]/u),
  isalpha: allOf(/\P{L}/u),
  isascii: method('', (text) => !/[^\0-\x7f]/.test(text)),
  isdecimal: allOf(/\P{Nd}/u),
  isdigit: allOf(/[^\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨]/u),
  isidentifier: method('', (text) => /^[\p{XID_Start}_]\p{XID_Continue}*$/u.test(text)),
  islower: method('', strings.isLowerCase),
  isnumeric: allOf(/[^\p{N}〇零一二三四五六七八九十百千万億]/u),
  isprintable: method('', (text) => !/(?! )[\p{C}\p{Z}]/u.test(text)),
  isspace: method('', (text) => text !== '' && strip(text, 'left') === ''),
  istitle: method('', (text) => /\p{Cased}/u.test(text) && title(text) === text),
  isupper: method('', strings.isUpperCase),
  join: method('iterable', (text, items) => joinTexts(toList(items).map(asText), text)),
  ljust: padding((text, width, fill) => pad(text, width, '<', fill)),
  lower: method('', (text) => text.toLowerCase()),
  lstrip: stripping('left'),
  maketrans: method('x, y?, z?', makeTranslation),
  partition: method('sep', (text, separator) => tuple(strings.partition(text, asText(separator), false))),
  removeprefix: method('prefix', (text, prefix) =>
    text.startsWith(asText(prefix)) ? text.slice(asText(prefix).length) : text,
  ),
  removesuffix: method('suffix', (text, suffix) =>
    text.endsWith(asText(suffix)) ? text.slice(0, text.length - asText(suffix).length) : text,
  ),
  replace: method('old, new, count?', (text, old, replacement, most = -1) =>
    strings.replace(text, asText(old), asText(replacement), asInteger(most)),
  ),
  rfind: finding('lastIndexOf'),
  rindex: insisting(finding('lastIndexOf')),
  rjust: padding((text, width, fill) => pad(text, width, '>', fill)),
  rpartition: method('sep', (text, separator) => tuple(strings.partition(text, asText(separator), true))),
  rsplit: splitting(strings.splitFromRight),
  rstrip: stripping('right'),
  split: splitting(strings.split),
  splitlines: method('keepends?', (text, keepEnds = false) => splitLines(text, truthy(keepEnds))),
  startswith: affix('startsWith'),
  strip: stripping('both'),
  swapcase: method('', (text) => text.replace(/\p{Uppercase}+|\p{Lowercase}+/gu, swapCase)),
  title: method('', title),
  translate: method('table', translate),
  upper: method('', (text) => text.toUpperCase()),
  zfill: method('width', (text, width) => strings.zeroFill(text, asInteger(width))),
};
