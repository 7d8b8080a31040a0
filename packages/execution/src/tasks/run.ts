// Work that runs in a worker but is no job: a pillar, a tree's own grains, a runner.
import { type ExtensionHost, pythonSocket } from '@brine/extensions';
import { type LogSink, signalGroup } from '@brine/runtime';
import type { MainThread, WorkerPool } from '@brine/runtime/workers';
import type { Agent } from '@brine/sdk';

export interface TaskServices extends Partial<ExtensionHost> {
  log: LogSink;
  /** What the task may ask for. The rest is refused. */
  agent?: Partial<Agent>;
}

export type OfferedToTasks = { [Name in keyof TaskServices]-?: NonNullable<TaskServices[Name]> };
export type TaskMain = MainThread<OfferedToTasks>;

/** The worker's side of `runTaskIn`. */
export async function withServices<T>(main: TaskMain, work: (services: TaskServices) => Promise<T>): Promise<T> {
  const environment = { ...process.env };
  try {
    return await work({
      log: (level, message) => main.tell('log', level, message),
      onGroup: (pid, running) => main.tell('onGroup', pid, running),
      agent: main.object('agent'),
      pythonSocket: (saltPython) => main.ask('pythonSocket', saltPython),
    });
  } finally {
    // What one minion's pillar sets must not reach the next minion's.
    for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
    for (const [name, value] of Object.entries(environment)) if (process.env[name] !== value) process.env[name] = value;
  }
}

/** Whatever the task has left running when it ends, or when it is stopped, is killed. */
export async function runTaskIn<Task, Result>(
  pool: WorkerPool<Task, Result>,
  task: Task,
  services: TaskServices,
  { signal, limit }: { signal?: AbortSignal | undefined; limit?: { ms: number; error: Error } | undefined },
): Promise<Result> {
  const groups = new Set<number>();
  const onGroup = (pid: number, running: boolean): void => {
    if (running) groups.add(pid);
    else groups.delete(pid);
  };
  try {
    return await pool.run(task, { ...services, onGroup, pythonSocket }, signal, limit);
  } finally {
    for (const pid of groups) signalGroup(pid, 'SIGKILL');
  }
}
