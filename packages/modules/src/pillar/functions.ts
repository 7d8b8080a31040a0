import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '@brine/runtime';
import {
  type Args,
  ArgumentError,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import {
  Dict,
  deepCopy,
  equals,
  isDict,
  isList,
  mergeInto,
  str,
  traverse,
  truthy,
  typeName,
  type Value,
} from '@brine/value';
import { filterBy } from '../grains/filter.ts';

const delimiter = param.text('What separates the steps of a path.').default(':');
const environments = {
  pillarenv: param.text('Render the pillar of this environment anew.').optional(),
  saltenv: param.text('As pillarenv, where pillarenv_from_saltenv is set.').optional(),
};
const selection = {
  keys: param.rest('Give only these paths, from the pillar of the last refresh.'),
  pillar: param.dict('Data to merge over the pillar.').optional(),
  pillar_enc: param.text('The renderer that decrypts the values of `pillar`.').optional(),
  ...environments,
};

/** The pillar of the last refresh, unless an environment is named. */
async function pillarOf(context: Context, { pillarenv, saltenv }: Args<typeof environments>): Promise<Dict> {
  if (pillarenv === undefined && saltenv === undefined) return context.pillar();
  return (await context.agent.freshPillar({ pillarenv, saltenv })).data;
}

function pick(pillar: Dict, paths: Value[], fallback: Value, separator = ':'): Dict {
  const valueAt = (path: Value): Value => {
    const found = traverse(pillar, path, separator);
    return found === undefined ? fallback : found;
  };
  return new Dict(paths.map((path) => [path, valueAt(path)]));
}

async function select(args: Args<typeof selection>, context: Context): Promise<Dict> {
  if (args.keys.length > 0) return pick(await pillarOf(context, args), args.keys, '');
  const override = args.pillar && deepCopy(args.pillar);
  if (override && args.pillar_enc)
    await (await import('@brine/render')).decryptData(context, override, args.pillar_enc);
  return (await context.agent.freshPillar({ pillarenv: args.pillarenv, saltenv: args.saltenv, override })).data;
}

function obfuscated(value: Value): Value {
  if (Array.isArray(value)) return value.map(obfuscated);
  if (!isDict(value)) return `<${typeName(value)}>`;
  return new Dict(Array.from(value, ([key, item]) => [key, obfuscated(item)]));
}

/** `undefined` unless both are mappings or both are lists. */
function mergedOver(fallback: Value, found: Value | undefined, mergeLists: boolean): Value | undefined {
  if (found === undefined) return deepCopy(fallback);
  if (isDict(fallback) && isDict(found)) return mergeInto(deepCopy(fallback), found, { mergeLists });
  if (!isList(fallback) || !isList(found)) return undefined;
  return [...deepCopy(fallback), ...found.filter((item) => !fallback.some((held) => equals(held, item)))];
}

const get = defineFunction({
  doc: 'Gives the value at a path such as `app:db:port`, from the pillar of the last refresh.',
  inline: true,
  pure: true,
  returnsPrivate: true,
  params: {
    key: param.value('The path.'),
    default: param
      .value('What a missing key gives. Without it: empty text, or an error under pillar_raise_on_missing.')
      .optional(),
    merge: param.flag('Merge the value over a default that is a mapping or a list.').default(false),
    merge_nested_lists: param.flag('When merging, append to lists. Default: the pillar_merge_lists option.').optional(),
    delimiter,
    ...environments,
  },
  async run(args, context) {
    const found = traverse(await pillarOf(context, args), args.key, args.delimiter);
    if (args.merge && args.default !== undefined) {
      const mergeLists = args.merge_nested_lists ?? context.options.pillar_merge_lists;
      const merged = mergedOver(args.default, found, mergeLists);
      if (merged !== undefined) return merged;
      const kinds = `a ${typeName(found ?? null)} over a default of type ${typeName(args.default)}`;
      context.log.warning(`pillar.get '${str(args.key)}' cannot merge ${kinds}, and gives the pillar's value`);
    }
    if (found !== undefined) return found;
    if (args.default !== undefined) return args.default;
    if (!context.options.pillar_raise_on_missing) return '';
    throw new ExecutionError(`Pillar key not found: ${str(args.key)}`);
  },
});

const items = defineFunction({
  doc: 'Renders the pillar anew and gives all of it. The pillar that other functions see is left as it is.',
  harmless: true,
  returnsPrivate: true,
  params: selection,
  run: select,
});

export const pillarFunctions: ExecutionModule = {
  doc: "Reads the minion's pillar.",
  onDevice: true,
  functions: {
    get,
    fetch: get,
    items,
    data: items,
    ext: defineFunction({
      doc: 'Renders the pillar anew with a further external pillar, of a kind that `on_demand_ext_pillar` allows.',
      returnsPrivate: true,
      params: {
        external: param.value('An entry as in `ext_pillar`, as a mapping or as YAML text.'),
        pillar: selection.pillar,
      },
      async run(args, context) {
        const { parseYaml } = await import('@brine/value/yaml');
        const external = typeof args.external === 'string' ? parseYaml(args.external) : args.external;
        if (!isDict(external)) throw new ArgumentError("'external' must be a mapping, such as {stack: PATH}");
        return (await context.agent.freshPillar({ external, override: args.pillar })).data;
      },
    }),
    item: defineFunction({
      doc: 'Gives a mapping of each path to its value.',
      inline: true,
      pure: true,
      returnsPrivate: true,
      params: {
        keys: param.rest('The paths.'),
        default: param.value('What a missing key gives.').default(''),
        delimiter,
        ...environments,
      },
      run: async (args, context) => pick(await pillarOf(context, args), args.keys, args.default ?? '', args.delimiter),
    }),
    ls: defineFunction({
      doc: 'Lists the top-level keys of a pillar that is rendered anew.',
      harmless: true,
      params: selection,
      run: async (args, context) => [...(await select(args, context)).keys()],
    }),
    obfuscate: defineFunction({
      doc: 'As `pillar.items`, with the name of its type in place of each value.',
      harmless: true,
      params: selection,
      run: async (args, context) => obfuscated(await select(args, context)),
    }),
    raw: defineFunction({
      doc: 'Gives the pillar of the last refresh, or one of its top-level keys.',
      inline: true,
      pure: true,
      returnsPrivate: true,
      params: { key: param.value('A top-level key. A missing one gives an empty mapping.').default(null) },
      async run({ key }, context) {
        const pillar = await context.pillar();
        if (!truthy(key)) return pillar.copy();
        return pillar.has(key) ? (pillar.get(key) ?? null) : new Dict();
      },
    }),
    keys: defineFunction({
      doc: 'Lists the keys of the mapping at a path.',
      inline: true,
      pure: true,
      params: { key: param.value('The path.'), delimiter },
      async run(args, context) {
        const found = traverse(await context.pillar(), args.key, args.delimiter);
        if (found === undefined) throw new ExecutionError(`Pillar key not found: ${str(args.key)}`);
        if (!isDict(found)) throw new ExecutionError(`Pillar value in key ${str(args.key)} is not a dict`);
        return [...found.keys()];
      },
    }),
    filter_by: defineFunction({
      doc: 'Picks an entry of a table by a pillar value, as `grains.filter_by` does by a grain.',
      pure: true,
      returnsPrivate: true,
      params: {
        lookup_dict: param.dict('The table. Its keys may be globs.'),
        pillar: param.value('The path of the value to look up.'),
        merge: param.value('A mapping to merge over the entry.').default(null),
        default: param.value('The key of the entry to use when none matches.').default('default'),
        base: param.value('The key of an entry that the chosen one is merged over.').default(null),
      },
      run: async (args, context) => filterBy(args.lookup_dict, traverse(await context.pillar(), args.pillar), args),
    }),
    file_exists: defineFunction({
      doc: 'Tells whether a file is in the pillar_roots of the machine that runs this: for use in pillar files.',
      harmless: true,
      params: {
        path: param.text('The path within a root.'),
        saltenv: param.text('Look in this environment alone.').optional(),
      },
      async run({ path, saltenv }, { options }) {
        const roots = options.pillar_roots;
        if (roots.size === 0) throw new ExecutionError('There are no pillar_roots on this machine');
        const folders = (saltenv === undefined ? [...roots.values()] : [roots.get(saltenv) ?? []]).flat();
        const found = await Promise.all(folders.map((root) => unlessMissing(stat(join(str(root), join('/', path))))));
        return found.some((stats) => stats?.isFile());
      },
    }),
  },
};
