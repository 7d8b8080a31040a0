import { constants } from 'node:os';
import { createContext } from '@brine/execution';
import { extensionNames, pythonSocket, saltPythonOf } from '@brine/extensions';
import { catalog, functions, lockRequest, mendEdits } from '@brine/modules';
import type { Call, JobOrder } from '@brine/protocol';
import { Interruption, type LogSink, Refusal, type Secrets, Slots, signalGroup } from '@brine/runtime';
import type { WorkerPool } from '@brine/runtime/workers';
import { type Agent, type ExecutionFunction, maskCall, type RunningJob, saltForm, traitsOf } from '@brine/sdk';
import { type Dict, messageOf } from '@brine/value';
import type { JobAccess, Minion } from '../minion.ts';
import type { Upstream } from '../upstream.ts';
import { afterProbe, fromWorker } from './device-probe.ts';
import { execute, failure } from './execute.ts';
import { JobPid } from './job-pid.ts';
import { type JobJournal, JournalWriter } from './journal.ts';
import { ProgressReporter } from './progress.ts';
import { needsSudo, runThroughSudo } from './sudo.ts';
import type { JobServices, JobTask } from './task.ts';
import { type PackedResult, packResult } from './upload.ts';

const MAX_RUNNING_JOBS = 1000;
const NAMED_JOBS = 5;
/** A program that was asked to end gets this long to do so in its own way. */
const GRACE_MS = 2000;
const { SIGKILL, SIGTERM, SIGINT } = constants.signals;

type JobHost = Pick<Minion, 'config' | 'log' | 'secrets' | 'snapshot' | 'serve'>;

export interface RunOptions {
  journal: JobJournal;
  /** The result only goes to the spool, so long output may stay in the journal. */
  streams: boolean;
  afterJob: Agent['afterJob'];
}

/** What a daemon that is stopping needs to know of a job. */
export interface JobInProgress {
  order: JobOrder;
  /** The process groups of the programs that it is running. */
  groups: Set<number>;
  usesStateLock: boolean;
}

/** The oldest few, for a message. */
export function nameJobs(jobs: JobInProgress[]): string {
  const named = jobs
    .slice(0, NAMED_JOBS)
    .map(({ order }) => order.jid)
    .join(', ');
  return jobs.length > NAMED_JOBS ? `${named} and ${jobs.length - NAMED_JOBS} more` : named;
}

interface Running extends JobInProgress, RunOptions {
  pid: JobPid;
  /** The signal that was sent to end the job. */
  endedBy?: number;
  stop: AbortController;
  finished: Promise<unknown>;
}

const isBuiltIn = (fun: string, opts: Dict): boolean =>
  !extensionNames(opts, 'modules').includes(fun.split('.')[0] ?? '');

async function builtIn(fun: string): Promise<ExecutionFunction | undefined> {
  const [moduleName = '', name = ''] = fun.split('.');
  return (await functions.module(moduleName))?.functions[name];
}

async function runsInline({ fun, kwargs }: Call, opts: Dict): Promise<boolean> {
  if (!isBuiltIn(fun, opts)) return false;
  const definition = await builtIn(fun);
  // A function that does not exist fails at once, unless Salt's library may have it.
  return definition ? definition.inline === true && !kwargs.get('template') : !saltPythonOf(opts);
}

function listed({ order, pid }: Running, secrets: Secrets): RunningJob {
  const { jid, calls, target, targetType, user } = order;
  const masked = calls.map((call) => maskCall(call, secrets));
  const arg = masked.flatMap((call) => saltForm([call]).arg);
  const fun = calls.map((call) => call.fun).join(',');
  return { jid, fun, arg, tgt: target, tgt_type: targetType, user, pid: pid.get() };
}

/** Runs a daemon's jobs, each where it cannot hold up the link, and can stop any of them. */
export class JobRunner {
  readonly #minion: JobHost;
  readonly #sink: LogSink;
  readonly #pool: WorkerPool<JobTask, PackedResult>;
  readonly #running = new Set<Running>();
  readonly #lockRequests = new Slots(1);
  readonly #delegatedRun = new Slots(1);

  constructor(minion: JobHost, sink: LogSink, pool: WorkerPool<JobTask, PackedResult>) {
    this.#minion = minion;
    this.#sink = sink;
    this.#pool = pool;
  }

