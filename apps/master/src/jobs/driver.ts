import {
  type Condition,
  commitInParts,
  type DeliveryStatus,
  type JobSpec,
  type OpenJob,
  type Records,
  type ResultStatus,
  type TargetStatus,
  type Write,
} from '@brine/cache';
import type { Steering } from '@brine/protocol/admin';
import { ClosedError, describeFault, isRefusal, type Logger, type Pacer, Refusal } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { pack } from '@brine/value/codec';
import type { StoreClock } from '../cluster/clock.ts';
import type { Membership } from '../cluster/membership.ts';
import { retryStore } from '../cluster/retry.ts';
import type { GrainApproval } from '../fleet/grain-approval.ts';
import type { MinionLinks } from '../fleet/links.ts';
import { type History, isResultStatus, type JobState, targetKey, toReport } from './history.ts';
import { Rollout } from './rollout.ts';
import { RolloutSupervisor, type SupervisorParts } from './rollout-supervisor.ts';
import type { Job } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

/** Most jobs return sooner than this, and then `running` is never written. */
const runningDelayMs = (targets: number): number => 200 + targets / 2;

/** A job whose turn came after its time in the queue is late only if the store then took longer than this. */
const COMMIT_MS = 1000;

const ABORTED = 'The rollout was aborted. The job did not run here.';

const hasEnded = ({ state }: TargetStatus): boolean => !['queued', 'delivered', 'running'].includes(state);

export interface DriverParts {
  records: Records;
  links: Pick<MinionLinks, 'isOnline' | 'lastSeen' | 'settled' | 'deliver' | 'taken' | 'kill'>;
  clock: Pick<StoreClock, 'now' | 'wallLead'>;
  membership: Pick<Membership, 'storeWentBack'>;
  history: Pick<History, 'statuses' | 'closeJob'>;
  watchers: Pick<JobWatchers, 'post'>;
  approval: Pick<GrainApproval, 'noteJob'>;
  log: Logger;
  supervision: SupervisorParts;
  /** Shared by all jobs, so that they go out in the order in which they were recorded. */
  sending: Pacer;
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
  readonly #parts: DriverParts;
  readonly #supervisor: RolloutSupervisor | undefined;
  /** The job stays open while its last minions are checked and restored. */
  #isSupervised: boolean;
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
  constructor(jid: string, { summary, spec, targets }: JobState, fence: Condition, parts: DriverParts) {
    this.jid = jid;
    this.job = { summary, spec };
    this.#fence = fence;
    this.#parts = parts;
    for (const status of targets.values()) if (status.state === 'returned') this.#resultBytes += status.size;
    this.rollout = new Rollout(spec, targets, {
      links: parts.links,
      clock: parts.clock,
      awaitTurn: (id) => this.#moved(id),
      record: (id, status) => {
        // A delivery that is replaced before it is written never goes out.
        if (this.#unwritten.get(id)?.state === 'delivered') this.#unsent.delete(id);
        this.#unwritten.set(id, status);
        if (hasEnded(status)) this.#supervisor?.noteEnd(id, status);
        if (status.state === 'delivered') this.#unsent.set(id, parts.clock.now());
        else if (status.state !== 'running') this.#moved(id);
        this.#writeSoon(status.state === 'running' ? runningDelayMs(spec.targets.length) : 0);
      },
      close: () => {
        this.#closing = true;
        this.#writeSoon(0);
      },
    });
    const driver = {
      jid,
      job: this.job,
      fence,
      rollout: this.rollout,
      commit: (writes: Write[]) => this.#commit(writes),
    };
    this.#supervisor = spec.rollout && new RolloutSupervisor(driver, spec.rollout, parts.supervision);
    this.#isSupervised = this.#supervisor !== undefined;
    for (const [id, status] of targets) if (hasEnded(status)) this.#supervisor?.noteEnd(id, status);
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
    this.#parts.watchers.post(
      this.jid,
      spec.targets.map(([id, status]) => toReport(id, status)),
    );
    for (const [id, status] of first) if (status.state === 'delivered') void this.#send(id, status);
    void this.#write();
    void this.#supervise();
  }

