import type { MasterConfig } from '@brine/config';
import { type Engine, superviseEngines } from '@brine/execution/tasks/engine';
import { type Logger, nextJid, Secrets } from '@brine/runtime';
import type { MasterWorkers } from './runs/workers.ts';

interface EngineParts {
  config: MasterConfig;
  workers: Pick<MasterWorkers, 'run'>;
  log: Logger;
}

/** Gives the call that stops them. Each master runs its own. */
export function startEngines({ config, workers, log }: EngineParts): () => void {
  const stop = new AbortController();
  const { signal } = stop;
  const run = (engine: Engine): Promise<unknown> => {
    const user = `engine/${engine.module}`;
    return workers.run(
      { kind: 'engine', engine },
      { jid: nextJid(), user, signal, secrets: new Secrets(), untrustedInput: false, depth: 0 },
    );
  };
  superviseEngines(config.settings.engines, run, log, signal);
  return () => stop.abort();
}
