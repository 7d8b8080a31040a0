import { ArgumentError } from '@brine/sdk';
import { type Dict, isDict, isFloat, messageOf, repr, str, type Value } from '@brine/value';
import { parseToml } from '@brine/value/toml';
import { Moment, optionReader, type Serializer, textOf } from './serializer.ts';

// The layout is that of Python's `toml` package, which Salt writes with.

type Table = [name: string, content: Dict];

const ESCAPES = new Map(Object.entries({ '"': '\\"', '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t' }));

function escaped(character: string): string {
  const code = (character.codePointAt(0) ?? 0).toString(16);
  return ESCAPES.get(character) ?? (code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`);
}

const quoted = (text: string): string => `"${text.replace(/["\\\p{C}]|(?! )\p{Z}/gu, escaped)}"`;
const keyText = (key: Value): string => (/^[\w-]+$/.test(str(key)) ? str(key) : quoted(str(key)));
const isTableList = (value: Value): value is Dict[] => Array.isArray(value) && value.length > 0 && value.every(isDict);

function valueText(value: Value): string {
  if (Array.isArray(value)) return `[${value.map((item) => ` ${valueText(item)},`).join('')}]`;
  if (isDict(value)) return `{ ${pairsOf(value).join(', ')} }`;
  if (typeof value === 'boolean') return String(value);
  if (typeof value === 'string' || value === null) return quoted(str(value));
  if (value instanceof Uint8Array) throw new ArgumentError('Not possible in TOML: it has no bytes');
  return isFloat(value) ? repr(value).replace(/(?<=e[+-])0/, '') : str(value);
}

/** TOML has no None, so such a key is left out. */
function pairsOf(entries: Iterable<[Value, Value]>): string[] {
  return [...entries].flatMap(([key, value]) => (value === null ? [] : `${keyText(key)} = ${valueText(value)}`));
}

const pathOf = (above: string, key: Value): string => (above ? `${above}.` : '') + keyText(key);

const tablesIn = ([name, content]: Table): Table[] =>
  [...content].flatMap(([key, value]): Table[] => (isDict(value) ? [[pathOf(name, key), value]] : []));

/** Every table below one, level by level. */
function tablesBelow(top: Table): Table[] {
  const tables = tablesIn(top);
  for (const table of tables) tables.push(...tablesIn(table));
  return tables;
}

function listItemText(item: Table): string {
  const own = bodyOf(item);
  const below = tablesBelow(item).map((table) => (needsHeading(table) ? `[${table[0]}]\n${bodyOf(table)}` : ''));
  return `[[${item[0]}]]\n${own.startsWith('[') ? `\n${own}` : `${own}\n`}${below.join('')}`;
}

/** The keys of a table, and then its lists of tables. */
function bodyOf([name, content]: Table): string {
  const plain = pairsOf([...content].filter(([, value]) => !isDict(value) && !isTableList(value)));
  const lists = [...content].flatMap(([key, value]) =>
    isTableList(value) ? value.map((item) => listItemText([pathOf(name, key), item])) : [],
  );
  return plain.map((line) => `${line}\n`).join('') + lists.join('');
}

/** A table that holds only tables is implied by their names. */
function needsHeading(table: Table): boolean {
  const values = [...table[1].values()].filter((value) => value !== null);
  return values.length === 0 || !values.every(isDict);
}

export const serializer: Serializer = {
  serialize(value, options) {
    optionReader('toml', options, []);
    if (!isDict(value)) throw new ArgumentError('Not possible in TOML: the data must be a mapping');
    const tables = tablesBelow(['', value]).filter(needsHeading);
    const parts = [bodyOf(['', value]), ...tables.map((table) => `[${table[0]}]\n${bodyOf(table)}`)].filter(Boolean);
    return parts.map((part, at) => (at === parts.length - 1 || part.endsWith('\n\n') ? part : `${part}\n`)).join('');
  },
  deserialize(content, options) {
    optionReader('toml', options, []);
    try {
      return parseToml(textOf(content), (time) => new Moment(time));
    } catch (cause) {
      throw new ArgumentError(`Not possible in TOML: ${messageOf(cause)}`, { cause });
    }
  },
};
