import { quoteWord } from '@brine/runtime';
import { ArgumentError } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { splitLines } from '../../shared/fs/text.ts';
import { Moment, optionReader, type Serializer, textOf } from './serializer.ts';

async function json(): Promise<Serializer> {
  const { dumpJson, parseJson } = await import('@brine/value/json');
  // The last three decide only whether Python refuses some data.
  const known = ['indent', 'sort_keys', 'ensure_ascii', 'separators', 'skipkeys', 'check_circular', 'allow_nan'];
  return {
    serialize(value, options) {
      const read = optionReader('json', options, known);
      const [afterItem, afterKey = ''] = read.texts('separators') ?? [];
      return dumpJson(value, {
        indent: typeof options.get('indent') === 'string' ? read.text('indent') : read.number('indent'),
        sortKeys: read.flag('sort_keys'),
        ensureAscii: read.flag('ensure_ascii') ?? false,
        separators: afterItem === undefined ? undefined : [afterItem, afterKey],
      });
    },
    deserialize(content, options) {
      optionReader('json', options, ['strict']);
      return parseJson(textOf(content));
    },
  };
}

async function msgpack(): Promise<Serializer> {
  const { dumpMsgpack, parseMsgpack } = await import('@brine/value/msgpack');
  return { serialize: (value) => dumpMsgpack(value), deserialize: (content) => parseMsgpack(Buffer.from(content)) };
}

async function python(): Promise<Serializer> {
  const [{ pformat }, { dumpJson, parseJson }] = await Promise.all([
    import('@brine/value/pprint'),
    import('@brine/value/json'),
  ]);
  return {
    serialize(value, options) {
      const read = optionReader('python', options, ['indent', 'width']);
      // Salt's goes through JSON too, which makes every key text.
      return pformat(parseJson(dumpJson(value)), { indent: read.number('indent'), width: read.number('width') });
    },
    deserialize() {
      throw new ArgumentError('merge_if_exists is not supported for the python serializer, which cannot read');
    },
  };
}

const KEYVALUE_OPTIONS = ['separator', 'quoting', 'line_ending'];

const keyvalue: Serializer = {
  serialize(value, options) {
    const read = optionReader('keyvalue', options, KEYVALUE_OPTIONS);
    const pairs = isDict(value) ? [...value] : value;
    if (!Array.isArray(pairs) || !pairs.every((pair): pair is Value[] => Array.isArray(pair) && pair.length === 2))
      throw new ArgumentError('keyvalue can only serialize a mapping, or a list of pairs');
    const lines = pairs.map(([key = null, item = null]) =>
      [str(key), read.flag('quoting') ? quoteWord(str(item), { bareEquals: true }) : str(item)].join(
        read.text('separator') ?? '=',
      ),
    );
    return lines.join(read.text('line_ending') ?? '\n');
  },
  deserialize(content, options) {
    const read = optionReader('keyvalue', options, KEYVALUE_OPTIONS);
    const separator = read.text('separator') ?? '=';
    const pairs = splitLines(textOf(content)).map((line, index): [Value, Value] => {
      const at = line.indexOf(separator);
      if (at === -1) throw new ArgumentError(`Line ${index + 1} has no '${separator}'`);
      const value = line.slice(at + separator.length);
      return [line.slice(0, at), read.flag('quoting') === false ? value.replace(/^(["'])(.*)\1$/, '$2') : value];
    });
    return new Dict(pairs);
  },
};

const SERIALIZERS = new Map(
  Object.entries({
    json,
    yaml: async () => (await import('./yaml.ts')).serializer,
    toml: async () => (await import('./toml.ts')).serializer,
    configparser: async () => (await import('./configparser.ts')).serializer,
    keyvalue: async () => keyvalue,
    msgpack,
    python,
  }),
);

export async function serializerNamed(name: string): Promise<Serializer> {
  const load = SERIALIZERS.get(name.toLowerCase());
  if (load) return load();
  throw new ArgumentError(
    `The ${name} serializer could not be found. Brine has ${[...SERIALIZERS.keys()].join(', ')}.`,
  );
}

/** Data that a serializer has read, as a result can hold it. */
export function withDatesAsText(value: Value): Value {
  if (value instanceof Moment) return value.str();
  if (Array.isArray(value)) return value.map(withDatesAsText);
  if (!isDict(value)) return value;
  return new Dict(Array.from(value, ([key, item]) => [withDatesAsText(key), withDatesAsText(item)]));
}
