import { type Reading, Roots, recording } from '@brine/files';
import type { GitPillarSources } from '@brine/files/git';
import type { GitTrees } from '@brine/render';
import { type LogSink, nextJid } from '@brine/runtime';
import type { WorkerPool } from '@brine/runtime/workers';
import { type AskMaster, type CompiledPillar, ExecutionError, type OnMaster, type PillarRequest } from '@brine/sdk';
import { type Dict, deepCopy } from '@brine/value';
import type { Catalog } from '../catalog.ts';
import { createContext } from '../context.ts';
import { detachedAgent } from '../detached-agent.ts';
import { runTaskIn, type TaskMain, type TaskServices, withServices } from './run.ts';

const TIME_LIMIT_SECONDS = 120;

export interface PillarTask {
  kind: 'pillar';
  /** Those of whoever renders, with the minion's `id`. */
  opts: Dict;
  grains: Dict;
  roots: [environment: string, folders: readonly string[]][];
  git?: GitPillarSources | undefined;
  request: PillarRequest;
}

export interface RenderedPillar extends CompiledPillar {
  /** All that the pillar depends on besides its task. Missing if it called out. */
  readings?: Reading[] | undefined;
}

/** No minion names a path in these roots, so a link may lead anywhere. */
export const openPillarRoots = (roots: PillarTask['roots']): Roots => new Roots(new Map(roots), { links: 'all' });

const noMaster: AskMaster = async () => null;
const notOnMaster = (): never => {
  throw new ExecutionError('This works on a master only, and this pillar is rendered by a minion');
};

/** Notes in `used` the commits that it hands out. */
async function treesOf(git: GitPillarSources, used: Set<string>): Promise<GitTrees> {
  const { pillarTrees } = await import('@brine/files/git');
  return (nth, asked) => {
    const { trees, commits } = pillarTrees(git, nth, asked);
    for (const commit of commits) used.add(commit);
    return trees;
  };
}

/** Renders one minion's pillar on this thread. */
export async function renderPillar(
  catalog: Catalog,
  { opts, grains, roots, git, request }: PillarTask,
  { agent, ...services }: TaskServices,
): Promise<RenderedPillar> {
  const { compilePillar, outsideInputs } = await import('@brine/render');
  const { files, readings } = recording(openPillarRoots(roots));
  const context = createContext(catalog, {
    ...services,
    jid: nextJid(),
    opts: deepCopy(opts),
    grains: deepCopy(grains),
    files,
    agent: { ...detachedAgent('while pillar is being rendered'), askMaster: noMaster, ...agent },
    signal: new AbortController().signal,
  });
  const used = new Set<string>();
  const gitTrees = git && (await treesOf(git, used));
  const pillar = await compilePillar(context, request, gitTrees).finally(() => context.extensions.close());
  if (used.size > 0) pillar.commits = [...used];
  const callsOut = outsideInputs.get(context).size > 0 || context.extensions.used;
  return { ...pillar, readings: callsOut ? undefined : readings() };
}

/** The worker's side of `renderPillarIn`. */
export const runPillarTask = (catalog: Catalog, task: PillarTask, main: TaskMain): Promise<RenderedPillar> =>
  withServices(main, (services) => renderPillar(catalog, task, services));

/** Renders a pillar in a worker, and ends the worker and its programs if that takes too long. */
export async function renderPillarIn<Rendered>(
  pool: WorkerPool<PillarTask, Rendered>,
  task: PillarTask,
  log: LogSink,
  askMaster = noMaster,
  onMaster: OnMaster = notOnMaster,
): Promise<Rendered> {
  const error = new ExecutionError(`The pillar was not rendered in ${TIME_LIMIT_SECONDS} s`);
  return runTaskIn(
    pool,
    task,
    { log, agent: { askMaster, onMaster } },
    { limit: { ms: TIME_LIMIT_SECONDS * 1000, error } },
  );
}
