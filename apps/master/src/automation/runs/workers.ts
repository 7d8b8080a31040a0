import type { MasterTask, MasterTaskResult, MasterTaskServices, MasterWork } from '@brine/execution/tasks/master';
import { runTaskIn } from '@brine/execution/tasks/run';
import { describeFault, type LogSink, Refusal } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { AskMaster, MasterCalls, MineQuery } from '@brine/sdk';
import { Dict, str, type Value } from '@brine/value';
import { minionEvent } from '../../fleet/minion-events.ts';
import type { Services } from '../../services.ts';
import { actionsFor } from './actions.ts';
import type { Run } from './origin.ts';

/** An orchestration mostly waits for minions, so there are more of these than cores. */
const WORKERS_PER_DEPTH = 32;
const RENDER_LIMIT_SECONDS = 60;

/** What the work brings along from its caller. */
function carried(work: MasterWork): Value {
  if (work.kind === 'react') return [work.file.tag, work.file.data];
  return work.kind === 'describe-own-runners' ? null : [work.call.args, work.call.kwargs];
}

/** The workers in which the master runs functions, states and reactor files as a minion would. */
export class MasterWorkers {
  readonly #services: () => Services;
  readonly #sink: LogSink;
  readonly #entry: URL;
  /** A run never waits for a worker that the runs above it hold, and no orchestration holds up the reactor. */
  readonly #pools = new Map<number | 'react', WorkerPool<MasterTask, MasterTaskResult>>();
  #grains: Promise<Dict> | undefined;

  constructor(services: () => Services, sink: LogSink, entry: URL) {
    this.#services = services;
    this.#sink = sink;
    this.#entry = entry;
  }

  async run(work: MasterWork, run: Run, { withPillar = false } = {}): Promise<MasterTaskResult> {
    const services = this.#services();
    const { config, log, sources, pillar, events, mine } = services;
    const files = await sources.backends.at();
    this.#grains ??= import('@brine/grains').then(({ collectGrains }) => collectGrains(config.opts, log));
    const grains = await this.#grains;
    const id = str(config.opts.get('id') ?? null);
    const ended = new AbortController();
    const askMaster = (name: keyof MasterCalls, query: MineQuery): Promise<Dict> => {
      if (name === 'mine.get') return mine.get(query);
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
      askMaster: askMaster as AskMaster,
      onMaster: actionsFor({ ...run, signal: AbortSignal.any([run.signal, ended.signal]) }, services),
    };
    const offered = { files, agent, log: this.#sink, noteSecrets: (secrets: string[]) => run.secrets.add(secrets) };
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
      return await runTaskIn(this.#pool(work.kind === 'react' ? 'react' : run.depth), task, offered, {
        signal: run.signal,
        limit,
      });
    } catch (failure) {
      ended.abort(failure);
      throw failure;
    }
  }

  #pool(key: number | 'react'): WorkerPool<MasterTask, MasterTaskResult> {
    const { config, log } = this.#services();
    const size = key === 'react' ? config.settings.reactor_worker_threads : WORKERS_PER_DEPTH;
    const pool =
      this.#pools.get(key) ??
      new WorkerPool({ entry: this.#entry, size, onFault: (error) => log.error(describeFault(error)) });
    this.#pools.set(key, pool);
    return pool;
  }
}
