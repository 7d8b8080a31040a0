import { existsSync } from 'node:fs';
import { type MasterAddress, type MinionConfig, mastersToDial } from '@brine/config';
import { createContext } from '@brine/execution';
import { collectGrains } from '@brine/grains';
import { catalog } from '@brine/modules';
import type { Call, JobOrder } from '@brine/protocol';
import {
  createLogger,
  guardTemporaryFiles,
  invokingUser,
  type Logger,
  type LogSink,
  nextJid,
  signalGroup,
} from '@brine/runtime';
import type { Agent, Context } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { Grains } from './grains.ts';
import { withDefaultReturners } from './jobs/default-returners.ts';
import { execute, type JobResult } from './jobs/execute.ts';
import { Connections } from './link/connections.ts';
import type { JobLink } from './link/job-link.ts';
import type { MasterLink } from './link/link.ts';
import { localPillarTask } from './local-sources.ts';
import { type AutomationAccess, Minion } from './minion.ts';
import { createUpstream, type LocalPillar, type Upstream } from './upstream.ts';

export { type JobResult, UNKNOWN_FUNCTION } from './jobs/execute.ts';
export type { Upstream } from './upstream.ts';

const daemon = (): Promise<typeof import('./control.ts')> => import('./control.ts');

/** Those of the daemon or, where none runs, the files that it will read. */
function automationOf(minion: Minion, upstream: Upstream): AutomationAccess {
  return {
    ask: async (request) =>
      (await (await daemon()).askDaemon(minion, 'standing', request)) ??
      (await import('./automation/offline.ts')).answerOffline(minion, upstream, request),
    // Where no daemon has ever run, that saves loading the protocol.
    onStateRun: async (pid, running) =>
      existsSync(minion.config.settings.sock_dir) && (await daemon()).askDaemon(minion, 'state.run', { pid, running }),
  };
}

async function connect(
  addresses: MasterAddress[],
  { settings }: MinionConfig,
  grains: Grains,
  log: Logger,
  signal: AbortSignal,
): Promise<MasterLink> {
  const { MasterLink } = await import('./link/link.ts');
  const link = new MasterLink({
    connections: new Connections(),
    addresses,
    settings,
    log,
    signal,
    grains: () => grains.current,
  });
  await link.connect();
  void link.maintain();
  return link;
}

/** `salt-call`: one job, on this thread, with a session of its own beside the daemon's. */
export class Caller {
  readonly #minion: Minion;
  readonly #link: JobLink | undefined;
  readonly #upstream: Upstream;
  readonly #sink: LogSink;
  readonly #stop: AbortController;
  readonly #groups = new Set<number>();

  private constructor(
    minion: Minion,
    link: JobLink | undefined,
    sink: LogSink,
    stop: AbortController,
    upstream?: Upstream,
  ) {
    this.#minion = minion;
    this.#link = link;
    this.#sink = sink;
    this.#stop = stop;
    this.#upstream = upstream ?? createUpstream(minion.config, link, this.#localPillar, minion.log);
  }

  /** Throws a Refusal, whose code is the key's state, if the master does not accept the key. `source` takes the place of a master. */
  static async open(
    config: MinionConfig,
    sink: LogSink,
    source?: Upstream | ((grains: Grains) => JobLink),
  ): Promise<Caller> {
    const [linkFor, upstream] = typeof source === 'function' ? [source] : [undefined, source];
    guardTemporaryFiles(config.settings.data_dir, { lazily: true });
    const log = createLogger(sink);
    const stop = new AbortController();
    const grains = await Grains.load({
      opts: config.opts,
      log,
      collect: () => collectGrains(config.opts, log),
      runOwn: async (task) =>
        (await import('@brine/execution/tasks/grains')).addOwnGrains(catalog, task, { log: sink }),
    });
    const masters = source ? [] : mastersToDial(config, 'salt-call');
    const link = masters.length > 0 ? await connect(masters, config, grains, log, stop.signal) : linkFor?.(grains);
    return new Caller(new Minion({ config, log, grains, links: link ? [link] : [] }), link, sink, stop, upstream);
  }

  async run(
    calls: Call[],
    jid = nextJid(),
    watchers: Partial<Pick<Agent, 'record' | 'reportProgress'>> = {},
    onStart?: (context: Context) => void,
  ): Promise<JobResult & { jid: string }> {
    const minion = this.#minion;
    const { signal } = this.#stop;
    const upstream = this.#upstream.forJob({ jid, calls });
    const access = { upstream, automation: automationOf(minion, upstream) };
    const { agent, finish } = minion.serve({ jid, fun: calls[0]?.fun ?? '', signal }, access, {
      runningJobs: async () => (await (await daemon()).askDaemon(minion, 'jobs.running', {})) ?? [],
      signalJob: async (other, number) =>
        (await (await daemon()).askDaemon(minion, 'jobs.signal', { jid: other, signal: number })) ?? false,
      pid: process.pid,
      onRefreshed: async (what) => (await daemon()).askDaemon(minion, 'refresh', what),
      reportProgress: async (step) => minion.log.info(`Running ${step}`),
    });
    const files = upstream.files();
    const context = createContext(catalog, {
      jid,
      signal,
      agent: { ...agent, ...watchers },
      files,
      onGroup: this.#onGroup,
      log: this.#sink,
      ...minion.snapshot(upstream),
    });
    onStart?.(context);
    const result = await execute(context, calls).finally(() => Promise.all([files.finish?.([]), finish()]));
    return { ...result, jid, applied: upstream.applied?.() };
  }

  /** Adds the job to the master's history. The operator has the result already, so a failure is only a warning. */
  async report(calls: Call[], result: JobResult & { jid: string }): Promise<void> {
    const master = this.#link?.connection?.master;
    if (!master) return;
    try {
      const { packResult, upload } = await import('./jobs/upload.ts');
      const packed = packResult(result);
      const { jid } = await master.ask('job.announce', { calls, user: invokingUser() });
      const { config, log } = this.#minion;
      (await import('@brine/modules/undo')).addJidOfRun({ opts: config.opts, log }, result.jid, jid);
      await upload(master, jid, packed, packed.bytes);
    } catch (error) {
      this.#minion.log.warning(`The result is not in the master's history: ${messageOf(error)}`);
    }
  }

  /** After `run`. A failure is logged. */
  async sendToReturners(job: Pick<JobOrder, 'jid' | 'calls' | 'returning'>, result: JobResult): Promise<void> {
    const order = withDefaultReturners(job, this.#minion.config);
    if (!order.returning?.names.length) return;
    const { sendToReturners } = await import('./jobs/returners.ts');
    const { runReturnTask } = await import('@brine/execution/tasks/returner');
    const { packResult } = await import('./jobs/upload.ts');
    await sendToReturners(this.#minion, this.#upstream, order, packResult(result), (task) =>
      runReturnTask(catalog, task, this.#sink),
    );
  }

  /** The job's programs have process groups of their own, which a terminal's Ctrl-C does not reach. */
  forward(signal: NodeJS.Signals): void {
    for (const pid of this.#groups) signalGroup(pid, signal);
  }

  close(): void {
    this.#stop.abort();
  }

  readonly #onGroup = (pid: number, running: boolean): void => {
    if (running) this.#groups.add(pid);
    else this.#groups.delete(pid);
  };

  readonly #localPillar: LocalPillar = async (request) => {
    const { renderPillar } = await import('@brine/execution/tasks/pillar');
    const { config, grains, log } = this.#minion;
    const task = await localPillarTask(config, grains, request, log);
    return renderPillar(catalog, task, { log: this.#sink, onGroup: this.#onGroup });
  };
}
