import { isDict, isNumber, type Pieces, str, type Value } from '@brine/value';
import type { OutputOptions } from './options.ts';
import { Style } from './style.ts';
import { framedLines, sortedKeys, textOf, withoutFirstBreak } from './text.ts';

export function nested(data: Value, options: OutputOptions): Pieces {
  const style = new Style(options);
  const [listColor, keyColor] = options.retcode ? (['red', 'red'] as const) : (['green', 'cyan'] as const);
  const clean = (text: string): string => style.safe(style.stripped(text));

  /** `margin` starts with a line break. */
  function* show(value: Value, margin: string, bullet: string): Generator<string> {
    if (isDict(value)) {
      if (margin !== '\n') yield margin + style.paint(keyColor, '----------');
      for (const key of value.ordered ? value.keys() : sortedKeys(value)) {
        yield `${margin}${style.paint(keyColor, str(key))}:`;
        yield* show(value.get(key) as Value, `${margin}    `, '');
      }
    } else if (Array.isArray(value)) {
      for (const item of value) {
        const isCollection = isDict(item) || Array.isArray(item);
        if (isCollection) yield margin + style.paint(listColor, '|_');
        yield* show(item, isCollection ? `${margin}  ` : margin, '- ');
      }
    } else if (value === null || typeof value === 'boolean' || isNumber(value)) {
      yield margin + style.paint('lightYellow', bullet + str(value));
    } else {
      const head = margin + style.code('green');
      const start = head + ' '.repeat(bullet.length);
      yield* framedLines(textOf(value), { firstStart: head + bullet, start, end: style.code('reset'), clean });
    }
  }

  return withoutFirstBreak(show(data, `\n${' '.repeat(options.nestedIndent ?? 0)}`, ''));
}
