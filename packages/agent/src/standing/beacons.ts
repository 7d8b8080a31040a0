import { existsSync } from 'node:fs';
import { createContext } from '@brine/execution';
import { catalog } from '@brine/modules';
import { type OpenBeacon, openBeacon, settingsOf } from '@brine/modules/beacons';
import { nextJid, pause, Turns } from '@brine/runtime';
import type { CompiledPillar, Context } from '@brine/sdk';
import { Dict, dict, equals, isDict, messageOf, str, truthy, type Value } from '@brine/value';
import { BeaconEvents } from './beacon-events.ts';
import type { Duties, Keeper } from './duties.ts';

interface Kept {
  name: string;
  declared: Value;
  stop: AbortController;
  beacon?: OpenBeacon;
  /** A state run has gone on since it last looked. */
  overlooked?: boolean;
  /** What went wrong at the last look. Each is reported once. */
  errors?: Set<string>;
}

/** Looks at each beacon in its own time, so that one that hangs holds up no other. */
export class Beacons implements Keeper {
  readonly #duties: Duties;
  readonly #events: BeaconEvents;
  readonly #kept = new Map<string, Kept>();
  readonly #looks = new Turns();
  readonly #stateRuns = new Set<number>();
  #pillar = new Dict();

  constructor(duties: Duties) {
    this.#duties = duties;
    this.#events = new BeaconEvents(duties);
    duties.signal.addEventListener('abort', () => void this.update(new Dict()));
  }

  async update(entries: Dict, pillar?: CompiledPillar): Promise<void> {
    this.#pillar = pillar?.data ?? this.#pillar;
    const wanted = truthy(entries.get('enabled') ?? true) && !this.#duties.signal.aborted ? entries : new Dict();
    for (const { name, declared, stop } of this.#kept.values()) {
      if (wanted.has(name) && equals(wanted.get(name) ?? null, declared)) continue;
      stop.abort();
      this.#kept.delete(name);
    }
    for (const [key, declared] of wanted) {
      const name = str(key);
      if (name === 'enabled' || this.#kept.has(name)) continue;
      const kept = { name, declared, stop: new AbortController() };
      this.#kept.set(name, kept);
      void this.#keep(kept);
    }
  }

  /** A look at each end parts what the run did from what happened just before and after it. */
  async onStateRun(pid: number, running: boolean): Promise<void> {
    const pausing = [...this.#kept.values()].filter(({ beacon }) => beacon?.pausesForStates);
    const look = (): Promise<unknown> =>
      Promise.all(pausing.filter(({ beacon }) => beacon?.watcher.close).map((kept) => this.#look(kept)));
    if (running) {
      await look();
      this.#stateRuns.add(pid);
      for (const kept of pausing) kept.overlooked = true;
    } else {
      this.#stateRuns.delete(pid);
      await look();
    }
  }

  async #open({ name, declared }: Kept, context: Context): Promise<OpenBeacon> {
    const module = str(settingsOf(declared).get('beacon_module') ?? name);
    if (!context.extensions.names('beacons').includes(module)) return openBeacon(name, declared, context);
    const { openOwnBeacon } = await import('./own-beacon.ts');
    return openOwnBeacon(module, { beacon: name, declared }, this.#duties, context, () => this.#pillar);
  }

  async #keep(kept: Kept): Promise<void> {
    const { signal } = kept.stop;
    try {
      const beacon = await this.#inContext(kept, (context) => this.#open(kept, context));
      if (!beacon.enabled) return;
      kept.beacon = beacon;
      kept.overlooked = beacon.pausesForStates && this.#stateRuns.size > 0;
      while (!signal.aborted) {
        const looked = await this.#look(kept);
        if (looked && beacon.runsOnce) break;
        await pause(1000 * beacon.intervalSeconds, signal);
      }
    } catch (error) {
      // It is tried again at the next update, by when its file may have been synced.
      if (this.#kept.get(kept.name) === kept) this.#kept.delete(kept.name);
      this.#duties.minion.log.error(`The beacon '${kept.name}' will not run: ${messageOf(error)}`);
    }
    kept.beacon?.watcher.close?.();
    delete kept.beacon;
  }

  /** False if it had to pass. */
  #look(kept: Kept): Promise<boolean> {
    return this.#looks.take(kept.name, async () => {
      const { beacon, overlooked = false } = kept;
      if (!beacon) return false;
      // A `salt-call` that was killed never says that its run is over.
      for (const pid of this.#stateRuns) if (!existsSync(`/proc/${pid}`)) this.#stateRuns.delete(pid);
      const paused = beacon.pausesForStates && this.#stateRuns.size > 0;
      if (paused && !beacon.watcher.close) return false;
      kept.overlooked = paused;
      // What a listening beacon has heard during a run is read only to be thrown away.
      const discards = paused || (overlooked && beacon.watcher.close !== undefined);
      await this.#inContext(kept, async (context) => {
        const polled = await beacon.watcher.poll(context).catch((error) => [{ error: messageOf(error) }]);
        const events = polled.map((event) => (isDict(event) ? event : dict(event)));
        if (!kept.stop.signal.aborted) this.#report(kept, events, discards, context);
      });
      return !discards;
    });
  }

  #report(kept: Kept, events: Dict[], discards: boolean, { id, log, secrets }: Context): void {
    const errors = new Set<string>();
    for (const event of events) {
      const error = event.size === 1 && event.has('error') ? str(event.get('error') ?? null) : undefined;
      if (error !== undefined) errors.add(error);
      if (error === undefined ? discards : kept.errors?.has(error)) continue;
      if (error !== undefined) log.error(`The beacon '${kept.name}' failed: ${error}`);
      // A tag has no control characters, and a file's name may.
      const tag = `salt/beacon/${id}/${kept.name}/${str(event.get('tag') ?? '')}`.replace(/\p{Cc}/gu, '?');
      const data = new Dict([...event].filter(([key]) => key !== 'tag')).set('id', id);
      this.#events.add(tag, data, secrets);
    }
    kept.errors = errors;
  }

  /** Each look is a small job of its own, so that it sees the grains and pillar of now. */
  async #inContext<T>({ name, stop }: Kept, work: (context: Context) => Promise<T>): Promise<T> {
    const { minion, sink, upstream: reachable } = this.#duties;
    const upstream = reachable();
    const job = { jid: nextJid(), signal: stop.signal };
    const { agent, finish } = minion.serve({ ...job, fun: `beacon ${name}` }, upstream, {
      runningJobs: async () => [],
      signalJob: async () => false,
      reportProgress: async () => {},
    });
    const files = upstream.files();
    const context = createContext(catalog, {
      ...job,
      agent,
      log: sink,
      files,
      builtInOnly: true,
      ...minion.snapshot(upstream),
    });
    return work(context).finally(() => Promise.all([files.finish?.([]), finish()]));
  }
}
