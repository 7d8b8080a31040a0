import { randomUUID } from 'node:crypto';
import type { Condition, PendingEvent, Records, Write } from '@brine/cache';
import { type Logger, nextJid } from '@brine/runtime';
import type { SameCommit } from '../../cluster/claims.ts';
import type { BusEvent } from '../../cluster/events.ts';
import type { Membership } from '../../cluster/membership.ts';
import { retryStore } from '../../cluster/retry.ts';
import { sweepAfterLosses } from '../../cluster/sweep.ts';

/** An event that this master is to react to, for as long as `fence` holds. */
export interface Pending extends PendingEvent {
  key: string;
  fence: Condition;
}

export interface PendingParts {
  records: Records;
  membership: Pick<Membership, 'id' | 'fence' | 'isAlive' | 'learnOf' | 'on'>;
  log: Logger;
}

/** Keeps each event in the store until its reactions have begun, so that the next master can carry on with it. */
export class PendingEvents {
  readonly #parts: PendingParts;
  readonly #held = new Map<string, Pending>();
  #sweepSoon = async (): Promise<void> => {};

  constructor(parts: PendingParts) {
    this.#parts = parts;
  }

  /** From now on, hands `resume` the events whose master is gone, oldest first. */
  takeOver(resume: (event: Pending) => void): Promise<void> {
    const { records, membership } = this.#parts;
    const { pendingEvents, store } = records;
    membership.on('gone', (master) => {
      if (master === membership.id) this.#held.clear();
    });
    this.#sweepSoon = sweepAfterLosses(this.#parts, 'Reactions without a master', async () => {
      for await (const row of pendingEvents.rows()) {
        const { key, value } = row;
        await membership.learnOf(value.owner);
        if (this.#held.has(key) || (value.owner !== membership.id && membership.isAlive(value.owner))) continue;
        const event = { ...value, key, owner: membership.id, fence: membership.fence() };
        if (!(await store.commit([this.write(event)], [pendingEvents.unchanged(key, row), event.fence]))) continue;
        this.#held.set(key, event);
        resume(event);
      }
    });
    return this.#sweepSoon();
  }

  /** The caller commits its `write`, and in the end calls `finish` or `release`. */
  hold({ tag, data, firedBy, secrets }: BusEvent): Pending {
    const { membership } = this.#parts;
    const heard = { tag, data, firedBy, secrets: secrets() };
    const event = { ...heard, key: `${nextJid()}-${randomUUID()}`, owner: membership.id, fence: membership.fence() };
    this.#held.set(event.key, event);
    return event;
  }

  write({ key, owner, tag, data, firedBy, secrets }: Pending): Write {
    return this.#parts.records.pendingEvents.put(key, { owner, tag, data, firedBy, secrets });
  }

  isHeld(event: Pending): boolean {
    return this.#held.get(event.key) === event;
  }

  /** What to commit with a reaction's job, so that it begins once. `undefined` if it has begun. */
  async once({ key, fence }: Pending, reaction: string): Promise<SameCommit | undefined> {
    const { reactions } = this.#parts.records;
    const mark = `${key}/${reaction}`;
    if (await reactions.get(mark)) return undefined;
    return { writes: [reactions.put(mark, true)], conditions: [reactions.unchanged(mark), fence] };
  }

  async finish(event: Pending): Promise<void> {
    const { records, log } = this.#parts;
    const writes = [records.pendingEvents.delete(event.key), records.reactions.deletePrefix(`${event.key}/`)];
    const finished = await retryStore(log, 'Reactions are', () => records.store.commit(writes, [event.fence]));
    this.release(event);
    if (!finished) void this.#sweepSoon();
  }

  /** If it turns out to be stored, a sweep takes it up. */
  release(event: Pending): void {
    if (this.isHeld(event)) this.#held.delete(event.key);
  }
}
