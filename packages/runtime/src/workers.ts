import { closeSync } from 'node:fs';
import { type MessagePort, parentPort, Worker } from 'node:worker_threads';
import { BrineError, messageOf } from '@brine/value';
import { fromTree, toTree } from '@brine/value/codec';
import { Slots, within } from './pacing.ts';
import { leasePipes, type PipeLease, pipeSource, returnPipes } from './pipes.ts';
import { Interruption } from './process.ts';
import { type Dispatch, Peer } from './rpc.ts';
import { removeFilesOfThread } from './temporary.ts';

const IDLE_MS = 4000;
const HOLD_MS = 20;
const MAX_HELD_NOTICES = 200;
const SPENT = 'worker.spent';
const STALLED_MS = 2000;
/** A thread that is stuck in a system call cannot be terminated, and is not waited for any longer. */
const EXIT_MS = 2000;
const INTERRUPT = 'task.interrupt';
// The requests that a worker can make whatever its task.
const LEASE_PIPES = 'pipes.lease';
const RETURN_PIPES = 'pipes.return';
const CALL_METHOD = 'object.call';

/** A worker died or was stopped in the middle of a task. */
class WorkerError extends BrineError {}

type Method = (...args: never[]) => unknown;

/**
 * What a task may ask of the main thread, by name: functions, and objects whose methods are asynchronous.
 * Arguments and results are values and records.
 */
export type Services = Record<string, Method | object | undefined>;

/** A task travels with the names of the methods of each object among its services. */
interface Assignment<Task> {
  task: Task;
  objects: [name: string, methods: string[]][];
}

function methodsOf(object: object): string[] {
  const names = new Set<string>();
  for (let level = object; level !== Object.prototype; level = Object.getPrototypeOf(level)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(level))) {
      if (typeof value === 'function' && name !== 'constructor') names.add(name);
    }
  }
  return [...names];
}

const objectsIn = (services: Services): Assignment<unknown>['objects'] =>
  Object.entries(services).flatMap(([name, one]) => (typeof one === 'object' ? [[name, methodsOf(one)]] : []));

const buffersToMove = new WeakMap<object, ArrayBuffer>();

/** Has a task's result take `bytes` along, and not a copy. Nothing else may use their buffer: it is left empty. */
export function moving<Result extends object>(result: Result, bytes: Uint8Array): Result {
  buffersToMove.set(result, bytes.buffer as ArrayBuffer);
  return result;
}

/** A message between threads is a list of envelopes. While `isHeld` says so, they wait a moment for company. */
function peerOver(
  port: Worker | MessagePort,
  dispatch: Dispatch,
  onFault: (error: unknown) => void,
  isHeld = (): boolean => false,
): Peer {
  const waiting: unknown[] = [];
  let timer: NodeJS.Timeout | undefined;
  const flush = (moved: ArrayBuffer[] = []): void => {
    clearTimeout(timer);
    timer = undefined;
    port.postMessage(waiting.splice(0), moved);
  };
  const send = (envelope: unknown[]): void => {
    waiting.push(toTree(envelope));
    if (isHeld() && waiting.length < MAX_HELD_NOTICES) timer ??= setTimeout(flush, HOLD_MS);
    else flush(envelope.flatMap((part) => buffersToMove.get(part as object) ?? []));
  };
  const peer = new Peer({ send, dispatch, onFault });
  port.on('message', (trees: unknown[]) => {
    for (const tree of trees) peer.receive(fromTree(tree));
  });
  return peer;
}

/** An argument that is left out must not arrive as None, so arguments travel as the fields of a record. */
const sendArguments = (args: unknown[]): object => ({ ...args, length: args.length });
const receiveArguments = (sent: unknown): never[] => Array.from(sent as ArrayLike<never>);

class PooledWorker {
  readonly peer: Peer;
  services: Services = {};
  alive = true;
  isSpent = false;
  retirement: NodeJS.Timeout | undefined;
  /** The thread has ended, and its temporary files are removed. */
  readonly gone: Promise<void>;
  readonly #thread: Worker;
  readonly #pipes = new Set<number>();

