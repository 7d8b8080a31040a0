import { mergeByStrategy } from '@brine/render';
import {
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  withTraits,
} from '@brine/sdk';
import { Dict, dict, isDict, str, traverse, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { resolveSdb } from '../sdb/stores.ts';

type Layer = 'opts' | 'grains' | 'pillar' | 'master';
type Omissions = Partial<Record<`omit_${Layer | 'all'}`, boolean>>;

const FILE_SCHEMES = /^(salt|file|https?|ftp|swift|s3):/i;

const omit = (what: string) => param.flag(`Do not look in ${what}.`).default(false);
const omit_opts = omit('the options');
const omit_grains = omit('the grains');
const omit_pillar = omit('the pillar');
const omit_master = omit("the master's options, which pillar_opts puts in the pillar");

async function readLayer(context: Context, layer: Layer): Promise<Dict> {
  if (layer === 'opts' || layer === 'grains') return context[layer];
  const pillar = await context.pillar();
  const data = layer === 'pillar' ? pillar : pillar.get('master');
  return isDict(data) ? data : new Dict();
}

/** Strongest first, and one at a time: an option can be read while the pillar is broken. */
async function* layers(
  context: Context,
  omitted: Omissions,
  order: Layer[] = ['opts', 'grains', 'pillar', 'master'],
): AsyncGenerator<Dict> {
  for (const layer of order) if (!omitted.omit_all && !omitted[`omit_${layer}`]) yield readLayer(context, layer);
  yield dict({ 'hosts.file': '/etc/hosts', 'aliases.file': '/etc/aliases', 'test.foo': 'unconfigured' });
}

async function weakestFirst(source: AsyncIterable<Dict>): Promise<Dict[]> {
  const all: Dict[] = [];
  for await (const layer of source) all.unshift(layer);
  return all;
}

async function option(context: Context, name: Value, omitted: Omissions): Promise<Value | undefined> {
  for await (const layer of layers(context, omitted)) {
    if (layer.has(name)) return resolveSdb(context, layer.get(name) ?? null);
  }
  return undefined;
}

/** The entries whose keys are wanted. Of two sources, the later wins. */
async function matching(context: Context, sources: Dict[], wanted: (key: string) => boolean): Promise<Dict> {
  const found = new Dict(sources.flatMap((source) => [...source].filter(([key]) => wanted(str(key)))));
  for (const [key, value] of found) found.set(key, await resolveSdb(context, value));
  return found;
}

const get = defineFunction({
  doc: 'Gives the value at a path from the first of the options, the grains and the pillar that has it. A value that is an `sdb://` address is looked up.',
  params: {
    key: param.value('The path, such as `app:db:port`.'),
    default: param.value('What a missing key gives.').default(''),
    delimiter: param.text('What separates the steps of the path.').default(':'),
    merge: param.text('Merge all the sources first: `recurse` or `overwrite`.').optional(),
    omit_opts,
    omit_pillar,
    omit_master,
    omit_grains,
  },
  async run(args, context) {
    let sources: AsyncIterable<Dict> | Dict[] = layers(context, args);
    if (args.merge !== undefined) {
      const strategy = args.merge === 'overwrite' ? 'overwrite' : 'recurse';
      const mergeLists = context.options.pillar_merge_lists;
      const all = await weakestFirst(sources);
      sources = [all.reduce((merged, layer) => mergeByStrategy(merged, layer, strategy, { mergeLists }))];
    }
    for await (const source of sources) {
      const found = traverse(source, args.key, args.delimiter);
      if (found !== undefined) return resolveSdb(context, found);
    }
    return args.default;
  },
});

export const configFunctions: ExecutionModule = {
  doc: 'Reads settings, wherever they are made: in the options, the grains or the pillar.',
  onDevice: true,
  functions: withTraits<ExecutionFunction>(
    { harmless: true, returnsPrivate: true },
    {
      get,
      option: defineFunction({
        doc: 'Gives a top-level key from the first of the options, the grains and the pillar that has it.',
        params: {
          value: param.value('The key, taken whole even if it has colons.'),
          default: param.value('What a missing key gives.').default(null),
          omit_opts,
          omit_grains,
          omit_pillar,
          omit_master,
          omit_all: omit('any of them, which leaves the built-in defaults'),
          wildcard: param.flag('The key is a glob: give a mapping of all that it matches.').default(false),
        },
        async run(args, context) {
          if (args.wildcard) {
            const sources = await weakestFirst(layers(context, args));
            const all = await matching(context, sources, (key) => matchesGlob(key, str(args.value)));
            return all.size > 0 ? all : (args.default ?? all);
          }
          const found = await option(context, args.value, args);
          return found === undefined ? (args.default ?? '') : found;
        },
      }),
      merge: defineFunction({
        doc: 'Gives a top-level key, joining the lists or mappings that the options and the pillar have for it.',
        inline: true,
        params: {
          value: param.value('The key.'),
          default: param.value('What a missing key gives.').default(''),
          omit_opts,
          omit_master,
          omit_pillar,
        },
        async run(args, context) {
          let merged: Value = null;
          for await (const layer of layers(context, args, ['opts', 'master', 'pillar'])) {
            const weaker = layer.get(args.value) ?? null;
            if (isDict(merged) && isDict(weaker)) merged = new Dict([...weaker, ...merged]);
            else if (Array.isArray(merged) && Array.isArray(weaker)) merged = [...merged, ...weaker];
            else merged ??= weaker;
          }
          return merged ?? args.default;
        },
      }),
      dot_vals: defineFunction({
        doc: 'Gives the options whose names start with a prefix and a dot.',
        params: { value: param.text('The prefix, such as `mysql`.') },
        async run({ value }, context) {
          const sources = [await readLayer(context, 'master'), context.opts];
          return matching(context, sources, (key) => key.startsWith(`${value}.`));
        },
      }),
      items: defineFunction({
        doc: 'Gives all the options.',
        inline: true,
        params: {},
        run: (_, { opts }) => opts,
      }),
      backup_mode: defineFunction({
        doc: 'Gives the backup mode that a file state would use.',
        inline: true,
        params: { backup: param.text('A mode that takes the place of the backup_mode option.').default('') },
        run: async ({ backup }, context) => backup || ((await option(context, 'backup_mode', {})) ?? ''),
      }),
      manage_mode: defineFunction({
        doc: 'Writes a file mode with four digits.',
        inline: true,
        params: { mode: param.text('Such as `644`.').optional() },
        run: ({ mode }) => mode?.replace(/^["']*(0o)?0*|["']+$/g, '').padStart(4, '0') ?? null,
      }),
      valid_fileproto: defineFunction({
        doc: "Tells whether a URL has one of the schemes that Salt's file states know.",
        inline: true,
        params: { uri: param.text('The URL.') },
        run: ({ uri }) => FILE_SCHEMES.test(uri),
      }),
    },
  ),
};
