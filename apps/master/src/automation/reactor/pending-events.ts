import { randomUUID } from 'node:crypto';
import type { Condition, PendingEvent, Records, Write } from '@brine/cache';
import { type Logger, nextJid } from '@brine/runtime';
import type { Alongside } from '../../cluster/claims.ts';
import type { BusEvent } from '../../cluster/events.ts';
import type { Members } from '../../cluster/membership.ts';
import { persist } from '../../cluster/retry.ts';
import { sweepAfterLosses } from '../../cluster/sweep.ts';

/** An event that this master is to react to, for as long as `fence` holds. */
export interface Pending extends PendingEvent {
  key: string;
  fence: Condition;
}

interface PendingParts {
  records: Records;
  members: Members;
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
    const { records, members } = this.#parts;
    const { pendingEvents, store } = records;
    members.on('gone', (master) => {
      if (master === members.id) this.#held.clear();
    });
    this.#sweepSoon = sweepAfterLosses(this.#parts, 'Reactions without a master', async () => {
      for await (const row of pendingEvents.rows()) {
        const { key, value } = row;
        await members.learnOf(value.owner);
        if (this.#held.has(key) || (value.owner !== members.id && members.isAlive(value.owner))) continue;
        const event = { ...value, key, owner: members.id, fence: members.fence() };
        if (!(await store.commit([this.write(event)], [pendingEvents.unchanged(key, row), event.fence]))) continue;
        this.#held.set(key, event);
        resume(event);
      }
    });
    return this.#sweepSoon();
  }

  /** The caller commits its `write`, and in the end calls `finish` or `release`. */
  hold({ tag, data, firedBy, secrets }: BusEvent): Pending {
    const { members } = this.#parts;
    const heard = { tag, data, firedBy, secrets: secrets() };
    const event = { ...heard, key: `${nextJid()}-${randomUUID()}`, owner: members.id, fence: members.fence() };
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
  async once({ key, fence }: Pending, reaction: string): Promise<Alongside | undefined> {
    const { reactions } = this.#parts.records;
    const mark = `${key}/${reaction}`;
    if (await reactions.get(mark)) return undefined;
    return { writes: [reactions.put(mark, true)], conditions: [reactions.unchanged(mark), fence] };
  }

  async finish(event: Pending): Promise<void> {
    const { records, log } = this.#parts;
    const writes = [records.pendingEvents.delete(event.key), records.reactions.deletePrefix(`${event.key}/`)];
    const finished = await persist(log, 'Reactions are', () => records.store.commit(writes, [event.fence]));
    this.release(event);
    if (!finished) void this.#sweepSoon();
  }

  /** If it turns out to be stored, a sweep takes it up. */
  release(event: Pending): void {
    if (this.isHeld(event)) this.#held.delete(event.key);
  }
}
