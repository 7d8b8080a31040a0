import {
  chain,
  Dict,
  isDict,
  isSmall,
  joinPieces,
  mapPieces,
  type Pieces,
  repr,
  reprPieces,
  slices,
  type Value,
} from '@brine/value';
import { dumpJson } from '@brine/value/json';
import type { OutputOptions } from './options.ts';
import { sortedKeys } from './text.ts';

function withSortedKeys(value: Value): Value {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isDict(value)) return value;
  return new Dict(sortedKeys(value).map((key) => [key, withSortedKeys(value.get(key) as Value)]));
}

/** `dumpJson` writes whatever is small, and this lays out the rest in the same way. */
function jsonPieces(root: Value, spaces: number | null): Pieces {
  const dump = (value: Value): string => dumpJson(value, { indent: spaces, ensureAscii: false, fallback: repr });
  const quoted = (text: Pieces): Pieces =>
    chain(
      ['"'],
      mapPieces(text, (piece) => dump(piece).slice(1, -1)),
      ['"'],
    );
  const label = (key: Value): string => {
    const text = dump(Array.isArray(key) ? repr(key) : key);
    return text.startsWith('"') ? `${text}: ` : `"${text}": `;
  };

  function write(value: Value, margin: string): Pieces {
    if (isSmall(value)) return [dump(value).replaceAll('\n', margin)];
    if (typeof value === 'string') return quoted(slices(value));
    if (!isDict(value) && !Array.isArray(value)) return quoted(reprPieces(value));
    const inner = margin + ' '.repeat(spaces ?? 0);
    const separator = spaces === null ? ', ' : `,${inner}`;
    const items = isDict(value)
      ? joinPieces(value, separator, ([key, item]) => chain([label(key)], write(item, inner)))
      : joinPieces(value, separator, (item) => write(item, inner));
    return chain([(isDict(value) ? '{' : '[') + inner], items, [margin + (isDict(value) ? '}' : ']')]);
  }

  return write(root, spaces === null ? '' : '\n');
}

export function json(data: Value, { indent = 4, terminal }: OutputOptions): Pieces {
  const spaces = indent === 'pretty' ? 4 : indent;
  const text = jsonPieces(indent === 'pretty' ? withSortedKeys(data) : data, spaces < 0 ? null : spaces);
  if (!terminal) return text;
  // JSON escapes the other control characters itself. These get its escapes too, so that the text stays JSON.
  return mapPieces(text, (piece) =>
    piece.replace(/[\x7f-\x9f]/g, (control) => `\\u00${control.charCodeAt(0).toString(16)}`),
  );
}
