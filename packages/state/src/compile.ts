import type { Context } from '@brine/sdk';
import { type Dict, str } from '@brine/value';
import { type Chunk, chunksOf } from './chunks.ts';
import { buildGraph, type Graph, type Step } from './graph.ts';
import { orderSteps } from './order.ts';
import { rewriteTree } from './rewrite.ts';
import type { Tree } from './tree.ts';

export interface Compiled extends Graph {
  /** The steps and their predictions, in the order in which they run. */
  ordered: Step[];
}

/** Of the modules whose states watch others, those that have no reaction to changes. */
async function unreactiveModules(context: Context, chunks: Chunk[]): Promise<Set<string>> {
  const watching = chunks.filter(({ low }) => low.has('watch') || low.has('watch_any'));
  const modules = new Set(watching.map(({ module }) => module));
  for (const module of modules) {
    const functions = Object.values((await context.states.module(module))?.functions ?? {});
    if (functions.some((state) => state.onWatch)) modules.delete(module);
  }
  return modules;
}

export const disabledRequisites = ({ options }: Context): Set<string> =>
  new Set([options.disabled_requisites ?? []].flat().map(str));

/** The steps of a tree, which is used up. */
export async function compile(context: Context, tree: Tree, { rewrite = true } = {}): Promise<Compiled> {
  const disabled = disabledRequisites(context);
  if (rewrite) rewriteTree(tree, { disabled, log: context.log });
  const chunks = chunksOf(tree);
  const unreactive = await unreactiveModules(context, chunks);
  const graph = buildGraph(chunks, { includes: tree.includes, mutual: tree.mutual, disabled, unreactive });
  return { ...graph, ordered: orderSteps(graph.steps) };
}

/** Salt's low data, which is sorted by `order` and not by requisites. */
export function showChunks({ steps }: Graph): Dict[] {
  return steps.map((step) => step.chunk.low);
}
