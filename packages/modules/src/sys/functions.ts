import {
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  type Params,
  param,
  type Registry,
} from '@brine/sdk';
import { Dict, dict, type Plain, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';

interface Declared {
  doc: string;
  params: Params;
}
type Choose = (context: Context) => Registry<Declared>;

const patterns = param.rest('Names of modules or functions, or globs. Default: all.');

/** The functions that can run here, in order, of those that the patterns name. */
async function matching(context: Context, registry: Registry<Declared>, given: Value[]): Promise<[string, Declared][]> {
  const globs = (given.length > 0 ? given.map(str) : ['*']).map((text) =>
    text.includes('.') ? text.replace(/\.$/, '.*') : `${text}.*`,
  );
  const found: [string, Declared][] = [];
  // A module of Salt's library is loaded only if it is asked for by name.
  const named = globs.flatMap((glob) => /^\w+(?=\.)/.exec(glob) ?? []);
  for (const name of new Set([...registry.moduleNames(), ...named])) {
    const module = globs.some((glob) => matchesGlob(name, glob.split('.')[0] ?? ''))
      ? await registry.module(name)
      : undefined;
    if (!module || module.unavailable?.(context)) continue;
    for (const [member, declared] of Object.entries(module.functions)) {
      if (globs.some((glob) => matchesGlob(`${name}.${member}`, glob))) found.push([`${name}.${member}`, declared]);
    }
  }
  return found.sort(([a], [b]) => (a < b ? -1 : 1));
}

function argspec({ params }: Declared): Dict {
  const all = Object.entries(params);
  const named = all.filter(([, { shape }]) => shape.role !== 'rest' && shape.role !== 'keywords');
  const defaults = named.flatMap(([, { shape }]) => (shape.fallback ? [(shape.fallback.value ?? null) as Plain] : []));
  const has = (role: string): true | null => all.some(([, { shape }]) => shape.role === role) || null;
  return dict({
    args: named.map(([name]) => name),
    defaults: defaults.length > 0 ? defaults : null,
    varargs: has('rest'),
    kwargs: has('keywords'),
  });
}

type Show = (found: [string, Declared][]) => Plain | Promise<Plain>;

function reader(doc: string, choose: Choose, show: Show): ExecutionFunction {
  return defineFunction({
    doc,
    params: { patterns, module: param.text('One more such name or glob.').optional().unlessEmpty() },
    lenient: true,
    run: async (args, context) =>
      show(await matching(context, choose(context), args.module ? [...args.patterns, args.module] : args.patterns)),
  });
}

function lister(doc: string, load: () => Promise<string[]>): ExecutionFunction {
  return defineFunction({
    doc,
    params: { patterns: param.rest('Names or globs. Default: all.') },
    async run({ patterns: given }) {
      const globs = given.length > 0 ? given.map(str) : ['*'];
      return (await load()).filter((name) => globs.some((glob) => matchesGlob(name, glob))).sort();
    },
  });
}

const returners = async (): Promise<string[]> => Object.keys((await import('../returners/deliver.ts')).RETURNERS);
const functions: Choose = (context) => context.functions;
const states: Choose = (context) => context.states;
const docs =
  (kind: 'functionDoc' | 'stateDoc'): Show =>
  async (found) => {
    const write = (await import('./docs.ts'))[kind];
    return new Dict(found.map(([name, declared]) => [name, write(name, declared)]));
  };
const argspecs = (found: [string, Declared][]): Dict =>
  new Dict(found.map(([name, declared]) => [name, argspec(declared)]));
const names = (found: [string, Declared][]): string[] => found.map(([name]) => name);
const modules = (found: [string, Declared][]): string[] => [
  ...new Set(found.map(([name]) => name.replace(/\..*/, ''))),
];

export const sysFunctions: ExecutionModule = {
  doc: 'What this minion can run.',
  onDevice: true,
  functions: {
    doc: reader('The documentation of execution functions.', functions, docs('functionDoc')),
    argspec: reader('The arguments of execution functions.', functions, argspecs),
    list_functions: reader('The names of execution functions.', functions, names),
    list_modules: reader('The names of execution modules.', functions, modules),
    state_doc: reader('The documentation of state functions.', states, docs('stateDoc')),
    state_argspec: reader('The arguments of state functions.', states, argspecs),
    list_state_functions: reader('The names of state functions.', states, names),
    list_state_modules: reader('The names of state modules.', states, modules),
    list_renderers: lister("The names of Brine's own renderers.", async () =>
      (await import('@brine/render')).ownRenderers(),
    ),
    list_returners: lister("The names of Brine's own returners.", returners),
    reload_modules: defineFunction({
      doc: 'Does nothing: whether a module can run is decided at each call.',
      params: {},
      inline: true,
      run: () => true,
    }),
  },
};