  /** Carries on with a job whose master is gone. */
  async resume(): Promise<void> {
    const { links, history, log } = this.#parts;
    this.#resumed = true;
    void this.#write();
    // Another master may have stored a result status just before this one began to listen for them.
    for (const [id, status] of await retryStore(log, 'Jobs are', () => history.statuses(this.jid))) {
      if (isResultStatus(status)) this.reported(id, status);
    }
    await links.settled(this.rollout.spec.targets.map(([id]) => id));
    for (const id of this.rollout.sentTo()) {
      if (links.isOnline(id)) void this.enquire(id);
      else this.rollout.wentOffline(id);
    }
    this.rollout.start();
    void this.#supervise();
  }

  /** Pauses, resumes or aborts the rollout. Gives what the next master must find in the job's record. */
  async steer(action: Steering): Promise<Partial<OpenJob>> {
    if (!this.job.spec.batch) throw new Refusal('bad-request', `Job ${this.jid} went to all its targets at once`);
    if (this.#supervisor) return this.#supervisor.steer(action).then(() => ({}));
    const steered = action === 'abort' ? { aborted: true } : { paused: action === 'pause' };
    this.follow(steered);
    return steered;
  }

  /** Does as an operator has told a plain batch. */
  follow({ paused = false, aborted }: Partial<OpenJob>): void {
    if (aborted) this.rollout.halt(ABORTED);
    else this.rollout.setPaused(paused);
  }

  /** Asks a minion that has come back whether the job reached it. */
  async enquire(id: string): Promise<void> {
    const asked = this.rollout.sent(id);
    if (!asked || this.#unsent.has(id)) return;
    const { links, log } = this.#parts;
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
    this.#supervisor?.kill();
    for (const id of unsent) this.rollout.notTaken(id);
    return spared + unsent.length;
  }

  reported(id: string, resultStatus: ResultStatus): void {
    if (!this.rollout.sent(id)) return;
    this.#unwritten.delete(id);
    if (resultStatus.state === 'returned') this.#resultBytes += resultStatus.size;
    this.#supervisor?.noteEnd(id, resultStatus);
    this.rollout.reported(id, resultStatus);
    this.#moved(id);
  }

  /** This master has no more to do with the job. */
  abandon(): void {
    this.rollout.abandon();
    this.#supervisor?.abandon();
    this.#parts.onEnded(this);
  }

  async #supervise(): Promise<void> {
    if (!this.#supervisor || !(await this.#supervisor.run())) return;
    this.#isSupervised = false;
    this.#writeSoon(0);
  }

  #moved(id: string): void {
    if (this.job.spec.holdUntil !== undefined) this.#parts.onMoved(id);
  }

  #taken(id: string): void {
    this.rollout.taken(id);
    if (this.#resumed) this.#parts.onConfirmed(this.jid, id);
  }

  /**
   * Sends the job once the store has `recorded` as the target's status. A job runs at most once because it goes out
   * only from here, once for each delivery that was recorded, and is put back in line (`notTaken`) only when it is
   * certain that the minion does not have it.
   */
  async #send(id: string, recorded: DeliveryStatus): Promise<void> {
    const { links, approval, sending, onRefused, log } = this.#parts;
    const { calls } = this.job.spec;
    const turn = sending.turn();
    if (turn) await turn;
    const isLate = this.#isLate(id);
    try {
      if (calls.some(({ fun }) => traitsOf(fun).editsGrains)) await approval.noteJob(id, calls);
      // Nothing is awaited from here to the link, so `enquire` cannot ask before the job is on its way.
      this.#unsent.delete(id);
      // The rollout went on while the store was being written. Each delivery has a status object of its own.
      const current = this.rollout.sent(id);
      const isUnchanged = current === recorded;
      // The link stayed down for the grace time, and the rollout cannot know that nothing had been sent.
      const isWronglyInDoubt = !isUnchanged && current?.inDoubt === true;
      // It was cancelled or given up, or a later delivery has taken its place and has a send of its own.
      const isSuperseded = !isUnchanged && !isWronglyInDoubt;
      if (isSuperseded) return;
      // Nothing has gone out, so the rollout may safely queue the target again, or end it as not run.
      if (isWronglyInDoubt || isLate || !links.isOnline(id)) return this.rollout.notTaken(id);
      const how = { held: this.rollout.waitedFor(id) || undefined, resumed: this.#resumed || undefined };
      await links.deliver(id, this.jid, how);
      this.#taken(id);
    } catch (error) {
      this.#unsent.delete(id);
      // The job may have arrived before the link broke. Only the minion can tell, and `enquire` asks when it is back.
      if (error instanceof ClosedError) return;
      // The minion's master could not read the job, so it never reached the link.
      if (isRefusal(error, 'unsent')) return this.rollout.notTaken(id);
      // The job did not start, and the reason is the target's result.
      await onRefused(this.jid, id, messageOf(error)).catch((failure) => {
        log.error(`The refusal of job ${this.jid} by ${id} could not be stored: ${messageOf(failure)}`);
        this.rollout.notTaken(id);
      });
    }
  }

  /** Whether the store held up a delivery past the job's time in the queue. A batch has no deadline for online targets. */
  #isLate(id: string): boolean {
    const { batch, holdUntil, graceSeconds } = this.job.spec;
    if (batch || holdUntil === undefined) return false;
    const decidedAt = this.#unsent.get(id) ?? 0;
    const dueBy = Math.max(holdUntil, decidedAt + COMMIT_MS) + graceSeconds * 1000;
    return this.#parts.clock.now() > dueBy;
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
    const { records, history, watchers } = this.#parts;
    const { jid } = this;
    this.#writing = true;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    while (this.#unwritten.size > 0) {
      const statuses = [...this.#takeUnwritten()];
      const writes = statuses.map(([id, status]) => records.deliveryStatuses.put(targetKey(jid, id), status));
      if (!(await this.#commit(writes))) return;
      const reports = statuses.map(([id, status]) => toReport(id, status));
      watchers.post(jid, reports);
      for (const [id, status] of statuses) if (status.state === 'delivered') void this.#send(id, status);
    }
    if (!this.#closing || this.#isSupervised) {
      this.#writing = false;
      return;
    }
    const { calls, targets } = this.rollout.spec;
    const writes = [
      records.openJobs.delete(jid),
      history.closeJob(jid, this.#resultBytes + 2 * pack(calls).length, targets.length),
    ];
    await this.#commit(writes, () => this.#hasEndedInStore());
    this.abandon();
  }

  /**
   * A server that was restored a moment ago still has this master's lease, but not the results that came since the
   * backup. The job then stays open, to be taken up again under a new lease.
   */
  async #hasEndedInStore(): Promise<boolean> {
    const { records, history, membership } = this.#parts;
    if (!records.store.shared) return true;
    const stored = await history.statuses(this.jid);
    if (this.rollout.spec.targets.every(([id, first]) => hasEnded(stored.get(id) ?? first))) return true;
    membership.storeWentBack();
    return false;
  }

  /** The job stands still for as long as the store cannot be written. False if it is this master's no longer. */
  async #commit(writes: Write[], isDue?: () => Promise<boolean>): Promise<boolean> {
    const { records, log } = this.#parts;
    const commit = async (): Promise<boolean> =>
      (!isDue || (await isDue())) && commitInParts(records.store, writes, [this.#fence]);
    const held = await retryStore(log, 'Jobs are', commit).catch((error) => {
      log.error(`Job ${this.jid} cannot be recorded, and is dropped: ${describeFault(error)}`);
      return false;
    });
    if (!held) this.abandon();
    return held;
  }
}
