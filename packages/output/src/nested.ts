import { chain, type Dict, isDict, isNumber, type Pieces, str, type Value } from '@brine/value';
import type { OutputOptions } from './options.ts';
import { Style } from './style.ts';
import { framedLines, sortedKeys, textOf, withoutFirstBreak } from './text.ts';

/** Most texts are such a line, which needs neither splitting nor cleaning. */
const SHORT_LINE = /^[ -~]{1,1000}$/;

export function nested(data: Value, options: OutputOptions): Pieces {
  const style = new Style(options);
  const [listColor, keyColor] = options.retcode ? (['red', 'red'] as const) : (['green', 'cyan'] as const);
  const clean = (text: string): string => style.safe(style.stripped(text));

  /** `margin` starts with a line break. */
  function show(value: Value, margin: string, bullet: string): Pieces {
    if (isDict(value)) return showDict(value, margin);
    if (Array.isArray(value)) return showList(value, margin);
    if (value === null || typeof value === 'boolean' || isNumber(value)) {
      return [margin + style.paint('lightYellow', bullet + str(value))];
    }
    const head = margin + style.code('green');
    const end = style.code('reset');
    if (typeof value === 'string' && SHORT_LINE.test(value)) return [head + bullet + value + end];
    return framedLines(textOf(value), {
      firstStart: head + bullet,
      start: head + ' '.repeat(bullet.length),
      end,
      clean,
    });
  }

  function* showDict(value: Dict, margin: string): Generator<string> {
    if (margin !== '\n') yield margin + style.paint(keyColor, '----------');
    for (const key of value.ordered ? value.keys() : sortedKeys(value)) {
      yield* chain(
        [`${margin}${style.paint(keyColor, str(key))}:`],
        show(value.get(key) as Value, `${margin}    `, ''),
      );
    }
  }

  function* showList(value: Value[], margin: string): Generator<string> {
    for (const item of value) {
      const isCollection = isDict(item) || Array.isArray(item);
      if (isCollection) yield margin + style.paint(listColor, '|_');
      yield* show(item, isCollection ? `${margin}  ` : margin, '- ');
    }
  }

  return withoutFirstBreak(show(data, `\n${' '.repeat(options.nestedIndent ?? 0)}`, ''));
}
