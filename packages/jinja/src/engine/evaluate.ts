import { Dict, isDict, truthy, tuple, typeName, type Value, ValueError } from '@brine/value';
import { type Awaitable, after } from '../awaitable.ts';
import { checkTextSize } from '../limits.ts';
import { getAttribute, getItem, orUndefined } from '../python/access.ts';
import { asText, callValue } from '../python/callable.ts';
import { holds } from '../python/comparison.ts';
import { getSlice } from '../python/items.ts';
import { asKey, toList } from '../python/iterate.ts';
import { escaped, Markup } from '../python/markup.ts';
import { TemplateObject } from '../python/object.ts';
import { negate, operate, unaryPlus } from '../python/operators.ts';
import { toText } from '../python/text.ts';
import { defined, Undefined } from '../python/undefined.ts';
import type { Application, Arguments, Call, Compared, Expression } from '../syntax/ast.ts';
import type { Scope } from './scope.ts';
import { proceed, proceedWith } from './steps.ts';

type Of<Kind> = Expression & { kind: Kind };

/** A callable whose work is done by the template itself, so that its time counts against the limit. */
export abstract class TemplateCode extends TemplateObject {}

export function evaluate(node: Expression, scope: Scope): Awaitable<Value> {
  switch (node.kind) {
    case 'constant':
      return node.value;
    case 'name':
      return scope.lookUp(node.name);
    case 'attribute':
      return proceed(evaluate(node.object, scope), node, scope, readAttribute);
    case 'call':
      return proceed(evaluate(node.callee, scope), node, scope, call);
    case 'apply':
      return proceed(evaluate(node.operand, scope), node.application, scope, apply);
    case 'item':
      return proceed(evaluate(node.object, scope), node, scope, evaluateKey);
    case 'compare':
      return proceed(evaluate(node.first, scope), node.comparison, scope, evaluateCompared);
    case 'concat':
      return proceed(evaluateAll(node.items, scope), node, scope, concatenate);
    case 'list':
      return evaluateAll(node.items, scope);
    case 'dict':
      return proceed(evaluateAll(node.items, scope), node, scope, pairUp);
    case 'and':
    case 'or':
      return proceed(evaluate(node.left, scope), node, scope, shortCircuit);
    case 'not':
      return proceed(evaluate(node.operand, scope), node.operand, scope, isFalse);
    case 'binary':
      return proceed(evaluate(node.left, scope), node, scope, evaluateRight);
    case 'conditional':
      return proceed(isTrue(node.test, scope), node, scope, choose);
    case 'tuple':
      return after(evaluateAll(node.items, scope), tuple);
    case 'slice':
      return proceed(evaluateAll(node.items, scope), node, scope, slice);
    case 'negative':
      return proceed(evaluate(node.operand, scope), node, scope, negate);
    case 'positive':
      return proceed(evaluate(node.operand, scope), node, scope, unaryPlus);
  }
}

export function evaluateAll(items: Expression[], scope: Scope): Awaitable<Value[]> {
  const values = new Array<Value>(items.length);
  for (let index = 0; index < items.length; index++) {
    const value = evaluate(items[index] as Expression, scope);
    if (value instanceof Promise) return evaluateRest(values.slice(0, index), value, items.slice(index + 1), scope);
    values[index] = value;
  }
  return values;
}

async function evaluateRest(
  done: Value[],
  pending: Promise<Value>,
  rest: Expression[],
  scope: Scope,
): Promise<Value[]> {
  done.push(await pending);
  for (const item of rest) {
    const value = evaluate(item, scope);
    done.push(value instanceof Promise ? await value : value);
  }
  return done;
}

export function isTrue(test: Expression, scope: Scope): Awaitable<boolean> {
  return proceed(evaluate(test, scope), test, scope, truthy);
}

function isFalse(value: Value): boolean {
  return !truthy(value);
}

function readAttribute(object: Value, { name }: Of<'attribute'>, scope: Scope): Awaitable<Value> {
  return orUndefined(getAttribute(object, name), object, name, scope);
}

function evaluateKey(object: Value, node: Of<'item'>, scope: Scope): Awaitable<Value> {
  return proceedWith(object, evaluate(node.key, scope), node, scope, readItem);
}

function readItem(object: Value, key: Value, _: unknown, scope: Scope): Awaitable<Value> {
  return orUndefined(getItem(object, key), object, key, scope);
}

function slice([object = null, ...bounds]: Value[]): Value {
  return getSlice(object, bounds);
}

function evaluateRight(left: Value, node: Of<'binary'>, scope: Scope): Awaitable<Value> {
  return proceedWith(left, evaluate(node.right, scope), node, scope, calculate);
}

function calculate(left: Value, right: Value, node: Of<'binary'>): Value {
  return operate(node.operator, left, right);
}

