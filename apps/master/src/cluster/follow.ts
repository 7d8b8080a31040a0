import type { Records } from '@brine/cache';
import { describeFault, type Logger } from '@brine/runtime';
import type { Membership } from './membership.ts';
import { retryStore } from './retry.ts';

/** Past this many, reading everything anew is cheaper than remembering what changed. */
const MAX_BACKLOG = 100_000;
/** The answers to one batch's reads tend to come, and be handled, in one turn of the event loop. */
const BATCH_KEYS = 500;

/** Something in memory that mirrors tables which other masters change. */
export interface Follower {
  tables: { name: string }[];
  changed(keys: string[]): Promise<unknown>;
  rebuild(): Promise<unknown>;
}

/** Hands one follower its changes, a batch at a time. One that is slow holds up no other. */
class Backlog {
  readonly #follower: Follower;
  readonly #log: Logger;
  readonly #keys = new Set<string>();
  #gap = false;
  #working = true;

  constructor(follower: Follower, log: Logger) {
    this.#follower = follower;
    this.#log = log;
  }

  async start(): Promise<void> {
    await this.#follower.rebuild();
    void this.#work();
  }

  add(table: string, keys: readonly string[]): void {
    if (!this.#follower.tables.some(({ name }) => name === table)) return;
    for (const key of keys) this.#keys.add(key);
    if (this.#keys.size > MAX_BACKLOG) this.gap();
    else if (!this.#working) void this.#work();
  }

  gap(): void {
    this.#gap = true;
    this.#keys.clear();
    if (!this.#working) void this.#work();
  }

  #takeBatch(): string[] {
    const keys: string[] = [];
    for (const key of this.#keys) {
      this.#keys.delete(key);
      if (keys.push(key) === BATCH_KEYS) break;
    }
    return keys;
  }

  async #work(): Promise<void> {
    this.#working = true;
    while (this.#gap || this.#keys.size > 0) {
      const gap = this.#gap;
      this.#gap = false;
      if (gap) this.#keys.clear();
      const keys = this.#takeBatch();
      await retryStore(this.#log, "The other masters' changes are", () =>
        gap ? this.#follower.rebuild() : this.#follower.changed(keys),
      ).catch((error) => this.#log.error(`A change by another master could not be applied: ${describeFault(error)}`));
    }
    this.#working = false;
  }
}

/** Builds each follower, in this order, and keeps it current from then on. The masters' leases come before all. */
export async function followStore(
  { store, leases }: Records,
  membership: Pick<Membership, 'refresh' | 'storeWentBack'>,
  others: Follower[],
  log: Logger,
): Promise<void> {
  const refresh = (): Promise<void> => membership.refresh();
  const followers: Follower[] = [{ tables: [leases], changed: refresh, rebuild: refresh }, ...others];
  const backlogs = followers.map((follower) => new Backlog(follower, log));
  const tables = new Set(followers.flatMap((follower) => follower.tables.map(({ name }) => name)));
  await store.watch([...tables], {
    changed(table, keys) {
      for (const backlog of backlogs) backlog.add(table, keys);
    },
    gap(lostWrites) {
      if (lostWrites) membership.storeWentBack();
      for (const backlog of backlogs) backlog.gap();
    },
  });
  for (const backlog of backlogs) await backlog.start();
}
