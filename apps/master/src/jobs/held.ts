import type { Records } from '@brine/cache';
import { describeFault, type Logger, pause, Turns } from '@brine/runtime';
import { retryStore } from '../cluster/retry.ts';
import type { MinionLinks } from '../fleet/links.ts';
import type { DrivenJobs } from './driven.ts';
import type { JobDriver } from './driver.ts';
import { targetKey } from './history.ts';
import type { JobSpecs } from './specs.ts';
import { isUnfinished } from './watchers.ts';

const LOOK_MS = 250;

interface HeldParts {
  records: Records;
  specs: Pick<JobSpecs, 'find'>;
  driven: Pick<DrivenJobs, 'drives' | 'concerning'>;
  links: Pick<MinionLinks, 'isOnline'>;
  log: Logger;
}

/** Lets the jobs that were held for a minion go to it one after another, in the order of their jids. */
export class HeldJobs {
  readonly #parts: HeldParts;
  readonly #turns = new Turns();
  readonly #due = new Set<string>();
  #listing: Promise<string[]> | undefined;

  constructor(parts: HeldParts) {
    this.#parts = parts;
  }

  /** Call when the minion has connected, or a job that may be held has moved on for it. */
  advance(id: string): void {
    if (this.#due.has(id) || !this.#parts.links.isOnline(id)) return;
    this.#due.add(id);
    const release = (): Promise<void> => {
      this.#due.delete(id);
      return this.#releaseNext(id);
    };
    setImmediate(() =>
      this.#turns
        .take(id, release)
        .catch((error) => this.#parts.log.error(`The jobs held for ${id} are stuck: ${describeFault(error)}`)),
    );
  }

  async #releaseNext(id: string): Promise<void> {
    const { records, links, log } = this.#parts;
    for (let next = this.#first(id); next?.rollout.holds(id) && links.isOnline(id); next = this.#first(id)) {
      const { jid } = next;
      if (records.store.shared && (await retryStore(log, 'Held jobs are', () => this.#hasEarlierElsewhere(id, jid)))) {
        await pause(LOOK_MS);
      } else if (next === this.#first(id)) return next.rollout.release(id);
    }
  }

  #first(id: string): JobDriver | undefined {
    let first: JobDriver | undefined;
    for (const driver of this.#parts.driven.concerning(id)) {
      const isInLine = driver.job.spec.holdUntil !== undefined;
      if (isInLine && (!first || driver.jid < first.jid)) first = driver;
    }
    return first;
  }

  /** Whether an earlier job, which this master does not drive, has yet to end on the minion. */
  async #hasEarlierElsewhere(id: string, jid: string): Promise<boolean> {
    const { records, specs, driven } = this.#parts;
    for (const earlier of await this.#listOpen()) {
      if (earlier >= jid) break;
      const job = driven.drives(earlier) ? undefined : await specs.find(earlier);
      if (job?.spec.holdUntil === undefined || !job.targets.has(id)) continue;
      const key = targetKey(earlier, id);
      const [resultStatus, later] = await Promise.all([
        records.resultStatuses.get(key),
        records.deliveryStatuses.get(key),
      ]);
      const status = later ?? job.targets.get(id);
      if (!resultStatus && status && isUnfinished(status)) return true;
    }
    return false;
  }

  /** Minions that connect together share one listing. */
  #listOpen(): Promise<string[]> {
    this.#listing ??= openJids(this.#parts.records).finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }
}

/** Those of all masters, in order. */
export async function openJids({ openJobs }: Records): Promise<string[]> {
  const jids = [];
  for await (const { key } of openJobs.rows()) jids.push(key);
  return jids;
}
