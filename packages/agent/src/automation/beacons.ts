import { existsSync } from 'node:fs';
import { createContext } from '@brine/execution';
import { catalog } from '@brine/modules';
import { beaconNames, type OpenBeacon, openBeacon, settingsOf } from '@brine/modules/beacons';
import { type LogSink, nextJid, pause, Turns } from '@brine/runtime';
import type { CompiledPillar, Context } from '@brine/sdk';
import { Dict, dict, equals, isDict, messageOf, str, truthy, type Value } from '@brine/value';
import type { JobAccess, Minion } from '../minion.ts';
import { type BeaconEventNeeds, BeaconEvents } from './beacon-events.ts';
import type { BeaconPool } from './own-beacon.ts';
import type { SectionRunner } from './section-runner.ts';

interface Needs extends BeaconEventNeeds {
  minion: Pick<Minion, 'serve' | 'snapshot'>;
  sink: LogSink;
  pool: BeaconPool;
  access(): JobAccess;
}

interface ActiveBeacon {
  name: string;
  declared: Value;
  stop: AbortController;
  beacon?: OpenBeacon;
  /** A state run has gone on since its last poll. */
  missedStateRun?: boolean;
  /** What went wrong at the last poll. Each is reported once. */
  errors?: Set<string>;
}

/** Polls each beacon in its own time, so that one that hangs holds up no other. */
export class Beacons implements SectionRunner {
  readonly #needs: Needs;
  readonly #events: BeaconEvents;
  readonly #active = new Map<string, ActiveBeacon>();
  readonly #polls = new Turns();
  readonly #stateRuns = new Set<number>();
  #pillar = new Dict();

  constructor(needs: Needs) {
    this.#needs = needs;
    this.#events = new BeaconEvents(needs);
    needs.signal.addEventListener('abort', () => void this.update(new Dict()));
  }

  async update(entries: Dict, pillar?: CompiledPillar): Promise<void> {
    this.#pillar = pillar?.data ?? this.#pillar;
    const wanted = truthy(entries.get('enabled') ?? true) && !this.#needs.signal.aborted ? entries : new Dict();
    for (const { name, declared, stop } of this.#active.values()) {
      if (wanted.has(name) && equals(wanted.get(name) ?? null, declared)) continue;
      stop.abort();
      this.#active.delete(name);
    }
    for (const [key, declared] of wanted) {
      const name = str(key);
      if (name === 'enabled' || this.#active.has(name)) continue;
      const active = { name, declared, stop: new AbortController() };
      this.#active.set(name, active);
      void this.#run(active);
    }
  }

  /** A poll at each end parts what the run did from what happened just before and after it. */
  async onStateRun(pid: number, running: boolean): Promise<void> {
    const pausing = [...this.#active.values()].filter(({ beacon }) => beacon?.pausesForStates);
    const pollListeners = (): Promise<unknown> =>
      Promise.all(pausing.filter(({ beacon }) => beacon?.watcher.close).map((active) => this.#poll(active)));
    if (running) {
      await pollListeners();
      this.#stateRuns.add(pid);
      for (const active of pausing) active.missedStateRun = true;
    } else {
      this.#stateRuns.delete(pid);
      await pollListeners();
    }
  }

  async #open({ name, declared }: ActiveBeacon, context: Context): Promise<OpenBeacon> {
    const module = str(settingsOf(declared).get('beacon_module') ?? name);
    const mayBeSalts = context.options.salt_python && !beaconNames(context).includes(module);
    const needsWorker = mayBeSalts || context.extensions.names('beacons').includes(module);
    if (!needsWorker) return openBeacon(name, declared, context);
    const { openOwnBeacon } = await import('./own-beacon.ts');
    return openOwnBeacon(module, { beacon: name, declared }, this.#needs.pool, context, () => this.#pillar);
  }

  async #run(active: ActiveBeacon): Promise<void> {
    const { signal } = active.stop;
    try {
      const beacon = await this.#inContext(active, (context) => this.#open(active, context));
      if (!beacon.enabled) return;
      active.beacon = beacon;
      active.missedStateRun = beacon.pausesForStates && this.#stateRuns.size > 0;
      while (!signal.aborted) {
        const polled = await this.#poll(active);
        if (polled && beacon.runsOnce) break;
        await pause(1000 * beacon.intervalSeconds, signal);
      }
    } catch (error) {
      // It is tried again at the next update, by when its file may have been synced.
      if (this.#active.get(active.name) === active) this.#active.delete(active.name);
      this.#needs.log.error(`The beacon '${active.name}' will not run: ${messageOf(error)}`);
    }
    active.beacon?.watcher.close?.();
    delete active.beacon;
  }

  /** False if it had to pass. */
  #poll(active: ActiveBeacon): Promise<boolean> {
    return this.#polls.take(active.name, async () => {
      const { beacon, missedStateRun = false } = active;
      if (!beacon) return false;
      // A `salt-call` that was killed never says that its run is over.
      for (const pid of this.#stateRuns) if (!existsSync(`/proc/${pid}`)) this.#stateRuns.delete(pid);
      const paused = beacon.pausesForStates && this.#stateRuns.size > 0;
      if (paused && !beacon.watcher.close) return false;
      active.missedStateRun = paused;
      // What a listening beacon has heard during a run is read only to be thrown away.
      const discards = paused || (missedStateRun && beacon.watcher.close !== undefined);
      await this.#inContext(active, async (context) => {
        const polled = await beacon.watcher.poll(context).catch((error) => [{ error: messageOf(error) }]);
        const events = polled.map((event) => (isDict(event) ? event : dict(event)));
        if (!active.stop.signal.aborted) this.#report(active, events, discards, context);
      });
      return !discards;
    });
  }

  #report(active: ActiveBeacon, events: Dict[], discards: boolean, { id, log, secrets }: Context): void {
    const errors = new Set<string>();
    for (const event of events) {
      const error = event.size === 1 && event.has('error') ? str(event.get('error') ?? null) : undefined;
      if (error !== undefined) errors.add(error);
      if (error === undefined ? discards : active.errors?.has(error)) continue;
      if (error !== undefined) log.error(`The beacon '${active.name}' failed: ${error}`);
      // A tag has no control characters, and a file's name may.
      const tag = `salt/beacon/${id}/${active.name}/${str(event.get('tag') ?? '')}`.replace(/\p{Cc}/gu, '?');
      const data = new Dict([...event].filter(([key]) => key !== 'tag')).set('id', id);
      this.#events.add(tag, data, secrets);
    }
    active.errors = errors;
  }

  /** Each poll is a small job of its own, so that it sees the grains and pillar of now. */
  async #inContext<T>({ name, stop }: ActiveBeacon, work: (context: Context) => Promise<T>): Promise<T> {
    const { minion, sink } = this.#needs;
    const access = this.#needs.access();
    const { upstream } = access;
    const job = { jid: nextJid(), signal: stop.signal };
    const { agent, finish } = minion.serve({ ...job, fun: `beacon ${name}` }, access, {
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
