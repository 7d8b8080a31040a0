import {
  type Condition,
  commitInParts,
  type DeliveryStatus,
  type JobSpec,
  type Records,
  type ResultStatus,
  type Write,
} from '@brine/cache';
import { ClosedError, describeFault, isRefusal, type Logger } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { pack } from '@brine/value/codec';
import type { StoreClock } from '../cluster/clock.ts';
import { retryStore } from '../cluster/retry.ts';
import type { GrainApproval } from '../fleet/grain-approval.ts';
import type { MinionLinks } from '../fleet/links.ts';
import { type History, type JobState, targetKey, toReport } from './history.ts';
import { Rollout } from './rollout.ts';
import type { Job } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

/** Most jobs return sooner than this, and then `running` is never written. */
const runningDelayMs = (targets: number): number => 200 + targets / 2;

/** A job whose turn came after its time in the queue is late only if the store then took longer than this. */
const COMMIT_MS = 1000;

export interface DriverServices {
  records: Records;
  links: MinionLinks;
  clock: StoreClock;
  history: History;
  watchers: JobWatchers;
  approval: GrainApproval;
  log: Logger;
  /** The minion would not take the job. That is its result. */
  onRefused(jid: string, id: string, reason: string): Promise<void>;
  /** The line of jobs that may be held for this minion has changed. */
  onMoved(id: string): void;
  /** The minion has a job that was taken up from the store. */
  onConfirmed(jid: string, id: string): void;
  onEnded(driver: JobDriver): void;
}

/** Carries out what a job's rollout decides. A job is sent to a target only after the store says that it was. */
export class JobDriver {
  readonly jid: string;
  readonly rollout: Rollout;
  readonly job: Job;
  readonly #fence: Condition;
  readonly #services: DriverServices;
  #unwritten = new Map<string, DeliveryStatus>();
  /** Recorded as delivered, and when, but not yet handed to a link. The minion cannot be asked about these. */
  readonly #unsent = new Map<string, number>();
  #resultBytes = 0;
  #closing = false;
  #cancelled = false;
  #resumed = false;
  /** Also true before `begin` or `resume`, when nothing may be written yet. */
  #writing = true;
  #timer: NodeJS.Timeout | undefined;

  /** `fence` is the lease under which this master drives the job. */
  constructor(jid: string, { summary, spec, targets }: JobState, fence: Condition, services: DriverServices) {
    this.jid = jid;
    this.job = { summary, spec };
    this.#fence = fence;
    this.#services = services;
    for (const status of targets.values()) if (status.state === 'returned') this.#resultBytes += status.size;
    this.rollout = new Rollout(spec, targets, {
      links: services.links,
      clock: services.clock,
      awaitTurn: (id) => this.#moved(id),
      record: (id, status) => {
        // A delivery that is replaced before it is written never goes out.
        if (this.#unwritten.get(id)?.state === 'delivered') this.#unsent.delete(id);
        this.#unwritten.set(id, status);
        if (status.state === 'delivered') this.#unsent.set(id, services.clock.now());
        else if (status.state !== 'running') this.#moved(id);
        this.#writeSoon(status.state === 'running' ? runningDelayMs(spec.targets.length) : 0);
      },
      close: () => {
        this.#closing = true;
        this.#writeSoon(0);
      },
    });
  }

  /** Starts a new job. `create` stores the spec, into which the first decisions are folded to save a write each. */
  async begin(create: (spec: JobSpec) => Promise<void>): Promise<void> {
    const { spec } = this.rollout;
    this.rollout.start();
    const first = this.#takeUnwritten();
    spec.targets = spec.targets.map(([id, status]) => [id, first.get(id) ?? status]);
    try {
      await create(spec);
    } catch (error) {
      this.abandon();
      throw error;
    }
    this.#services.watchers.post(
      this.jid,
      spec.targets.map(([id, status]) => toReport(id, status)),
    );
    for (const [id, status] of first) if (status.state === 'delivered') void this.#send(id, status);
    void this.#write();
  }

  /** Carries on with a job whose master is gone. */
  async resume(): Promise<void> {
    const { links, history, log } = this.#services;
    this.#resumed = true;
    void this.#write();
    // Another master may have stored a result status just before this one began to listen for them.
    for (const [id, status] of await retryStore(log, 'Jobs are', () => history.statuses(this.jid))) {
      if ('at' in status) this.reported(id, status);
    }
    await links.settled(this.rollout.spec.targets.map(([id]) => id));
    for (const id of this.rollout.sentTo()) {
      if (links.isOnline(id)) void this.enquire(id);
      else this.rollout.wentOffline(id);
    }
    this.rollout.start();
  }

