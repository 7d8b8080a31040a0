import { Dict, didYouMean, str, tuple, type Value, ValueError } from '@brine/value';
import { type Awaitable, after } from '../awaitable.ts';
import type { CallContext } from '../python/object.ts';
import type { MacroDefinition } from '../syntax/ast.ts';
import { capturedValue, type Execute } from './capture.ts';
import { evaluate, TemplateCode } from './evaluate.ts';
import { Output } from './output.ts';
import type { Render } from './render.ts';
import type { Scope } from './scope.ts';

async function leaveLater(
  pending: Promise<unknown>,
  render: Render,
  autoescape: boolean,
  output: Output,
): Promise<Value> {
  await pending;
  render.leave();
  return capturedValue(render, autoescape, output);
}

export class Macro extends TemplateCode {
  readonly typeName = 'Macro';
  readonly #definition: MacroDefinition;
  readonly #closure: Scope;
  readonly #execute: Execute;
  readonly #action: string;
  /** What each parameter holds if it got no argument and has no default. */
  readonly #missing: Value[];

  constructor(definition: MacroDefinition, closure: Scope, execute: Execute) {
    super();
    this.#definition = definition;
    this.#closure = closure;
    this.#execute = execute;
    this.#action = `macro '${definition.name}' called`;
    this.#missing = definition.parameters.map((parameter) =>
      closure.undefined(() => `the parameter '${parameter}' of macro '${definition.name}' was not provided`),
    );
  }

  override repr(): string {
    return `<Macro '${this.#definition.name}'>`;
  }

  override attribute(name: string): Value | undefined {
    const definition = this.#definition;
    return new Map<string, Value>([
      ['name', definition.name],
      ['arguments', tuple([...definition.parameters])],
      ['catch_kwargs', definition.takesKwargs],
      ['catch_varargs', definition.takesVarargs],
      ['caller', definition.takesCaller],
    ]).get(name);
  }

  override call(args: Value[], kwargs: Dict, context: CallContext): Awaitable<Value> {
    const scope = this.#closure.inner(this.#definition.body);
    const { render } = scope;
    scope.isLayout = false;
    const omitted = this.#bind(scope, args, kwargs);
    const output = new Output(render.map);
    const turn = render.enter(this.#action, scope.template);
    const pending = turn ? this.#runLater(turn, omitted, scope, output) : this.#run(omitted, scope, output);
    if (pending instanceof Promise) return leaveLater(pending, render, context.autoescape, output);
    render.leave();
    return capturedValue(render, context.autoescape, output);
  }

  /** `omitted` holds the indices of the parameters whose defaults are still to be worked out. */
  #run(omitted: number[], scope: Scope, output: Output): Awaitable<unknown> {
    for (let index = omitted.shift(); index !== undefined; index = omitted.shift()) {
      const pending = this.#applyDefault(scope, index);
      if (pending instanceof Promise) return this.#runLater(pending, omitted, scope, output);
    }
    return this.#execute(this.#definition.body.statements, scope, output);
  }

  async #runLater(pending: Promise<void>, omitted: number[], scope: Scope, output: Output): Promise<unknown> {
    await pending;
    return this.#run(omitted, scope, output);
  }

  /** Gives the indices of the parameters that got no argument. */
  #bind(scope: Scope, args: Value[], kwargs: Dict): number[] {
    const { parameters, takesCaller, takesKwargs, takesVarargs } = this.#definition;
    const omitted: number[] = [];
    let taken = 0;
    for (let index = 0; index < parameters.length; index++) {
      const parameter = parameters[index] as string;
      const value = index < args.length ? args[index] : kwargs.get(parameter);
      if (value === undefined) omitted.push(index);
      else if (index >= args.length) taken++;
      scope.set(parameter, value === undefined ? (this.#missing[index] as Value) : value);
    }
    const isPlain = !takesCaller && !takesKwargs && !takesVarargs;
    if (!isPlain || taken < kwargs.size || args.length > parameters.length) this.#bindRest(scope, args, kwargs);
    return omitted;
  }

  /** What is left when each parameter has its argument. */
  #bindRest(scope: Scope, args: Value[], kwargs: Dict): void {
    const { name, parameters, takesCaller, takesKwargs, takesVarargs } = this.#definition;
    const rest = new Dict(kwargs);
    for (const parameter of parameters.slice(args.length)) rest.delete(parameter);
    if (takesCaller) {
      scope.set('caller', rest.get('caller') ?? scope.undefined(() => `macro '${name}' has no caller`));
      rest.delete('caller');
    }
    if (takesKwargs) scope.set('kwargs', rest);
    else for (const key of rest.keys()) this.#refuseKeyword(str(key));
    if (takesVarargs) scope.set('varargs', tuple(args.slice(parameters.length)));
    else if (args.length > parameters.length) {
      throw new ValueError(`macro '${name}' takes not more than ${parameters.length} argument(s)`);
    }
  }

  #refuseKeyword(key: string): never {
    const { name, parameters } = this.#definition;
    if (parameters.includes(key)) throw new ValueError(`macro '${name}' got multiple values for argument '${key}'`);
    throw new ValueError(`macro '${name}' takes no keyword argument '${key}'.${didYouMean(key, parameters)}`);
  }

  #applyDefault(scope: Scope, index: number): Awaitable<void> {
    const { parameters, defaults } = this.#definition;
    const fallback = defaults[index - parameters.length + defaults.length];
    return fallback && after(evaluate(fallback, scope), (value) => scope.set(parameters[index] as string, value));
  }
}