  get jobs(): JobInProgress[] {
    return [...this.#running];
  }

  /** The jobs that look at or stop other jobs are always let in. */
  checkRoom(calls: readonly Call[]): void {
    if (this.#running.size < MAX_RUNNING_JOBS || calls.every(({ fun }) => traitsOf(fun).controlsDaemon)) return;
    throw new Refusal('too-many-jobs', `The minion is already running ${MAX_RUNNING_JOBS} jobs`);
  }

  /** Whether nothing would come of running these twice. */
  areHarmless(calls: readonly Call[]): boolean {
    return calls.every(({ fun }) => traitsOf(fun).harmless && isBuiltIn(fun, this.#minion.config.opts));
  }

  /** Never rejects: whatever goes wrong becomes the result. */
  run(order: JobOrder, access: JobAccess, options: RunOptions): Promise<PackedResult> {
    const job: Running = {
      ...options,
      order,
      groups: new Set(),
      usesStateLock: false,
      pid: new JobPid(order.jid, (signal) => this.#stop(job, signal)),
      stop: new AbortController(),
      finished: Promise.resolve(),
    };
    this.#running.add(job);
    const upstream = access.upstream.forJob(order);
    const result = this.#supervise(job, { ...access, upstream })
      .then((packed) => ({ ...packed, applied: packed.applied ?? upstream.applied?.() }))
      .finally(() => {
        job.pid.end();
        this.#running.delete(job);
      });
    job.finished = result;
    return result;
  }

  async list(except?: string): Promise<RunningJob[]> {
    const secrets = this.#minion.secrets();
    return [...this.#running].filter(({ order }) => order.jid !== except).map((job) => listed(job, secrets));
  }

  /** TERM, INT and KILL end the job. Any other signal only reaches the programs that it has started. */
  async signal(jid: string, signal: number): Promise<boolean> {
    const job = [...this.#running].find(({ order }) => order.jid === jid);
    if (!job) return false;
    if (signal === SIGKILL || signal === SIGTERM || signal === SIGINT) {
      this.#stop(job, signal);
      await job.finished;
    } else for (const pid of job.groups) signalGroup(pid, signal);
    return true;
  }

  #stop(job: Running, signal: number): void {
    job.endedBy ??= signal;
    // The job hears first, or it would take the end of its program for a failure and go on to the next.
    job.stop.abort(new Interruption(`The job was stopped with signal ${signal}`, signal === SIGKILL ? 0 : GRACE_MS));
    for (const pid of job.groups) signalGroup(pid, signal);
  }

  async #supervise(job: Running, access: JobAccess): Promise<PackedResult> {
    const { upstream } = access;
    const { jid, calls, held } = job.order;
    const progress = new ProgressReporter(upstream.link, jid);
    const { agent, finish } = this.#minion.serve({ jid, fun: calls[0]?.fun ?? '', signal: job.stop.signal }, access, {
      runningJobs: () => this.list(jid),
      signalJob: (other, signal) => (other === jid ? Promise.resolve(false) : this.signal(other, signal)),
      reportProgress: async (step) => progress.step(step),
    });
    const files = upstream.files();
    let usedInWorker: string[] = [];
    const services: JobServices = {
      agent: {
        ...agent,
        lockStateRun(queue) {
          job.usesStateLock = true;
          // A held job has waited for the minion, and does not fail because a start-up run came first.
          return agent.lockStateRun(queue || held === true);
        },
        afterJob: job.afterJob,
        jobUser: async () => job.order.user,
      },
      files,
      reportProgress: agent.reportProgress,
      newAnswers: () => files.newAnswers?.() ?? [],
      usedFiles(keys) {
        usedInWorker = keys;
      },
      log: this.#sink,
      pythonSocket,
      onGroup: (pid, running) => {
        if (running) job.groups.add(pid);
        else job.groups.delete(pid);
      },
      onOutput: (chunk) => progress.output(chunk),
    };
    try {
      const result = await this.#execute(job, upstream, services);
      job.stop.signal.throwIfAborted();
      return result;
    } catch (error) {
      for (const pid of job.groups) signalGroup(pid, SIGKILL);
      mendEdits({ opts: this.#minion.config.opts, log: this.#minion.log });
      return await this.#cutOff(job, job.stop.signal.reason ?? error);
    } finally {
      progress.end();
      void files.finish?.(usedInWorker);
      await finish();
    }
  }

  async #cutOff({ order: { calls }, journal, streams, endedBy }: Running, error: unknown): Promise<PackedResult> {
    const retcode = endedBy ? 128 + endedBy : 1;
    const cause = messageOf(error).replace(/\.?$/, '.');
    const soFar = await import('./cut-off.ts')
      .then(({ resultSoFar }) => resultSoFar(journal, { calls, cause, retcode, streams }))
      .catch((unread) => this.#minion.log.error(`A job's journal cannot be read: ${messageOf(unread)}`));
    return packResult(soFar ?? { ...failure(error), retcode });
  }

  /** Calls `ask` if the job will want the state lock. Jobs get there in the order in which they came. */
  async #inOrder<T>({ calls }: JobOrder, ask: (queue: boolean) => Promise<T>): Promise<T | undefined> {
    const { opts } = this.#minion.config;
    const stateCalls = calls.filter(({ fun }) => traitsOf(fun).compilesStates && isBuiltIn(fun, opts));
    if (stateCalls.length === 0) return undefined;
    const { asked } = await this.#lockRequests.use(async () => {
      let request: ReturnType<typeof lockRequest>;
      for (const call of stateCalls) {
        const definition = await builtIn(call.fun);
        if (definition?.locksStates) request ??= lockRequest(definition, call, opts);
      }
      return { asked: request && ask(request.queue) };
    });
    return asked;
  }

  /** The lock is for `salt-call` to take, so runs wait here for their turn to start one. */
  async #delegate(job: Running, user: string, onGroup: JobServices['onGroup']): Promise<PackedResult> {
    const { jid, calls, held } = job.order;
    const { signal } = job.stop;
    const hasTurn = await this.#inOrder(job.order, async (queue) => {
      // `salt-call` refuses it, and names the run in front.
      if (this.#delegatedRun.areAllTaken && !queue && !held) return false;
      await this.#delegatedRun.take(signal);
      return true;
    });
    try {
      const configDir = String(this.#minion.config.opts.get('config_dir'));
      return await runThroughSudo(user, configDir, { jid, calls }, { signal, onGroup });
    } finally {
      if (hasTurn) this.#delegatedRun.give();
    }
  }

  async #execute(job: Running, upstream: Upstream, services: JobServices): Promise<PackedResult> {
    const { jid, calls, follow = false } = job.order;
    const { signal } = job.stop;
    const { settings, opts } = this.#minion.config;
    const { onGroup, onOutput, log } = services;
    if (settings.sudo_user && needsSudo(calls)) return this.#delegate(job, settings.sudo_user, onGroup);
    // A state run gets the lock before it gets a worker, so runs go in the order asked and hold none while they wait.
    // The function asks again, and reports a refusal in its own way.
    await this.#inOrder(job.order, (queue) => services.agent.lockStateRun(queue).catch(() => {}));
    signal.throwIfAborted();
    const { streams } = job;
    if ((await Promise.all(calls.map((call) => runsInline(call, opts)))).every(Boolean)) {
      const watchers = { builtInOnly: true, onGroup, onOutput: follow ? onOutput : undefined };
      const writer = new JournalWriter(job.journal.file);
      const agent = { ...services.agent, record: writer.record };
      const snapshot = this.#minion.snapshot(upstream);
      const context = createContext(catalog, {
        jid,
        signal,
        log,
        agent,
        files: services.files,
        ...snapshot,
        ...watchers,
      });
      return packResult(await execute(context, calls, { streams }).finally(() => writer.close()));
    }
    const inWorker: Agent = {
      ...services.agent,
      // The run that has the lock may itself be waiting for a worker, whatever the limit on them.
      lockStateRun: (queue) => this.#pool.waitFor(services.agent.lockStateRun(queue), MAX_RUNNING_JOBS),
    };
    const { askDevice } = services.agent;
    if (askDevice) {
      inWorker.afterJob = undefined;
      // A probe costs a round trip, which is spared while there are workers enough.
      inWorker.askDevice = this.#pool.isHalfFull
        ? await afterProbe(askDevice, this.#pool)
        : fromWorker(askDevice, this.#pool);
    }
    if (this.#pool.isFull) upstream.dropPrefetched?.();
    const task: JobTask = {
      kind: 'job',
      ...this.#minion.snapshot(upstream),
      jid,
      calls,
      follow,
      streams,
      journal: job.journal.file,
      environment: Object.entries(process.env) as [string, string][],
    };
    return this.#pool.run(task, { ...services, agent: inWorker }, signal);
  }
}
