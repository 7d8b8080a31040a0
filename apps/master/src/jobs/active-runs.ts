import { Refusal } from '@brine/runtime';

/** The runners and wheel functions that this master is running. They have jids, and are killed as jobs are. */
export class ActiveRuns {
  readonly #stops = new Map<string, AbortController>();

  get size(): number {
    return this.#stops.size;
  }

  /** Gives the signal that aborts if the run is killed. */
  add(jid: string): AbortSignal {
    const stop = new AbortController();
    this.#stops.set(jid, stop);
    return stop.signal;
  }

  remove(jid: string): void {
    this.#stops.delete(jid);
  }

  /** False if this master has no such run. */
  kill(jid: string): boolean {
    this.#stops.get(jid)?.abort(new Refusal('killed', 'The run was killed'));
    return this.#stops.has(jid);
  }
}
