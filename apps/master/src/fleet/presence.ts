import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Presence as Location, Records } from '@brine/cache';
import { type Logger, Pacer, Turns } from '@brine/runtime';
import type { Follower } from '../cluster/follow.ts';
import { dismissed, type Membership } from '../cluster/membership.ts';
import { retryStore } from '../cluster/retry.ts';
import type { MinionLink } from './links.ts';

/** Longer than a minion's longest pause between attempts to connect. */
const RETURN_MS = 4500;

interface Events {
  /** A minion that reconnects is reported as online again, even if it was never reported as offline. */
  change: [id: string, online: boolean];
  /** The minion's master is gone. */
  stranded: [id: string];
}

/** Which master each minion is connected to, and when the others were last seen. The store has the last word. */
export class Presence extends EventEmitter<Events> implements Follower {
  readonly tables: Follower['tables'];
  readonly #records: Records;
  readonly #membership: Membership;
  readonly #log: Logger;
  readonly #locations = new Map<string, Location>();
  /** The connections to this master, by name. */
  readonly #links = new Map<string, MinionLink>();
  /** The minions whose master is gone, and that may be back at any moment. */
  readonly #expected = new Map<string, { end(): void; wait: Promise<void> }>();
  /** What is read about an id is never older than what this master wrote about it. */
  readonly #turns = new Turns();
  /** A master's loss is that of all its minions at once. */
  readonly #departures = new Pacer();

  constructor(records: Records, membership: Membership, log: Logger) {
    super();
    this.tables = [records.presence];
    this.#records = records;
    this.#membership = membership;
    this.#log = log;
    membership.on('gone', (master) => {
      for (const [id, location] of this.#locations) if (location.at?.master === master) this.#strand(id, location);
    });
  }

  /** The number of minions that take their jobs from this master. */
  get size(): number {
    return this.#links.size;
  }

  whereIs(id: string): Location['at'] {
    return this.#locations.get(id)?.at;
  }

  link(name: string): MinionLink | undefined {
    return this.#links.get(name);
  }

  /** By the wall clock, to be shown. */
  lastSeen(id: string): number | undefined {
    return this.whereIs(id) ? Date.now() : this.#locations.get(id)?.since;
  }

  async settled(ids: readonly string[]): Promise<void> {
    if (this.#expected.size > 0) await Promise.all(ids.map((id) => this.#expected.get(id)?.wait));
  }

  /** `closed` resolves, with when the minion was last heard, once the link has ended. */
  arrive(id: string, instance: string, link: MinionLink, closed: Promise<number>): Promise<void> {
    const { presence, store } = this.#records;
    const at = { master: this.#membership.id, link: randomUUID(), instance, address: link.address };
    const location = { at, since: Date.now() };
    const fence = this.#membership.fence();
    this.#links.set(at.link, link);
    void closed.then((since) => this.#depart(id, at.link, since));
    return this.#turns.take(id, async () => {
      if (!(await store.commit([presence.put(id, location)], [fence]))) throw dismissed();
      await this.#learn(id, location);
    });
  }

  /** The id's key is gone. */
  forget(id: string): void {
    this.#expected.get(id)?.end();
    this.#set(id, undefined);
  }

  async changed(ids: string[]): Promise<void> {
    await Promise.all(
      ids.map((id) => this.#turns.take(id, async () => this.#learn(id, await this.#records.presence.get(id)))),
    );
  }

  async rebuild(): Promise<void> {
    const doubted = new Set(this.#locations.keys());
    for await (const { key: id, value } of this.#records.presence.rows()) {
      const known = this.#locations.get(id);
      if (!known) await this.#learn(id, value);
      else if (known.since === value.since && known.at?.link === value.at?.link) doubted.delete(id);
    }
    await this.changed([...doubted]);
  }

  async #learn(id: string, location: Location | undefined): Promise<void> {
    if (!location?.at) return this.#set(id, location);
    const { master, link } = location.at;
    await this.#membership.learnOf(master);
    if (!this.#membership.isAlive(master)) return this.#strand(id, location);
    // A link of this master's that has ended is on its way out of the store.
    if (master !== this.#membership.id || this.#links.has(link)) this.#set(id, location);
  }

  #set(id: string, location: Location | undefined): void {
    const before = this.whereIs(id)?.link;
    if (location) this.#locations.set(id, location);
    else this.#locations.delete(id);
    if (before === location?.at?.link) return;
    // If the store is wrong, the minion connects again and so puts it right.
    if (before) this.#links.get(before)?.close('the store no longer has it as connected here');
    if (location?.at) this.#expected.get(id)?.end();
    this.emit('change', id, location?.at !== undefined);
  }

  #strand(id: string, { at, since }: Location): void {
    if (!at) return;
    // A master that is killed records no departures, so its last sign of life stands in for its minions'.
    const lastSeen = Math.max(since, this.#membership.describe(at.master)?.alive ?? 0);
    this.#expect(id);
    this.#set(id, { since: lastSeen });
    this.#recordDeparture(id, at.link, lastSeen);
    this.emit('stranded', id);
  }

  #depart(id: string, link: string, since: number): void {
    this.#links.delete(link);
    if (this.whereIs(id)?.link === link) this.#set(id, { since });
    this.#recordDeparture(id, link, since);
  }

  /** Unless the minion has arrived somewhere since. */
  #recordDeparture(id: string, link: string, since: number): void {
    const { presence, store } = this.#records;
    const record = async (): Promise<void> => {
      const row = await presence.row(id);
      if (row?.value.at?.link === link)
        await store.commit([presence.put(id, { since })], [presence.unchanged(id, row)]);
    };
    void retryStore(this.#log, "A minion's departure is", async () => {
      await this.#departures.turn();
      await this.#turns.take(id, record);
    });
  }

  #expect(id: string): void {
    if (this.#expected.has(id)) return;
    let release = (): void => {};
    const wait = new Promise<void>((resolve) => {
      release = resolve;
    });
    const end = (): void => {
      clearTimeout(timer);
      this.#expected.delete(id);
      release();
    };
    const timer = setTimeout(end, RETURN_MS);
    this.#expected.set(id, { end, wait });
  }
}
