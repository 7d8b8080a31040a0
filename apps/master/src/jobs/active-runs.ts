import { Refusal } from '@brine/runtime';

interface OpenRun {
  jid: string;
  fun: string;
  user: string;
}

/** The runners and wheel functions that this master is running. They have jids, and are killed as jobs are. */
export class ActiveRuns {
  readonly #open = new Map<string, { run: OpenRun; stop: AbortController }>();

  get size(): number {
    return this.#open.size;
  }

  list(): OpenRun[] {
    return Array.from(this.#open.values(), ({ run }) => run);
  }

  /** Gives the signal that aborts if the run is killed. */
  add(run: OpenRun): AbortSignal {
    const stop = new AbortController();
    this.#open.set(run.jid, { run, stop });
    return stop.signal;
  }

  remove(jid: string): void {
    this.#open.delete(jid);
  }

  /** False if this master has no such run. */
  kill(jid: string): boolean {
    this.#open.get(jid)?.stop.abort(new Refusal('killed', 'The run was killed'));
    return this.#open.has(jid);
  }
}
