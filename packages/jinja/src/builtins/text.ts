import { truthy, tuple, type Value, ValueError } from '@brine/value';
import { wrapText } from '@brine/value/wrap';
import { asInteger, asText, define, defineMarkupAware } from '../python/callable.ts';
import { length } from '../python/iterate.ts';
import { escaped, Markup, markedLike, unmarked } from '../python/markup.ts';
import type { Callable, CallContext } from '../python/object.ts';
import { operate } from '../python/operators.ts';
import { capitalize, center, replace } from '../python/strings.ts';
import { joinTexts, repeatText, SPACE, splitLines, strip, substring, textLength, toText } from '../python/text.ts';

const TITLE_WORD = new RegExp(`([^-({\\[<${SPACE}])([^-({\\[<${SPACE}]*)`, 'gu');

/** A filter from text to text, which takes any value as its text, and keeps Markup as Markup. */
function textFilter(signature: string, change: (text: string, ...args: Value[]) => string): Callable {
  return defineMarkupAware(signature, (_, value, ...args) => markedLike(value, change(toText(value), ...args)));
}

function indent(_: CallContext, value: Value, width: Value = 4, first: Value = false, blank: Value = false): Value {
  const margin = typeof unmarked(width) === 'string' ? asText(width) : repeatText(' ', asInteger(width));
  const lines = splitLines(`${asText(value)}\n`).map((line, index) =>
    (index === 0 ? truthy(first) : line !== '' || truthy(blank)) ? margin + line : line,
  );
  return markedLike(value, joinTexts(lines, '\n'));
}

function truncate(
  _: CallContext,
  value: Value,
  most: Value = 255,
  cutWords: Value = false,
  end: Value = '...',
  leeway: Value = null,
): Value {
  const room = asInteger(most) - textLength(asText(end));
  const tolerance = asInteger(leeway ?? 5);
  if (room < 0 || tolerance < 0)
    throw new ValueError('the length must cover the ending, and the leeway cannot be negative');
  if (length(value) <= asInteger(most) + tolerance) return value;
  const head = substring(asText(value), 0, room);
  const kept = truthy(cutWords) || !head.includes(' ') ? head : head.slice(0, head.lastIndexOf(' '));
  return operate('+', markedLike(value, kept), end);
}

function replaceFilter(context: CallContext, value: Value, old: Value, replacement: Value, most: Value = null): Value {
  const count = asInteger(most ?? -1);
  if (context.autoescape && [value, old, replacement].some((part) => part instanceof Markup)) {
    return new Markup(replace(escaped(value), toText(old), escaped(replacement), count));
  }
  return replace(toText(value), toText(old), toText(replacement), count);
}

const wordwrap = defineMarkupAware(
  's, width?, break_long_words?, wrapstring?, break_on_hyphens?',
  (context, value, width = 79, longWords = true, separator = null, hyphens = true) => {
    const options = { breakLongWords: truthy(longWords), breakOnHyphens: truthy(hyphens) };
    const newline = asText(separator ?? context.newline);
    return joinTexts(
      splitLines(asText(value)).map((line) => joinTexts(wrapText(line, asInteger(width), options), newline)),
      newline,
    );
  },
);

const format: Callable = ([value = null, ...args], kwargs) => {
  if (args.length > 0 && kwargs.size > 0)
    throw new ValueError('format takes positional or keyword arguments, not both');
  return operate('%', markedLike(value, toText(value)), kwargs.size > 0 ? kwargs : tuple(args));
};

export const TEXT_FILTERS: Record<string, Callable> = {
  capitalize: textFilter('s', capitalize),
  center: textFilter('value, width?', (text, width = 80) => center(text, asInteger(width))),
  format,
  indent: defineMarkupAware('s, width?, first?, blank?', indent),
  lower: textFilter('s', (text) => text.toLowerCase()),
  replace: defineMarkupAware('s, old, new, count?', replaceFilter),
  string: textFilter('s', (text) => text),
  title: define('s', (value) =>
    toText(value).replace(TITLE_WORD, (_, first: string, rest: string) => first.toUpperCase() + rest.toLowerCase()),
  ),
  trim: textFilter('value, chars?', (text, characters = null) =>
    strip(text, 'both', characters === null ? undefined : asText(characters)),
  ),
  truncate: defineMarkupAware('s, length?, killwords?, end?, leeway?', truncate),
  upper: textFilter('s', (text) => text.toUpperCase()),
  wordcount: define('s', (value) => toText(value).match(/[\p{L}\p{N}_]+/gu)?.length ?? 0),
  wordwrap,
};
