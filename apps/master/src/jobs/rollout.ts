import type { Batch, DeliveryStatus, JobSpec, ResultStatus, TargetStatus } from '@brine/cache';
import type { StoreClock } from '../cluster/clock.ts';
import type { MinionLinks } from '../fleet/links.ts';
import { isResultStatus } from './history.ts';

/** How long a job stays open for a minion that vanished with it. A result that comes later is stored all the same. */
const DOUBT_MS = 7 * 24 * 3600_000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** What a rollout needs done. It only decides. */
export interface RolloutEffects {
  links: Pick<MinionLinks, 'isOnline' | 'lastSeen'>;
  clock: Pick<StoreClock, 'now' | 'wallLead'>;
  /** The job is held for this minion, which is online. Call `release` when its turn has come. */
  awaitTurn(id: string): void;
  /** Records a status, and then, if it is `delivered`, sends the job. */
  record(id: string, status: DeliveryStatus): void;
  /** Every target has its final state. */
  close(): void;
}

interface Sent {
  status: DeliveryStatus;
  /** Runs while the minion's link is down. */
  timer?: NodeJS.Timeout | undefined;
}

const later = (ms: number, action: () => void): NodeJS.Timeout =>
  setTimeout(action, Math.min(ms, MAX_TIMER_MS)).unref();

/** Takes each target of one job to a final state: in batches if asked, and holding it for those that are offline. */
export class Rollout {
  readonly spec: JobSpec;
  readonly #effects: RolloutEffects;
  /** None where a supervisor decides when each target gets the job. */
  readonly #batch: Batch | undefined;
  /** Not started, and not yet let go by the supervisor. */
  readonly #unadmitted = new Set<string>();
  /** Not started, and next in line. */
  readonly #waiting = new Set<string>();
  /** Not started, and offline or waiting for the jobs that were held before this one. */
  readonly #held = new Set<string>();
  /** Connected in time for a job that was held, and connected since. For them it does not expire. */
  readonly #arrived = new Set<string>();
  /** Sent, and taking up a place in the batch. */
  readonly #active = new Map<string, Sent>();
  /** Sent, and offline since. */
  readonly #doubtful = new Map<string, Sent>();
  /** When a job that did not arrive stops being sent again: counted from its sending, or from the first break after it. */
  readonly #resend = new Map<string, { from: number; broke: boolean }>();
  readonly #failed = new Set<string>();
  /** Places in the batch that are sitting out `--batch-wait`. */
  #resting = 0;
  #halted: string | undefined;
  #expiry: NodeJS.Timeout | undefined;
  #running = false;
  #paused = false;
  #abandoned = false;

