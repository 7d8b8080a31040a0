import {
  type Args,
  ArgumentError,
  bindArguments,
  type Context,
  defineState,
  type ExecutionFunction,
  type Outcome,
  type Plan,
  param,
  pending,
  type StateFunction,
  type StateModule,
  settled,
  traitsOf,
} from '@brine/sdk';
import { BrineError, Dict, dict, isDict, str, type Value } from '@brine/value';

const params = {
  name: param.text('In the older syntax, the function to call.'),
  returner: param.text('A returner that also gets the result of each function.').optional().unlessEmpty(),
  kwargs: param.keywords(
    'Each `module.function` with a list of its arguments; add `:suffix` to call one twice. In the older syntax, ' +
      'the arguments of the function, with `m_` before `name`, `names`, `fun`, `state` and `saltenv`.',
  ),
};

interface Invocation {
  /** The key of its result among the changes. */
  key: string;
  fun: string;
  positional: Value[];
  keywords: Dict;
}

/** A call from a state is like one from a template: `cmd.run` uses no shell unless asked. */
function invoke(context: Context, { fun, positional, keywords }: Invocation): Promise<Value> {
  return context.derive({ inTemplate: true }).call(fun, positional, keywords);
}

function holdsFailure(returned: Value): boolean {
  if (!isDict(returned)) return false;
  if (returned.get('result') === false || (returned.get('retcode') ?? 0) !== 0) return true;
  return [...returned.values()].some(holdsFailure);
}

const reportsFailure = (returned: Value): boolean => returned === false || holdsFailure(returned);

/** Gives a warning if the returner did not take the result. The function has run, so that does not fail the state. */
async function sendToReturner(context: Context, name: string, call: Invocation, returned: Value): Promise<string[]> {
  const { deliver } = await import('../returners/deliver.ts');
  const { id, job } = context;
  const success = !reportsFailure(returned);
  const result = dict({ id, jid: job.jid, fun: call.fun, fun_args: call.positional, return: returned, success });
  try {
    await deliver(context, { name, result });
    return [];
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    return [`The returner '${name}' did not get the result: ${error.message}`];
  }
}

/** `state.apply` and its kin report failure through the job alone when nothing could run. */
const failedToCompile = (context: Context, { fun }: Invocation): boolean =>
  traitsOf(fun).compilesStates === true && context.job.retcode !== 0;

function modernCall(key: string, given: Value): Invocation {
  const items = [given ?? []].flat();
  return {
    key,
    fun: key.replace(/:.*/s, ''),
    positional: items.filter((item) => !isDict(item)),
    keywords: new Dict(items.flatMap((item) => (isDict(item) ? [...item] : []))),
  };
}

async function runModern(context: Context, calls: Invocation[], returner?: string): Promise<Outcome> {
  const warnings: string[] = [];
  const changes = new Dict();
  const failures: string[] = [];
  const successes: string[] = [];
  for (const call of calls) {
    context.job.retcode = 0;
    try {
      const returned = await invoke(context, call);
      if (returner) warnings.push(...(await sendToReturner(context, returner, call, returned)));
      const said = isDict(returned) ? returned.get('comment') : returned;
      if (reportsFailure(returned) || failedToCompile(context, call)) {
        failures.push(`'${call.key}' failed: ${str(said ?? returned)}`);
      } else {
        successes.push(`${call.key}: ${str(said === undefined ? 'Success' : said)}`);
        changes.set(call.key, returned);
      }
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      failures.push(`'${call.key}' failed: ${error.message}`);
      // What comes next may well depend on it.
      break;
    }
  }
  return { result: failures.length === 0, comment: [...failures, ...successes].join(', '), changes, warnings };
}

/** The older syntax gives every argument by name: `*args` as a list, and `**kwargs` as a mapping. */
function legacyCall(fun: string, definition: ExecutionFunction, given: Dict): Invocation {
  const keywords = new Dict();
  for (const [key, value] of given) keywords.set(str(key).replace(/^m_(?=(names?|fun|state|saltenv)$)/, ''), value);
  const take = (name: string): Value | undefined => {
    const value = keywords.get(name);
    keywords.delete(name);
    return value;
  };
  const declared = Object.entries(definition.params);
  if (definition.params.kwargs?.shape.role !== 'named' && isDict(keywords.get('kwargs'))) {
    for (const [key, value] of take('kwargs') as Dict) keywords.set(key, value);
  }
  const restAt = declared.findIndex(([name, { shape }]) => shape.role === 'rest' && keywords.has(name));
  const positional = declared.slice(0, restAt + 1).flatMap(([name], at) => {
    const value = take(name) ?? null;
    return at === restAt ? [value].flat() : [value];
  });
  return { key: 'ret', fun, positional, keywords };
}

async function planLegacy(context: Context, fun: string, given: Dict, returner?: string): Promise<Plan> {
  const definition = await context.functions.resolve(fun, context);
  const call = legacyCall(fun, definition, given);
  const { unknown: warnings } = bindArguments(fun, definition.params, call.positional, call.keywords);
  if (warnings.length > 0) {
    const known = Object.entries(definition.params).flatMap(([name, { shape }]) => [name, ...(shape.aliases ?? [])]);
    call.keywords = new Dict([...call.keywords].filter(([key]) => known.includes(str(key))));
  }
  const plan = pending(`Module function ${fun} is set to execute`, {}, async () => {
    const returned = await invoke(context, call);
    const result = !reportsFailure(returned) && !failedToCompile(context, call);
    const unsent = returner ? await sendToReturner(context, returner, call, returned) : [];
    return { result, comment: `Module function ${fun} executed`, changes: { ret: returned }, warnings: unsent };
  });
  return { ...plan, warnings };
}

async function plan({ name, returner, kwargs }: Args<typeof params>, context: Context): Promise<Plan> {
  const keys = Array.from(kwargs.keys(), str);
  const calls = keys.filter((key) => key.includes('.')).map((key) => modernCall(key, kwargs.get(key) ?? null));
  if (calls.length === 0 || (calls.length < keys.length && (await context.functions.has(name, context)))) {
    if (name.includes('.')) return planLegacy(context, name, kwargs, returner);
    throw new ArgumentError("No function provided: give '- module.function:', or the function's name as name");
  }
  for (const { fun } of calls) await context.functions.resolve(fun, context);
  const prediction = `Function${calls.length > 1 ? 's' : ''} ${calls.map(({ fun }) => fun).join(', ')} to be executed.`;
  const warnings = keys
    .filter((key) => !key.includes('.'))
    .map((key) => `'${key}' is not a function, and has no effect.`);
  return { ...pending(prediction, {}, () => runModern(context, calls, returner)), warnings, name: keys };
}

const wait: StateFunction = defineState({
  doc: 'As `module.run`, but only when a watched state changes.',
  params,
  plan: () => settled(''),
  onWatch: plan,
});

export const moduleStates: StateModule = {
  doc: 'Call execution functions from a state.',
  onDevice: true,
  functions: {
    run: defineState({ doc: 'Call execution functions. Both of the syntaxes work.', params, plan, onWatch: plan }),
    wait,
    watch: wait,
  },
};
