import { EventEmitter, once, setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Condition, RolloutSpec, RolloutState, RolloutTarget, TargetStatus, Write } from '@brine/cache';
import type { Steering } from '@brine/protocol/admin';
import { describeFault, pause, Refusal, Turns } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import type { StoreClock } from '../cluster/clock.ts';
import { retryStore } from '../cluster/retry.ts';
import type { MinionLinks } from '../fleet/links.ts';
import { targetKey } from './history.ts';
import type { Rollout } from './rollout.ts';
import { firstState } from './rollout-options.ts';
import { RolloutSteps, type StepParts } from './rollout-steps.ts';
import { RolloutMember, type TargetHost } from './rollout-target.ts';
import type { Job } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

const LOOK_MS = 500;

export interface SupervisorParts extends StepParts {
  links: Pick<MinionLinks, 'whoIsUp' | 'isOnline' | 'lastSeen'>;
  watchers: Pick<JobWatchers, 'watch' | 'progress'>;
  clock: Pick<StoreClock, 'now'>;
}

/** The job's driver. */
interface Driver {
  jid: string;
  job: Job;
  fence: Condition;
  rollout: Pick<Rollout, 'awaitingAdmission' | 'admit' | 'spare' | 'halt'>;
  /** False if the job is this master's no longer. */
  commit(writes: Write[]): Promise<boolean>;
}

/**
 * Decides when each target of a job with waves, checks, hooks or reboots gets it. A minion keeps its place in the
 * batch from its drain to its restore. All that it has decided is in the store, for the master that comes next.
 */
export class RolloutSupervisor {
  readonly #driver: Driver;
  readonly #options: RolloutSpec;
  readonly #parts: SupervisorParts;
  readonly #steps: RolloutSteps;
  readonly #host: TargetHost;
  /** The targets that have had their turn, or are having it. */
  readonly #members = new Map<string, RolloutMember>();
  readonly #failed = new Set<string>();
  /** How the job itself ended on each target. `#news` has it under `ended/ID`, and a change of state under `state`. */
  readonly #ends = new Map<string, TargetStatus>();
  readonly #news = new EventEmitter().setMaxListeners(0);
  readonly #stopped = new AbortController();
  readonly #halted = new AbortController();
  readonly #saves = new Turns();
  #state: RolloutState;
  #loading: Promise<void> | undefined;
  #nextSave: Promise<void> | undefined;
  #abandoned = false;

  constructor(driver: Driver, options: RolloutSpec, parts: SupervisorParts) {
    const { jid, job, fence, rollout } = driver;
    const { signal } = this.#stopped;
    setMaxListeners(0, signal, this.#halted.signal);
    this.#driver = driver;
    this.#options = options;
    this.#parts = parts;
    this.#state = firstState(options);
    this.#steps = new RolloutSteps(jid, job, fence, parts, signal);
    this.#host = {
      jid,
      options,
      signal,
      steps: this.#steps,
      onlyReboots: job.spec.calls.every(({ fun }) => traitsOf(fun).reboots),
      appliesPlan: job.spec.calls.every(({ fun }) => traitsOf(fun).followsPlan),
      graceSeconds: job.spec.graceSeconds,
      isStock: parts.isStock,
      now: () => parts.clock.now(),
      isUnsent: (id) => rollout.awaitingAdmission.has(id),
      runJob: (id) => this.#runJob(id),
      save: (id, record) => this.#saveMember(id, record),
      show: (id, step) => parts.watchers.progress(jid, { id, step }),
    };
  }