  constructor({ entry, data, youngGenerationMb, onFault }: PoolOptions) {
    this.#thread = new Worker(entry, {
      workerData: toTree(data),
      resourceLimits: { maxYoungGenerationSizeMb: youngGenerationMb },
    });
    const dispatch: Dispatch = (name, args) => {
      if (name === LEASE_PIPES) return this.#leasePipes(args as number);
      if (name === RETURN_PIPES) return this.#returnPipes(...(args as [number, boolean]));
      if (name === SPENT) this.isSpent = true;
      if (name === CALL_METHOD) return this.#callMethod(...(args as [string, string, unknown]));
      return (this.services[name] as Method | undefined)?.(...receiveArguments(args));
    };
    this.peer = peerOver(this.#thread, dispatch, onFault);
    this.#thread.on('error', (cause) =>
      this.stop(new WorkerError(`The worker failed: ${messageOf(cause)}`, { cause })),
    );
    this.#thread.on('exit', (code) => this.stop(new WorkerError(`The worker exited with ${code}`)));
    const { threadId } = this.#thread;
    this.gone = new Promise((resolve) => this.#thread.once('exit', resolve))
      .then(() => removeFilesOfThread(threadId))
      .catch(onFault);
  }

  /** Lets the task run its own clean-up, for a time. The worker takes no other, as this one may have left work going. */
  interrupt(reason: Error, ms: number): NodeJS.Timeout {
    const graceMs = reason instanceof Interruption ? reason.graceMs : 0;
    this.isSpent = true;
    this.peer.notify(INTERRUPT, { message: reason.message, graceMs });
    return setTimeout(() => this.stop(reason), graceMs + ms);
  }

  stop(reason: Error = new WorkerError('The worker was stopped')): void {
    this.alive = false;
    clearTimeout(this.retirement);
    this.peer.close(reason);
    void this.#thread.terminate();
    for (const id of this.#pipes) this.#returnPipes(id, false);
  }

  /** The result travels as a field, so that `undefined` does not arrive as None. */
  async #callMethod(name: string, method: string, args: unknown): Promise<{ result: unknown }> {
    const object = this.services[name] as Record<string, Method> | undefined;
    return { result: await object?.[method]?.(...receiveArguments(args)) };
  }

  async #leasePipes(count: number): Promise<PipeLease> {
    const lease = await leasePipes(count);
    if (this.alive) this.#pipes.add(lease.id);
    else {
      for (const { reader } of lease.ends) closeSync(reader);
      returnPipes(lease.id, true);
    }
    return lease;
  }

  #returnPipes(id: number, haveEnded: boolean): void {
    this.#pipes.delete(id);
    returnPipes(id, haveEnded);
  }
}

export interface PoolOptions {
  /** A module that calls `serveTasks`. */
  entry: URL;
  size: number;
  /** How many more workers may start in the place of those that are held up in `waitFor`. */
  spare?: number;
  /** A task whose signal aborts is told so, and has this long to end. Default: its worker is terminated at once. */
  cleanUpMs?: number;
  /** Bounds the heap that a busy worker keeps for new objects. */
  youngGenerationMb?: number;
  /** Given to each worker once, as it starts. */
  data?: unknown;
  onFault(error: unknown): void;
}

/** Threads for work whose length a user controls: one task each, started on need and retired when idle. */
export class WorkerPool<Task, Result> {
  readonly #options: PoolOptions;
  readonly #all = new Set<PooledWorker>();
  readonly #idle: PooledWorker[] = [];
  readonly #slots: Slots;
  #lent = 0;
  /** Those that run and those that wait. */
  #tasks = 0;

  constructor(options: PoolOptions) {
    this.#options = options;
    this.#slots = new Slots(options.size);
  }

  /** A task that is run now has to wait. */
  get isFull(): boolean {
    return this.#slots.areAllTaken;
  }

  get isHalfFull(): boolean {
    return this.#tasks >= this.#options.size / 2;
  }

  /** Aborting `signal`, or running for longer than `limit`, ends the worker whatever it is doing. */
  async run(
    task: Task,
    services: Services,
    signal?: AbortSignal,
    limit?: { ms: number; error: Error },
  ): Promise<Result> {
    this.#tasks++;
    try {
      await this.#slots.take(signal);
      return await this.#runInSlot(task, services, signal, limit);
    } finally {
      this.#tasks--;
    }
  }

