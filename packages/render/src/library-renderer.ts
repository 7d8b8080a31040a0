import { type Context, callMember } from '@brine/sdk';
import { BrineError, type Dict, type Value } from '@brine/value';
import { RenderError } from './errors.ts';

export interface LibraryRequest {
  data: Value;
  path: string;
  saltenv: string;
  sls: string;
  /** What follows the renderer's name in the `#!` line. */
  argline: string;
  variables: Dict;
}

/** Runs a renderer of Salt's library. `undefined` if that has none of this name. */
export async function renderThroughLibrary(
  context: Context,
  name: string,
  { data, path, saltenv, sls, argline, variables }: LibraryRequest,
): Promise<Value | undefined> {
  const module = await context.extensions.library('renderers', name, context);
  try {
    const args = [data, saltenv, sls, argline, path, variables];
    return module && (await callMember(module, 'render', args, context.derive({ saltenv })));
  } catch (cause) {
    throw cause instanceof BrineError ? new RenderError(`${path}: ${cause.message}`, { cause }) : cause;
  }
}
