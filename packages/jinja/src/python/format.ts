import { type Dict, typeName, type Value, ValueError } from '@brine/value';
import { checkTextSize } from '../limits.ts';
import { formatValue } from './format-spec.ts';
import { findItem } from './items.ts';
import { immediate } from './iterate.ts';
import { escaped, Markup } from './markup.ts';
import { numberProperty } from './numbers.ts';
import { TemplateObject } from './object.ts';
import { asciiRepr } from './percent.ts';
import { toRepr, toText } from './text.ts';

const PIECE = /\{\{|\}\}|\{((?:[^{}[:!]|\[[^\]{}]*\])*)(?:!([^{}]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g;
const STEP = /\.([^.[]+)|\[([^\]]+)\]|./g;
const CONVERSIONS = new Map(Object.entries({ s: toText, r: toRepr, a: asciiRepr }));

function follow(start: Value, path: string): Value {
  let value = start;
  for (const [step, attribute, item] of path.matchAll(STEP)) {
    const name = attribute ?? item;
    if (name === undefined) throw new ValueError(`unexpected '${step}' in a field of the format string`);
    let next = immediate(findItem(value, item && /^\d+$/.test(item) ? Number(item) : name), value);
    if (next === undefined && value instanceof TemplateObject) next = immediate(value.attribute?.(name), value);
    if (next === undefined && attribute) next = numberProperty(value, name);
    if (next === undefined) throw new ValueError(`'${typeName(value)} object' has no attribute '${name}'`);
    value = next;
  }
  return value;
}

/** Python's `template.format(*args, **kwargs)`. With `escapes`, as Markup does it. */
export function formatString(template: string, args: Value[], kwargs: Dict, escapes = false): string {
  let automatic = 0;
  let numbered = false;
  let total = 0;

  function argument(name: string): Value {
    const isIndex = /^\d+$/.test(name);
    numbered ||= isIndex;
    const key = name === '' ? automatic++ : isIndex ? Number(name) : name;
    if (numbered && automatic > 0) throw new ValueError('a format string cannot mix {} with numbered fields');
    const value = typeof key === 'number' ? args[key] : kwargs.get(key);
    if (value === undefined) throw new ValueError(`the format string needs the argument '${key}', which is missing`);
    return value;
  }

  function replace(piece: string, field?: string, conversion?: string, spec = ''): string {
    if (field === undefined) {
      if (piece.length === 2) return piece.charAt(0);
      throw new ValueError(`unmatched '${piece}' in the format string. Write '${piece}${piece}' for the brace itself.`);
    }
    const name = /^[^.[]*/.exec(field)?.[0] ?? '';
    const value = follow(argument(name), field.slice(name.length));
    const convert = conversion === undefined ? undefined : CONVERSIONS.get(conversion);
    if (conversion && !convert) throw new ValueError(`unknown conversion '!${conversion}' in the format string`);
    const text = formatValue(convert ? convert(value) : value, spec.replace(PIECE, replace));
    total += text.length;
    checkTextSize(total);
    return escapes && !(value instanceof Markup) ? escaped(text) : text;
  }

  return template.replace(PIECE, replace);
}
