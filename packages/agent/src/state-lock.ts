import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FileLock } from '@brine/cache';
import { Backoff, errorCode, Slots, unlessMissingSync } from '@brine/runtime';
import { type Agent, ExecutionError } from '@brine/sdk';
import { BrineError } from '@brine/value';

type TryLock = (path: string) => FileLock | undefined;

let loadLocks = (): Promise<{ tryLock: TryLock }> => import('@brine/cache');

/** For a process that has no native addons. All that share a `data_dir` must lock in the same way. */
export function lockStatesWith(tryLock: TryLock): void {
  loadLocks = async () => ({ tryLock });
}

interface Holder {
  jid: string;
  fun: string;
  started: string;
  /** A job of the daemon has none until somebody asks for it. */
  pid?: number | undefined;
}

export interface StateRun extends Omit<Holder, 'started'>, Pick<Agent, 'runningJobs'> {
  /** Wait for the lock, instead of failing. */
  queue: boolean;
}

/** One state run at a time on a machine, for the daemon and `salt-call` together, in the order asked. */
export class StateLock {
  readonly #lockPath: string;
  readonly #holderPath: string;
  /** Each process that waits has a locked file here, named by the machine's monotonic clock when its run asked. */
  readonly #ticketFolder: string;
  /** Held from a run's turn among this process's until its end. */
  readonly #turn = new Slots(1);
  #holder: Holder | undefined;

  constructor(dataDir: string) {
    this.#lockPath = join(dataDir, 'state.lock');
    this.#holderPath = join(dataDir, 'state.holder');
    this.#ticketFolder = join(dataDir, 'state.queue');
  }

  async take(run: StateRun, signal: AbortSignal): Promise<FileLock> {
    const name = `${String(process.hrtime.bigint()).padStart(20, '0')}-${process.pid}`;
    const isFirst = !this.#turn.areAllTaken;
    const loading = loadLocks();
    if (!isFirst && !run.queue) {
      // The run in front may be about to take the lock, and is then the one to name.
      await loading.then(() => nextTurn());
      throw await this.#refusal(run);
    }
    const turn = this.#turn.take(signal);
    // An abort is thrown where the turn is waited for.
    turn.catch(() => {});
    let ticket: FileLock | undefined;
    let hasTurn = false;
    try {
      if (!isFirst) ticket = this.#takeTicket((await loading).tryLock, name);
      await turn;
      hasTurn = true;
      const { tryLock } = await loading;
      for (const backoff = new Backoff(10, 250); ; await backoff.wait(signal)) {
        signal.throwIfAborted();
        const lock = this.#isBehind(tryLock, name) ? undefined : tryLock(this.#lockPath);
        if (lock) return this.#hold(lock, run);
        if (!run.queue) throw await this.#refusal(run);
        ticket ??= this.#takeTicket(tryLock, name);
      }
    } catch (error) {
      if (hasTurn) this.#turn.give();
      throw error;
    } finally {
      ticket?.release();
    }
  }

  #hold(lock: FileLock, { jid, fun, pid }: StateRun): FileLock {
    this.#holder = { jid, fun, pid, started: new Date().toISOString() };
    unlessDiskFails(() => writeFileSync(this.#holderPath, JSON.stringify(this.#holder), { mode: 0o600 }));
    return {
      release: () => {
        this.#holder = undefined;
        lock.release();
        this.#turn.give();
      },
    };
  }

  #takeTicket(tryLock: TryLock, name: string): FileLock | undefined {
    const draft = join(this.#ticketFolder, `new-${name}`);
    const path = join(this.#ticketFolder, name);
    return unlessDiskFails(() => {
      // It is locked before it has its name, or another process could take it for an abandoned one.
      const lock = tryLock(draft);
      renameSync(draft, path);
      return {
        release() {
          rmSync(path, { force: true });
          lock?.release();
        },
      };
    });
  }

  /** Whether a run of another process has waited longer. */
  #isBehind(tryLock: TryLock, own: string): boolean {
    const names = unlessMissingSync(() => readdirSync(this.#ticketFolder)) ?? [];
    return names.some((name) => {
      if (name >= own) return false;
      const abandoned = tryLock(join(this.#ticketFolder, name));
      if (!abandoned) return true;
      rmSync(join(this.#ticketFolder, name), { force: true });
      abandoned.release();
      return false;
    });
  }

  #readHolder(): Holder | undefined {
    try {
      return JSON.parse(readFileSync(this.#holderPath, 'utf8'));
    } catch {
      // It is being written, or could not be.
      return undefined;
    }
  }

  async #refusal({ runningJobs }: StateRun): Promise<Error> {
    const holder = this.#holder ?? this.#readHolder();
    const pid = holder && (holder.pid ?? (await runningJobs()).find(({ jid }) => jid === holder.jid)?.pid);
    if (!holder || !pid) return new ExecutionError('Another state run is in progress. Pass queue=True to wait for it.');
    const { fun, jid, started } = holder;
    const remedy = holder.pid ? `kill ${pid}` : `brine job kill ${jid}`;
    return new ExecutionError(
      `The function "${fun}" is running as PID ${pid} and was started at ${started} with jid ${jid}. ` +
        `Pass queue=True to wait for it, or end it with: ${remedy}`,
    );
  }
}

/** States must run on a full disk too, if with a vaguer message or out of turn. */
function unlessDiskFails<T>(write: () => T): T | undefined {
  try {
    return write();
  } catch (error) {
    if (errorCode(error) === undefined && !(error instanceof BrineError)) throw error;
    return undefined;
  }
}
