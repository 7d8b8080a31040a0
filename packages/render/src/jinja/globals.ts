import { asText, define, defineWithContext, toText } from '@brine/jinja';
import { Dict, HostObject, isList, type Value, ValueError } from '@brine/value';
import { pairsOf } from './filters/dicts.ts';
import { regexOf } from './filters/text.ts';
import type { Callables } from './host.ts';
import { repeatable } from './repeatable.ts';
import { callFromTemplate } from './salt-object.ts';

export const functions: Callables = repeatable({
  raise: define('msg', (message) => {
    throw new ValueError(toText(message));
  }),
  odict: ([source = []], kwargs) => Dict.ordered([...pairsOf(source), ...kwargs]),
  ifelse: (args, kwargs, { host }) => callFromTemplate(host.context, 'match.ifelse', args, kwargs),
  show_full_context: defineWithContext('', (call) => {
    const shown = (value: Value): Value => (value instanceof HostObject ? value.repr() : value);
    return new Dict(Array.from(call.variables(), ([name, value]) => [name, shown(value)]));
  }),
});

export const tests: Callables = repeatable({
  list: define('value', (value) => isList(value)),
  match: define(
    'txt, rgx, ignorecase?, multiline?',
    (text, pattern, ignoreCase, multiline) => regexOf(pattern, ignoreCase, multiline).match(asText(text)) !== undefined,
  ),
});
