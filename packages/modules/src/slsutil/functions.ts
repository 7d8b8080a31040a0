import { readFile } from 'node:fs/promises';
import { parseSaltUrl } from '@brine/files';
import { decodeSource, mergeByStrategy, renderData } from '@brine/render';
import { ArgumentError, defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, isDict, mergeInto, str, truthy } from '@brine/value';
import { serializerNamed, withDatesAsText } from '../file/serializers/index.ts';
import { bytesParam } from '../hashutil/params.ts';
import { checkCommandsOfArguments } from '../shared/commands/policy.ts';
import { attempt } from '../shared/fs/errors.ts';
import { fetchSource } from '../shared/sources/sources.ts';
import { banner } from './banner.ts';
import { treeFunctions } from './tree.ts';

const serializer = param.text('`yaml`, `json`, `toml`, `msgpack` or `configparser`.');
const mergeLists = param.flag('Append to lists, rather than replace them.').default(false);
const merging = {
  strategy: param.text('As the option pillar_source_merging_strategy, or `list`.').default('smart'),
  renderer: param.ignored('Only the yamlex renderer makes a difference.'),
  merge_lists: mergeLists,
};

const renderer = defineFunction({
  doc: 'Runs a file or a text through the renderers, and gives the data or text that comes out.',
  harmless: true,
  rendersArguments: true,
  params: {
    path: param.text('A path or a URL.').optional(),
    string: param.text('The text to render, in place of a file.').optional(),
    default_renderer: param.text('The pipeline for a source without a `#!` line.').default('jinja|yaml'),
    kwargs: param.keywords(
      'Variables for the template. `saltenv` also says where files are found, and the keys of `context` are variables too.',
    ),
  },
  async run({ path, string, default_renderer, kwargs }, context) {
    if (!path === !string) throw new ArgumentError("slsutil.renderer needs either 'path' or 'string'");
    if (string) checkCommandsOfArguments(context);
    const saltenv = str(kwargs.get('saltenv') ?? context.saltenv);
    let text = string ?? '';
    if (path) {
      const local = await fetchSource(context, path, { saltenv, skipVerify: true });
      text = decodeSource(await attempt(`Cannot read ${path}`, () => readFile(local)), path);
    }
    const extra = kwargs.get('context');
    const rendered = await renderData(context, {
      text,
      path: path ? (parseSaltUrl(path)?.path ?? path) : '<string>',
      saltenv,
      variables: new Dict([...kwargs, ...(isDict(extra) ? extra : [])]),
      defaultPipeline: default_renderer,
    });
    return rendered.data;
  },
});

export const slsutilFunctions: ExecutionModule = {
  doc: 'Helpers for writing SLS files and templates.',
  onDevice: true,
  functions: {
    ...treeFunctions,
    banner,
    renderer,
    update: defineFunction({
      doc: 'Merges one mapping into another, which it changes and gives back.',
      inline: true,
      pure: true,
      params: {
        dest: param.dict('The mapping to change.'),
        upd: param.dict('The mapping whose values win.'),
        recursive_update: param.flag('Merge at every depth, not only the top.').default(true),
        merge_lists: mergeLists,
      },
      run({ dest, upd, recursive_update, merge_lists }) {
        if (recursive_update) return mergeInto(dest, upd, { mergeLists: merge_lists });
        for (const [key, value] of upd) dest.set(key, value);
        return dest;
      },
    }),
    merge: defineFunction({
      doc: 'Gives one mapping merged over another, and changes neither.',
      inline: true,
      pure: true,
      params: { obj_a: param.dict('The first mapping.'), obj_b: param.dict('The one whose values win.'), ...merging },
      run: (args) => mergeByStrategy(args.obj_a, args.obj_b, args.strategy, { mergeLists: args.merge_lists }),
    }),
    merge_all: defineFunction({
      doc: 'Merges a list of mappings, each over those before it.',
      inline: true,
      pure: true,
      params: { lst: param.list('The mappings.'), ...merging },
      run: ({ lst, strategy, merge_lists }) =>
        lst.reduce<Dict>((merged, next) => {
          if (!isDict(next)) throw new ArgumentError('slsutil.merge_all needs a list of mappings');
          return mergeByStrategy(merged, next, strategy, { mergeLists: merge_lists });
        }, new Dict()),
    }),
    serialize: defineFunction({
      doc: 'Writes a value in a format.',
      pure: true,
      params: {
        serializer,
        obj: param.value('The value.'),
        options: param.keywords("The format's own options, such as `default_flow_style` or `indent`."),
      },
      run: async (args) => (await serializerNamed(args.serializer)).serialize(args.obj, args.options),
    }),
    deserialize: defineFunction({
      doc: 'Reads a value from text in a format.',
      pure: true,
      params: {
        serializer,
        stream_or_string: bytesParam('The text.'),
        options: param.keywords("The format's own options, such as `allow_no_value`."),
      },
      run: async (args) =>
        withDatesAsText((await serializerNamed(args.serializer)).deserialize(args.stream_or_string, args.options)),
    }),
    boolstr: defineFunction({
      doc: 'Gives one of two texts, by whether a value is true.',
      inline: true,
      pure: true,
      params: {
        value: param.value('The value.'),
        true: param.value('What a true value gives.').default('true'),
        false: param.value('What a false value gives.').default('false'),
      },
      run: (args) => (truthy(args.value) ? args.true : args.false),
    }),
  },
};
