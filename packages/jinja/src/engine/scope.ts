import { type Dict, didYouMean, type Value, ValueError } from '@brine/value';
import type { Awaitable } from '../awaitable.ts';
import type { TemplateLocation } from '../errors.ts';
import type { CallContext } from '../python/object.ts';
import { Undefined } from '../python/undefined.ts';
import type { Block, Body } from '../syntax/ast.ts';
import type { Render, Template } from './render.ts';
import { Variables } from './variables.ts';

/** Maps of variables, innermost first. */
export interface Layer {
  readonly values: ReadonlyMap<Value, Value>;
  readonly outer: Layer | undefined;
}

export interface BlockDefinition {
  block: Block;
  template: Template;
}

/** One evaluation of a template, together with those that it extends. */
export interface Unit {
  readonly render: Render;
  /** What was assigned at the top level. */
  readonly assigned: Map<string, Value>;
  readonly exported: Set<string>;
  /** `assigned`, and then what the template was given. */
  readonly context: Layer;
  /** For each name, the most derived first. */
  readonly blocks: Map<string, BlockDefinition[]>;
  /** Set by `extends`, until control passes to that template. */
  extending: { template: Template; at: number } | undefined;
}

/** The variables of one body of statements. */
export class Scope implements CallContext {
  readonly unit: Unit;
  readonly render: Render;
  readonly template: Template;
  readonly context: Layer;
  autoescape: boolean;
  /** The top level of a template, whose assignments are seen by blocks and importers. */
  isTop = false;
  /** Whether text is dropped once the template has extended another. */
  isLayout = false;
  readonly #parent: Scope | undefined;
  readonly #variables = new Variables();

  constructor(unit: Unit, template: Template, context: Layer, parent?: Scope) {
    this.unit = unit;
    this.render = unit.render;
    this.template = template;
    this.context = context;
    this.#parent = parent;
    this.autoescape = parent?.autoescape ?? unit.render.settings.autoescape;
  }

  inner(body?: Body): Scope {
    const scope = new Scope(this.unit, this.template, this.context, this);
    scope.isLayout = this.isLayout;
    if (body) scope.hide(body);
    return scope;
  }

  hide({ hidden }: Body): void {
    for (let index = 0; index < hidden.length; index++) this.#variables.set(hidden[index] as string, undefined);
  }

  set(name: string, value: Value, exported = true): void {
    this.#variables.set(name, value);
    if (!this.isTop) return;
    this.unit.assigned.set(name, value);
    if (exported && !name.startsWith('_')) this.unit.exported.add(name);
    else this.unit.exported.delete(name);
  }

  find(name: string): Value | undefined {
    for (let scope: Scope | undefined = this; scope; scope = scope.#parent) {
      const variable = scope.#variables.find(name);
      if (variable) return variable.value;
    }
    for (let layer: Layer | undefined = this.context; layer; layer = layer.outer) {
      const value = layer.values.get(name);
      if (value !== undefined) return value;
    }
    return undefined;
  }

  lookUp(name: string): Value {
    const value = this.find(name);
    return value === undefined ? this.#missing(name) : value;
  }

  #missing(name: string): Value {
    return this.undefined(() => `'${name}' is undefined.${didYouMean(name, this.#visibleNames())}`);
  }

  /** Everything that is visible, as it is now, for a template or block that is given the context. */
  snapshot(): Layer {
    const values = new Map<Value, Value>();
    for (let scope: Scope | undefined = this; scope; scope = scope.#parent) {
      for (const { name, value } of scope.#variables.all()) {
        if (value !== undefined && !values.has(name)) values.set(name, value);
      }
    }
    return { values, outer: this.context };
  }

  *#visibleNames(): Iterable<string> {
    for (let layer: Layer | undefined = this.snapshot(); layer; layer = layer.outer) {
      for (const name of layer.values.keys()) if (typeof name === 'string') yield name;
    }
  }

  get host(): unknown {
    return this.render.options.host;
  }

  get templateName(): string {
    return this.template.name;
  }

  get newline(): string {
    return this.render.settings.newline;
  }

  variables(): Dict {
    return this.render.variables();
  }

  undefined(describe: () => string): Value {
    return new Undefined(this.render.settings.strict, describe);
  }

  locate(text: string, offset: number): TemplateLocation | undefined {
    const { captured } = this.render;
    return captured?.text() === text ? captured.locate(offset) : undefined;
  }

  has(kind: 'filter' | 'test', name: string): boolean {
    return this.render.settings[kind].has(name);
  }

  apply(kind: 'filter' | 'test', name: string, args: Value[], kwargs: Dict): Awaitable<Value> {
    const callable = this.render.settings[kind].get(name);
    if (!callable) throw new ValueError(this.render.describeUnknown(kind, name));
    this.render.checkClock();
    return this.render.fromHost(callable(args, kwargs, this));
  }
}
