import type { Value } from '@brine/value';
import { type Awaitable, after } from '../awaitable.ts';
import { Markup } from '../python/markup.ts';
import type { Statement } from '../syntax/ast.ts';
import { Output } from './output.ts';
import type { Render } from './render.ts';
import type { Scope } from './scope.ts';

/** How a run of statements ended, if not by reaching the last. */
export type Jump = 'break' | 'continue' | undefined;

/** Runs statements. The statements that hold others are handed this, since it in turn runs them. */
export type Execute = (statements: Statement[], scope: Scope, output: Output) => Awaitable<Jump>;

/** What `write` writes, as a value. */
export function capture(
  render: Render,
  autoescape: boolean,
  write: (output: Output) => Awaitable<unknown>,
): Awaitable<Value> {
  const output = new Output(render.map);
  return after(write(output), () => capturedValue(render, autoescape, output));
}

export function capturedValue(render: Render, autoescape: boolean, output: Output): Value {
  render.captured = output;
  render.tracer?.captured(output);
  return autoescape ? new Markup(output.text()) : output.text();
}
