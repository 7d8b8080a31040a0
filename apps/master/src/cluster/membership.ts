import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import type { Condition, MasterRecord, Records, Row, Write } from '@brine/cache';
import { type Logger, nextJid, pause, Refusal, Turns } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { type StoreClock, timeOfJid } from './clock.ts';

const BEAT_MS = { shared: 1000, alone: 10_000 };
/** Beats are counted, never timed, so neither a wrong clock nor an outage of the store makes a master look dead. */
const MISSED_BEATS = 5;
/** A dead master's last beat stands in for when its minions were last seen, until their records have it. */
const REMEMBERED_MS = 3600_000;
/** A living master beats within this time. */
const SIGN_OF_LIFE_MS = 2500;
/** Jids that are further ahead come from a clock that was plainly wrong, and are not carried on from. */
const MAX_JID_LEAD_MS = 7 * 24 * 3600_000;

const clockOf = ({ clock, alive }: MasterRecord): number => clock ?? alive;

interface Events {
  joined: [master: string];
  gone: [master: string];
  /** The store answers again after an outage, or this master has joined anew. */
  recovered: [];
}

/**
 * The masters of one store. Each run of a master has an id and a lease of its own. What it writes about jobs and
 * links is conditional on that lease, so a master that was given up for dead can do no harm when it wakes.
 */
export class Membership extends EventEmitter<Events> {
  id = '';

  readonly #records: Records;
  readonly #clock: StoreClock;
  readonly #log: Logger;
  readonly #turns = new Turns();
  readonly #stop = new AbortController();
  readonly #missed = new Map<string, { revision: number; count: number }>();
  #leases = new Map<string, Row<true>>();
  #beats = new Map<string, Row<MasterRecord>>();
  /** The revision of this master's latest beat. One that is lower shows that the store has gone back. */
  #beatRevision = 0;
  #wentBack = false;
  #lastBeat = { at: 0, wallLead: 0 };
  #zone: string | undefined;

