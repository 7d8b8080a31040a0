import { compare } from '../compare.ts';
import { formatFloat } from '../repr.ts';
import { type Dict, isDict, isFloat, toNumber, typeName, type Value, ValueError } from '../value.ts';

export interface DumpJsonOptions {
  /** A number of spaces, or the text of one level. Without it, everything is on one line. */
  indent?: number | string | null;
  sortKeys?: boolean;
  /** Escape everything outside ASCII. On by default, as in Python; Salt's own helper turns it off. */
  ensureAscii?: boolean;
  /** What follows an item, and what follows a key. */
  separators?: readonly [item: string, key: string];
  /** Stands in for a value that JSON cannot hold, as Python's `default`. Without it, such a value is a ValueError. */
  fallback?: (value: Value) => Value;
}

const NOT_PLAIN = /[^ !#-[\]-~]/;

function literal(value: Value): string | undefined {
  if (isFloat(value)) {
    const number = toNumber(value);
    return Number.isFinite(number) ? formatFloat(number) : String(number);
  }
  if (typeof value === 'number' && !Number.isSafeInteger(value)) return String(BigInt(value));
  return value === null || typeof value !== 'object' ? String(value) : undefined;
}

function escapeUnit(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Python's `json.dumps`. */
export function dumpJson(root: Value, options: DumpJsonOptions = {}): string {
  const { indent = null, sortKeys = false, ensureAscii = true, fallback } = options;
  const step = typeof indent === 'number' ? ' '.repeat(Math.max(0, indent)) : indent;
  const [afterItem, afterKey] = options.separators ?? [step === null ? ', ' : ',', ': '];
  const open = new Set<Value>();

  function quote(text: string): string {
    if (!NOT_PLAIN.test(text)) return `"${text}"`;
    const quoted = JSON.stringify(text);
    return ensureAscii ? quoted.replace(/[\x7f-\uffff]/g, escapeUnit) : quoted;
  }

  function substitute(value: Value): Value {
    if (!fallback) throw new ValueError(`a value of type '${typeName(value)}' cannot be written as JSON`);
    return fallback(value);
  }

  function keyText(key: Value): string {
    return literal(key) ?? keyText(substitute(key));
  }

  function entries(dict: Dict, margin: string): string[] {
    const pairs = sortKeys ? [...dict].sort(([a], [b]) => compare(a, b)) : dict;
    const texts: string[] = [];
    for (const [key, item] of pairs) texts.push(quote(keyText(key)) + afterKey + write(item, margin));
    return texts;
  }

  function write(value: Value, margin: string): string {
    if (typeof value === 'string') return quote(value);
    if (!Array.isArray(value) && !isDict(value)) return literal(value) ?? write(substitute(value), margin);
    if (open.has(value)) throw new ValueError('a list or dict that holds itself cannot be written as JSON');
    open.add(value);
    const inner = margin + (step ?? '');
    const items = isDict(value) ? entries(value, inner) : value.map((item) => write(item, inner));
    open.delete(value);
    const body = items.length === 0 ? '' : inner + items.join(afterItem + inner) + margin;
    return isDict(value) ? `{${body}}` : `[${body}]`;
  }

  return write(root, step === null ? '' : '\n');
}
