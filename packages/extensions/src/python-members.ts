import {
  type Context,
  ExecutionError,
  type ExecutionFunction,
  type ExtensionKind,
  type LibraryKind,
  type Outcome,
  type Param,
  type Params,
  type Plan,
  param,
  pending,
  type StateFunction,
} from '@brine/sdk';
import { runningState } from '@brine/state';
import { Dict, deepCopy, isDict, str, truthy, type Value } from '@brine/value';
import type { ExtensionFile } from './folders.ts';
import type { Loaded } from './job.ts';
import { updateInPlace } from './python-codec.ts';
import type { PythonJob } from './python-job.ts';

type Role = 'positional' | 'named' | 'keyword' | 'rest' | 'keywords';
/** `fallback` is None for a required parameter, and empty for a default that only Python can hold. */
type Parameter = [name: string, role: Role, fallback: [Value] | [] | null];
type Signature = [name: string, doc: string, parameters: Parameter[], outputter: string | null, declared: Dict];
type Invoke = (name: string, args: Value[], keywords: Dict, context: Context) => Promise<Value>;
type Bound = Record<string, unknown>;

function paramOf([, role, fallback]: Parameter): Param<unknown> {
  if (role === 'rest' || role === 'keywords') return param[role]('');
  const required = param.value('');
  if (!fallback) return required;
  return fallback.length > 0 ? required.default(fallback[0] ?? null) : required.optional();
}

/** `declared` is the function's entry in the module's `__declarations__`. */
function paramsOf(parameters: Parameter[], declared: Dict): Params {
  const secret = [declared.get('secret_arguments') ?? []].flat();
  return Object.fromEntries(
    parameters.map((parameter) => [
      parameter[0],
      secret.includes(parameter[0]) ? paramOf(parameter).secret() : paramOf(parameter),
    ]),
  );
}

/** Undoes the binding, for Python to bind again. */
function unbind(parameters: Parameter[], bound: Bound): [args: Value[], keywords: Dict] {
  const hasRest = parameters.some(([name, role]) => role === 'rest' && truthy(bound[name] as Value));
  const args: Value[] = [];
  const keywords = new Dict();
  for (const [name, role] of parameters) {
    const value = bound[name] as Value | undefined;
    if (value === undefined) continue;
    if (role === 'rest') args.push(...(value as Value[]));
    else if (role === 'keywords') for (const [key, item] of value as Dict) keywords.set(key, item);
    else if (role === 'positional' || (role === 'named' && hasRest)) args.push(value);
    else keywords.set(name, value);
  }
  return [args, keywords];
}

function functionOf([name, doc, parameters, outputter, declared]: Signature, invoke: Invoke): ExecutionFunction {
  return {
    doc,
    params: paramsOf(parameters, declared),
    pure: truthy(declared.get('pure')),
    returnsSecret: truthy(declared.get('returns_secret')),
    returnsPrivate: truthy(declared.get('returns_private')),
    ...(outputter && { outputter }),
    run: (bound, context) => invoke(name, ...unbind(parameters, bound), context),
  };
}

function readResult(
  returned: Value,
  owner: string,
): Omit<Outcome, 'result'> & { changes: Dict; result: boolean | null } {
  const fields = isDict(returned) ? returned : new Dict();
  const changes = fields.get('changes');
  if (!isDict(changes) || !fields.has('result') || !fields.has('comment')) {
    throw new ExecutionError(`${owner} must return a dict with 'result', 'comment' and, as a dict, 'changes'`);
  }
  const texts = (key: string): string[] => [fields.get(key) ?? []].flat().map(str);
  const result = fields.get('result') === null ? null : truthy(fields.get('result'));
  return { result, changes, comment: texts('comment').join('\n'), warnings: texts('warnings') };
}

/** A Python state has no plan apart from its action: it is told of a dry run, and trusted to change nothing. */
async function planOf(
  owner: string,
  bound: Bound,
  context: Context,
  run: (context: Context) => Promise<Value>,
): Promise<Plan> {
  const apply = async (): Promise<Outcome> => {
    const { result, ...outcome } = readResult(await run(context), owner);
    return { ...outcome, result: result ?? true };
  };
  if (!truthy(context.opts.get('test')) && bound.test !== true) return pending('', {}, apply);
  const dry = context.derive({ opts: context.opts.copy().set('test', true) });
  const { result, ...found } = readResult(await run(dry), owner);
  return result === null ? { ...found, kind: 'pending', apply } : { ...found, kind: result ? 'settled' : 'failed' };
}

function stateOf(
  [name, doc, parameters, , declared]: Signature,
  label: string,
  reacts: boolean,
  invoke: Invoke,
): StateFunction {
  // Arguments that are meant for `mod_watch` have to get as far as that.
  const collects = reacts && !parameters.some(([, role]) => role === 'keywords');
  const all: Parameter[] = collects ? [...parameters, ['**', 'keywords', null]] : parameters;
  const state: StateFunction = {
    doc,
    params: paramsOf(all, declared),
    plan: (bound, context) =>
      planOf(`${name} in ${label}`, bound, context, (own) => invoke(name, ...unbind(parameters, bound), own)),
  };
  if (!reacts) return state;
  state.onWatch = (bound, context) =>
    planOf(`mod_watch in ${label}`, bound, context, (own) =>
      invoke('mod_watch', [], unbind(all, bound)[1].set('sfun', name), own),
    );
  return state;
}

/** Calls a module's `mod_init` before each of its states, until that gives True. */
function initialising(invoke: Invoke): Invoke {
  let isDone = false;
  return async (member, args, keywords, context) => {
    const low = runningState(context)?.low;
    if (low && !isDone) isDone = (await invoke('mod_init', [deepCopy(low)], new Dict(), context)) === true;
    return invoke(member, args, keywords, context);
  };
}

export async function loadPythonModule(
  python: PythonJob,
  kind: ExtensionKind | LibraryKind,
  { path, label, stem, stamp, wanted }: ExtensionFile,
  loader: Context,
): Promise<Loaded> {
  const file = `${path} ${stamp}`;
  const answer = await python.ask('load', label, { kind, path, stem, file, wanted: wanted ?? null }, loader);
  if (typeof answer === 'string') return { obstacle: answer };
  const [name, doc, signatures] = answer as [string, string, Signature[]];

  const invoke: Invoke = async (member, args, keywords, context) => {
    const reply = await python.ask('call', label, { kind, file, member, args, keywords }, context);
    const [value, retcode, changed] = reply as [Value, number, [Value[], Dict] | null];
    // Templates rely on a function changing the lists and mappings that they pass to it.
    for (const [at, item] of changed?.[0].entries() ?? []) updateInPlace(args[at], item);
    for (const [key, item] of changed?.[1] ?? []) updateInPlace(keywords.get(key), item);
    if (retcode) context.job.retcode = retcode;
    return value;
  };
  const reacts = signatures.some(([member]) => member === 'mod_watch');
  const invokeState = signatures.some(([member]) => member === 'mod_init') ? initialising(invoke) : invoke;
  const members = signatures.map((signature) => {
    const member = kind === 'states' ? stateOf(signature, label, reacts, invokeState) : functionOf(signature, invoke);
    python.services.origins.set(member, [file, signature[0]]);
    return [signature[0], member];
  });
  return { name, module: { doc, functions: Object.fromEntries(members) } };
}
