import { bindArguments, type Context, type StateFunction } from '@brine/sdk';
import { BrineError, Dict, str, type Value } from '@brine/value';
import { ownArguments, readUmask } from './arguments.ts';
import { type Chunk, chunksOf } from './chunks.ts';
import { disabledRequisites } from './compile.ts';
import { CompileError } from './errors.ts';
import { buildGraph } from './graph.ts';
import { orderSteps } from './order.ts';
import { rewriteTree } from './rewrite.ts';
import type { Tree } from './tree.ts';

/** Compiles a tree for its problems: where a run stops at the first stage that has any, this goes on. */
export function inspectTree(context: Context, tree: Tree): { chunks: Chunk[]; problems: string[] } {
  const problems: string[] = [];
  const report = (found: string[]): void => void problems.push(...found);
  const disabled = disabledRequisites(context);
  let chunks: Chunk[] = [];
  try {
    rewriteTree(tree, { disabled, log: context.log }, report);
    chunks = chunksOf(tree, report);
    orderSteps(buildGraph(chunks, { includes: tree.includes, mutual: tree.mutual, disabled }, report).steps, report);
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    report(error.problems);
  }
  return { chunks, problems };
}

export interface ArgumentProblem {
  argument: string;
  message: string;
  /** The function does not declare it, and may take it all the same. */
  undeclared?: boolean;
}

const holdsSlot = (value: Value): boolean => str(value).includes('__slot__:');

/** Binds each argument as a run does, and gives all that is wrong. `args` is there if the function could be called. */
export function inspectArguments(
  { module, fun, low }: Chunk,
  state: StateFunction,
): { problems: ArgumentProblem[]; args: Record<string, unknown> | undefined } {
  const { params } = state;
  const owner = `${module}.${fun}`;
  const problems: ArgumentProblem[] = [];
  function attempt<T>(argument: string, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      problems.push({ argument, message: error.message });
      return undefined;
    }
  }

  attempt('umask', () => readUmask(low.get('umask')));
  const keywords = new Dict();
  for (const [key, value] of low) {
    const own = attempt(str(key), () => ownArguments(owner, state, new Dict([[key, value]])));
    for (const message of own?.warnings ?? []) problems.push({ argument: str(key), message, undeclared: true });
    if (own?.keywords.has(key)) keywords.set(key, value);
  }
  for (const [name, declared] of Object.entries(params)) {
    const spelling = declared.shape.aliases?.find((alias) => keywords.has(alias)) ?? name;
    if (holdsSlot(keywords.get(spelling) ?? null)) continue;
    attempt(spelling, () => bindArguments(owner, { [name]: declared }, [], keywords));
  }
  const canBind = problems.every(({ undeclared }) => undeclared) && ![...keywords.values()].some(holdsSlot);
  return { problems, args: canBind ? bindArguments(owner, params, [], keywords).args : undefined };
}