  /** Asks a minion that has come back whether the job reached it. */
  async enquire(id: string): Promise<void> {
    const asked = this.rollout.sent(id);
    if (!asked || this.#unsent.has(id)) return;
    const { links, log } = this.#services;
    try {
      if (await links.taken(id, this.jid)) {
        this.#taken(id);
        if (this.#cancelled) await links.kill(id, this.jid);
      } else if (this.rollout.sent(id) === asked) this.rollout.notTaken(id);
    } catch (error) {
      // It is asked again when it next connects.
      if (!(error instanceof ClosedError))
        log.warning(`${id} did not say if it has job ${this.jid}: ${messageOf(error)}`);
    }
  }

  /** Gives the number of targets that this spares. One that is out of reach with the job is killed when it is back. */
  cancel(): number {
    this.#cancelled = true;
    const unsent = [...this.#unsent.keys()].filter((id) => this.rollout.sent(id));
    const spared = this.rollout.halt('The job was cancelled. It did not run here.');
    for (const id of unsent) this.rollout.notTaken(id);
    return spared + unsent.length;
  }

  reported(id: string, resultStatus: ResultStatus): void {
    if (!this.rollout.sent(id)) return;
    this.#unwritten.delete(id);
    if (resultStatus.state === 'returned') this.#resultBytes += resultStatus.size;
    this.rollout.reported(id, resultStatus);
    this.#moved(id);
  }

  /** This master has no more to do with the job. */
  abandon(): void {
    this.rollout.abandon();
    this.#services.onEnded(this);
  }

  #moved(id: string): void {
    if (this.job.spec.holdUntil !== undefined) this.#services.onMoved(id);
  }

  #taken(id: string): void {
    this.rollout.taken(id);
    if (this.#resumed) this.#services.onConfirmed(this.jid, id);
  }

  async #send(id: string, status: DeliveryStatus): Promise<void> {
    const { links, clock, approval, onRefused, log } = this.#services;
    const { calls, batch, holdUntil, graceSeconds } = this.job.spec;
    // The store may have held the delivery up. A batch has no deadline for the targets that are online.
    const dueBy = Math.max(holdUntil ?? 0, (this.#unsent.get(id) ?? 0) + COMMIT_MS) + graceSeconds * 1000;
    const isLate = !batch && holdUntil !== undefined && clock.now() > dueBy;
    try {
      if (calls.some(({ fun }) => traitsOf(fun).editsGrains)) await approval.noteJob(id, calls);
      this.#unsent.delete(id);
      const now = this.rollout.sent(id);
      if (now !== status && !now?.inDoubt) return;
      if (now !== status || isLate || !links.isOnline(id)) return this.rollout.notTaken(id);
      const how = { held: this.rollout.waitedFor(id) || undefined, resumed: this.#resumed || undefined };
      await links.deliver(id, this.jid, how);
      this.#taken(id);
    } catch (error) {
      this.#unsent.delete(id);
      if (error instanceof ClosedError) return;
      if (isRefusal(error, 'unsent')) return this.rollout.notTaken(id);
      await onRefused(this.jid, id, messageOf(error)).catch((failure) => {
        log.error(`The refusal of job ${this.jid} by ${id} could not be stored: ${messageOf(failure)}`);
        this.rollout.notTaken(id);
      });
    }
  }

  #takeUnwritten(): Map<string, DeliveryStatus> {
    const taken = this.#unwritten;
    this.#unwritten = new Map();
    return taken;
  }

  #writeSoon(delayMs: number): void {
    if (this.#writing) return;
    if (delayMs > 0) this.#timer ??= setTimeout(() => void this.#write(), delayMs).unref();
    else {
      this.#writing = true;
      queueMicrotask(() => void this.#write());
    }
  }

  async #write(): Promise<void> {
    const { records, history, watchers } = this.#services;
    const { jid } = this;
    this.#writing = true;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    while (this.#unwritten.size > 0) {
      const deliveryStatuses = [...this.#takeUnwritten()];
      if (
        !(await this.#commit(
          deliveryStatuses.map(([id, status]) => records.deliveryStatuses.put(targetKey(jid, id), status)),
        ))
      )
        return;
      watchers.post(
        jid,
        deliveryStatuses.map(([id, status]) => toReport(id, status)),
      );
      for (const [id, status] of deliveryStatuses) if (status.state === 'delivered') void this.#send(id, status);
    }
    if (!this.#closing) {
      this.#writing = false;
      return;
    }
    const { calls, targets } = this.rollout.spec;
    await this.#commit([
      records.openJobs.delete(jid),
      history.enter(jid, this.#resultBytes + 2 * pack(calls).length, targets.length),
    ]);
    this.abandon();
  }

  /** The job stands still for as long as the store cannot be written. False if it is this master's no longer. */
  async #commit(writes: Write[]): Promise<boolean> {
    const { records, log } = this.#services;
    const held = await retryStore(log, 'Jobs are', () => commitInParts(records.store, writes, [this.#fence])).catch(
      (error) => {
        log.error(`Job ${this.jid} cannot be recorded, and is dropped: ${describeFault(error)}`);
        return false;
      },
    );
    if (!held) this.abandon();
    return held;
  }
}
