import { randomInt } from 'node:crypto';
import type { Batch, Condition, DeliveryStatus, JobSpec, JobSummary, OpenJob, ResultStatus } from '@brine/cache';
import type { Submission } from '@brine/protocol/admin';
import { ClosedError, isRefusal, nextJid, pause, Refusal } from '@brine/runtime';
import { maskCall, saltForm } from '@brine/sdk';
import type { SameCommit } from '../cluster/claims.ts';
import { timeOfJid } from '../cluster/clock.ts';
import type { EventBus } from '../cluster/events.ts';
import { dismissed, type Membership } from '../cluster/membership.ts';
import { retryStore } from '../cluster/retry.ts';
import type { ClusterRpc } from '../cluster/rpc.ts';
import type { Roster } from '../fleet/roster.ts';
import { ResultAudit } from './audit.ts';
import { type DriverServices, JobDriver } from './driver.ts';
import { HeldJobs, openJids } from './held.ts';
import type { Job, JobSpecs } from './specs.ts';

const MAX_OPEN_JOBS = 10_000;
const MAX_HELD_PER_MINION = 500;
/** Longer than it takes to notice that a master is dead. */
const TAKEOVER_MS = 15_000;

interface Killed {
  cancelled: number;
  killed: number;
}

/** Gives the call that ends the watch, in case the job does not come about under this jid. */
type WatchJid = (jid: string) => (() => void) | undefined;

export interface JobsOptions extends Omit<DriverServices, 'onMoved' | 'onConfirmed' | 'onEnded'> {
  specs: JobSpecs;
  /** Stops a runner. False if this master has no such run. */
  killRun(jid: string): boolean;
  membership: Membership;
  rpc: ClusterRpc;
  roster: Roster;
  events: EventBus;
}

function pickAtRandom(ids: readonly string[], count: number): string[] {
  const pool = [...ids];
  const picked = new Set<string | undefined>();
  while (picked.size < count && pool.length > 0) picked.add(pool.splice(randomInt(pool.length), 1)[0]);
  return ids.filter((id) => picked.has(id));
}

function batchOf({ batch }: Submission, targets: number): Batch | undefined {
  if (!batch) return undefined;
  const { size, percent, waitSeconds, maxFailures } = batch;
  return { size: Math.max(1, Math.floor(percent ? (size * targets) / 100 : size)), waitSeconds, maxFailures };
}

/** The open jobs of this master. */
export class Jobs {
  readonly #options: JobsOptions;
  readonly #services: DriverServices;
  readonly #open = new Map<string, JobDriver>();

