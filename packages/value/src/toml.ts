import { parse, TomlError } from 'smol-toml';
import { ParseError } from './diagnostics.ts';
import { Dict, float, int, type Value } from './value.ts';

/** `readTime` makes a value of a date or time, which is otherwise text. */
export function parseToml(text: string, readTime = (time: string): Value => time): Value {
  function convert(value: unknown): Value {
    if (Array.isArray(value)) return value.map(convert);
    if (typeof value === 'bigint') return int(value);
    if (typeof value === 'number') return float(value);
    if (typeof value === 'string' || typeof value === 'boolean') return value;
    if (value instanceof Date)
      return readTime(
        value
          .toISOString()
          .replace('.000', '')
          .replace(/\.\d{3}/, '$&000'),
      );
    return new Dict(Object.entries(value ?? {}).map(([key, item]) => [key, convert(item)]));
  }

  try {
    return convert(parse(text, { integersAsBigInt: true }));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const before = text.split('\n').slice(0, error.line - 1);
    const offset = before.reduce((sum, line) => sum + line.length + 1, error.column - 1);
    throw new ParseError(error.message.replace(/^Invalid TOML document: |\n.*/gs, ''), text, offset);
  }
}