function shortCircuit(left: Value, node: Of<'and' | 'or'>, scope: Scope): Awaitable<Value> {
  scope.render.at = node.left.at;
  return truthy(left) === (node.kind === 'and') ? evaluate(node.right, scope) : left;
}

function choose(passed: boolean, node: Of<'conditional'>, scope: Scope): Awaitable<Value> {
  const branch = passed ? node.chosen : node.otherwise;
  return branch ? evaluate(branch, scope) : new Undefined(false, () => "an inline 'if' was false and has no 'else'");
}

function pairUp(items: Value[]): Dict {
  const result = new Dict();
  for (let at = 0; at < items.length; at += 2) result.set(asKey(items[at] as Value), items[at + 1] as Value);
  return result;
}

function evaluateCompared(left: Value, node: Compared, scope: Scope): Awaitable<Value> {
  return proceedWith(left, evaluate(node.operand, scope), node, scope, compare);
}

function compare(left: Value, right: Value, { operator, next }: Compared, scope: Scope): Awaitable<Value> {
  const result = holds(operator, left, right);
  return next ? after(result, (held) => held && evaluateCompared(right, next, scope)) : result;
}

/** Adds with `+`, which does not copy, so that growing a string in a loop takes linear time. */
function concatenate(values: Value[], { items }: { items: Expression[] }, scope: Scope): Value {
  const isMarkup = scope.autoescape && values.some((value) => value instanceof Markup);
  let text = '';
  for (let index = 0; index < values.length; index++) {
    scope.render.at = (items[index] as Expression).at;
    text += (isMarkup ? escaped : toText)(values[index] as Value);
    checkTextSize(text.length);
  }
  return isMarkup ? new Markup(text) : text;
}

/** All renders share one, so nothing may get into it. */
class NoKeywords extends Dict {
  override set(): never {
    throw new TypeError('the keywords of a filter or test cannot be changed');
  }
}

/** Making an empty Dict takes as long as the rest of a simple call. */
const NO_KEYWORDS = new NoKeywords();

/** Takes the keyword arguments out of `values`, which then holds the positional ones. */
function takeKeywords(values: Value[], { names, spread, spreadKeywords }: Arguments): Dict {
  if (names.length === 0 && !spread && !spreadKeywords) return NO_KEYWORDS;
  const more = spreadKeywords ? (values.pop() as Value) : NO_KEYWORDS;
  if (!isDict(more)) throw new ValueError(`'**' needs a dict, not a value of type '${typeName(defined(more))}'`);
  const rest = spread ? toList(values.pop() as Value) : [];
  const kwargs = new Dict();
  const named = values.splice(values.length - names.length);
  for (let index = 0; index < names.length; index++) kwargs.set(names[index] as string, named[index] as Value);
  for (const [key, value] of more) {
    if (kwargs.has(asText(key))) throw new ValueError(`got multiple values for argument '${key}'`);
    kwargs.set(key, value);
  }
  for (const value of rest) values.push(value);
  return kwargs;
}

export function apply(operand: Value, node: Application, scope: Scope): Awaitable<Value> {
  return proceedWith(operand, evaluateAll(node.args.values, scope), node, scope, applyTo);
}

function applyTo(operand: Value, values: Value[], node: Application, scope: Scope): Awaitable<Value> {
  const kwargs = takeKeywords(values, node.args);
  const { tracer } = scope.render;
  if (tracer && node.kind === 'filter') {
    return tracer.filter(node.name, operand, values, kwargs, filterOf(node.name, values, kwargs, scope));
  }
  return scope.apply(node.kind, node.name, values.length === 0 ? [operand] : [operand, ...values], kwargs);
}

function filterOf(name: string, values: Value[], kwargs: Dict, scope: Scope): (operand: Value) => Awaitable<Value> {
  return (operand) => scope.apply('filter', name, [operand, ...values], kwargs);
}

function call(callee: Value, node: Call, scope: Scope): Awaitable<Value> {
  return proceedWith(callee, evaluateAll(node.args.values, scope), node, scope, invoke);
}

function invoke(callee: Value, values: Value[], node: Call, scope: Scope, caller?: Value): Awaitable<Value> {
  let kwargs = takeKeywords(values, node.args);
  const isShareable = caller === undefined && callee instanceof TemplateCode;
  if (kwargs === NO_KEYWORDS && !isShareable) kwargs = new Dict();
  if (caller !== undefined) kwargs.set('caller', caller);
  const result = callValue(callee, values, kwargs, scope);
  return callee instanceof TemplateCode ? result : scope.render.fromHost(result);
}

export function callWithCaller(node: Call, caller: Value, scope: Scope): Awaitable<Value> {
  return proceed(evaluateAll([node.callee, ...node.args.values], scope), node, scope, ([callee = null, ...values]) =>
    invoke(callee, values, node, scope, caller),
  );
}
