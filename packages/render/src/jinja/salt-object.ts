import { define, isUndefined, TemplateFunction, TemplateObject, toData, Undefined } from '@brine/jinja';
import { type Context, UnknownFunctionError } from '@brine/sdk';
import { Dict, isDict, isList, isTuple, str, tuple, type Value } from '@brine/value';
import { noteOutside } from '../outside.ts';

/**
 * Turns a template's own kinds of value into plain data. Lists and dicts keep their identity, since functions such as
 * `defaults.merge` change them in place. An undefined value stays: it is an error only if the function uses it.
 */
function asArgument(value: Value, seen = new Set<Value>()): Value {
  if (typeof value !== 'object' || value === null || seen.has(value)) return value;
  if (value instanceof TemplateObject) return value.toData && !isUndefined(value) ? toData(value) : value;
  if (isTuple(value)) return tuple(value.map((item) => asArgument(item, seen)));
  seen.add(value);
  if (isDict(value)) for (const [key, item] of value) value.set(key, asArgument(item, seen));
  if (isList(value)) for (const [index, item] of value.entries()) value[index] = asArgument(item, seen);
  return value;
}

/** Calls an execution function for a template, where its failure status is not the job's. */
export async function callFromTemplate(context: Context, name: string, args: Value[], kwargs: Dict): Promise<Value> {
  if (!(await context.functions.resolve(name, context)).pure) noteOutside(context, name);
  const caller = context.derive({ inTemplate: true, job: { ...context.job } });
  const keywords = new Dict(Array.from(kwargs, ([key, value]) => [key, asArgument(value)]));
  return caller.call(
    name,
    args.map((value) => asArgument(value)),
    keywords,
  );
}

/** A function that is missing is undefined, so that a template can test for it, and says why when it is used. */
async function functionNamed(context: Context, name: string): Promise<Value> {
  try {
    await context.functions.resolve(name, context);
  } catch (error) {
    if (!(error instanceof UnknownFunctionError)) throw error;
    return new Undefined(!context.options.allow_undefined, () => error.message);
  }
  return new TemplateFunction(name, (args, kwargs) => callFromTemplate(context, name, args, kwargs));
}

/** The `pillar` of `salt.pillar.get`. */
class SaltModule extends TemplateObject {
  readonly typeName = 'module';
  readonly #find: (name: string) => Promise<Value>;

  constructor(find: (name: string) => Promise<Value>) {
    super();
    this.#find = find;
  }

  override attribute(name: string): Promise<Value> {
    return this.#find(name);
  }
}

/** The `salt` variable. */
export class SaltObject extends TemplateObject {
  readonly typeName = 'salt';
  readonly #context: Context;

  constructor(context: Context) {
    super();
    this.#context = context;
  }

  override item(key: Value): Promise<Value> | Value {
    return this.attribute(str(key));
  }

  override attribute(name: string): Promise<Value> | Value {
    const context = this.#context;
    if (name === 'keys') return new TemplateFunction(name, () => this.iterate());
    if (name === 'get') {
      const get = async (key: Value, fallback: Value = null): Promise<Value> =>
        (await this.contains(key)) ? this.item(key) : fallback;
      return new TemplateFunction(name, define('key, default?', get));
    }
    if (name.includes('.')) return functionNamed(context, name);
    const module = new SaltModule((member) => functionNamed(context, `${name}.${member}`));
    if (context.functions.moduleNames().includes(name)) return module;
    return context.functions.module(name).then((found) => (found ? module : functionNamed(context, name)));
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
