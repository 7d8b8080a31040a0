import { define, isUndefined, TemplateFunction, TemplateObject, toData, Undefined } from '@brine/jinja';
import { type Context, type ExecutionFunction, UnknownFunctionError } from '@brine/sdk';
import { Dict, isDict, isList, isTuple, str, tuple, type Value } from '@brine/value';
import { noteOutside } from '../outside.ts';

/**
 * Turns a template's own kinds of value into plain data. Lists and dicts keep their identity, since functions such as
 * `defaults.merge` change them in place. An undefined value stays: it is an error only if the function uses it.
 */
function asArgument(value: Value, known?: Set<Value>): Value {
  if (typeof value !== 'object' || value === null || known?.has(value)) return value;
  const seen = known ?? new Set();
  if (value instanceof TemplateObject) return value.toData && !isUndefined(value) ? toData(value) : value;
  if (isTuple(value)) return tuple(value.map((item) => asArgument(item, seen)));
  seen.add(value);
  if (isDict(value)) for (const [key, item] of value) value.set(key, asArgument(item, seen));
  if (isList(value)) for (const [index, item] of value.entries()) value[index] = asArgument(item, seen);
  return value;
}

/** Calls an execution function for a template, where its failure status is not the job's. */
export async function callFromTemplate(context: Context, name: string, args: Value[], kwargs: Dict): Promise<Value> {
  return callerOf(context, name, await context.functions.resolve(name, context))(args, kwargs);
}

function callerOf(
  context: Context,
  name: string,
  { pure }: ExecutionFunction,
): (args: Value[], kwargs: Dict) => Promise<Value> {
  return (args, kwargs) => {
    if (!pure) noteOutside(context, name);
    const caller = context.derive({ inTemplate: true, job: { ...context.job } });
    const keywords = new Dict();
    for (const [key, value] of kwargs) keywords.set(key, asArgument(value));
    return caller.call(
      name,
      args.map((value) => asArgument(value)),
      keywords,
    );
  };
}

/** A function that is missing is undefined, so that a template can test for it, and says why when it is used. */
async function functionNamed(context: Context, name: string): Promise<Value> {
  try {
    return new TemplateFunction(name, callerOf(context, name, await context.functions.resolve(name, context)));
  } catch (error) {
    if (!(error instanceof UnknownFunctionError)) throw error;
    return new Undefined(!context.options.allow_undefined, () => error.message);
  }
}

/** The `pillar` of `salt.pillar.get`. */
class SaltModule extends TemplateObject {
  readonly typeName = 'module';
  readonly #find: (name: string) => Promise<Value> | Value;

  constructor(find: (name: string) => Promise<Value> | Value) {
    super();
    this.#find = find;
  }

  override attribute(name: string): Promise<Value> | Value {
    return this.#find(name);
  }
}

/** The `salt` variable. */
export class SaltObject extends TemplateObject {
  readonly typeName = 'salt';
  readonly #context: Context;
  /** The modules and functions that were found. One that was missing may yet come with a sync. */
  readonly #found = new Map<string, Value>();

  constructor(context: Context) {
    super();
    this.#context = context;
  }

  override item(key: Value): Promise<Value> | Value {
    return this.attribute(str(key));
  }

  override attribute(name: string): Promise<Value> | Value {
    if (name === 'keys') return new TemplateFunction(name, () => this.iterate());
    if (name === 'get') {
      const get = async (key: Value, fallback: Value = null): Promise<Value> =>
        (await this.contains(key)) ? this.item(key) : fallback;
      return new TemplateFunction(name, define('key, default?', get));
    }
    return this.#found.get(name) ?? this.#find(name);
  }

  async #find(name: string): Promise<Value> {
    const { functions } = this.#context;
    const isModule = !name.includes('.') && (functions.moduleNames().includes(name) || (await functions.module(name)));
    const found = isModule
      ? new SaltModule((member) => this.attribute(`${name}.${member}`))
      : await functionNamed(this.#context, name);
    if (!isUndefined(found)) this.#found.set(name, found);
    return found;
  }

  override contains(value: Value): Promise<boolean> {
    return this.#context.functions.has(str(value), this.#context);
  }

  override async iterate(): Promise<Value[]> {
    const names: string[] = [];
    for (const name of this.#context.functions.moduleNames()) {
      const module = await this.#context.functions.module(name);
      if (!module || module.unavailable?.(this.#context)) continue;
      names.push(...Object.keys(module.functions).map((member) => `${name}.${member}`));
    }
    return names;
  }
}