  /** True once the rollout has ended, and false if it is left to another master. */
  async run(): Promise<boolean> {
    const { jid, rollout } = this.#driver;
    const { records, log } = this.#parts;
    try {
      await this.#load();
      if (this.#state.stage !== 'ended') {
        await this.#runWaves();
        if (this.#state.halted && !this.#state.aborted) await this.#undoAll();
      }
    } catch (error) {
      if (!this.#stopped.signal.aborted) log.error(`The rollout of job ${jid} cannot go on: ${describeFault(error)}`);
      this.#halt("The rollout was halted by a fault. See the master's log.");
    }
    if (this.#abandoned) return false;
    rollout.halt(`${this.#state.halted ?? 'The rollout has ended.'} The job did not run here.`);
    await this.#save({ stage: 'ended', paused: false });
    await this.#commit([records.rolloutTargets.deletePrefix(`${jid}/`), records.rolloutSteps.deletePrefix(`${jid}/`)]);
    return !this.#abandoned;
  }

  /** The job has come to an end on this target, or is in doubt there. */
  noteEnd(id: string, status: TargetStatus): void {
    this.#ends.set(id, status);
    this.#news.emit(`ended/${id}`, status);
  }

  async steer(action: Steering): Promise<void> {
    await this.#load();
    if (this.#state.stage === 'ended') throw new Refusal('ended', `The rollout of job ${this.#driver.jid} has ended`);
    if (action === 'abort') this.#halt('The rollout was aborted.');
    await this.#save(action === 'abort' ? { aborted: true } : { paused: action === 'pause' });
  }

  /** Unlike an abort, it does not see the minions through whose turn it is. */
  kill(): void {
    this.#steps.killRunning();
    this.#halt('The job was killed.');
    this.#state.aborted = true;
    this.#stopped.abort(new Refusal('killed', 'The job was killed before it was known to be healthy.'));
  }

  abandon(): void {
    this.#abandoned = true;
    this.#halted.abort();
    this.#stopped.abort();
  }

  #load(): Promise<void> {
    const { jid } = this.#driver;
    const { records, log } = this.#parts;
    this.#loading ??= retryStore(log, 'A rollout is', async () => {
      const stored = await records.rollouts.get(jid);
      for await (const { key, value } of records.rolloutTargets.rows(`${jid}/`)) {
        const { id } = this.#enrol(key.slice(jid.length + 1), value);
        if (value.outcome === 'failed') this.#failed.add(id);
      }
      // It may have been killed meanwhile.
      const { halted = stored?.halted, aborted = stored?.aborted } = this.#state;
      this.#state = { ...(stored ?? this.#state), halted, aborted };
      if (halted) this.#halt(halted);
      this.#haltIfFailed();
    });
    return this.#loading;
  }

  async #runWaves(): Promise<void> {
    const { soakSeconds, pause: pauses = false } = this.#options;
    for (;;) {
      if (this.#state.stage === 'running') await this.#runWave();
      if (this.#state.halted || this.#driver.rollout.awaitingAdmission.size === 0) return;
      if (soakSeconds) await this.#soak(soakSeconds);
      if (this.#state.halted) return;
      const { wave, paused } = this.#state;
      await this.#save({ wave: wave + 1, stage: 'running', soakUntil: undefined, paused: paused || pauses });
    }
  }

  async #runWave(): Promise<void> {
    const { wave } = this.#state;
    const waitMs = (this.#driver.job.spec.batch?.waitSeconds ?? 0) * 1000;
    const begun = this.#membersOf(wave);
    const line = new Set([...this.#driver.rollout.awaitingAdmission].filter((id) => !this.#members.has(id)));
    let room = (this.#options.waves[wave - 1] ?? Number.POSITIVE_INFINITY) - begun.length;
    const isOpen = (): boolean => room > 0 && line.size > 0 && !this.#halted.signal.aborted;
    const unfinished = begun.filter((member) => !member.record.outcome || this.#awaitsUndo(member));
    const next = async (): Promise<RolloutMember | undefined> => {
      while (unfinished.length === 0 && isOpen()) {
        const id = this.#state.paused ? undefined : this.#takeOnline(line);
        if (id !== undefined) {
          room--;
          return this.#enrol(id, { wave });
        }
        if (this.#state.paused) await once(this.#news, 'state', { signal: this.#stopped.signal });
        else if (line.size > 0) await pause(LOOK_MS, this.#halted.signal);
      }
      return unfinished.shift();
    };
    await this.#inBatches(unfinished.length + Math.min(room, line.size), async () => {
      for (let member = await next(); member; member = await next()) {
        await member.update();
        if (this.#awaitsUndo(member)) await member.undo();
        if (isOpen()) await pause(waitMs, this.#halted.signal);
      }
    });
  }

  /** An offline minion proves nothing, so it takes no place in a wave. Once only such are left, they are given up. */
  #takeOnline(line: Set<string>): string | undefined {
    const { links, clock } = this.#parts;
    const { rollout, job } = this.#driver;
    for (const id of line) {
      if (!rollout.awaitingAdmission.has(id)) line.delete(id);
      else if (links.isOnline(id) && line.delete(id)) return id;
    }
    if (clock.now() < (job.spec.holdUntil ?? 0)) return undefined;
    for (const id of line) rollout.spare(id, { state: 'offline', lastSeen: links.lastSeen(id) });
    line.clear();
    return undefined;
  }

  async #soak(seconds: number): Promise<void> {
    const { clock } = this.#parts;
    const soakUntil = this.#state.soakUntil ?? Math.round(clock.now() + seconds * 1000);
    await this.#save({ stage: 'soaking', soakUntil });
    await pause(soakUntil - clock.now(), this.#halted.signal);
    const unchecked = this.#membersOf(this.#state.wave);
    await this.#inBatches(unchecked.length, async () => {
      for (let member = unchecked.shift(); member && !this.#halted.signal.aborted; member = unchecked.shift()) {
        await member.checkAfterSoak();
        if (this.#awaitsUndo(member)) await member.undo();
      }
    });
  }

  /** The latest wave first. It stops at the first minion that the undo leaves unwell, as it could do so to the others. */
  async #undoAll(): Promise<void> {
    const isDue = (member: RolloutMember): boolean => member.needsUndo;
    if (![...this.#members.values()].some(isDue)) return;
    await this.#save({ stage: 'undoing' });
    let isStuck = false;
    for (let { wave } = this.#state; wave > 0; wave--) {
      const left = this.#membersOf(wave).filter(isDue);
      await this.#inBatches(left.length, async () => {
        for (let member = left.pop(); member; member = left.pop()) {
          while (this.#state.paused && !this.#state.aborted)
            await once(this.#news, 'state', { signal: this.#stopped.signal });
          if (isStuck || this.#state.aborted) return;
          await member.undo();
          isStuck ||= !member.record.undone;
        }
      });
    }
  }

  /** Runs `work` once for each place in the batch, but for no more than `count`. */
  async #inBatches(count: number, work: () => Promise<void>): Promise<void> {
    const length = Math.min(count, this.#driver.job.spec.batch?.size ?? count);
    const ends = await Promise.allSettled(Array.from({ length }, work));
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
    this.#stopped.signal.throwIfAborted();
  }

  async #runJob(id: string): Promise<TargetStatus> {
    this.#stopped.signal.throwIfAborted();
    this.#driver.rollout.admit(id);
    const { signal } = this.#stopped;
    if (!this.#ends.has(id)) await once(this.#news, `ended/${id}`, { signal }).catch(() => signal.throwIfAborted());
    return this.#ends.get(id) as TargetStatus;
  }

  #enrol(id: string, record: RolloutTarget): RolloutMember {
    const member = new RolloutMember(id, record, this.#host);
    this.#members.set(id, member);
    return member;
  }

  #membersOf(wave: number): RolloutMember[] {
    return [...this.#members.values()].filter(({ record }) => record.wave === wave);
  }

  #awaitsUndo(member: RolloutMember): boolean {
    return member.record.outcome === 'failed' && member.needsUndo && !this.#stopped.signal.aborted;
  }

  #staysDrained(member: RolloutMember): boolean {
    const mayYetBeRestored = this.#state.stage !== 'ended' && this.#awaitsUndo(member);
    return member.record.drained === true && this.#options.restore !== undefined && !mayYetBeRestored;
  }

  #haltIfFailed(): void {
    const { size } = this.#failed;
    if (size >= (this.#driver.job.spec.batch?.maxFailures ?? 1))
      this.#halt(`The rollout was halted after ${size} failed.`);
  }

  #halt(reason: string): void {
    this.#state.halted ??= reason;
    this.#halted.abort();
    this.#driver.rollout.halt(`${this.#state.halted} The job did not run here.`);
    this.#news.emit('state');
  }

  async #saveMember(id: string, record: RolloutTarget): Promise<void> {
    if (this.#abandoned) throw this.#stopped.signal.reason;
    const { jid, rollout } = this.#driver;
    // Before the write, so that no other minion begins while the store is slow.
    if (record.outcome === 'failed') {
      this.#failed.add(id);
      rollout.spare(id, { state: 'expired', detail: record.failure });
      this.#haltIfFailed();
    }
    await this.#commit([this.#parts.records.rolloutTargets.put(targetKey(jid, id), record)]);
    if (record.outcome === 'failed') await this.#save();
  }

  /** Changes that come while a write is under way share the next one. */
  #save(changes: Partial<RolloutState> = {}): Promise<void> {
    Object.assign(this.#state, changes);
    this.#news.emit('state');
    this.#nextSave ??= this.#saves.take('state', async () => {
      await nextTurn();
      this.#nextSave = undefined;
      // The members' records are deleted at the end, and these two lists are then all that is left of them.
      if (this.#members.size > 0) {
        const members = [...this.#members.values()];
        this.#state.failures = members.flatMap((member) => {
          const { id, record } = member;
          const why = this.#staysDrained(member) ? `${record.failure} It has not been restored.` : record.failure;
          return record.failure && why ? [{ id, why }] : [];
        });
        const idsOf = (some: RolloutMember[]): string[] => some.map(({ id }) => id);
        const changed = members.filter(({ record }) => record.ran !== 'nothing');
        const undone = changed.filter(({ record }) => record.isPutBack);
        const isLeft = this.#state.stage === 'ended' && this.#state.halted !== undefined;
        this.#state.undone = idsOf(undone);
        this.#state.partlyUndone = idsOf(undone.filter(({ record }) => record.hasIrreversible));
        const isStillOn = ({ needsUndo, record }: RolloutMember): boolean =>
          needsUndo ? isLeft : record.ran !== 'quiet' && record.undone === false && !record.isPutBack;
        this.#state.notUndone = idsOf(changed.filter(isStillOn));
      }
      return this.#commit([this.#parts.records.rollouts.put(this.#driver.jid, this.#state)]);
    });
    return this.#nextSave;
  }

  async #commit(writes: Write[]): Promise<void> {
    if (!this.#abandoned) await this.#driver.commit(writes);
  }
}
