import { randomInt } from 'node:crypto';
import type { Call, Condition, DeliveryStatus, JobSpec, JobSummary, OpenJob, Records } from '@brine/cache';
import { isSaltKey } from '@brine/crypto';
import { type Steering, type Submission, stepCalls } from '@brine/protocol/admin';
import { ClosedError, isRefusal, type Logger, nextJid, Pacer, pause, Refusal } from '@brine/runtime';
import { maskCall, saltForm } from '@brine/sdk';
import type { SameCommit } from '../cluster/claims.ts';
import { type StoreClock, timeOfJid } from '../cluster/clock.ts';
import type { EventBus } from '../cluster/events.ts';
import { dismissed, type Membership } from '../cluster/membership.ts';
import { retryStore } from '../cluster/retry.ts';
import type { ClusterRpc } from '../cluster/rpc.ts';
import type { GrainApproval } from '../fleet/grain-approval.ts';
import type { MinionLinks } from '../fleet/links.ts';
import type { Presence } from '../fleet/presence.ts';
import type { Roster } from '../fleet/roster.ts';
import type { ActiveRuns } from './active-runs.ts';
import { ResultAudit } from './audit.ts';
import type { DrivenJobs } from './driven.ts';
import { type DriverParts, JobDriver } from './driver.ts';
import { HeldJobs, openJids } from './held.ts';
import type { History } from './history.ts';
import type { Outbox } from './outbox.ts';
import { spreadOf } from './rollout-options.ts';
import type { Job, JobSpecs } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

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

/** Throws a Refusal if the job must not start, whichever door or automation asks for it. */
export type JobGuard = (user: string, calls: readonly Call[], targets: readonly string[]) => void;

interface JobsParts {
  guard: JobGuard;
  records: Records;
  membership: Pick<Membership, 'id' | 'fence' | 'on' | 'storeWentBack'>;
  rpc: Pick<ClusterRpc, 'to'>;
  clock: Pick<StoreClock, 'now' | 'wallLead'>;
  events: Pick<EventBus, 'fire'>;
  roster: Pick<Roster, 'get' | 'secretsOf' | 'secretsToMask' | 'traitsOn'>;
  links: MinionLinks;
  presence: Pick<Presence, 'whereIs'>;
  approval: Pick<GrainApproval, 'noteJob'>;
  specs: Pick<JobSpecs, 'find' | 'stillStored'>;
  driven: DrivenJobs;
  activeRuns: Pick<ActiveRuns, 'kill'>;
  history: Pick<History, 'read' | 'statuses' | 'chunk' | 'closeJob'>;
  watchers: Pick<JobWatchers, 'post' | 'watch' | 'progress'>;
  outbox: Pick<Outbox, 'keepJob'>;
  log: Logger;
  onRefused: DriverParts['onRefused'];
}

function pickAtRandom(ids: readonly string[], count: number): string[] {
  const pool = [...ids];
  const picked = new Set<string | undefined>();
  while (picked.size < count && pool.length > 0) picked.add(pool.splice(randomInt(pool.length), 1)[0]);
  return ids.filter((id) => picked.has(id));
}

/** Starts jobs, takes them over and kills them. Each gets a JobDriver. */
export class Jobs {
  readonly #parts: JobsParts;
  readonly #driverParts: DriverParts;

