import { createContext } from '@brine/execution';
import { runPillarTask } from '@brine/execution/tasks/pillar';
import type { OfferedToTasks } from '@brine/execution/tasks/run';
import type { ResidentServices } from '@brine/extensions/resident';
import { catalog } from '@brine/modules';
import { type MainThread, moving, serveTasks } from '@brine/runtime/workers';
import { execute } from './jobs/execute.ts';
import { JournalWriter } from './jobs/journal.ts';
import type { JobServices, JobTask, Task } from './jobs/task.ts';
import { type PackedResult, packResult } from './jobs/upload.ts';
import { workerFiles } from './jobs/worker-files.ts';

async function runJob(
  { calls, environment, follow, journal, streams, ...job }: JobTask,
  main: MainThread<JobServices>,
  signal: AbortSignal,
): Promise<PackedResult> {
  // What the last job did to the environment ends with it.
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, Object.fromEntries(environment));
  const { files, report } = workerFiles(main);
  const writer = new JournalWriter(journal);
  const context = createContext(catalog, {
    ...job,
    signal,
    log: (level, message) =>
      main[level === 'error' || level === 'critical' ? 'tell' : 'tellSoon']('log', level, message),
    onGroup: (pid, running) => main.tell('onGroup', pid, running),
    onOutput: follow ? (chunk) => main.tell('onOutput', chunk) : undefined,
    pythonSocket: (saltPython) => main.ask('pythonSocket', saltPython),
    files,
    agent: {
      ...main.object('agent'),
      reportProgress: async (step) => main.tellSoon('reportProgress', step),
      record: writer.record,
    },
  });
  const result = packResult(
    await execute(context, calls, { streams }).finally(() => {
      writer.close();
      report();
    }),
  );
  return moving(result, result.bytes);
}

serveTasks<Task, JobServices & OfferedToTasks & ResidentServices>(async (task, main, signal) => {
  switch (task.kind) {
    case 'job':
      return runJob(task, main, signal);
    case 'pillar':
      return runPillarTask(catalog, task, main);
    case 'grains':
      return (await import('@brine/execution/tasks/grains')).runGrainsTask(catalog, task, main);
    case 'returner': {
      const { runReturnTask } = await import('@brine/execution/tasks/returner');
      return runReturnTask(catalog, task, (...line) => main.tell('log', ...line));
    }
    case 'beacon':
      return (await import('./automation/own-beacon.ts')).serveBeacon(task, main);
    case 'engine':
      return (await import('./automation/engines.ts')).serveEngine(task, main);
    case 'driver':
      return (await import('@brine/extensions/driver')).serveDriver(task, main);
  }
});
