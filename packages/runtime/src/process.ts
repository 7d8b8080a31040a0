import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { BrineError } from '@brine/value';
import { errorCode } from './fs.ts';
import { openPipes, type Pipe } from './pipes.ts';

/** The most that is kept of either output stream. V8 cannot hold a string of 512 MiB. */
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** A program could not be started, or was stopped for printing too much. */
class ProcessError extends BrineError {}

/** Why a job is stopped. Its programs have `graceMs` to act on a signal that they were sent, before they are killed. */
export class Interruption extends BrineError {
  readonly graceMs: number;

  constructor(message: string, graceMs = 0) {
    super(message);
    this.graceMs = graceMs;
  }
}

export interface ProcessOptions {
  cwd?: string | undefined;
  /** The whole environment. Default: this process's. */
  env?: NodeJS.ProcessEnv | undefined;
  stdin?: string | Uint8Array | undefined;
  timeoutSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Keeps no output and returns at once, leaving the program to run. */
  background?: boolean | undefined;
  /**
   * For a program that may open /dev/stdout or /dev/stderr, or that has to outlive this process though it prints.
   * `merged` sends both to stdout, in order.
   */
  pipes?: 'separate' | 'merged' | undefined;
  onOutput?: ((chunk: Buffer) => void) | undefined;
  /** Sees each piece of output. A piece for which it gives true is its to keep, and is left out of the result. */
  takeOutput?: ((chunk: Buffer, stream: 'stdout' | 'stderr') => boolean) | undefined;
  /** Told of the process group when it starts, and again with `false` when the call ends. */
  onGroup?: ((pid: number, running: boolean) => void) | undefined;
}

export interface ProcessResult {
  pid: number;
  /** The exit status, or minus the number of the signal that ended it, as in Python. */
  code: number;
  stdout: Buffer;
  stderr: Buffer;
  timedOut: boolean;
}

/** The process may have ended already. */
export function signalProcess(pid: number, signal: NodeJS.Signals | number): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (errorCode(error) !== 'ESRCH') throw error;
  }
}

export const signalGroup = (pid: number, signal: NodeJS.Signals | number): void => signalProcess(-pid, signal);

function started(child: ChildProcess, program: string, cwd: string | undefined): Promise<number> {
  if (child.pid !== undefined) return Promise.resolve(child.pid);
  return new Promise((_, reject) => {
    child.once('error', (cause) => {
      const missing = cwd ? `it, or the folder ${cwd}, does not exist` : 'there is no such program';
      const reason = errorCode(cause) === 'ENOENT' ? missing : cause.message;
      reject(new ProcessError(`Cannot run '${program}': ${reason}`, { cause }));
    });
  });
}

async function pipesFor({ pipes, background }: ProcessOptions): Promise<(Pipe | undefined)[]> {
  if (!pipes || background) return [];
  const [first, second = first] = await openPipes(pipes === 'merged' ? 1 : 2);
  return [first, second];
}

function launch(
  [program = '', ...args]: readonly string[],
  options: ProcessOptions,
  pipes: (Pipe | undefined)[],
): ChildProcess {
  const { cwd, env, stdin, background, signal } = options;
  const [stdout, stderr] = [0, 1].map((at) => pipes[at]?.writer ?? (background ? 'ignore' : 'pipe'));
  try {
    signal?.throwIfAborted();
    return spawn(program, args, {
      cwd,
      env,
      detached: true,
      stdio: [stdin === undefined ? 'ignore' : 'pipe', stdout, stderr],
    });
  } finally {
    for (const pipe of new Set(pipes)) if (pipe) closeSync(pipe.writer);
  }
}

/** Runs a program, never through a shell, in a process group of its own that a time-out or `signal` ends whole. */
export async function runProcess(argv: readonly string[], options: ProcessOptions = {}): Promise<ProcessResult> {
  const { cwd, stdin, signal, background, timeoutSeconds } = options;
  const [program = ''] = argv;
  const pipes = await pipesFor(options);
  const child = launch(argv, options, pipes);
  const pid = await started(child, program, cwd);
  // A program may exit without reading its input, and its exit status is what counts.
  child.stdin?.on('error', () => {}).end(stdin);
  if (background) {
    child.unref();
    return { pid, code: 0, stdout: Buffer.alloc(0), stderr: Buffer.alloc(0), timedOut: false };
  }

  const streams = [...new Set([pipes[0]?.reader ?? child.stdout, pipes[1]?.reader ?? child.stderr])] as Readable[];
  let stoppedFor: 'time' | 'size' | 'signal' | undefined;
  const stop = (reason: typeof stoppedFor): void => {
    stoppedFor ??= reason;
    signalGroup(pid, 'SIGKILL');
    // A process that left the group may still hold the pipes.
    for (const stream of streams) setImmediate(() => stream.destroy());
  };
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  const drained = streams.map((stream, at) => {
    const name = at === 0 || options.pipes === 'merged' ? 'stdout' : 'stderr';
    let size = 0;
    stream.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) return stop('size');
      if (!options.takeOutput?.(chunk, name)) (name === 'stdout' ? stdout : stderr).push(chunk);
      options.onOutput?.(chunk);
    });
    return new Promise((resolve) => stream.once('close', resolve));
  });
  let grace: NodeJS.Timeout | undefined;
  const onAbort = (): void => {
    const graceMs = signal?.reason instanceof Interruption ? signal.reason.graceMs : 0;
    if (graceMs > 0) grace = setTimeout(stop, graceMs, 'signal');
    else stop('signal');
  };
  const timer = timeoutSeconds ? setTimeout(stop, Math.min(timeoutSeconds * 1000, 2 ** 31 - 1), 'time') : undefined;
  signal?.addEventListener('abort', onAbort);
  options.onGroup?.(pid, true);

  const code = await new Promise<number>((resolve) => {
    child.once('close', (status, killedBy) => resolve(killedBy ? -constants.signals[killedBy] : (status ?? 0)));
  });
  await Promise.all(drained);
  clearTimeout(timer);
  clearTimeout(grace);
  signal?.removeEventListener('abort', onAbort);
  options.onGroup?.(pid, false);
  signal?.throwIfAborted();
  if (stoppedFor === 'size') {
    throw new ProcessError(`'${program}' was stopped: it printed more than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`);
  }
  return { pid, code, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr), timedOut: stoppedFor === 'time' };
}
