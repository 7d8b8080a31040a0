import { cpSync } from 'node:fs';
import { connectLocally, peerOverStream } from '@brine/protocol/admin';
import { Dict, toJs } from '@brine/value';
import { expect } from 'vitest';
import { Clock } from '../support/clock.ts';
import { smallDisk } from '../support/disk.ts';
import type { Fleet } from '../support/fleet.ts';
import { Relay } from '../support/relay.ts';
import { dataOf, snapshotStore } from '../support/snapshots.ts';
import type { StoreServer } from '../support/stores.ts';

const STEPS = [60, -60, 86_400, -86_400];
/** A master records a step within a second. One that it had no time to record counts as time that it was down. */
const STEP_RECORDED_MS = 3000;

export function seeded(seed: number) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return { chance: (share) => next() < share, below, anyOf: (items) => items[below(items.length)] };
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function ask(fleet, method, params) {
  const socket = await connectLocally(fleet.path('master/var/run/salt/master/admin.sock'));
  if (!socket) throw new Error('The master is down');
  return peerOverStream(socket, () => {}, console.error)
    .request(method, params)
    .finally(() => socket.destroy());
}

export const runner = async (fleet, fun, ...args) =>
  toJs((await ask(fleet, 'runner.run', { call: { fun, args, kwargs: new Dict() } })).value);

/** Moves a folder, whose program is not running, onto a small disk. */
function ontoSmallDisk(folder: string, mebibytes: number, aside: string) {
  cpSync(folder, aside, { recursive: true });
  const disk = smallDisk(folder, mebibytes);
  cpSync(aside, folder, { recursive: true });
  return disk;
}

interface Daemon {
  kind: 'master' | 'minion';
  clock: Clock;
  disk?: ReturnType<typeof smallDisk>;
  relays?: Relay[];
  stop(signal): Promise<void>;
  start(): Promise<unknown>;
  /** The fault that it has now. */
  trouble?: Promise<void>;
}

/** The daemons of the fault test, and all that can be done to them. */
export class Faults {
  readonly counts = {};
  readonly #masters = new Map<Fleet, Daemon>();
  readonly #minions: Daemon[] = [];
  readonly #random;
  readonly #store?: StoreServer;
  #storeDisk;
  #deck = [];

  constructor(random, store?: StoreServer) {
    this.#random = random;
    this.#store = store;
  }