  constructor(spec: JobSpec, targets: Iterable<[string, TargetStatus]>, effects: RolloutEffects) {
    this.spec = spec;
    this.#effects = effects;
    this.#batch = spec.rollout ? undefined : spec.batch;
    const next = spec.rollout ? this.#unadmitted : this.#waiting;
    for (const [id, status] of targets) {
      if (isResultStatus(status)) {
        if (hasFailed(status)) this.#failed.add(id);
      } else if (status.state === 'queued') {
        const line = status.heldUntil ? this.#held : next;
        line.add(id);
      } else if (status.state === 'delivered' || status.state === 'running') this.#active.set(id, { status });
      else if (status.inDoubt) this.#doubt(id, status);
      else if (status.state === 'lost') this.#failed.add(id);
    }
    if (spec.resend) for (const id of this.#active.keys()) this.#noteSending(id);
  }

  start(): void {
    if (this.#abandoned) return;
    this.#running = true;
    for (const id of this.#held) if (this.#effects.links.isOnline(id)) this.cameOnline(id);
    this.#advance();
  }

  /** Another master drives the job from here on. */
  abandon(): void {
    this.#running = false;
    this.#abandoned = true;
    clearTimeout(this.#expiry);
    for (const { timer } of [...this.#active.values(), ...this.#doubtful.values()]) clearTimeout(timer);
  }

  get awaitingAdmission(): ReadonlySet<string> {
    return this.#unadmitted;
  }

  admit(id: string): void {
    if (!this.#unadmitted.delete(id)) return;
    this.#waiting.add(id);
    this.#advance();
  }

  /** A target that has not been admitted never will be. */
  spare(id: string, status: DeliveryStatus): void {
    if (!this.#unadmitted.delete(id)) return;
    this.#effects.record(id, status);
    this.#advance();
  }

  /** While it is paused, no further target starts. */
  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#advance();
  }

  /** The targets that the job was sent to, and that have not reported. */
  sentTo(): string[] {
    return [...this.#active.keys(), ...this.#doubtful.keys()];
  }

  sent(id: string): DeliveryStatus | undefined {
    return (this.#active.get(id) ?? this.#doubtful.get(id))?.status;
  }

  holds(id: string): boolean {
    return this.#held.has(id);
  }

  waitedFor(id: string): boolean {
    return this.#arrived.has(id);
  }

  concerns(id: string): boolean {
    return this.#unadmitted.has(id) || this.#waiting.has(id) || this.#held.has(id) || this.sent(id) !== undefined;
  }

  /** The minion has the job in its spool. */
  taken(id: string): void {
    const known = this.#remove(id);
    if (!known) return;
    const status: DeliveryStatus = known.state === 'running' ? known : { state: 'running', started: true };
    this.#active.set(id, { status });
    if (status !== known) this.#effects.record(id, status);
    // The news that the link broke can overtake the last answer that came over it.
    if (!this.#effects.links.isOnline(id)) this.wentOffline(id);
  }

  /** The minion is back, and does not know the job. */
  notTaken(id: string): void {
    const known = this.#remove(id);
    if (!known) return;
    if (known.started) {
      this.#failed.add(id);
      this.#effects.record(id, {
        state: 'lost',
        detail: 'The minion started the job, and no longer has a record of it',
      });
    } else if (this.#halted) this.#effects.record(id, { state: 'expired', detail: this.#halted });
    else if (this.#mayHold() || this.#mayResend(id)) {
      this.#failed.delete(id);
      this.#waiting.add(id);
      this.#effects.record(id, { state: 'queued' });
    } else
      this.#effects.record(id, { state: 'offline', detail: 'The link broke before the job arrived. It did not run.' });
    this.#advance();
  }

  reported(id: string, resultStatus: ResultStatus): void {
    const wasActive = this.#active.has(id);
    if (!this.#remove(id)) return;
    if (hasFailed(resultStatus)) this.#failed.add(id);
    else this.#failed.delete(id);
    const waitSeconds = this.#batch?.waitSeconds ?? 0;
    if (wasActive && waitSeconds > 0) {
      this.#resting++;
      later(waitSeconds * 1000, () => {
        this.#resting--;
        this.#advance();
      });
    }
    this.#advance();
  }

  cameOnline(id: string): void {
    clearTimeout(this.#active.get(id)?.timer);
    this.#noteBreak(id);
    if (!this.#held.has(id) || !this.#mayHold()) return;
    this.#arrived.add(id);
    this.#effects.awaitTurn(id);
  }

  /** It is this job's turn among those that were held for the minion. */
  release(id: string): void {
    if (!this.#arrived.has(id) || !this.#held.delete(id)) return;
    this.#waiting.add(id);
    if (this.spec.batch) this.#effects.record(id, { state: 'queued' });
    this.#advance();
  }

  /** A link that breaks is often back in a moment, so the target keeps its place for the job's grace time. */
  wentOffline(id: string): void {
    if (this.#arrived.delete(id)) this.#advance();
    const sent = this.#active.get(id);
    if (!sent) return;
    this.#noteBreak(id);
    const lastSeen = this.#effects.links.lastSeen(id);
    clearTimeout(sent.timer);
    sent.timer = later(this.spec.graceSeconds * 1000, () => {
      const { started } = sent.status;
      const when = started ? 'while the job was running' : 'as the job was sent';
      const detail = `The link broke ${when}. Its outcome will be stored when the minion is back.`;
      const doubtedAt = this.#effects.clock.now();
      const status: DeliveryStatus = { state: 'offline', inDoubt: true, doubtedAt, started, lastSeen, detail };
      this.#active.delete(id);
      this.#doubt(id, status);
      this.#effects.record(id, status);
      this.#advance();
    });
  }

  /** The target is waited for no longer, and is never sent the job again. */
  giveUp(id: string, status: DeliveryStatus): void {
    if (!this.#remove(id)) return;
    this.#failed.add(id);
    this.#effects.record(id, status);
    this.#advance();
  }

  /** The minion's key is gone, so it will never report. */
  keyDeleted(id: string): void {
    const detail = "The minion's key was deleted";
    if (this.#remove(id)) this.#effects.record(id, { state: 'lost', detail });
    else if (this.concerns(id)) this.#expire([id], detail);
    this.#advance();
  }

  /** Starts no further target, and gives the number that this spares. */
  halt(reason: string): number {
    this.#halted = reason;
    const spared = this.#unstarted;
    this.#advance();
    return spared;
  }

  get #unstarted(): number {
    return this.#unadmitted.size + this.#waiting.size + this.#held.size;
  }

  #advance(): void {
    if (!this.#running) return;
    const { size = Number.POSITIVE_INFINITY, maxFailures } = this.#batch ?? {};
    if (maxFailures && this.#failed.size >= maxFailures) {
      this.#halted ??= `The rollout was halted after ${this.#failed.size} failed. The job did not run here.`;
    }
    if (this.#halted) this.#expire([...this.#unadmitted, ...this.#waiting, ...this.#held], this.#halted);
    for (const id of this.#waiting) {
      if (this.#paused || this.#active.size + this.#resting >= size) break;
      this.#waiting.delete(id);
      this.#effects.record(id, this.#begin(id));
    }
    if (this.#held.size > 0) this.#watchExpiry();
    if (this.#unstarted + this.#active.size + this.#doubtful.size > 0) return;
    this.abandon();
    this.#effects.close();
  }

  #begin(id: string): DeliveryStatus {
    const { links, clock } = this.#effects;
    if (links.isOnline(id)) {
      const status: DeliveryStatus = { state: 'delivered' };
      this.#active.set(id, { status });
      this.#noteSending(id);
      return status;
    }
    if (!this.#mayHold()) return { state: 'offline', lastSeen: links.lastSeen(id) };
    this.#held.add(id);
    return { state: 'queued', lastSeen: links.lastSeen(id), heldUntil: (this.spec.holdUntil ?? 0) + clock.wallLead };
  }

  #mayHold(): boolean {
    return this.#effects.clock.now() < (this.spec.holdUntil ?? 0);
  }

  /** A job that a broken link swallowed is not late while its sender still waits for it. */
  #mayResend(id: string): boolean {
    const { links, clock } = this.#effects;
    return links.isOnline(id) && clock.now() - (this.#resend.get(id)?.from ?? 0) < this.spec.graceSeconds * 1000;
  }

  #noteSending(id: string): void {
    if (!this.#resend.has(id)) this.#resend.set(id, { from: this.#effects.clock.now(), broke: false });
  }

  #noteBreak(id: string): void {
    if (this.#resend.get(id)?.broke === false) this.#resend.set(id, { from: this.#effects.clock.now(), broke: true });
  }

  #watchExpiry(): void {
    if (this.#expiry) return;
    const leftMs = (this.spec.holdUntil ?? 0) - this.#effects.clock.now();
    if (leftMs > 0) {
      this.#expiry = later(leftMs, () => {
        this.#expiry = undefined;
        this.#advance();
      });
    } else {
      const absent = [...this.#held].filter((id) => !this.#arrived.has(id));
      this.#expire(absent, 'The minion did not connect in time. The job did not run.');
    }
  }

  #expire(ids: string[], detail: string): void {
    for (const id of ids) {
      this.#unadmitted.delete(id);
      this.#waiting.delete(id);
      this.#held.delete(id);
      this.#effects.record(id, { state: 'expired', detail });
    }
  }

  #doubt(id: string, status: DeliveryStatus): void {
    const now = this.#effects.clock.now();
    const timer = later((status.doubtedAt ?? status.lastSeen ?? now) + DOUBT_MS - now, () => {
      this.#doubtful.delete(id);
      this.#advance();
    });
    this.#failed.add(id);
    this.#doubtful.set(id, { status, timer });
  }

  #remove(id: string): DeliveryStatus | undefined {
    const sent = this.#active.get(id) ?? this.#doubtful.get(id);
    clearTimeout(sent?.timer);
    this.#active.delete(id);
    this.#doubtful.delete(id);
    return sent?.status;
  }
}

const hasFailed = (resultStatus: ResultStatus): boolean => resultStatus.state === 'lost' || resultStatus.retcode !== 0;
