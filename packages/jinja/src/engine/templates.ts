import { didYouMean, type Value, ValueError } from '@brine/value';
import { type Awaitable, after, repeatWhile } from '../awaitable.ts';
import { TemplateNotFoundError } from '../errors.ts';
import { asText } from '../python/callable.ts';
import { TemplateObject } from '../python/object.ts';
import { isUndefined } from '../python/undefined.ts';
import type { Extends, FromImport, Import, Include } from '../syntax/ast.ts';
import { addBlocks, TemplateReference } from './blocks.ts';
import type { Execute } from './capture.ts';
import { apply, evaluate } from './evaluate.ts';
import { Output } from './output.ts';
import type { Render, Template } from './render.ts';
import { type Layer, Scope, type Unit } from './scope.ts';
import { proceed } from './steps.ts';

/** An imported template: what it exports, and its output as its text. */
class Module extends TemplateObject {
  readonly typeName = 'TemplateModule';
  readonly name: string;
  readonly output: Output;
  readonly #unit: Unit;

  constructor(name: string, unit: Unit, output: Output) {
    super();
    this.name = name;
    this.output = output;
    this.#unit = unit;
  }

  override repr(): string {
    return `<TemplateModule '${this.name}'>`;
  }

  override str(): string {
    return this.output.text();
  }

  override attribute(name: string): Value | undefined {
    return this.#unit.exported.has(name) ? this.#unit.assigned.get(name) : undefined;
  }

  override names(): Iterable<string> {
    return this.#unit.exported;
  }
}

/** What a template sees when it is given no context. */
export function globalLayer({ options, settings }: Render): Layer {
  return { values: new Map(options.globals), outer: { values: settings.functions, outer: undefined } };
}

function runLayout(unit: Unit, template: Template, output: Output, execute: Execute): Awaitable<Unit> {
  const scope = new Scope(unit, template, unit.context);
  scope.hide(template.program.body);
  if (template.program.blocks.size > 0) scope.set('self', new TemplateReference(unit, unit.context, execute));
  scope.isTop = true;
  scope.isLayout = true;
  return after(execute(template.program.body.statements, scope, output), () => {
    const { extending, render } = unit;
    if (!extending) return unit;
    unit.extending = undefined;
    render.at = extending.at;
    return render.within('extended', extending.template, () => runLayout(unit, extending.template, output, execute));
  });
}

export function runTemplate(
  render: Render,
  template: Template,
  given: Layer,
  output: Output,
  execute: Execute,
): Awaitable<Unit> {
  const assigned = new Map<string, Value>();
  const context = { values: assigned, outer: given };
  const unit: Unit = { render, assigned, context, exported: new Set(), blocks: new Map(), extending: undefined };
  addBlocks(unit, template);
  return runLayout(unit, template, output, execute);
}

/** Loads the first of the named templates that exists. Gives the names that were tried if none does. */
function findTemplate(
  node: Include | Import | FromImport | Extends,
  scope: Scope,
  action: string,
): Awaitable<Template | string[]> {
  return proceed(evaluate(node.template, scope), node.template, scope, (value) => {
    const choices =
      node.kind === 'include' && Array.isArray(value) ? value.filter((item) => !isUndefined(item)) : [value];
    const names = choices.map((choice) => scope.render.resolveName(asText(choice), scope.templateName));
    let found: Template | undefined;
    let index = 0;
    const keep = (template: Template | undefined): boolean => {
      found = template;
      return !found;
    };
    return after(
      repeatWhile(() => index < names.length && after(scope.render.load(names[index++] as string, action), keep)),
      () => found ?? names,
    );
  });
}

function existing(found: Template | string[]): Template {
  if (!Array.isArray(found)) return found;
  throw new TemplateNotFoundError(`template not found: ${found.join(', ') || '(an empty list of names)'}`);
}

function evaluateModule(
  template: Template,
  withContext: boolean,
  action: string,
  scope: Scope,
  execute: Execute,
): Awaitable<Module> {
  const { render } = scope;
  const known = withContext ? undefined : render.modules.get(template);
  if (known instanceof Module) return known;
  const output = new Output(render.map);
  const given = withContext ? scope.snapshot() : globalLayer(render);
  return after(
    render.within(action, template, () => runTemplate(render, template, given, output, execute)),
    (unit) => {
      const module = new Module(template.name, unit, output);
      if (!withContext) render.modules.set(template, module);
      return module;
    },
  );
}

export function include(node: Include, scope: Scope, output: Output, execute: Execute): Awaitable<unknown> {
  const { render } = scope;
  return after<Template | string[], unknown>(findTemplate(node, scope, 'included'), (found) => {
    if (Array.isArray(found) && node.ignoreMissing) return undefined;
    const template = existing(found);
    if (node.withContext) {
      return render.within('included', template, () =>
        runTemplate(render, template, scope.snapshot(), output, execute),
      );
    }
    return after(evaluateModule(template, false, 'included', scope, execute), (module) =>
      output.write(module.str(), template, module.output, module.output.outline()),
    );
  });
}

function bindImport(node: Import | FromImport, module: Module, scope: Scope): Awaitable<void> {
  if (node.kind === 'import') {
    if (!node.filter) return scope.set(node.name, module, false);
    scope.render.captured = module.output;
    scope.render.tracer?.captured(module.output);
    return after(apply(module.str(), node.filter, scope), (value) => scope.set(node.name, value));
  }
  for (const [name, alias] of node.names) {
    const value = module.attribute(name);
    const describe = (): string =>
      `the template '${module.name}' does not export '${name}'.${didYouMean(name, module.names())}`;
    scope.set(alias, value === undefined ? scope.undefined(describe) : value, false);
  }
}

export function importTemplate(node: Import | FromImport, scope: Scope, execute: Execute): Awaitable<void> {
  const module = after(findTemplate(node, scope, 'imported'), (found) =>
    evaluateModule(existing(found), node.withContext, 'imported', scope, execute),
  );
  return after(module, (evaluated) => bindImport(node, evaluated, scope));
}

export function extend(node: Extends, scope: Scope): Awaitable<void> {
  const { unit } = scope;
  if (unit.extending) throw new ValueError('a template can extend only one other');
  return after(findTemplate(node, scope, 'extended'), (found) => {
    unit.extending = { template: existing(found), at: node.at };
    addBlocks(unit, unit.extending.template);
  });
}
