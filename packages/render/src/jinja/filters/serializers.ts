import {
  asInteger,
  asText,
  type Callable,
  define,
  defineWithContext,
  Markup,
  toData,
  toList,
  toText,
} from '@brine/jinja';
import { asTransmitted, Dict, isDict, ParseError, truthy, typeName, type Value, ValueError } from '@brine/value';
import { dumpJson, parseJson } from '@brine/value/json';
import { pformat } from '@brine/value/pprint';
import { dumpYaml } from '@brine/value/yaml';
import { RenderError } from '../../errors.ts';
import { maskedExcerpt } from '../../excerpts.ts';
import { parseYamlCached } from '../../yaml-cache.ts';
import type { Callables, Host } from '../host.ts';
import { repeatable } from '../repeatable.ts';
import { asDict } from './dicts.ts';
import { dumpXml } from './xml.ts';

const YAML_ESCAPES = new Map(
  Array.from('\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029', (character, at) => [character, '0abtnvfre"\\N_LP'[at]]),
);

function doubleQuoted(text: string): string {
  const escaped = text.replace(/["\\]|[^ -~]/gu, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
    const [letter, width] = hex.length <= 2 ? ['x', 2] : hex.length <= 4 ? ['u', 4] : ['U', 8];
    return `\\${YAML_ESCAPES.get(character) ?? letter + hex.padStart(width, '0')}`;
  });
  return `"${escaped}"`;
}

/** Inside single quotes a lone line break reads as a space, so each run of them gets one more. */
const singleQuoted = (text: string): string => `'${text.replaceAll("'", "''").replace(/\n+/g, '$&\n')}'`;

function inlineYaml(value: Value, flowStyle: Value): string {
  const text = dumpYaml(toData(value), {
    flowStyle: flowStyle === null ? null : truthy(flowStyle),
    allowUnicode: true,
  });
  return text.trim().replace(/\n\.\.\.$/, '');
}

function yamlScalar(given: Value): string {
  const value = toData(given);
  if (typeof value === 'string') return doubleQuoted(value);
  if (!Array.isArray(value) && !isDict(value)) return inlineYaml(value, true);
  throw new ValueError(
    `yaml_encode takes a scalar, not a value of type '${typeName(value)}': use the filter yaml or json`,
  );
}

const indentOf = (indent: Value): number | undefined => (indent === null ? undefined : asInteger(indent));

function toJson(
  value: Value,
  indent: Value = null,
  sortKeys?: Value,
  ascii: Value = true,
  separators: Value = null,
): string {
  const [item, key] = separators === null ? [] : toList(separators).map(asText);
  return dumpJson(toData(value), {
    indent: indentOf(indent),
    sortKeys: truthy(sortKeys),
    ensureAscii: truthy(ascii),
    separators: item === undefined || key === undefined ? undefined : [item, key],
  }).replace(/[<>&']/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
}

function loading(format: string, parse: (text: string) => Value): Callable<Host> {
  return defineWithContext<Host>('value', (call, value) => {
    const text = typeName(value) === 'TemplateModule' ? toText(value) : asText(value);
    try {
      return parse(text);
    } catch (cause) {
      if (!(cause instanceof ParseError)) throw cause;
      const details = maskedExcerpt(text, cause.position, call.host.context.secrets);
      const origin = call.locate(text, cause.offset);
      const place = origin ? `${origin.file}, line ${origin.line}` : `line ${cause.position.line} of the loaded text`;
      throw new RenderError(`not valid ${format} at ${place}: ${cause.problem}`, { cause, details });
    }
  });
}

export const serializerFilters: Callables = repeatable({
  yaml: define('value, flow_style?', (value, flowStyle = true) => new Markup(inlineYaml(value, flowStyle))),
  json: define(
    'value, sort_keys?, indent?',
    (value, sortKeys = true, indent = null) =>
      new Markup(dumpJson(toData(value), { sortKeys: truthy(sortKeys), indent: indentOf(indent), ensureAscii: false })),
  ),
  tojson: define('val, indent?, sort_keys?, ensure_ascii?, separators?', toJson),
  python: define('value', (value) => new Markup(pformat(toData(value)))),
  xml: define('value', (value) => new Markup(dumpXml(asDict(toData(value))))),
  dict_to_sls_yaml_params: define('value, flow_style?', (value, flowStyle = false) => {
    const items = Array.from(asDict(value), (entry) => new Dict([entry]));
    return new Markup(inlineYaml(items, flowStyle));
  }),
  yaml_encode: define('data', yamlScalar),
  yaml_dquote: define('text', (value) => doubleQuoted(toText(value))),
  yaml_squote: define('text', (value) => singleQuoted(toText(value))),
  // Unlike an SLS, loaded YAML is no OrderedDict, so the yaml filter sorts its keys.
  load_yaml: loading('YAML', (text) => parseYamlCached(text, asTransmitted)),
  load_json: loading('JSON', parseJson),
  load_text: define('value', (value) => (typeName(value) === 'TemplateModule' ? toText(value) : value)),
});
