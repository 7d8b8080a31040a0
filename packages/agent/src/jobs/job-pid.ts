import { constants } from 'node:os';
import { startShell } from '@brine/runtime';

/** Above any pid. Neither 0 nor -1 would do, as `kill` takes them for many processes. */
const NO_PROCESS = 2 ** 22;

/**
 * A job is no process, but Salt's users end one by killing the pid that they are shown. So a job that is asked for its
 * pid gets a process that does nothing, and whose death by a signal is passed on.
 */
export class JobPid {
  readonly #jid: string;
  readonly #onSignal: (signal: number) => void;
  #shell: ReturnType<typeof startShell> | undefined;
  #hasEnded = false;

  constructor(jid: string, onSignal: (signal: number) => void) {
    this.#jid = jid;
    this.#onSignal = onSignal;
  }

  get(): number {
    if (!this.#hasEnded) {
      this.#shell ??= startShell('read -r _', [`brine-job-${this.#jid}`]).once('exit', (_, signal) => {
        if (signal && !this.#hasEnded) this.#onSignal(constants.signals[signal]);
      });
    }
    return this.#shell?.pid ?? NO_PROCESS;
  }

  end(): void {
    this.#hasEnded = true;
    this.#shell?.stdin?.end();
  }
}
