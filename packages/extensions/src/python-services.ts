import { type Context, ExecutionError, type FunctionCall, UnknownFunctionError } from '@brine/sdk';
import { callDirectly, runningState } from '@brine/state';
import { type Dict, dict, isDict, messageOf, type Value } from '@brine/value';

/** `builtIn` is for `salt.modules`, which an extension imports to wrap the very function that it replaces. */
type Table = 'modules' | 'builtIn' | 'states' | 'runners';

const registryOf = (table: Value | undefined, context: Context): Context['functions' | 'states'] =>
  table === 'states' ? context.states : context.functions;

function matches([kind, target = null, id, grains, pillar]: Value[], context: Context): Promise<Value> {
  const subject = context.derive({ ...(isDict(grains) && { grains }), ...(isDict(pillar) && { pillar }) });
  const takesId = kind === 'compound' || kind === 'glob' || kind === 'list' || kind === 'pcre';
  return subject.call(`match.${kind}`, [target], takesId && id ? { minion_id: id } : {});
}

async function callRunner({ agent, saltenv }: Context, call: FunctionCall): Promise<Value> {
  if (!agent.onMaster) throw new ExecutionError(`The runner ${call.fun} can be called on a master only`);
  const record = await agent.onMaster('run', { client: 'runner', call, saltenv });
  const value = record.get('return') ?? null;
  // A runner that threw gives its message in the place of a result.
  if (record.get('success') === false && typeof value === 'string') throw new ExecutionError(value);
  return value;
}

/** What Python's `__salt__`, `__pillar__` and the like ask of the job. */
export class PythonServices {
  /** Where Python keeps each function that is its own. It calls those directly, so any object can be passed. */
  readonly origins = new WeakMap<object, Value>();
  #sentPillar: Dict | undefined;

  async answer(method: string, args: Value[], context: Context): Promise<Value> {
    switch (method) {
      case 'opts':
      case 'grains':
        return context[method];
      case 'pillar':
        return this.#pillar(context);
      case 'low':
        return runningState(context)?.low ?? dict();
      case 'names':
        return args[0] === 'runners'
          ? []
          : context.call(args[0] === 'states' ? 'sys.list_state_functions' : 'sys.list_functions');
      case 'hasModule':
        return context.functions.moduleNames().includes(String(args[0]));
      case 'match':
        return matches(args, context);
      case 'find':
        return this.#find(args[0] as Table, String(args[1]), context);
      default:
        return this.#call(args as [Table, string, Value[], Dict, boolean], context);
    }
  }

  /** None if Python has it already: a pillar can be large, and a template can call Python thousands of times. */
  async #pillar(context: Context): Promise<Value> {
    const pillar = await context.pillar();
    if (pillar === this.#sentPillar) return null;
    this.#sentPillar = pillar;
    return pillar;
  }

  /** Its place in Python, True if it is to be called here, or the reason why there is no such function. */
  async #find(table: Table, name: string, context: Context): Promise<Value> {
    if (table === 'runners') {
      const [module = '', member = ''] = name.split('.');
      const own = (await context.extensions.module('runners', module, context))?.functions[member];
      return (own && this.origins.get(own)) ?? true;
    }
    // An engine's calls are jobs, also those of the tree's Python.
    const isDirect = !context.agent.runAsJob;
    try {
      const seeker = table === 'builtIn' ? context.derive({ builtInOnly: true }) : context;
      const member = await registryOf(table, context).resolve(name, seeker);
      return (isDirect && this.origins.get(member)) || true;
    } catch (error) {
      if (error instanceof UnknownFunctionError) return messageOf(error);
      throw error;
    }
  }

  async #call(
    [table, name, args, keywords, test]: [Table, string, Value[], Dict, boolean],
    caller: Context,
  ): Promise<Value> {
    if (table === 'runners') return callRunner(caller, { fun: name, args, kwargs: keywords });
    if (table === 'modules' && caller.agent.runAsJob)
      return caller.agent.runAsJob({ fun: name, args, kwargs: keywords });
    // Python code makes a dry run of a part of its work by setting `__opts__['test']`.
    const opts = test ? caller.opts.copy().set('test', true) : caller.opts;
    const context = caller.derive({
      opts,
      job: { ...caller.job },
      inTemplate: table !== 'states',
      builtInOnly: table === 'builtIn',
    });
    if (table !== 'states') return context.call(name, args, keywords);
    const { result, changes, comment, warnings } = await callDirectly(context, name, args, keywords);
    const id = keywords.get('name') ?? args[0] ?? null;
    return dict({ name: id, result, changes, comment, warnings: warnings.length > 0 ? warnings : undefined });
  }
}
