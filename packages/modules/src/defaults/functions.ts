import { decodeSource } from '@brine/render';
import { ArgumentError, type Context, defineFunction, ExecutionError, type ExecutionModule, param } from '@brine/sdk';
import {
  asTransmitted,
  Dict,
  deepCopy,
  isDict,
  mergeInto,
  ParseError,
  traverse,
  typeName,
  type Value,
} from '@brine/value';
import { parseJson } from '@brine/value/json';
import { parseYaml } from '@brine/value/yaml';

const inPlace = param.flag('Change `dest` itself, rather than a copy.').default(true);
const convertNone = param.flag('Take None as an empty mapping.').default(true);

function mapping(value: Value, name: string, noneIsEmpty: boolean): Dict {
  if (value === null && noneIsEmpty) return new Dict();
  if (isDict(value)) return value;
  throw new ArgumentError(`The argument '${name}' must be a mapping, not a value of type ${typeName(value)}`);
}

function destination(args: { dest: Value; in_place: boolean; convert_none: boolean }): Dict {
  const dest = mapping(args.dest, 'dest', args.convert_none && !args.in_place);
  return args.in_place ? dest : deepCopy(dest);
}

async function readDefaults({ files, saltenv }: Context, formula: string): Promise<Value> {
  for (const [extension, parse] of Object.entries({ yaml: parseYaml, json: parseJson })) {
    const path = `${formula}/defaults.${extension}`;
    const content = await files.read(saltenv, path);
    try {
      if (content) return asTransmitted(parse(decodeSource(content, path))) ?? new Dict();
    } catch (cause) {
      throw cause instanceof ParseError ? new ExecutionError(`${path}, ${cause.message}`, { cause }) : cause;
    }
  }
  return null;
}

export const defaultsFunctions: ExecutionModule = {
  doc: "Reads and merges a formula's default settings.",
  onDevice: true,
  functions: {
    get: defineFunction({
      doc: "Reads a value from a formula's defaults.yaml or defaults.json, which is not rendered as a template.",
      harmless: true,
      params: {
        key: param.text("The formula's folder, then the path of the value: `nginx:server:port`."),
        default: param.value('What a missing key gives.').default(''),
      },
      async run(args, context) {
        const [formula = '', ...path] = args.key.split(':');
        const found = traverse(await readDefaults(context, formula), path);
        return found === undefined ? args.default : found;
      },
    }),
    merge: defineFunction({
      doc: 'Merges one mapping into another, at every depth.',
      inline: true,
      pure: true,
      params: {
        dest: param.value('The mapping to merge into.'),
        src: param.value('The mapping whose values win.'),
        merge_lists: param.flag('Append to lists, rather than replace them.').default(false),
        in_place: inPlace,
        convert_none: convertNone,
      },
      run: (args) =>
        mergeInto(destination(args), mapping(args.src, 'src', args.convert_none), { mergeLists: args.merge_lists }),
    }),
    update: defineFunction({
      doc: 'Merges each value of a mapping over the same defaults.',
      inline: true,
      pure: true,
      params: {
        dest: param.value('A mapping of names to mappings.'),
        defaults: param.value('What each of those mappings starts from.'),
        merge_lists: param.flag('Append to lists, rather than replace them.').default(true),
        in_place: inPlace,
        convert_none: convertNone,
      },
      run(args) {
        const nodes = destination(args);
        const defaults = mapping(args.defaults, 'defaults', args.convert_none);
        for (const [name, own] of nodes) {
          const over = mapping(own, 'dest', args.convert_none);
          nodes.set(name, mergeInto(deepCopy(defaults), over, { mergeLists: args.merge_lists }));
        }
        return nodes;
      },
    }),
    deepcopy: defineFunction({
      doc: 'Copies a value with all its lists and mappings.',
      inline: true,
      pure: true,
      params: { source: param.value('The value.') },
      run: ({ source }) => deepCopy(source),
    }),
  },
};
