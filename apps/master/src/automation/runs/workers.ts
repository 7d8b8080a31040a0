import type { MasterConfig } from '@brine/config';
import type { MasterTask, MasterTaskResult, MasterTaskServices, MasterWork } from '@brine/execution/tasks/master';
import { runTaskIn } from '@brine/execution/tasks/run';
import type { Backends } from '@brine/files';
import { describeFault, type Logger, type LogSink, Refusal } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { AskMaster, MasterCalls, MineQuery } from '@brine/sdk';
import { Dict, str, type Value } from '@brine/value';
import type { EventBus } from '../../cluster/events.ts';
import type { Mine } from '../../content/mine/mine.ts';
import type { PillarService } from '../../content/pillar/pillar.ts';
import { minionEvent } from '../../fleet/minion-events.ts';
import type { ActiveRuns } from '../../jobs/active-runs.ts';
import type { MasterActions } from './actions.ts';
import { NO_LIMITS, type Run } from './origin.ts';

/** An orchestration mostly waits for minions, so there are more of these than cores. */
const WORKERS_PER_DEPTH = 32;
const RENDER_LIMIT_SECONDS = 60;

interface WorkerParts {
  config: MasterConfig;
  events: Pick<EventBus, 'fire'>;
  backends: Pick<Backends, 'at'>;
  pillar: Pick<PillarService, 'render'>;
  mine: Pick<Mine, 'get'>;
  actions: Pick<MasterActions, 'forRun'>;
  activeRuns: Pick<ActiveRuns, 'list'>;
  log: Logger;
  sink: LogSink;
  workerEntry: URL;
}

/** What the work brings along from its caller. */
function carried(work: MasterWork): Value {
  if (work.kind === 'react') return [work.file.tag, work.file.data];
  return 'call' in work ? [work.call.args, work.call.kwargs] : null;
}

/** The workers in which the master runs functions, states and reactor files as a minion would. */
export class MasterWorkers {
  readonly #parts: WorkerParts;
  /** A run never waits for a worker that the runs above it hold, and no orchestration holds up the reactor. */
  readonly #pools = new Map<number | 'react' | 'engine', WorkerPool<MasterTask, MasterTaskResult>>();
  #grains: Promise<Dict> | undefined;

  constructor(parts: WorkerParts) {
    this.#parts = parts;
  }

  async run(work: MasterWork, run: Run, { withPillar = false, limits = NO_LIMITS } = {}): Promise<MasterTaskResult> {
    const { config, events, backends, pillar, mine, actions, activeRuns, log, sink } = this.#parts;
    const files = await backends.at();
    this.#grains ??= import('@brine/grains').then(({ collectGrains }) => collectGrains(config.opts, log));
    const grains = await this.#grains;
    const id = str(config.opts.get('id') ?? null);
    const ended = new AbortController();
    const askMaster = (name: keyof MasterCalls, query: MineQuery): Promise<Dict | null> => {
      // The master uses its own credentials.
      if (name === 'vault.issue') return Promise.resolve(null);
      if (name === 'mine.get') return mine.get(query, 'operator');
      throw new Refusal('denied', 'This function acts on a minion, and cannot be called on the master');
    };
    const agent: MasterTaskServices['agent'] = {
      currentPillar: async () => (withPillar ? pillar.render(id, grains, {}) : { data: new Dict(), secrets: [] }),
      freshPillar: (request) => pillar.render(id, grains, request),
      async fireEvent(tag, data, secrets = []) {
        run.secrets.add(secrets);
        events.fire(tag, () => minionEvent(id, tag, data, run.jid), { secrets: () => run.secrets }, run.user);
        return true;
      },
      runningJobs: async () =>
        activeRuns.list().map((open) => ({ ...open, arg: [], tgt: id, tgt_type: 'list', pid: process.pid })),
      askMaster: askMaster as AskMaster,
      onMaster: actions.forRun({ ...run, signal: AbortSignal.any([run.signal, ended.signal]) }, limits),
    };
    if (work.kind === 'engine')
      agent.runAsJob = async (call) => (await this.run({ kind: 'call', call, fenced: false }, run)).value;
    const offered = { files, agent, log: sink, noteSecrets: (secrets: string[]) => run.secrets.add(secrets) };
    const error = new Refusal('too-slow', `It was not rendered in ${RENDER_LIMIT_SECONDS} s`);
    const limit = work.kind === 'react' ? { ms: RENDER_LIMIT_SECONDS * 1000, error } : undefined;
    try {
      const task: MasterTask = {
        kind: 'master',
        jid: run.jid,
        opts: config.opts,
        grains,
        work,
        secrets: run.secrets.within(carried(work)),
      };
      return await runTaskIn(
        this.#pool(work.kind === 'react' || work.kind === 'engine' ? work.kind : run.depth),
        task,
        offered,
        {
          signal: run.signal,
          limit,
        },
      );
    } catch (failure) {
      ended.abort(failure);
      throw failure;
    }
  }

  #pool(key: number | 'react' | 'engine'): WorkerPool<MasterTask, MasterTaskResult> {
    const { config, log, workerEntry } = this.#parts;
    const size = key === 'react' ? config.settings.reactor_worker_threads : WORKERS_PER_DEPTH;
    const pool =
      this.#pools.get(key) ??
      new WorkerPool({ entry: workerEntry, size, onFault: (error) => log.error(describeFault(error)) });
    this.#pools.set(key, pool);
    return pool;
  }
}
