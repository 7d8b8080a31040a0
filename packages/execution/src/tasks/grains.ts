import { Roots } from '@brine/files';
import { type LogSink, nextJid } from '@brine/runtime';
import type { WorkerPool } from '@brine/runtime/workers';
import { bindArguments, type Context, ExecutionError } from '@brine/sdk';
import { type Dict, deepCopy, dict, isDict, mergeInto, messageOf, toValue, truthy } from '@brine/value';
import type { Catalog } from '../catalog.ts';
import { createContext } from '../context.ts';
import { detachedAgent } from '../detached-agent.ts';
import { ownMembers } from './own-members.ts';
import { runTaskIn, type TaskMain, type TaskServices, withServices } from './run.ts';

const TIME_LIMIT_SECONDS = 60;

export interface GrainsTask {
  kind: 'grains';
  opts: Dict;
  /** The grains without the tree's own. */
  found: Dict;
}

/** A function that fails costs only its own grains. */
async function collect(context: Context): Promise<Dict> {
  const { grains, opts } = context;
  for (const [name, member] of await ownMembers(context, 'grains')) {
    try {
      const { args } = bindArguments(name, member.params, [], dict({ grains: deepCopy(grains), proxy: null }));
      const own = toValue((await member.run(args, context)) ?? null);
      if (!isDict(own)) continue;
      if (truthy(opts.get('grains_deep_merge'))) mergeInto(grains, own);
      else for (const [key, value] of own) grains.set(key, value);
    } catch (error) {
      context.log.error(`The grains of ${name} are missing: ${messageOf(error)}`);
    }
  }
  return grains;
}

/** The grains with those of `_grains` on top, collected on this thread. */
export function addOwnGrains(catalog: Catalog, { opts, found }: GrainsTask, services: TaskServices): Promise<Dict> {
  const context = createContext(catalog, {
    ...services,
    jid: nextJid(),
    opts: deepCopy(opts),
    grains: deepCopy(found),
    files: new Roots(new Map()),
    agent: detachedAgent('while grains are collected'),
    signal: new AbortController().signal,
  });
  return collect(context).finally(() => context.extensions.close());
}

/** The worker's side of `addOwnGrainsIn`. */
export const runGrainsTask = (catalog: Catalog, task: GrainsTask, main: TaskMain): Promise<Dict> =>
  withServices(main, (services) => addOwnGrains(catalog, task, services));

export function addOwnGrainsIn(pool: WorkerPool<GrainsTask, Dict>, task: GrainsTask, log: LogSink): Promise<Dict> {
  const error = new ExecutionError(`They were not collected in ${TIME_LIMIT_SECONDS} s`);
  return runTaskIn(pool, task, { log }, { limit: { ms: TIME_LIMIT_SECONDS * 1000, error } });
}
