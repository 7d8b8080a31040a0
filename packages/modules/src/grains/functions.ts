import { randomInt } from 'node:crypto';
import { defineFunction, ExecutionError, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { answerTo, delimiter, replaceEdit, WRITERS, type Writer } from '@brine/sdk/grains-edits';
import { asTransmitted, compare, Dict, str, traverse, type Value } from '@brine/value';
import { filterBy } from './filter.ts';

const PLACEHOLDERS = new Map([
  ['id', 'MINION.DOMAINNAME'],
  ['fqdn', 'MINION.DOMAINNAME'],
  ['domain', 'DOMAINNAME'],
  ['host', 'MINION'],
  ['localhost', 'MINION'],
  ['nodename', 'MINION'],
]);

function sanitized(grains: Dict): Dict {
  const result = grains.copy();
  for (const [name, placeholder] of PLACEHOLDERS) if (result.has(name)) result.set(name, placeholder);
  if (result.has('serialnumber')) {
    const serial = str(result.get('serialnumber') ?? '');
    result.set('serialnumber', serial.slice(0, Math.floor(serial.length * 0.75)).padEnd(serial.length, 'X'));
  }
  return result;
}

const orElse = (found: Value | undefined, fallback: Value): Value => (found === undefined ? fallback : found);

const key = param.value('The grain, or a path such as `ip_interfaces:eth0:0`.');
const fallback = param.value('What a missing grain gives.').default('');
const sanitize = param.flag("Hide the machine's names and part of its serial number.").default(false);

const get = defineFunction({
  doc: 'Returns one grain, at any depth.',
  pure: true,
  params: {
    key,
    default: fallback,
    delimiter,
    ordered: param.flag('With False, mappings lose their order.').default(true),
  },
  inline: true,
  run(args, { grains }) {
    const value = orElse(traverse(grains, args.key, args.delimiter), args.default);
    return args.ordered ? value : asTransmitted(value);
  },
});

function writerFunction(writer: Writer): ExecutionFunction {
  return {
    doc: writer.doc,
    editsGrains: true,
    params: writer.params,
    async run(args, context) {
      const { saveGrains } = await import('./store.ts');
      return answerTo(writer, await saveGrains(context, (grains) => writer.edit(args, grains)));
    },
  };
}

export const grainsFunctions: ExecutionModule = {
  doc: 'Reads the facts about this minion, and sets those that an operator gives it.',
  onDevice: true,
  functions: {
    get,
    fetch: { ...get, doc: 'Another name for `grains.get`.' },
    items: defineFunction({
      doc: 'Returns every grain.',
      pure: true,
      params: { sanitize },
      inline: true,
      run: (args, { grains }) => (args.sanitize ? sanitized(grains) : grains.copy()),
    }),
    item: defineFunction({
      doc: 'Returns the named grains, each under its name.',
      pure: true,
      params: { keys: param.rest('Grains, or paths into them.'), default: fallback, delimiter, sanitize },
      inline: true,
      lenient: true,
      run(args, { grains }) {
        const found = new Dict(
          args.keys.map((name) => [name, orElse(traverse(grains, name, args.delimiter), args.default)]),
        );
        return args.sanitize ? sanitized(found) : found;
      },
    }),
    ls: defineFunction({
      doc: 'Returns the names of the grains, sorted.',
      pure: true,
      params: {},
      inline: true,
      run: (_, { grains }) => [...grains.keys()].sort((a, b) => compare(str(a), str(b))),
    }),
    has_value: defineFunction({
      doc: 'Tells whether a grain exists, whatever its value.',
      pure: true,
      params: { key },
      inline: true,
      run: (args, { grains }) => traverse(grains, args.key) !== undefined,
    }),
    equals: defineFunction({
      doc: 'Tells whether a grain, as text, equals a value.',
      pure: true,
      params: { key, value: param.value('What to compare it with.') },
      inline: true,
      run: (args, { grains }) => str(orElse(traverse(grains, args.key), '')) === str(args.value),
    }),
    filter_by: defineFunction({
      doc: 'Picks the entry of a table that suits a grain, as `map.jinja` files do for each operating system.',
      pure: true,
      params: {
        lookup_dict: param.dict('The table. Its keys may be globs.'),
        grain: param
          .value('The grain to look up. Of a list, the first item that has an entry counts.')
          .default('os_family'),
        merge: param.value('A mapping to merge over the result.').default(null),
        default: param.value('The key of the entry to use when none matches.').default('default'),
        base: param.value('The key of an entry to merge the result over.').default(null),
      },
      run: (args, { grains }) => filterBy(args.lookup_dict, traverse(grains, args.grain), args),
    }),
    get_or_set_hash: defineFunction({
      doc: 'Returns a grain, first setting it to random text if there is none. Grains are not secret.',
      returnsSecret: true,
      params: {
        name: param.text('The grain, or a path.'),
        length: param.int('How many characters to draw.').default(8),
        chars: param.text('What to draw from.').default('abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)'),
      },
      async run({ name, length, chars }, context) {
        const known = traverse(context.grains, name) ?? null;
        if (known !== null) return known;
        const alphabet = [...chars];
        const drawn = Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join('');
        const { saveGrains } = await import('./store.ts');
        const { refusal } = await saveGrains(context, (grains) =>
          replaceEdit(grains, name, traverse(grains, name) ?? drawn, ':'),
        );
        if (refusal) throw new ExecutionError(refusal);
        return traverse(context.grains, name) ?? null;
      },
    }),
    ...Object.fromEntries(Object.entries(WRITERS).map(([name, writer]) => [name, writerFunction(writer)])),
  },
};
