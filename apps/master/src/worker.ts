import { type MasterTask, type MasterTaskMain, runMasterTask } from '@brine/execution/tasks/master';
import { type PillarTask, runPillarTask } from '@brine/execution/tasks/pillar';
import { catalog } from '@brine/modules';
import { serveTasks } from '@brine/runtime/workers';
import type { Context, Reaction, ReactionFile } from '@brine/sdk';

const renderReactions = async (context: Context, file: ReactionFile): Promise<Reaction[]> =>
  (await import('@brine/modules/reactions')).renderReactions(context, file);

serveTasks((task: PillarTask | MasterTask, main: MasterTaskMain) =>
  task.kind === 'master' ? runMasterTask(catalog, renderReactions, task, main) : runPillarTask(catalog, task, main),
);
