import type { FileSource } from '@brine/files';
import type { MainThread } from '@brine/runtime/workers';
import type { Agent, AskMaster, Context, FunctionCall, OnMaster } from '@brine/sdk';
import { BrineError, type Dict, type Value } from '@brine/value';
import { createContext } from './context.ts';
import { detachedAgent } from './detached-agent.ts';
import { type OfferedToTasks, withServices } from './detached-task.ts';
import type { Reaction, ReactionFile } from './orchestration/reactions.ts';

export { runTaskIn } from './detached-task.ts';
export type { Reaction };

/** With `fenced`, the arguments come from a minion, and no SLS may read what it prints as YAML. */
export type MasterWork =
  { call: FunctionCall; fenced: boolean } | { react: ReactionFile } | { ownRunner: FunctionCall | 'describe' };

export interface MasterTask {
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

export interface MasterTaskServices extends FileSource, Pick<Agent, 'currentPillar' | 'freshPillar' | 'fireEvent'> {
  noteSecrets(secrets: string[]): void;
}

export type MasterTaskMain = MainThread<MasterTaskServices & OfferedToTasks>;

async function perform(context: Context, work: MasterWork): Promise<MasterTaskResult> {
  if ('react' in work) {
    const { renderReactions } = await import('./orchestration/reactions.ts');
    return { value: null, retcode: 0, reactions: await renderReactions(context, work.react) };
  }
  if ('ownRunner' in work) {
    const { describeOwnRunners, runOwnRunner } = await import('./orchestration/own-runners.ts');
    const call = work.ownRunner;
    const value = await (call === 'describe' ? describeOwnRunners(context) : runOwnRunner(context, call));
    return { value, retcode: context.job.retcode, reactions: [] };
  }
  const { fun, args, kwargs } = work.call;
  if (work.fenced) (await import('@brine/render')).raiseFence(context, [args, kwargs]);
  const value = await context.call(fun, args, kwargs);
  return { value, retcode: context.job.retcode, reactions: [] };
}

/** The worker's side of what the master itself runs: an orchestration, a function, or a reactor file. */
export function runMasterTask({ work, ...job }: MasterTask, main: MasterTaskMain): Promise<MasterTaskResult> {
  return withServices(main, async (services) => {
    const shareSecrets = (): void => main.tell('noteSecrets', context.secrets.list());
    const onMaster = main.ask.bind(main, 'onMaster') as OnMaster;
    const context: Context = createContext({
      ...job,
      ...services,
      // The main thread stops a task by ending this thread and the task's process groups.
      signal: new AbortController().signal,
      files: {
        environments: () => main.ask('environments'),
        list: (environment, folder) => main.ask('list', environment, folder),
        stat: async (environment, path) => (await main.ask('stat', environment, path)) ?? undefined,
        read: async (environment, path) => (await main.ask('read', environment, path)) ?? undefined,
        localPath: async (environment, path) => (await main.ask('localPath', environment, path)) ?? undefined,
      },
      agent: {
        ...detachedAgent('on the master'),
        currentPillar: () => main.ask('currentPillar'),
        freshPillar: (request) => main.ask('freshPillar', request),
        fireEvent: (...event) => main.ask('fireEvent', ...event),
        runningJobs: async () => [],
        lockStateRun: async () => {},
        askMaster: main.ask.bind(main, 'askMaster') as AskMaster,
        onMaster(name, params) {
          shareSecrets();
          return onMaster(name, params);
        },
      },
    });
    try {
      return await perform(context, work);
    } catch (error) {
      if (error instanceof BrineError) error.message = context.secrets.mask(error.message);
      throw error;
    } finally {
      shareSecrets();
      context.extensions.close();
    }
  });
}