  /** Gives each daemon a clock of its own and, with `disks`, a small disk. The minions know all the masters. */
  async setUp(masters: Fleet[], ids: string[], disks: boolean) {
    const [home] = masters;
    await Promise.all(masters.map(({ master }) => master.kill('SIGTERM')));
    if (disks && this.#store) {
      await this.#store.stop('SIGTERM');
      // etcd keeps two files of 64 MB for its log.
      const size = this.#store.options.cache === 'etcd' ? 224 : 16;
      this.#storeDisk = ontoSmallDisk(this.#store.folder, size, home.path('store-before'));
      await this.#store.start();
    }
    for (const fleet of masters) {
      const clock = new Clock();
      this.#masters.set(fleet, {
        kind: 'master',
        clock,
        disk: disks ? ontoSmallDisk(dataOf(fleet), 64, fleet.path('data-before')) : undefined,
        stop: (signal) => fleet.master.kill(signal),
        start: () => clock.run(() => fleet.startMaster()),
      });
    }
    for (const [index, id] of ids.entries()) {
      const clock = new Clock();
      const relays = await Promise.all(masters.map(({ port }) => Relay.to(port)));
      const master_type = index % 2 === 0 ? 'str' : 'failover';
      home.configureMinion(id, { master: relays.map(({ address }) => address), master_type, auth_timeout: 2 });
      this.#minions.push({
        kind: 'minion',
        clock,
        relays,
        disk: disks ? smallDisk(home.path(id, 'var/lib/salt'), 64) : undefined,
        stop: (signal) => home.minions[id].kill(signal),
        start: async () => clock.run(() => home.startMinion(id)),
      });
    }
    for (const daemon of [...this.#masters.values(), ...this.#minions]) await daemon.start();
  }

  /** Begins a fault. They are dealt like cards, so that even a short run has each kind. */
  async beginOne() {
    if (this.#deck.length === 0) this.#deck = this.#kinds();
    const [begin] = this.#deck.splice(this.#random.below(this.#deck.length), 1);
    await begin(this.#random.below(1000));
  }

  killMaster = (fleet: Fleet) => this.#afflict(this.#masters.get(fleet), 'killed', restart('SIGKILL', 0));

  /** Waits until the master answers. Jobs go on while its clock or its disk is afflicted. */
  running = (fleet: Fleet) =>
    expect
      .poll(() =>
        ask(fleet, 'master.ping', {}).then(
          () => true,
          () => false,
        ),
      )
      .toBe(true);

  async over() {
    await this.#mastersWell();
    await Promise.all(this.#minions.map(({ trouble }) => trouble));
  }

  /** Gives the jobs that may be open now, and the call that restores the store to this moment. */
  async snapshot() {
    const [[fleet, { clock }]] = this.#masters;
    await this.#mastersWell();
    const open = await runner(fleet, 'jobs.open');
    const restore = snapshotStore(fleet, this.#store, () => clock.run(() => fleet.startMaster()));
    return { open, restore: () => this.#afflictStore('restored', restore) };
  }

  #kinds() {
    const { anyOf, chance } = this.#random;
    const [masters, minions] = [[...this.#masters.values()], this.#minions];
    const on = (daemons, name, fault) => (ms) => this.#afflict(anyOf(daemons), name, fault(ms));
    const onLink = (name, setting, times) =>
      on(minions, `link ${name}`, (ms) => async ({ relays }) => {
        const relay = Object.assign(anyOf(relays), setting(ms));
        await pause(times * ms);
        // Bytes that were dropped leave the stream unusable, as a real outage ends in a reset.
        if (relay.silent) relay.cut();
        Object.assign(relay, { silent: false, delayMs: 0 });
      });
    const stepClock =
      () =>
      async ({ clock }) => {
        clock.step(anyOf(STEPS));
        return pause(STEP_RECORDED_MS);
      };
    const fillDisk = (ms) => async (daemon) => {
      daemon.disk.fill();
      await pause(ms);
      if (chance(0.5)) await restart('SIGKILL', 0)(daemon);
      await pause(ms);
      daemon.disk.clear();
    };
    const kinds = [
      ...[masters, minions].flatMap((daemons) => [
        on(daemons, 'killed', (ms) => restart('SIGKILL', ms / 2)),
        on(daemons, 'stopped', (ms) => restart('SIGTERM', ms / 2)),
        on(daemons, 'clock stepped', stepClock),
        ...(daemons[0].disk ? [on(daemons, 'disk full', fillDisk)] : []),
      ]),
      on(
        minions,
        'link cut',
        () =>
          async ({ relays }) =>
            anyOf(relays).cut(),
      ),
      onLink('silent', () => ({ silent: true }), 4),
      onLink('slow', (ms) => ({ delayMs: ms / 2 }), 2),
    ];
    if (this.#store) kinds.push((ms) => this.#afflictStore('killed', () => restart('SIGKILL', ms)(this.#store)));
    if (this.#storeDisk) kinds.push((ms) => this.#afflictStore('disk full', () => this.#fillStoreDisk(ms)));
    return kinds;
  }

  /** A server that cannot write its log ends, and is started again when there is room. */
  async #fillStoreDisk(ms: number) {
    this.#storeDisk.fill();
    await pause(1000 + ms);
    this.#storeDisk.clear();
    await restart('SIGKILL', 0)(this.#store);
  }

  async #afflict(daemon: Daemon, name: string, fault) {
    await daemon.trouble;
    this.#count(`${daemon.kind} ${name}`);
    daemon.trouble = fault(daemon);
  }

  async #afflictStore(name: string, fault) {
    // A master does not start without its store.
    await this.#mastersWell();
    this.#count(`store ${name}`);
    await fault();
    for (const fleet of this.#masters.keys()) await this.running(fleet);
  }

  #mastersWell = () => Promise.all(Array.from(this.#masters.values(), ({ trouble }) => trouble));

  #count(kind: string) {
    this.counts[kind] = (this.counts[kind] ?? 0) + 1;
  }
}

const restart = (signal, ms) => async (daemon) => {
  await daemon.stop(signal);
  await pause(ms);
  await daemon.start();
};
