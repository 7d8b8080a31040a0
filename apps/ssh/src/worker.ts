import type { PillarTask } from '@brine/execution/tasks/pillar';
import { runPillarTask } from '@brine/execution/tasks/pillar';
import type { TaskMain } from '@brine/execution/tasks/run';
import { catalog } from '@brine/modules';
import { serveTasks } from '@brine/runtime/workers';

serveTasks((task: PillarTask, main: TaskMain) => runPillarTask(catalog, task, main));
