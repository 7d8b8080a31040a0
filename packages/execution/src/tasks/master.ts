import type { FileSource } from '@brine/files';
import type { MainThread } from '@brine/runtime/workers';
import type { Agent, Context, FunctionCall, OnMaster, Reaction, ReactionFile } from '@brine/sdk';
import { BrineError, type Dict, type Value } from '@brine/value';
import type { Catalog } from '../catalog.ts';
import { createContext } from '../context.ts';
import { detachedAgent } from '../detached-agent.ts';
import type { Engine } from './engine.ts';
import type { ExportEntry } from './export.ts';
import { type OfferedToTasks, withServices } from './run.ts';

export type MasterWork =
  /** With `fenced`, the arguments come from a minion, and no SLS may read what it prints as YAML. */
  | { kind: 'call'; call: FunctionCall; fenced: boolean }
  | { kind: 'react'; file: ReactionFile }
  | { kind: 'own-runner'; call: FunctionCall }
  | { kind: 'describe-own-runners' }
  | { kind: 'engine'; engine: Engine }
  | { kind: 'export'; returner: string; entries: ExportEntry[] }
  | { kind: 'prune-export'; returner: string };

type RenderReactions = (context: Context, file: ReactionFile) => Promise<Reaction[]>;

export interface MasterTask {
  kind: 'master';
  jid: string;
  opts: Dict;
  grains: Dict;
  secrets: string[];
  work: MasterWork;
}

export interface MasterTaskResult {
  value: Value;
  retcode: number;
  reactions: Reaction[];
}

export interface MasterTaskServices {
  files: FileSource;
  agent: Pick<Agent, 'currentPillar' | 'freshPillar' | 'fireEvent' | 'askMaster' | 'runningJobs' | 'runAsJob'> & {
    onMaster: OnMaster;
  };
  noteSecrets(secrets: string[]): void;
}

export type MasterTaskMain = MainThread<MasterTaskServices & OfferedToTasks>;

async function perform(
  catalog: Catalog,
  context: Context,
  work: Exclude<MasterWork, { kind: 'react' }>,
): Promise<Value> {
  switch (work.kind) {
    case 'own-runner':
      return (await import('./own-runners.ts')).runOwnRunner(context, work.call);
    case 'describe-own-runners':
      return (await import('./own-runners.ts')).describeOwnRunners(context);
    case 'engine':
      return (await import('./engine.ts')).runEngine(context, work.engine);
    case 'export':
      return (await import('./export.ts')).exportEntries(catalog, context, work.returner, work.entries);
    case 'prune-export':
      return (await import('./export.ts')).pruneExport(context, work.returner);
    case 'call': {
      const { fun, args, kwargs } = work.call;
      if (work.fenced) (await import('@brine/render')).raiseFence(context, [args, kwargs]);
      return context.call(fun, args, kwargs);
    }
  }
}

/** The worker's side of what the master itself runs: an orchestration, a function, or a reactor file. */
export function runMasterTask(
  catalog: Catalog,
  renderReactions: RenderReactions,
  { work, ...job }: MasterTask,
  main: MasterTaskMain,
): Promise<MasterTaskResult> {
  return withServices(main, async (services) => {
    const shareSecrets = (): void => main.tell('noteSecrets', context.secrets.list());
    const agent = main.object('agent');
    const context: Context = createContext(catalog, {
      ...job,
      ...services,
      // The main thread stops a task by ending this thread and the task's process groups.
      signal: new AbortController().signal,
      files: main.object('files'),
      agent: {
        ...detachedAgent('on the master'),
        ...agent,
        lockStateRun: async () => {},
        onMaster(name, params) {
          shareSecrets();
          return agent.onMaster(name, params);
        },
      },
    });
    try {
      if (work.kind === 'react')
        return { value: null, retcode: 0, reactions: await renderReactions(context, work.file) };
      const value = await perform(catalog, context, work);
      return { value, retcode: context.job.retcode, reactions: [] };
    } catch (error) {
      if (error instanceof BrineError) error.message = context.secrets.mask(error.message);
      throw error;
    } finally {
      shareSecrets();
      context.extensions.close();
    }
  });
}
