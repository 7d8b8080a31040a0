// The `stateconf` renderer: IDs that start with a dot belong to their SLS, and `stateconf.set` gives template variables.
import { Dict, deepCopy, dict, isDict, str, type Value } from '@brine/value';
import { RenderError } from './errors.ts';

const END_OF_SETTINGS = /#\s*-+\s*end of state config\s*-+/;
const REQUISITE = /^(require|watch|use|listen|onchanges|onfail|prereq)(_in|_any|_all)?$/;
const NOT_A_STATE = /^(include|exclude|extend)$|^__/;

interface Source {
  path: string;
  sls: string;
  /** What follows `stateconf` in the `#!` line. */
  words: string;
  /** The file's text, or with `-p` the states that another renderer made of it. */
  input: Value;
  render(text: string, pipeline: string, variables: Dict): Promise<Value>;
}

interface State {
  id: string;
  module: string;
  args: Value[];
}

/** Gives each state a list of arguments, which may then be changed in place. */
function statesIn(high: Value | undefined): State[] {
  if (!isDict(high)) return [];
  return [...high].flatMap(([key, declared]) => {
    const body = typeof declared === 'string' ? new Dict([[declared, []]]) : declared;
    if (NOT_A_STATE.test(str(key)) || !isDict(body)) return [];
    high.set(key, body);
    return [...body].flatMap(([name, given]) => {
      if (str(name).startsWith('__')) return [];
      const args = given === null ? [] : [given].flat();
      body.set(name, args);
      return { id: str(key), module: str(name).replace(/\..*/, ''), args };
    });
  });
}

const argumentsOf = ({ args }: State): [Value, Value][] => args.filter(isDict).flatMap((arg) => [...arg]);
const reference = ({ module, id }: State): Dict => new Dict([[module, id]]);

/** Each leading dot climbs one level from `base`. */
function climb(relative: string, base: string[], path: string): string[] {
  const rest = relative.replace(/^\.+/, '');
  const levels = relative.length - rest.length;
  if (levels > base.length) throw new RenderError(`${path}: '${relative}' leads above the top of the tree`);
  return [...base.slice(0, -levels), rest];
}

/** `.id` is of this SLS, and `.other::id` of the one beside it. */
function absoluteId(id: Value, { sls, path }: Source): Value {
  if (typeof id !== 'string' || !id.startsWith('.')) return id;
  if (id.includes('::')) return climb(id, sls.split('.'), path).join('.');
  return climb(id, [...sls.split('.'), ''], path)
    .join('.')
    .replace(/\.(?=[^.]*$)/, '::');
}

function withAbsoluteIds(high: Dict, source: Source, isExtension = false): Dict {
  for (const state of statesIn(high)) {
    const given = argumentsOf(state);
    for (const [name, targets] of given) {
      if (!REQUISITE.test(str(name)) || !Array.isArray(targets)) continue;
      for (const [at, target] of targets.entries()) {
        if (!isDict(target)) targets[at] = absoluteId(target, source);
        else for (const [module, id] of target) if (module !== 'sls') target.set(module, absoluteId(id, source));
      }
    }
    const isNameless = state.module !== 'stateconf' && !given.some(([name]) => name === 'name');
    if (state.id.startsWith('.') && isNameless && !isExtension) state.args.unshift(dict({ name: state.id.slice(1) }));
  }
  // As in Salt, the states that are renamed come after the others.
  const renamed = Dict.ordered([...high].filter(([id]) => absoluteId(id, source) === id));
  for (const [id, body] of high) {
    const absolute = absoluteId(id, source);
    if (absolute !== id && renamed.has(absolute))
      throw new RenderError(`${source.path}: the ID '${str(absolute)}' is there twice`);
    renamed.set(absolute, id === 'extend' && isDict(body) ? withAbsoluteIds(body, source, true) : body);
  }
  return renamed;
}

function addState(high: Dict, id: string, args: Dict, { path }: Source): void {
  if (high.has(id)) throw new RenderError(`${path}: the ID '${id}' is the stateconf renderer's own`);
  high.set(id, dict({ 'stateconf.set': [args] }));
}

function requireInOrder(states: State[]): void {
  for (const [at, state] of states.entries()) {
    const previous = states[at - 1];
    if (!previous) continue;
    const required = argumentsOf(state).find(([name]) => name === 'require')?.[1];
    if (Array.isArray(required)) required.unshift(reference(previous));
    else state.args.push(dict({ require: [reference(previous)] }));
  }
}

async function renderStates(source: Source, pipeline: string): Promise<Value> {
  const { input: text, sls } = source;
  if (typeof text !== 'string') throw new RenderError(`${source.path}: the stateconf renderer needs text, or -p`);
  const variables = dict({ sls_dir: sls.includes('.') ? sls.split('.').slice(0, -1).join('/') : sls || '.' });
  const end = END_OF_SETTINGS.exec(text);
  const settings = end && (await source.render(text.slice(0, end.index), pipeline, variables));
  for (const state of statesIn(deepCopy(settings))) {
    if (state.module === 'stateconf') variables.set(state.id.replace(/^\./, ''), new Dict(argumentsOf(state)));
  }
  return source.render(text, pipeline, variables);
}

export async function renderStateconf(source: Source): Promise<Value> {
  const [, flags = '', data = 'yaml', template = 'jinja'] =
    /^((?:-[Gosp]+\s*)*)(?:(\w+)(?:\s+-\S+)*\s+\.\s+(\w+).*)?$/.exec(source.words) ?? [null, null];
  if (flags === null) throw new RenderError(`${source.path}: write #!stateconf [-Gosp] [yaml . jinja]`);
  const high = deepCopy(flags.includes('p') ? source.input : await renderStates(source, `${template}|${data}`));
  if (!isDict(high)) return high;
  for (const excluded of [high.get('exclude') ?? []].flat().filter(isDict)) {
    const name = excluded.get('sls');
    if (typeof name === 'string' && name.startsWith('.'))
      excluded.set('sls', climb(name, source.sls.split('.'), source.path).join('.'));
  }
  const states = statesIn(high);
  if (flags.includes('o')) requireInOrder(states);
  if (flags.includes('s')) addState(high, '.start', dict({ require_in: states.slice(0, 1).map(reference) }), source);
  if (!flags.includes('G')) addState(high, '.goal', dict({ require: statesIn(high).map(reference) }), source);
  return withAbsoluteIds(high, source);
}