  constructor(options: JobsOptions) {
    this.#options = options;
    const held = new HeldJobs(this.#open, options);
    const audit = new ResultAudit(this, options);
    this.#services = {
      ...options,
      onMoved: (id) => held.advance(id),
      onConfirmed: (jid, id) => audit.add(jid, id),
      onEnded: (driver) => {
        if (this.#open.get(driver.jid) === driver) this.#open.delete(driver.jid);
      },
    };
    options.membership.on('gone', (master) => {
      if (master === options.membership.id) for (const driver of this.#open.values()) driver.abandon();
    });
    options.links.onChange((id, online) => {
      for (const driver of this.#open.values()) {
        if (online) void driver.enquire(id);
        if (online) driver.rollout.cameOnline(id);
        else driver.rollout.wentOffline(id);
      }
    });
  }

  /** Drives a job whose master is gone, or, given a reason, only brings it to an end. */
  async adopt(jid: string, { cancelled }: OpenJob, fence: Condition, haltBecause?: string): Promise<void> {
    const { history, records, roster } = this.#options;
    const state = await history.read(jid);
    // A key may have been deleted while nobody drove the job, and the next machine with that id must not get it.
    const revoked = [];
    for (const id of state.targets.keys()) {
      if (!roster.get(id) && (await records.keys.get(id))?.state !== 'accepted') revoked.push(id);
    }
    const driver = new JobDriver(jid, state, fence, this.#services);
    for (const id of revoked) driver.rollout.keyDeleted(id);
    if (cancelled) driver.cancel();
    else if (haltBecause && !state.spec.resend) driver.rollout.halt(haltBecause);
    this.#open.set(jid, driver);
    void driver.resume();
  }

  /**
   * `matched` is the resolved target. `onJid` is told before anything can happen to the job. `alongside` records that
   * the job has been asked for, so the job is seen through even if the caller never hears that it was stored.
   */
  async submit(
    submission: Submission,
    matched: string[],
    user: string,
    onJid?: WatchJid,
    sameCommit?: SameCommit,
  ): Promise<{ jid: string; targets: string[] }> {
    const { records, links, roster, events, clock } = this.#options;
    const { calls, target, targetType, graceSeconds, queueSeconds, subset, follow } = submission;
    await links.settled(matched);
    const targets = subset
      ? pickAtRandom(
          matched.filter((id) => links.isOnline(id)),
          subset,
        )
      : matched;
    if (targets.length === 0)
      throw new Refusal('no-match', `None of the ${matched.length} minions that match is online`);
    this.#checkRoom(queueSeconds ? targets : []);
    // Held jobs go in the order of their jids, and another master's clock may be ahead.
    const latest = queueSeconds && records.store.shared ? (await openJids(records)).at(-1) : undefined;
    if (latest) nextJid(timeOfJid(latest) + 1);

    const secrets = roster.secretsOf(targets);
    const masked = calls.map((call) => maskCall(call, secrets, roster.traitsOn(targets)));
    const summary: JobSummary = { at: Date.now(), user, calls: masked, target: secrets.maskValue(target), targetType };
    const spec: JobSpec = {
      calls,
      graceSeconds,
      follow,
      returning: submission.returning,
      targets: targets.map((id): [string, DeliveryStatus] => [id, { state: 'queued' }]),
      holdUntil: queueSeconds ? Math.round(clock.now() + queueSeconds * 1000) : undefined,
      batch: batchOf(submission, targets.length),
      resend: sameCommit && true,
    };
    const jid = await this.#begin({ summary, spec }, onJid, sameCommit);
    events.fire(
      `salt/job/${jid}/new`,
      () => ({ jid, user, tgt: target, tgt_type: targetType, minions: targets, missing: [], ...saltForm(calls) }),
      { secrets: () => secrets, fields: () => ({ tgt: summary.target, ...saltForm(masked) }) },
    );
    return { jid, targets };
  }

  /** Spares the targets that have not started, and kills the job on those that have, whichever master has it. Also stops a runner. */
  async kill(jid: string): Promise<Killed> {
    const killed = await this.#atOwner(
      jid,
      () => this.killHere(jid),
      (owner) => owner.ask('job.cancel', { jid }),
    );
    return killed ?? this.#options.history.read(jid).then(() => ({ cancelled: 0, killed: 0 }));
  }

  async killHere(jid: string): Promise<Killed> {
    const { links, killRun, log } = this.#options;
    if (killRun(jid)) return { cancelled: 0, killed: 1 };
    const driver = this.#driverOf(jid);
    const cancelled = driver.cancel();
    // Not waited for: a job can be killed while the store is down.
    void retryStore(log, "A job's cancellation is", () => this.#recordCancelled(jid));
    const kills = await Promise.allSettled(driver.rollout.sentTo().map((id) => links.kill(id, jid)));
    return { cancelled, killed: kills.filter(({ status }) => status === 'fulfilled').length };
  }

  drives(jid: string): boolean {
    return this.#open.has(jid);
  }

  driven(): string[] {
    return [...this.#open.keys()];
  }

  /** The job was sent to this minion, and it has not reported. */
  isAwaited(jid: string, id: string): boolean {
    return this.#open.get(jid)?.rollout.sent(id) !== undefined;
  }

  /** A job that this master drives. */
  get(jid: string): Job | undefined {
    return this.#open.get(jid)?.job;
  }

  reported(jid: string, id: string, resultStatus: ResultStatus): void {
    this.#open.get(jid)?.reported(id, resultStatus);
  }

  giveUp(jid: string, id: string, status: DeliveryStatus): void {
    this.#open.get(jid)?.rollout.giveUp(id, status);
  }

  /** Has whichever master drives the job stop waiting for a target. A result that still comes is stored. */
  async abandonTarget(jid: string, id: string, detail: string): Promise<void> {
    await this.#atOwner(
      jid,
      async () => this.abandonTargetHere(jid, id, detail),
      (owner) => owner.ask('job.abandonTarget', { jid, id, detail }),
    );
  }

  abandonTargetHere(jid: string, id: string, detail: string): void {
    this.#driverOf(jid).rollout.giveUp(id, { state: 'lost', detail });
  }

  keyDeleted(id: string): void {
    for (const { rollout } of this.#open.values()) if (rollout.concerns(id)) rollout.keyDeleted(id);
  }

  #driverOf(jid: string): JobDriver {
    const driver = this.#open.get(jid);
    if (!driver) throw new Refusal('not-driven', `This master is not in charge of job ${jid}`);
    return driver;
  }

  /** Acts on the master that has the job or runner, waiting out a takeover. Gives `undefined` if that is over. */
  async #atOwner<T>(
    jid: string,
    here: () => Promise<T>,
    there: (owner: ReturnType<ClusterRpc['to']>) => Promise<T>,
  ): Promise<T | undefined> {
    const { records, rpc, membership } = this.#options;
    for (const deadline = performance.now() + TAKEOVER_MS; performance.now() < deadline; await pause(200)) {
      if (this.drives(jid)) return here();
      const owner = ((await records.openJobs.get(jid)) ?? (await records.openRuns.get(jid)))?.owner;
      if (!owner) return undefined;
      try {
        return await (owner === membership.id ? here() : there(rpc.to(owner)));
      } catch (error) {
        if (!(error instanceof ClosedError || isRefusal(error, 'not-driven'))) throw error;
      }
    }
    throw new Refusal('not-driven', `No master has taken over job ${jid} yet. Try again.`);
  }

  async #begin(job: Job, onJid: WatchJid | undefined, sameCommit: SameCommit | undefined): Promise<string> {
    const { records, membership, specs } = this.#options;
    const jid = nextJid();
    const fence = membership.fence();
    const owner = membership.id;
    // The driver folds its first decisions into the spec, and a second try must start without them.
    const spec = { ...job.spec };
    const driver = new JobDriver(jid, { ...job, spec, targets: new Map(spec.targets) }, fence, this.#services);
    const unwatch = onJid?.(jid);
    this.#open.set(jid, driver);
    try {
      await driver.begin(async (first) => {
        const writes = [
          records.jobs.put(jid, job.summary),
          records.specs.put(jid, first),
          records.openJobs.put(jid, { owner }),
          ...(sameCommit?.writes ?? []),
        ];
        const conditions = [records.jobs.unchanged(jid), fence, ...(sameCommit?.conditions ?? [])];
        if (await records.store.commit(writes, conditions)) return;
        throw (await records.jobs.get(jid)) ? new Refusal('jid-taken', `The jid ${jid} is taken`) : dismissed();
      });
      // Read ahead for the first result, which meets any failure again.
      if (records.store.shared) specs.stillStored(jid).catch(() => {});
      return jid;
    } catch (error) {
      unwatch?.();
      if (isRefusal(error, 'jid-taken')) return this.#begin(job, onJid, sameCommit);
      throw error;
    }
  }

  /** For the master that drives the job next. */
  async #recordCancelled(jid: string): Promise<void> {
    const { openJobs, store } = this.#options.records;
    for (let row = await openJobs.row(jid); row && !row.value.cancelled; row = await openJobs.row(jid)) {
      await store.commit([openJobs.put(jid, { ...row.value, cancelled: true })], [openJobs.unchanged(jid, row)]);
    }
  }

  #checkRoom(toHoldFor: readonly string[]): void {
    if (this.#open.size >= MAX_OPEN_JOBS) {
      throw new Refusal('queue-full', `${MAX_OPEN_JOBS} jobs are open already. See 'salt-run jobs.open'.`);
    }
    if (this.#open.size < MAX_HELD_PER_MINION) return;
    for (const id of toHoldFor.filter((target) => !this.#options.links.isOnline(target))) {
      if ([...this.#open.values()].filter(({ rollout }) => rollout.holds(id)).length < MAX_HELD_PER_MINION) continue;
      throw new Refusal(
        'queue-full',
        `${MAX_HELD_PER_MINION} jobs are queued for ${id} already. See 'salt-run jobs.open'.`,
      );
    }
  }
}
