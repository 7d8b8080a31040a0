import type { Value } from '@brine/value';
import { type Awaitable, after, repeatWhile } from '../awaitable.ts';
import { escaped, Markup } from '../python/markup.ts';
import { toText } from '../python/text.ts';
import type { Capture, If, Statement } from '../syntax/ast.ts';
import { assign } from './assign.ts';
import { writeBlock } from './blocks.ts';
import type { Jump } from './capture.ts';
import { apply, callWithCaller, evaluate, evaluateAll, isTrue } from './evaluate.ts';
import { runLoop } from './loop.ts';
import { Macro } from './macro.ts';
import { Output } from './output.ts';
import type { Scope } from './scope.ts';
import { proceed } from './steps.ts';
import { extend, importTemplate, include } from './templates.ts';

type Print = Statement & { kind: 'print' };

const carryOn = (): Jump => undefined;

export function execute(statements: Statement[], scope: Scope, output: Output): Awaitable<Jump> {
  for (let index = 0; index < statements.length; index++) {
    const jump = step(statements[index] as Statement, scope, output);
    if (jump instanceof Promise) return finish(jump, statements.slice(index + 1), scope, output);
    if (jump) return jump;
  }
  return undefined;
}

async function finish(pending: Promise<Jump>, rest: Statement[], scope: Scope, output: Output): Promise<Jump> {
  let jump = await pending;
  for (let index = 0; !jump && index < rest.length; index++) {
    const result = step(rest[index] as Statement, scope, output);
    jump = result instanceof Promise ? await result : result;
  }
  return jump;
}

function step(node: Statement, scope: Scope, output: Output): Awaitable<Jump> {
  scope.render.at = node.at;
  if (node.kind === 'if') return runIf(node, 0, scope, output);
  if (node.kind === 'set') {
    scope.render.tracer?.begin(node.value);
    return proceed(evaluate(node.value, scope), node, scope, store);
  }
  if (node.kind !== 'text' && node.kind !== 'print') return runTag(node, scope, output);
  if (scope.isLayout && scope.unit.extending) return undefined;
  if (node.kind === 'text') {
    output.write(node.text, scope.template, node);
    return undefined;
  }
  scope.render.tracer?.begin(node.value);
  const value = evaluate(node.value, scope);
  return value instanceof Promise ? printLater(value, node, scope, output) : print(value, node, scope, output);
}

function print(value: Value, node: Print, scope: Scope, output: Output): Jump {
  scope.render.at = node.value.at;
  return write(scope.autoescape ? escaped(value) : toText(value), node, scope, output, value);
}

async function printLater(value: Promise<Value>, node: Print, scope: Scope, output: Output): Promise<Jump> {
  return print(await value, node, scope, output);
}

function store(value: Value, { target }: Statement & { kind: 'set' }, scope: Scope): Jump {
  scope.render.tracer?.assigned(target, value);
  assign(target, value, scope);
  return undefined;
}

function write(text: string, node: Statement, { render, template }: Scope, output: Output, value: Value = text): Jump {
  const origin = render.captured?.text() === text ? render.captured : node;
  output.write(text, template, origin, render.tracer?.outlineOf(value, text));
  render.captured = undefined;
  return undefined;
}

/** Apart from `step`, since a function that may make a closure allocates at every call. */
function runTag(
  node: Exclude<Statement, { kind: 'text' | 'print' | 'if' | 'set' }>,
  scope: Scope,
  output: Output,
): Awaitable<Jump> {
  switch (node.kind) {
    case 'for':
      return proceed(evaluate(node.items, scope), node.items, scope, (items) =>
        runLoop(node, items, scope, output, execute),
      );

    case 'do':
      return after(evaluate(node.value, scope), carryOn);
    case 'import':
    case 'from':
      return after(importTemplate(node, scope, execute), carryOn);
    case 'include':
      return after(include(node, scope, output, execute), carryOn);
    case 'macro':
      scope.set(node.macro.name, new Macro(node.macro, scope, execute));
      return undefined;
    case 'callBlock':
      return after(callWithCaller(node.call, new Macro(node.caller, scope, execute), scope), (value) =>
        write(toText(value), node, scope, output),
      );
    case 'capture':
      return runCapture(node, scope, output);
    case 'with':
      return after(evaluateAll(node.values, scope), (values) => {
        const inner = scope.inner(node.body);
        for (const [index, target] of node.targets.entries()) assign(target, values[index] as Value, inner);
        return execute(node.body.statements, inner, output);
      });
    case 'autoescape':
      return after(isTrue(node.enabled, scope), (enabled) => {
        const inner = scope.inner(node.body);
        inner.autoescape = enabled;
        return execute(node.body.statements, inner, output);
      });
    case 'block':
      return after(writeBlock(node, scope, output, execute), carryOn);
    case 'extends':
      return after(extend(node, scope), carryOn);
    case 'break':
    case 'continue':
      return node.kind;
  }
}

function runIf(node: If, first: number, scope: Scope, output: Output): Awaitable<Jump> {
  for (let index = first; index < node.branches.length; index++) {
    const { test, statements } = node.branches[index] as If['branches'][number];
    const passed = isTrue(test, scope);
    if (passed instanceof Promise) return finishIf(passed, node, index, scope, output);
    if (passed) return execute(statements, scope, output);
  }
  return execute(node.otherwise, scope, output);
}

async function finishIf(
  passed: Promise<boolean>,
  node: If,
  index: number,
  scope: Scope,
  output: Output,
): Promise<Jump> {
  const { statements } = node.branches[index] as If['branches'][number];
  return (await passed) ? execute(statements, scope, output) : runIf(node, index + 1, scope, output);
}

function runCapture(node: Capture, scope: Scope, output: Output): Awaitable<Jump> {
  const inner = scope.inner(node.body);
  if (node.target) inner.isLayout = false;
  const captured = new Output(scope.render.map);
  return after(execute(node.body.statements, inner, captured), (jump) => {
    if (jump) return jump;
    scope.render.captured = captured;
    scope.render.tracer?.captured(captured);
    let value: Value = scope.autoescape ? new Markup(captured.text()) : captured.text();
    const filters = node.filters.values();
    const keep = (filtered: Value): boolean => {
      value = filtered;
      return true;
    };
    const filtering = repeatWhile(() => {
      const filter = filters.next().value;
      return filter !== undefined && after(apply(value, filter, inner), keep);
    });
    return after(filtering, () => {
      if (!node.target) return write(toText(value), node, scope, output);
      scope.render.tracer?.assigned(node.target, value);
      assign(node.target, scope.autoescape && typeof value === 'string' ? new Markup(value) : value, scope);
      return undefined;
    });
  });
}
