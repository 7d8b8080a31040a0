import { chain, isDict, joinPieces, mapPieces, type Pieces, slices, str, strPieces, type Value } from '@brine/value';
import { pformatPieces } from '@brine/value/pprint';
import { nested } from './nested.ts';
import type { OutputOptions } from './options.ts';
import { Style } from './style.ts';
import { framedLines, sortedKeys, withoutFirstBreak } from './text.ts';

export function raw(data: Value, options: OutputOptions): Pieces {
  return new Style(options).safePieces(strPieces(data));
}

export function pprint(data: Value, { indent }: OutputOptions): Pieces {
  return pformatPieces(data, { indent: typeof indent === 'number' && indent >= 0 ? indent : 1 });
}

/** Starts each line with its minion's id, for grep. */
export function txt(data: Value, options: OutputOptions): Pieces {
  if (!isDict(data)) return typeof data === 'string' ? raw(data, options) : pformatPieces(data);
  const lines = joinPieces(data, '', ([id, result]) => framedLines(strPieces(result), { start: `\n${str(id)}: ` }));
  return new Style(options).safePieces(withoutFirstBreak(lines));
}

export function newlineValuesOnly(data: Value, options: OutputOptions): Pieces {
  if (!isDict(data)) return nested(data, options);
  const values = [...data.values()].flatMap((result) => (Array.isArray(result) ? result : [result]));
  return new Style(options).safePieces(joinPieces(values, '\n', strPieces));
}

/** Says in red why a minion gave no result. */
export function noReturn(data: Value, options: OutputOptions): Pieces {
  const style = new Style(options);
  const show = (value: Value, margin: string): Pieces => {
    if (typeof value === 'string') {
      const start = `\n${style.code('red')}${margin}`;
      const end = style.code('reset');
      const lines = mapPieces(slices(value), (slice) => style.safe(slice).replaceAll('\n', end + start));
      return chain([start], lines, [end]);
    }
    if (!isDict(value)) return [];
    return joinPieces(sortedKeys(value), '', (key) =>
      chain([`\n${style.paint('cyan', margin + str(key))}:`], show(value.get(key) as Value, `${margin}    `)),
    );
  };
  return withoutFirstBreak(show(data, ''));
}
