import type { DeliveryStatus } from '@brine/cache';
import { ClosedError, pause } from '@brine/runtime';
import type { DrivenJobs } from '../../jobs/driven.ts';

const ASK_EVERY_SECONDS = { least: 1, most: 5 };
/** A job that has just been sent is not listed yet, and one that has just ended is listed no longer. */
const DENIALS_BELIEVED = 3;
const LATE = 'If the result arrives later, it will be stored.';

interface Target {
  confirmed: Promise<void>;
  confirm(): void;
  drop(): void;
  started: boolean;
  denials: number;
  silences: number;
  /** On the monotonic clock. */
  heardAt: number;
}

export interface PollerParts {
  driven: Pick<DrivenJobs, 'get' | 'isAwaited' | 'giveUp'>;
  /** Rejects if the minion stays silent. */
  runs(id: string, jid: string): Promise<boolean>;
  lastSeen(id: string): number | undefined;
}

/** Finds out what became of the jobs that were published, since stock minions acknowledge nothing. */
export class JobPoller {
  readonly #parts: PollerParts;
  readonly #jobs = new Map<string, Map<string, Target>>();

  constructor(parts: PollerParts) {
    this.#parts = parts;
  }

  /** Resolves when the minion says that it runs the job. A ClosedError means that its status is settled without that. */
  follow(id: string, jid: string): Promise<void> {
    const targets = this.#jobs.get(jid) ?? new Map<string, Target>();
    const known = targets.get(id);
    if (known) return known.confirmed;
    const settle = { confirm: (): void => {}, drop: (): void => {} };
    const confirmed = new Promise<void>((resolve, reject) => {
      settle.confirm = resolve;
      settle.drop = () => reject(new ClosedError(`${id} did not confirm job ${jid}`));
    });
    targets.set(id, { ...settle, confirmed, started: false, denials: 0, silences: 0, heardAt: performance.now() });
    if (!this.#jobs.has(jid)) void this.#poll(jid, targets);
    return confirmed;
  }

  /** All of a job's targets are asked in one round, and so in one publication. */
  async #poll(jid: string, targets: Map<string, Target>): Promise<void> {
    const { driven } = this.#parts;
    const graceSeconds = driven.get(jid)?.spec.graceSeconds ?? 0;
    const everySeconds = Math.min(Math.max(graceSeconds, ASK_EVERY_SECONDS.least), ASK_EVERY_SECONDS.most);
    this.#jobs.set(jid, targets);
    while (targets.size > 0) {
      await pause(everySeconds * 1000);
      const round = Array.from(targets, async ([id, target]) => {
        const status = driven.isAwaited(jid, id) ? await this.#enquire(id, jid, target, graceSeconds) : undefined;
        if (status) driven.giveUp(jid, id, status);
        if (driven.isAwaited(jid, id)) return;
        targets.delete(id);
        target.drop();
      });
      await Promise.all(round);
    }
    this.#jobs.delete(jid);
  }

  /** Gives a status once there is no reason left to wait. */
  async #enquire(id: string, jid: string, target: Target, graceSeconds: number): Promise<DeliveryStatus | undefined> {
    const runs = await this.#parts.runs(id, jid).catch(() => undefined);
    const { started } = target;
    if (runs === undefined) {
      // A minion that is busy with the job may be slow to answer once.
      target.silences++;
      const mayBeBusy = started && target.silences === 1;
      if (mayBeBusy || performance.now() - target.heardAt < graceSeconds * 1000) return undefined;
      const what = started ? 'fell silent while it ran the job' : 'does not answer, and may or may not have the job';
      const lastSeen = this.#parts.lastSeen(id);
      return { state: 'offline', inDoubt: true, started, lastSeen, detail: `The stock minion ${what}. ${LATE}` };
    }
    target.silences = 0;
    target.heardAt = performance.now();
    target.denials = runs ? 0 : target.denials + 1;
    if (runs) {
      target.started = true;
      target.confirm();
    }
    if (target.denials < DENIALS_BELIEVED) return undefined;
    const what = started ? 'started the job and no longer runs it' : 'answers, but does not run the job';
    return { state: 'lost', started, detail: `The stock minion ${what}, and no result has arrived. ${LATE}` };
  }
}
