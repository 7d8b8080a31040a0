import { chain, isSmall, joinPieces, latin1Slices, mapPieces, type Pieces, slices } from './pieces.ts';
import { type Dict, HostObject, isDict, isFloat, isTuple, toNumber, type Value } from './value.ts';

const UNPRINTABLE = /\\|(?! )[\p{C}\p{Z}]/gu;
const UNPRINTABLE_BYTE = /\\|[^ -~]/g;
const ESCAPES: Record<string, string> = { '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t', "'": "\\'" };

/** Python's `repr` of a float: the shortest digits that read back, with an exponent outside 1e-4 to 1e16. */
export function formatFloat(value: number): string {
  if (Number.isNaN(value)) return 'nan';
  if (!Number.isFinite(value)) return value > 0 ? 'inf' : '-inf';
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  const size = Math.abs(value);
  if (size >= 1e16 || size < 1e-4) return value.toExponential().replace(/e([+-])(\d)$/, 'e$10$2');
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

function escapeCharacter(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  if (hex.length <= 2) return ESCAPES[character] ?? `\\x${hex.padStart(2, '0')}`;
  return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`;
}

const quoteMark = (has: (mark: string) => boolean): string => (has("'") && !has('"') ? '"' : "'");

function escaped(text: string, unprintable: RegExp, mark: string): string {
  const printable = text.replace(unprintable, escapeCharacter);
  return mark === "'" ? printable.replaceAll("'", "\\'") : printable;
}

function quote(text: string, unprintable: RegExp): string {
  const mark = quoteMark((one) => text.includes(one));
  return mark + escaped(text, unprintable, mark) + mark;
}

export function brackets(value: Value[] | Dict): [opening: string, closing: string] {
  if (isDict(value)) return ['{', '}'];
  return isTuple(value) ? ['(', value.length === 1 ? ',)' : ')'] : ['[', ']'];
}

function reprContainer(value: Value[] | Dict, open: Set<Value>): string {
  if (open.has(value)) return isDict(value) ? '{...}' : '[...]';
  open.add(value);
  const items = isDict(value)
    ? Array.from(value, ([key, item]) => `${repr(key, open)}: ${repr(item, open)}`)
    : value.map((item) => repr(item, open));
  open.delete(value);
  return brackets(value).join(items.join(', '));
}

/** Python's `repr`. `open` holds the containers being printed, so that one that holds itself ends. */
export function repr(value: Value, open?: Set<Value>): string {
  if (typeof value === 'string') return quote(value, UNPRINTABLE);
  if (value === null) return 'None';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (isFloat(value)) return formatFloat(toNumber(value));
  if (value instanceof Uint8Array) return `b${quote(Buffer.from(value).toString('latin1'), UNPRINTABLE_BYTE)}`;
  if (value instanceof HostObject) return value.repr();
  if (Array.isArray(value) || isDict(value)) return reprContainer(value, open ?? new Set());
  return String(value);
}

/** Python's `str`. */
export function str(value: Value): string {
  if (typeof value === 'string') return value;
  return value instanceof HostObject ? value.str() : repr(value);
}

/** `repr`, for a value of any size that does not hold itself. */
export function reprPieces(value: Value): Pieces {
  if (isSmall(value)) return [repr(value)];
  if (typeof value === 'string') {
    const mark = quoteMark((one) => value.includes(one));
    return chain(
      [mark],
      mapPieces(slices(value), (slice) => escaped(slice, UNPRINTABLE, mark)),
      [mark],
    );
  }
  if (value instanceof Uint8Array) {
    const mark = quoteMark((one) => value.includes(one.charCodeAt(0)));
    return chain(
      [`b${mark}`],
      mapPieces(latin1Slices(value), (slice) => escaped(slice, UNPRINTABLE_BYTE, mark)),
      [mark],
    );
  }
  if (!isDict(value) && !Array.isArray(value)) return [repr(value)];
  const [opening, closing] = brackets(value);
  const items = isDict(value)
    ? joinPieces(value, ', ', ([key, item]) => chain(reprPieces(key), [': '], reprPieces(item)))
    : joinPieces(value, ', ', reprPieces);
  return chain([opening], items, [closing]);
}

/** `str`, likewise. */
export function strPieces(value: Value): Pieces {
  if (typeof value === 'string') return slices(value);
  return isSmall(value) ? [str(value)] : reprPieces(value);
}