  constructor(parts: JobsParts) {
    this.#parts = parts;
    const held = new HeldJobs(parts);
    const audit = new ResultAudit({ ...parts, submit: (...job) => this.#start(...job) });
    this.#driverParts = {
      ...parts,
      supervision: {
        ...parts,
        isStock: (id) => isSaltKey(parts.roster.get(id)?.key),
        instanceOf: (id) => parts.presence.whereIs(id)?.instance,
        submit: (...job) => this.#start(...job),
        kill: (jid) => this.kill(jid),
      },
      sending: new Pacer(),
      onMoved: (id) => held.advance(id),
      onConfirmed: (jid, id) => audit.add(jid, id),
      onEnded: (driver) => parts.driven.remove(driver),
    };
    parts.membership.on('gone', (master) => {
      if (master === parts.membership.id) for (const driver of parts.driven.drivers()) driver.abandon();
    });
    parts.links.onChange((id, online) => {
      for (const driver of parts.driven.concerning(id)) {
        if (online) {
          void driver.enquire(id);
          driver.rollout.cameOnline(id);
        } else driver.rollout.wentOffline(id);
      }
    });
  }

  /** Drives a job whose master is gone, or, given a reason, only brings it to an end. */
  async adopt(jid: string, open: OpenJob, fence: Condition, haltBecause?: string): Promise<void> {
    const { history, records, roster } = this.#parts;
    const state = await history.read(jid);
    // A key may have been deleted while nobody drove the job, and the next machine with that id must not get it.
    const revoked = [];
    for (const id of state.targets.keys()) {
      if (!roster.get(id) && (await records.keys.get(id))?.state !== 'accepted') revoked.push(id);
    }
    const driver = new JobDriver(jid, state, fence, this.#driverParts);
    for (const id of revoked) driver.rollout.keyDeleted(id);
    driver.follow(open);
    if (open.cancelled) driver.cancel();
    else if (haltBecause && !state.spec.resend) driver.rollout.halt(haltBecause);
    this.#parts.driven.add(driver);
    void driver.resume();
  }

  /**
   * `matched` is the resolved target. `onJid` is told before anything can happen to the job. `sameCommit` records that
   * the job has been asked for, so the job is seen through even if the caller never hears that it was stored.
   */
  async submit(
    submission: Submission,
    matched: string[],
    user: string,
    onJid?: WatchJid,
    sameCommit?: SameCommit,
  ): Promise<{ jid: string; targets: string[] }> {
    this.#parts.guard(user, [...submission.calls, ...stepCalls(submission.rollout)], matched);
    return this.#start(submission, matched, user, onJid, sameCommit);
  }

  /** Also for the master's own questions, and for the steps of a rollout that the guard has let in. */
  async #start(
    submission: Submission,
    matched: string[],
    user: string,
    onJid?: WatchJid,
    sameCommit?: SameCommit,
  ): Promise<{ jid: string; targets: string[] }> {
    const { records, links, roster, events, clock } = this.#parts;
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
    const secrets = await roster.secretsToMask([target, calls.map(({ args, kwargs }) => [args, kwargs])], targets);
    this.#checkRoom(queueSeconds ? targets : []);
    // Held jobs go in the order of their jids, and another master's clock may be ahead.
    const latest = queueSeconds && records.store.shared ? (await openJids(records)).at(-1) : undefined;
    if (latest) nextJid(timeOfJid(latest) + 1);

    const masked = calls.map((call) => maskCall(call, secrets, roster.traitsOn(targets)));
    const summary: JobSummary = { at: Date.now(), user, calls: masked, target: secrets.maskValue(target), targetType };
    const spec: JobSpec = {
      calls,
      graceSeconds,
      follow,
      returning: submission.returning,
      targets: targets.map((id): [string, DeliveryStatus] => [id, { state: 'queued' }]),
      holdUntil: queueSeconds ? Math.round(clock.now() + queueSeconds * 1000) : undefined,
      ...spreadOf(submission, targets.length),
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
    return killed ?? this.#parts.history.read(jid).then(() => ({ cancelled: 0, killed: 0 }));
  }

  async killHere(jid: string): Promise<Killed> {
    const { links, activeRuns, log } = this.#parts;
    if (activeRuns.kill(jid)) return { cancelled: 0, killed: 1 };
    const driver = this.#driverOf(jid);
    const cancelled = driver.cancel();
    // Not waited for: a job can be killed while the store is down.
    void retryStore(log, "A job's cancellation is", () => this.#amend(jid, { cancelled: true }));
    const kills = await Promise.allSettled(driver.rollout.sentTo().map((id) => links.kill(id, jid)));
    return { cancelled, killed: kills.filter(({ status }) => status === 'fulfilled').length };
  }

  /** Pauses, resumes or aborts a rollout, whichever master drives it. */
  async steer(jid: string, action: Steering): Promise<void> {
    const isOpen = await this.#atOwner(
      jid,
      () => this.steerHere(jid, action),
      (owner) => owner.ask('job.steer', { jid, action }),
    );
    if (isOpen) return;
    await this.#parts.history.read(jid);
    throw new Refusal('ended', `Job ${jid} has ended`);
  }

  async steerHere(jid: string, action: Steering): Promise<boolean> {
    await this.#amend(jid, await this.#driverOf(jid).steer(action));
    return true;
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

  #driverOf(jid: string): JobDriver {
    const driver = this.#parts.driven.driver(jid);
    if (!driver) throw new Refusal('not-driven', `This master is not in charge of job ${jid}`);
    return driver;
  }

  /** Acts on the master that has the job or runner, waiting out a takeover. Gives `undefined` if that is over. */
  async #atOwner<T>(
    jid: string,
    here: () => Promise<T>,
    there: (owner: ReturnType<ClusterRpc['to']>) => Promise<T>,
  ): Promise<T | undefined> {
    const { records, rpc, membership, driven } = this.#parts;
    for (const deadline = performance.now() + TAKEOVER_MS; performance.now() < deadline; await pause(200)) {
      if (driven.drives(jid)) return here();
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
    const { records, membership, specs } = this.#parts;
    const jid = nextJid();
    const fence = membership.fence();
    const owner = membership.id;
    // The driver folds its first decisions into the spec, and a second try must start without them.
    const spec = { ...job.spec };
    const driver = new JobDriver(jid, { ...job, spec, targets: new Map(spec.targets) }, fence, this.#driverParts);
    const unwatch = onJid?.(jid);
    this.#parts.driven.add(driver);
    try {
      await driver.begin(async (first) => {
        const writes = [
          records.jobs.put(jid, job.summary),
          records.specs.put(jid, first),
          records.openJobs.put(jid, { owner }),
          ...this.#parts.outbox.keepJob(
            jid,
            job.summary,
            job.spec.targets.map(([id]) => id),
          ),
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
  async #amend(jid: string, changes: Partial<OpenJob>): Promise<void> {
    const { openJobs, store } = this.#parts.records;
    for (let row = await openJobs.row(jid); row; row = await openJobs.row(jid)) {
      if (await store.commit([openJobs.put(jid, { ...row.value, ...changes })], [openJobs.unchanged(jid, row)])) return;
    }
  }

  #checkRoom(toHoldFor: readonly string[]): void {
    const { driven, links } = this.#parts;
    if (driven.size >= MAX_OPEN_JOBS) {
      throw new Refusal('queue-full', `${MAX_OPEN_JOBS} jobs are open already. See 'salt-run jobs.open'.`);
    }
    if (driven.size < MAX_HELD_PER_MINION) return;
    for (const id of toHoldFor.filter((target) => !links.isOnline(target))) {
      if (driven.concerning(id).filter(({ rollout }) => rollout.holds(id)).length < MAX_HELD_PER_MINION) continue;
      throw new Refusal(
        'queue-full',
        `${MAX_HELD_PER_MINION} jobs are queued for ${id} already. See 'salt-run jobs.open'.`,
      );
    }
  }
}
