import { asTransmitted, type Value } from '@brine/value';
import { dumpYaml, parseYaml, resolvePlain } from '@brine/value/yaml';
import { Moment, optionReader, type Serializer, textOf } from './serializer.ts';

const OPTIONS = [
  ...['default_flow_style', 'default_style', 'indent', 'width', 'allow_unicode', 'sort_keys'],
  ...['explicit_start', 'explicit_end', 'line_break'],
];
const TIMESTAMP =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?)(:\d\d:\d\d)(?:\.(\d*))?(?:[ \t]*(Z|[-+]\d\d?)(:\d\d)?)?$/;

const padded = (digits = ''): string => digits.padStart(2, '0');

/** A time is written back in Python's ISO form. */
function readPlain(text: string): Value {
  if (/^\d{4}-\d\d-\d\d$/.test(text)) return new Moment(text);
  const match = TIMESTAMP.exec(text);
  if (!match) return resolvePlain(text, true);
  const [, year, month, day, hour, rest, fraction = '', zone, zoneMinutes = ':00'] = match;
  const micros = fraction.slice(0, 6).padEnd(6, '0');
  const offset = zone && (zone === 'Z' ? '+00:00' : zone[0] + padded(zone.slice(1)) + zoneMinutes);
  const time = padded(hour) + rest + (Number(micros) ? `.${micros}` : '') + (offset ?? '');
  return new Moment(`${year}-${padded(month)}-${padded(day)} ${time}`);
}

export const serializer: Serializer = {
  serialize(value, options) {
    const read = optionReader('yaml', options, OPTIONS);
    // Unlike Salt's other YAML output, this sorts ordered mappings too.
    const text = dumpYaml(asTransmitted(value), {
      flowStyle: read.flag('default_flow_style') ?? null,
      defaultStyle: read.text('default_style'),
      indent: read.number('indent'),
      width: read.number('width'),
      allowUnicode: read.flag('allow_unicode') ?? false,
      sortKeys: read.flag('sort_keys'),
      explicitStart: read.flag('explicit_start'),
      explicitEnd: read.flag('explicit_end'),
    });
    const lineBreak = ['\r', '\r\n'].find((known) => known === read.text('line_break')) ?? '\n';
    return text.replaceAll('\n', lineBreak).replace(/\n(\.\.\.\n)?$/, '');
  },
  deserialize(content, options) {
    optionReader('yaml', options, []);
    return parseYaml(textOf(content), { readPlain });
  },
};
