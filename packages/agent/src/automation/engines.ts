import { createContext, detachedAgent } from '@brine/execution';
import { type Engine, runEngine, superviseEngines } from '@brine/execution/tasks/engine';
import { runTaskIn, type TaskMain, withServices } from '@brine/execution/tasks/run';
import { Roots } from '@brine/files';
import { catalog } from '@brine/modules';
import type { JobOrder } from '@brine/protocol';
import { type LogSink, nextJid } from '@brine/runtime';
import type { WorkerPool } from '@brine/runtime/workers';
import { type Agent, ExecutionError, UnknownFunctionError } from '@brine/sdk';
import type { Value } from '@brine/value';
import { unpackValue } from '@brine/value/codec';
import { UNKNOWN_FUNCTION } from '../jobs/execute.ts';
import type { EngineTask } from '../jobs/task.ts';
import type { PackedResult } from '../jobs/upload.ts';
import type { Minion } from '../minion.ts';
import type { Upstream } from '../upstream.ts';

interface Needs {
  minion: Pick<Minion, 'config' | 'log' | 'snapshot' | 'currentPillar'>;
  pool: WorkerPool<EngineTask, void>;
  sink: LogSink;
  signal: AbortSignal;
  upstream(): Upstream;
  runJob(order: Pick<JobOrder, 'calls' | 'user'>, report: boolean): Promise<PackedResult>;
}

/** The worker's side. */
export function serveEngine({ engine, ...job }: EngineTask, main: TaskMain): Promise<void> {
  return withServices(main, async (services) => {
    const context = createContext(catalog, {
      ...job,
      ...services,
      jid: nextJid(),
      files: new Roots(new Map()),
      agent: { ...detachedAgent('from an engine'), ...services.agent },
      signal: new AbortController().signal,
    });
    await runEngine(context, engine).finally(() => context.extensions.close());
  });
}

export function startEngines({ minion, pool, sink, signal, upstream, runJob }: Needs): void {
  function run(engine: Engine): Promise<void> {
    const agent: Partial<Agent> = {
      currentPillar: () => minion.currentPillar(upstream()),
      async runAsJob(call): Promise<Value> {
        const { bytes, retcode } = await runJob({ calls: [call], user: `engine/${engine.module}` }, false);
        const value = unpackValue(bytes);
        if (retcode === 0 || typeof value !== 'string') return value;
        if (retcode === UNKNOWN_FUNCTION) throw new UnknownFunctionError(value);
        if (value.startsWith('ERROR: ')) throw new ExecutionError(value.slice('ERROR: '.length));
        return value;
      },
    };
    return runTaskIn(
      pool,
      { kind: 'engine', engine, ...minion.snapshot(upstream()) },
      { agent, log: sink },
      { signal },
    );
  }
  superviseEngines(minion.config.settings.engines, run, minion.log, signal);
}
