import { renderData } from '@brine/render';
import {
  ArgumentError,
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { dict, traverse, type Value } from '@brine/value';

const path = param.text('Its path on the file server.');

/** `statement` reads the file at `path` into `loaded`. */
async function load(context: Context, statement: string, file: string): Promise<Value> {
  const text = `{% ${statement} %}{{ {'loaded': loaded} | tojson }}`;
  const source = { text, path: '<jinja>', saltenv: context.saltenv, pipeline: 'jinja|json' };
  return traverse((await renderData(context, { ...source, variables: dict({ path: file }) })).data, 'loaded') ?? null;
}

function importer(format: string): ExecutionFunction {
  return defineFunction({
    doc: `What \`import_${format}\` gives for a file.`,
    params: { path },
    run: (args, context) => load(context, `import_${format} path as loaded`, args.path),
  });
}

export const jinjaFunctions: ExecutionModule = {
  doc: "Shows what a formula's map files give on this minion.",
  onDevice: true,
  functions: {
    load_map: defineFunction({
      doc: 'A variable that a template sets, such as the settings in a `map.jinja`.',
      params: { path, value: param.text('The variable.') },
      run(args, context) {
        if (!/^[a-z_]\w*$/i.test(args.value)) throw new ArgumentError(`'${args.value}' is not the name of a variable`);
        return load(context, `from path import ${args.value} as loaded with context`, args.path);
      },
    }),
    import_yaml: importer('yaml'),
    import_json: importer('json'),
  },
};
