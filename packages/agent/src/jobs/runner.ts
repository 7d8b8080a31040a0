import { constants } from 'node:os';
import { extensionNames, pythonSocket } from '@brine/extensions';
import { createContext, functions } from '@brine/modules';
import type { Call, JobOrder } from '@brine/protocol';
import { type LogSink, pause, Refusal, type Secrets, signalGroup } from '@brine/runtime';
import type { WorkerPool } from '@brine/runtime/workers';
import { type AskDevice, ExecutionError, maskCall, type RunningJob, saltForm, traitsOf } from '@brine/sdk';
import type { Dict } from '@brine/value';
import type { Minion } from '../minion.ts';
import type { Upstream } from '../upstream.ts';
import { execute, failure } from './execute.ts';
import { Progress } from './progress.ts';
import { needsSudo, runThroughSudo } from './sudo.ts';
import type { JobServices, JobTask } from './task.ts';
import { type PackedResult, packResult } from './upload.ts';

const MAX_RUNNING_JOBS = 1000;
const { SIGKILL, SIGTERM, SIGINT } = constants.signals;

interface Running {
  order: JobOrder;
  groups: Set<number>;
  /** The signal that was sent to end the job. */
  endedBy?: number;
  stop: AbortController;
  finished: Promise<unknown>;
}

async function runsInline({ fun, kwargs }: Call, opts: Dict): Promise<boolean> {
  const [moduleName = '', name = ''] = fun.split('.');
  if (extensionNames(opts, 'modules').includes(moduleName)) return false;
  const definition = (await functions.module(moduleName))?.functions[name];
  // A function that does not exist fails at once.
  return !definition || (definition.inline === true && !kwargs.get('template'));
}

function listed({ jid, calls, target, targetType, user }: JobOrder, secrets: Secrets): RunningJob {
  const masked = calls.map((call) => maskCall(call, secrets));
  const arg = masked.flatMap((call) => saltForm([call]).arg);
  const fun = calls.map((call) => call.fun).join(',');
  return { jid, fun, arg, tgt: target, tgt_type: targetType, user, pid: process.pid };
}

/** Runs a daemon's jobs, each where it cannot hold up the link, and can stop any of them. */
export class JobRunner {
  readonly #minion: Minion;
  readonly #sink: LogSink;
  readonly #pool: WorkerPool<JobTask, PackedResult>;
  readonly #running = new Set<Running>();

  constructor(minion: Minion, sink: LogSink, pool: WorkerPool<JobTask, PackedResult>) {
    this.#minion = minion;
    this.#sink = sink;
    this.#pool = pool;
  }

  /** The jobs that look at or stop other jobs are always let in. */
  checkRoom(calls: readonly Call[]): void {
    if (this.#running.size < MAX_RUNNING_JOBS || calls.every(({ fun }) => traitsOf(fun).controlsDaemon)) return;
    throw new Refusal('too-many-jobs', `The minion is already running ${MAX_RUNNING_JOBS} jobs`);
  }

  /** Never rejects: whatever goes wrong becomes the result. */
  run(order: JobOrder, upstream: Upstream): Promise<PackedResult> {
    const job: Running = { order, groups: new Set(), stop: new AbortController(), finished: Promise.resolve() };
    this.#running.add(job);
    const own = upstream.forJob(order);
    const result = this.#attend(job, own)
      .then((packed) => ({ ...packed, applied: packed.applied ?? own.applied?.() }))
      .finally(() => this.#running.delete(job));
    job.finished = result;
    return result;
  }

  async list(): Promise<RunningJob[]> {
    const secrets = this.#minion.secrets();
    return Array.from(this.#running, ({ order }) => listed(order, secrets));
  }

  /** TERM, INT and KILL end the job. Any other signal only reaches the programs that it has started. */
  async signal(jid: string, signal: number): Promise<boolean> {
    const job = [...this.#running].find(({ order }) => order.jid === jid);
    if (!job) return false;
    const groups = [...job.groups];
    for (const pid of groups) signalGroup(pid, signal);
    if (signal !== SIGKILL && signal !== SIGTERM && signal !== SIGINT) return true;
    job.endedBy = signal;
    // A program that was asked to end gets a moment to do so in its own way.
    for (
      let waited = 0;
      signal !== SIGKILL && waited < 2000 && groups.some((pid) => job.groups.has(pid));
      waited += 20
    ) {
      await pause(20);
    }
    job.stop.abort(new ExecutionError(`The job was stopped with signal ${signal}`));
    await job.finished;
    return true;
  }

  async idle(): Promise<void> {
    await Promise.all(Array.from(this.#running, ({ finished }) => finished));
  }

  async #attend(job: Running, upstream: Upstream): Promise<PackedResult> {
    const { jid, calls } = job.order;
    const progress = new Progress(upstream.link, jid);
    const { agent, finish } = this.#minion.serve({ jid, fun: calls[0]?.fun ?? '', signal: job.stop.signal }, upstream, {
      runningJobs: async () => (await this.list()).filter((other) => other.jid !== jid),
      signalJob: (other, signal) => (other === jid ? Promise.resolve(false) : this.signal(other, signal)),
      reportProgress: async (step) => progress.step(step),
    });
    const files = upstream.files();
    let usedInWorker: string[] = [];
    const services: JobServices = {
      ...agent,
      environments: () => files.environments(),
      list: (environment, folder) => files.list(environment, folder),
      stat: (environment, path) => files.stat(environment, path),
      read: (environment, path) => files.read(environment, path),
      localPath: (environment, path) => files.localPath(environment, path),
      newAnswers: () => files.newAnswers?.() ?? [],
      usedFiles(keys) {
        usedInWorker = keys;
      },
      log: this.#sink,
      pythonSocket,
      onGroup: (pid, running) => void (running ? job.groups.add(pid) : job.groups.delete(pid)),
      onOutput: (chunk) => progress.output(chunk),
    };
    try {
      return await this.#execute(job, upstream, services);
    } catch (error) {
      for (const pid of job.groups) signalGroup(pid, SIGKILL);
      const result = failure(job.stop.signal.reason ?? error);
      return packResult(job.endedBy ? { ...result, retcode: 128 + job.endedBy } : result);
    } finally {
      progress.end();
      files.finish?.(usedInWorker);
      await finish();
    }
  }

  async #execute({ order, stop }: Running, upstream: Upstream, services: JobServices): Promise<PackedResult> {
    const { jid, calls, follow = false } = order;
    const { signal } = stop;
    const { settings, opts } = this.#minion.config;
    const { onGroup, onOutput, log } = services;
    if (settings.sudo_user && needsSudo(calls)) {
      return runThroughSudo(settings.sudo_user, String(opts.get('config_dir')), { jid, calls }, { signal, onGroup });
    }
    const snapshot = this.#minion.snapshot(upstream);
    if ((await Promise.all(calls.map((call) => runsInline(call, opts)))).every(Boolean)) {
      const watchers = { builtInOnly: true, onGroup, onOutput: follow ? onOutput : undefined };
      const context = createContext({ jid, signal, log, agent: services, files: services, ...snapshot, ...watchers });
      return packResult(await execute(context, calls));
    }
    if (this.#pool.isFull) upstream.dropAhead?.();
    const environment = Object.entries(process.env) as [string, string][];
    const { askDevice: ask } = services;
    const askDevice: AskDevice | undefined = ask && ((name, ...args) => this.#pool.waitFor(ask(name, ...args)));
    const task = { jid, calls, environment, follow, forDevice: ask !== undefined, ...snapshot };
    return this.#pool.run(task, { ...services, ...(askDevice && { askDevice }) }, signal);
  }
}
