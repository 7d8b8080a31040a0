import type { ResidentServices } from '@brine/extensions/resident';
import { createContext } from '@brine/modules';
import { type OfferedToTasks, runPillarTask } from '@brine/modules/pillar-task';
import { type MainThread, moving, serveTasks } from '@brine/runtime/workers';
import type { AskDevice, AskMaster } from '@brine/sdk';
import { execute } from './jobs/execute.ts';
import { JournalWriter } from './jobs/journal.ts';
import type { JobServices, JobTask, Task } from './jobs/task.ts';
import { type PackedResult, packResult } from './jobs/upload.ts';
import { workerFiles } from './jobs/worker-files.ts';

async function runJob(
  { calls, environment, follow, forDevice, journal, streams, ...job }: JobTask,
  main: MainThread<JobServices>,
  signal: AbortSignal,
): Promise<PackedResult> {
  // What the last job did to the environment ends with it.
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, Object.fromEntries(environment));
  const { files, report } = workerFiles(main);
  const writer = new JournalWriter(journal);
  const context = createContext({
    ...job,
    signal,
    log: (level, message) =>
      main[level === 'error' || level === 'critical' ? 'tell' : 'tellSoon']('log', level, message),
    onGroup: (pid, running) => main.tell('onGroup', pid, running),
    onOutput: follow ? (chunk) => main.tell('onOutput', chunk) : undefined,
    pythonSocket: () => main.ask('pythonSocket'),
    files,
    agent: {
      currentPillar: () => main.ask('currentPillar'),
      freshPillar: (request) => main.ask('freshPillar', request),
      refreshPillar: () => main.ask('refreshPillar'),
      refreshGrains: (withPillar) => main.ask('refreshGrains', withPillar),
      runningJobs: () => main.ask('runningJobs'),
      signalJob: (jid, signal) => main.ask('signalJob', jid, signal),
      lockStateRun: (queue) => main.ask('lockStateRun', queue),
      fireEvent: (...event) => main.ask('fireEvent', ...event),
      askMaster: main.ask.bind(main, 'askMaster') as AskMaster,
      setEnvironment: (changes) => main.ask('setEnvironment', changes),
      reportProgress: async (step) => main.tellSoon('reportProgress', step),
      record: writer.record,
      afterJob: forDevice ? undefined : (argv) => main.ask('afterJob', argv),
      standing: (request) => main.ask('standing', request),
      askDevice: forDevice ? (main.ask.bind(main, 'askDevice') as AskDevice) : undefined,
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

serveTasks<Task, JobServices & OfferedToTasks & ResidentServices>((task, main, signal) => {
  if ('driver' in task) return import('@brine/extensions/driver').then((own) => own.serveDriver(task, main));
  if ('delivery' in task)
    return import('@brine/modules/returners').then((own) =>
      own.runReturnTask(task, (...line) => main.tell('log', ...line)),
    );
  if ('beacon' in task) return import('./standing/own-beacon.ts').then((own) => own.serveBeacon(task, main));
  if ('found' in task) return import('@brine/modules/own-grains').then((own) => own.runGrainsTask(task, main));
  return 'calls' in task ? runJob(task, main, signal) : runPillarTask(task, main);
});
