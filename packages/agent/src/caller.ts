import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { type MasterAddress, type MinionConfig, mastersToDial } from '@brine/config';
import { createContext } from '@brine/execution';
import { catalog } from '@brine/modules';
import type { Call, JobOrder } from '@brine/protocol';
import { createLogger, guardTemporaryFiles, type LogSink, nextJid, signalGroup } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { execute, type JobResult } from './jobs/execute.ts';
import { withUsualReturners } from './jobs/usual-returners.ts';
import { Connections } from './link/connections.ts';
import type { MasterLink } from './link/link.ts';
import { localGitPillar } from './local-git.ts';
import { Minion } from './minion.ts';
import type { RunGrains } from './own-grains.ts';
import { createUpstream, type LocalPillar, type Upstream } from './upstream.ts';

export { type JobResult, UNKNOWN_FUNCTION } from './jobs/execute.ts';

/** `salt-call`: one job, on this thread, with a session of its own beside the daemon's. */
export class Caller {
  readonly #minion: Minion;
  readonly #sink: LogSink;
  readonly #stop = new AbortController();
  readonly #groups = new Set<number>();
  #link: MasterLink | undefined;
  #upstream: Upstream | undefined;

  private constructor(minion: Minion, sink: LogSink) {
    this.#minion = minion;
    this.#sink = sink;
  }

  /** Throws a Refusal, whose code is the key's state, if the master does not accept the key. */
  static async open(config: MinionConfig, sink: LogSink): Promise<Caller> {
    guardTemporaryFiles(config.settings.data_dir, { lazily: true });
    const runHere: RunGrains = async (task) =>
      (await import('@brine/execution/tasks/grains')).addOwnGrains(catalog, task, { log: sink });
    const caller = new Caller(await Minion.create(config, createLogger(sink), runHere), sink);
    const masters = mastersToDial(config, 'salt-call');
    if (masters.length > 0) await caller.#connect(masters);
    return caller;
  }

  async run(calls: Call[], jid = nextJid()): Promise<JobResult & { jid: string }> {
    const minion = this.#minion;
    const { signal } = this.#stop;
    const localPillar: LocalPillar = async (request) => {
      const { renderPillar } = await import('@brine/execution/tasks/pillar');
      const { opts, settings } = minion.config;
      return renderPillar(
        catalog,
        {
          kind: 'pillar',
          opts,
          grains: minion.grains,
          roots: [...settings.pillar_roots],
          git: await localGitPillar(settings, minion.log),
          request,
        },
        { log: this.#sink, onGroup },
      );
    };
    const onGroup = (pid: number, running: boolean): void =>
      void (running ? this.#groups.add(pid) : this.#groups.delete(pid));
    const upstream = createUpstream(minion.config, this.#link, localPillar, minion.log).forJob({ jid, calls });
    const daemon = (): Promise<typeof import('./control.ts')> => import('./control.ts');
    minion.standing = {
      ask: async (request) =>
        (await (await daemon()).askDaemon(minion, 'standing', request)) ??
        (await import('./standing/offline.ts')).answerOffline(minion, upstream, request),
      // Where no daemon has ever run, that saves loading the protocol.
      onStateRun: async (pid, running) =>
        existsSync(minion.config.settings.sock_dir) &&
        (await daemon()).askDaemon(minion, 'state.run', { pid, running }),
    };
    this.#upstream = upstream;
    const { agent, finish } = minion.serve({ jid, fun: calls[0]?.fun ?? '', signal }, upstream, {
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
      agent,
      files,
      onGroup,
      log: this.#sink,
      ...minion.snapshot(upstream),
    });
    const result = await execute(context, calls).finally(() => Promise.all([files.finish?.([]), finish()]));
    return { ...result, jid, applied: upstream.applied?.() };
  }

  /** Adds the job to the master's history. The operator has the result already, so a failure is only a warning. */
  async report(calls: Call[], result: JobResult): Promise<void> {
    const master = this.#link?.connection?.master;
    if (!master) return;
    try {
      const { packResult, upload } = await import('./jobs/upload.ts');
      const packed = packResult(result);
      const { jid } = await master.ask('job.announce', { calls, user: userInfo().username });
      await upload(master, jid, packed, packed.bytes);
    } catch (error) {
      this.#minion.log.warning(`The result is not in the master's history: ${messageOf(error)}`);
    }
  }

  /** After `run`. A failure is logged. */
  async sendToReturners(job: Pick<JobOrder, 'jid' | 'calls' | 'returning'>, result: JobResult): Promise<void> {
    const order = withUsualReturners(job, this.#minion.config);
    if (!order.returning?.names.length || !this.#upstream) return;
    const { sendToReturners } = await import('./jobs/returns.ts');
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

  async #connect(addresses: MasterAddress[]): Promise<void> {
    const { MasterLink } = await import('./link/link.ts');
    const minion = this.#minion;
    const { settings } = minion.config;
    const grains = (): Minion['grains'] => minion.grains;
    this.#link = new MasterLink({
      connections: new Connections(),
      addresses,
      settings,
      log: minion.log,
      signal: this.#stop.signal,
      grains,
    });
    await this.#link.connect();
    minion.links = [this.#link];
    void this.#link.maintain();
  }
}