  async #runInSlot(
    task: Task,
    services: Services,
    signal?: AbortSignal,
    limit?: { ms: number; error: Error },
  ): Promise<Result> {
    const worker = this.#take();
    const { cleanUpMs } = this.#options;
    let cleanUp: NodeJS.Timeout | undefined;
    const onAbort = (): void => {
      if (cleanUpMs) cleanUp = worker.interrupt(signal?.reason, cleanUpMs);
      else worker.stop(signal?.reason);
    };
    const timer = limit && setTimeout(() => worker.stop(limit.error), limit.ms);
    signal?.addEventListener('abort', onAbort);
    try {
      signal?.throwIfAborted();
      worker.services = services;
      const assignment: Assignment<Task> = { task, objects: objectsIn(services) };
      return (await worker.peer.request('task', assignment)) as Result;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
      clearTimeout(cleanUp);
      this.#release(worker);
      if (cleanUp) await within(EXIT_MS, worker.gone);
    }
  }

  /** For a service that waits on something outside: if that takes long, another task gets a worker meanwhile. */
  async waitFor<T>(work: Promise<T>, spare = this.#options.spare ?? 0): Promise<T> {
    const ended = work.then(
      () => true,
      () => true,
    );
    if (!(await within(STALLED_MS, ended)) && this.#lent < spare) {
      this.#lent++;
      this.#slots.give();
      void ended.then(() => this.#slots.take()).then(() => this.#lent--);
    }
    return work;
  }

  close(): void {
    for (const worker of this.#all) worker.stop();
  }

  #take(): PooledWorker {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      clearTimeout(idle.retirement);
      if (idle.alive) return idle;
      this.#all.delete(idle);
    }
    const worker = new PooledWorker(this.#options);
    this.#all.add(worker);
    return worker;
  }

  #release(worker: PooledWorker): void {
    worker.services = {};
    if (worker.isSpent) worker.stop();
    this.#idle.push(worker);
    worker.retirement = setTimeout(() => {
      this.#idle.splice(this.#idle.indexOf(worker), 1);
      this.#all.delete(worker);
      worker.stop();
    }, IDLE_MS).unref();
    this.#slots.give();
  }
}

/** The main thread's services, as a worker sees them. */
export interface MainThread<Offered> {
  ask<Name extends keyof Offered & string>(name: Name, ...args: ArgumentsOf<Offered[Name]>): ResultOf<Offered[Name]>;
  tell<Name extends keyof Offered & string>(name: Name, ...args: ArgumentsOf<Offered[Name]>): void;
  /** For frequent notices, as each message wakes the main thread. They keep their order, but a kill can lose the last. */
  tellSoon: MainThread<Offered>['tell'];
  /** A stand-in for an object among the services. It has the methods that the object has, and no others. */
  object<Name extends keyof Offered & string>(name: Name): Offered[Name];
}
type ArgumentsOf<Service> = Service extends (...args: infer Arguments) => unknown ? Arguments : never;
type ResultOf<Service> = Service extends (...args: never[]) => infer Result ? Promise<Awaited<Result>> : never;

let tellSpent: (() => void) | undefined;

/** In a worker: its present task is its last. On a main thread it does nothing. */
export const retireAfterTask = (): void => tellSpent?.();

/** The body of a worker's entry module. */
export function serveTasks<Task, Offered>(
  run: (task: Task, main: MainThread<Offered>, signal: AbortSignal) => Promise<unknown>,
): void {
  if (!parentPort) throw new WorkerError('This module runs in a worker only');
  let holding = false;
  let objects = new Map<string, string[]>();
  const remoteMethod =
    (name: string, method: string): Method =>
    async (...args) => {
      const answer = await peer.request(CALL_METHOD, [name, method, sendArguments(args)]);
      return (answer as { result: unknown }).result;
    };
  const main = {
    ask: (name: string, ...args: unknown[]) => peer.request(name, sendArguments(args)),
    tell: (name: string, ...args: unknown[]) => peer.notify(name, sendArguments(args)),
    object: (name: string) =>
      Object.fromEntries((objects.get(name) ?? []).map((method) => [method, remoteMethod(name, method)])),
    tellSoon(name: string, ...args: unknown[]) {
      holding = true;
      try {
        peer.notify(name, sendArguments(args));
      } finally {
        holding = false;
      }
    },
  } as unknown as MainThread<Offered>;
  tellSpent = () => peer.notify(SPENT, sendArguments([]));
  let stop = new AbortController();
  const dispatch: Dispatch = (name, params) => {
    if (name === INTERRUPT) {
      const { message, graceMs } = params as Interruption;
      return stop.abort(new Interruption(message, graceMs));
    }
    stop = new AbortController();
    const assignment = params as Assignment<Task>;
    objects = new Map(assignment.objects);
    return run(assignment.task, main, stop.signal);
  };
  const peer: Peer = peerOver(parentPort, dispatch, console.error, () => holding);
  pipeSource.lease = (count) => peer.request(LEASE_PIPES, count) as Promise<PipeLease>;
  pipeSource.giveBack = (...args) => peer.notify(RETURN_PIPES, args);
}