  /** `zone` is the time zone that this master would run its schedule by. */
  constructor(records: Records, clock: StoreClock, log: Logger, zone?: string) {
    super();
    this.#records = records;
    this.#clock = clock;
    this.#zone = zone;
    this.#log = log;
    this.on('gone', (master) => this.#missed.delete(master));
  }

  async join(): Promise<void> {
    await this.refresh();
    // Whoever used an unshared store before has stopped, or this process would not hold its lock.
    if (!this.#records.store.shared) for (const master of this.#leases.keys()) await this.#dismiss(master);
    else this.#takeOthersZone();
    await this.#setClock();
    this.#carryOnJids();
    await this.#takeLease();
    void this.#keepBeating();
  }

  /** The time zone that all the masters run the schedule by. */
  get zone(): string | undefined {
    return this.#zone;
  }

  /** The store has lost writes that it had confirmed, so nothing that this master remembers of it can be trusted. */
  storeWentBack(): void {
    this.#wentBack = true;
  }

  /** Lets the others take over at once. */
  async leave(): Promise<void> {
    this.#stop.abort();
    await this.#records.store.commit([this.#beat(), ...this.#dismissal(this.id)]);
  }

  others(): string[] {
    return [...this.#leases.keys()].filter((master) => master !== this.id);
  }

  isAlive(master: string): boolean {
    return this.#leases.has(master);
  }

  /** Call before `isAlive` about a master that the store has named, since it may have only just joined. */
  async learnOf(master: string): Promise<void> {
    if (!this.#leases.has(master) && !this.#beats.has(master)) await this.refresh();
  }

  /** For chores that one master is enough for. Two may both think so for a moment. */
  get leads(): boolean {
    return this.#leases.keys().next().value === this.id;
  }

  describe(master: string): MasterRecord | undefined {
    return this.#beats.get(master)?.value;
  }

  /** Holds for as long as that master has not been given up, and never again. */
  fence(master = this.id): Condition {
    return { ...this.#records.leases.unchanged(master), revision: this.#leases.get(master)?.revision ?? -1 };
  }

  refresh(): Promise<void> {
    return this.#turns.take('refresh', async () => {
      const before = this.#leases;
      // In this order, a beat without a lease can only be a dead master's.
      const beats = await byKey(this.#records.masters.rows());
      this.#leases = await byKey(this.#records.leases.rows());
      this.#beats = beats;
      const revision = beats.get(this.id)?.revision ?? this.#beatRevision;
      if (revision < this.#beatRevision) this.storeWentBack();
      this.#beatRevision = revision;
      for (const master of before.keys()) if (!this.#leases.has(master)) this.emit('gone', master);
      for (const master of this.others()) if (!before.has(master)) this.emit('joined', master);
    });
  }

  #takeOthersZone(): void {
    const zones = this.others().map((master) => this.describe(master)?.zone);
    this.#zone = zones.find(Boolean) ?? this.#zone;
  }

  /** Takes the store's time from a living master. Only the wall clock can tell for how long there was none. */
  async #setClock(): Promise<void> {
    const before = this.#beats;
    if (before.size === 0) return;
    const beats = Array.from(before.values(), ({ value }) => value);
    const last = Math.max(...beats.map(clockOf));
    // Each beat gives the time as if its wall clock were this one. That of a master whose clock differs is far off.
    const estimates = beats.map((beat) => clockOf(beat) + Date.now() - beat.alive).filter((time) => time >= last);
    this.#clock.set(estimates.length > 0 ? Math.min(...estimates) : last);
    if (!this.#records.store.shared || (estimates.length > 0 && this.#clock.now() - last < SIGN_OF_LIFE_MS)) return;
    for (const end = performance.now() + SIGN_OF_LIFE_MS; this.#leases.size > 0 && performance.now() < end; ) {
      await pause(100);
      await this.refresh();
      const fresh = [...this.#beats.values()].find(({ key, revision }) => before.get(key)?.revision !== revision);
      if (fresh) return this.#clock.set(clockOf(fresh.value));
    }
  }

  /** If the clock has been set back, an earlier run may have given out the jids that it would now lead to. */
  #carryOnJids(): void {
    for (const { value } of this.#beats.values()) {
      const time = value.jid ? timeOfJid(value.jid) : value.alive;
      const leadMs = time - Date.now();
      if (leadMs > 0 && leadMs < MAX_JID_LEAD_MS) nextJid(time + this.#beatMs);
    }
  }

  get #beatMs(): number {
    return this.#records.store.shared ? BEAT_MS.shared : BEAT_MS.alone;
  }

  async #takeLease(): Promise<void> {
    const { store, leases } = this.#records;
    this.id = randomUUID();
    this.#beatRevision = 0;
    await store.commit([leases.put(this.id, true), this.#beat()]);
    await this.refresh();
  }

  #beat(): Write {
    const clock = this.#clock.now();
    this.#lastBeat = { at: performance.now(), wallLead: this.#clock.wallLead };
    const beat = { name: hostname(), alive: Date.now(), clock, jid: nextJid(), zone: this.#zone };
    return this.#records.masters.put(this.id, beat);
  }

  /** A step of the wall clock is recorded at once, or the next start would take it for time that has passed. */
  #isBeatDue(): boolean {
    const { at, wallLead } = this.#lastBeat;
    const hasStepped = Math.abs(this.#clock.wallLead - wallLead) > BEAT_MS.shared;
    return this.#records.store.shared || hasStepped || performance.now() - at >= BEAT_MS.alone;
  }

  async #keepBeating(): Promise<void> {
    const { signal } = this.#stop;
    let failing = false;
    for (;;) {
      await pause(BEAT_MS.shared, signal);
      if (signal.aborted) return;
      if (!this.#isBeatDue()) continue;
      try {
        await this.#beatOnce();
        if (failing) {
          this.#log.warning('The store answers again');
          this.emit('recovered');
        }
        failing = false;
      } catch (error) {
        failing = true;
        this.#missed.clear();
        this.#log.error(`This master refuses what it cannot record, such as jobs and key changes. ${messageOf(error)}`);
      }
    }
  }

  async #beatOnce(): Promise<void> {
    const { store, masters } = this.#records;
    const stale = [...this.#beats.values()].filter(
      ({ key, value }) => !this.#leases.has(key) && this.#clock.now() - clockOf(value) > REMEMBERED_MS,
    );
    await store.commit(
      [this.#beat(), ...stale.slice(0, 1).map(({ key }) => masters.delete(key))],
      [this.fence(), { ...masters.unchanged(this.id), revision: this.#beatRevision }],
    );
    await this.refresh();
    if ((this.#wentBack || !this.#leases.has(this.id)) && !this.#stop.signal.aborted) await this.#joinAnew();
    for (const master of this.others()) await this.#checkOn(master);
  }

  /** Under a new lease, this master drops its jobs and links, and takes them up from the store as after a start. */
  async #joinAnew(): Promise<void> {
    if (await this.#records.relabel()) {
      this.#log.error(
        "The store has been emptied: keys, jobs and history are gone. To bring them back, see 'brine restore'.",
      );
    } else if (this.#wentBack || !this.#beats.has(this.id)) {
      this.#log.error(
        "The store has lost writes, as after a restore. This master continues from the store's present contents.",
      );
    } else
      this.#log.warning(
        'The other masters gave this one up for dead and took over its jobs. It is joining them again.',
      );
    await this.#dismiss(this.id);
    await this.refresh();
    this.#wentBack = false;
    await this.#takeLease();
    this.emit('recovered');
  }

  async #checkOn(master: string): Promise<void> {
    const beat = this.#beats.get(master);
    if (!beat) return;
    // The masters' counts of the time drift apart, and the one that is ahead sets it.
    if ((beat.value.clock ?? 0) > this.#clock.now()) this.#clock.set(clockOf(beat.value));
    const known = this.#missed.get(master);
    const count = known?.revision === beat.revision ? known.count + 1 : 0;
    this.#missed.set(master, { revision: beat.revision, count });
    if (count < MISSED_BEATS) return;
    if (!(await this.#dismiss(master, [this.#records.masters.unchanged(master, beat)]))) return;
    this.#log.warning(`The master on ${beat.value.name} has gone silent. Its jobs are taken over.`);
    await this.refresh();
  }

  #dismiss(master: string, conditions: Condition[] = []): Promise<boolean> {
    return this.#records.store.commit(this.#dismissal(master), conditions);
  }

  #dismissal(master: string): Write[] {
    return [this.#records.leases.delete(master), this.#records.mail.deletePrefix(`${master}/`)];
  }
}

export const dismissed = (): Refusal =>
  new Refusal('dismissed', 'This master was cut off from the others, and is joining them again. Try again.');

async function byKey<T>(rows: AsyncIterable<Row<T>>): Promise<Map<string, Row<T>>> {
  const found = new Map<string, Row<T>>();
  for await (const row of rows) found.set(row.key, row);
  return found;
}
