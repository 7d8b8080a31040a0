import type { Call, RolloutSpec, RolloutTarget, TargetStatus } from '@brine/cache';
import { undoCall } from '@brine/protocol/admin';
import { pause } from '@brine/runtime';
import { type MinionAnswer, NO_RECORD_RETCODE, PLAN_MISMATCH_RETCODE } from '@brine/sdk';
import { isDict, messageOf, str } from '@brine/value';
import { hasPassed, isHealthy, type RolloutSteps } from './rollout-steps.ts';

const REBOOT_SECONDS = 900;
const LOOK_MS = 250;
/** A stock minion has to be sent a job to find out. */
const ASK_MS = 2000;

/** What the work on one minion needs of its rollout. */
export interface TargetHost {
  jid: string;
  options: RolloutSpec;
  /** All that the job does is to reboot, so it may well be cut off. */
  onlyReboots: boolean;
  appliesPlan: boolean;
  graceSeconds: number;
  steps: Pick<RolloutSteps, 'run' | 'daemonRun' | 'whatRan'>;
  signal: AbortSignal;
  now(): number;
  isStock(id: string): boolean;
  /** The job has yet to be let go to this minion. */
  isUnsent(id: string): boolean;
  /** Lets it go, if that is still to do, and waits for its end there. */
  runJob(id: string): Promise<TargetStatus>;
  save(id: string, record: RolloutTarget): Promise<void>;
  show(id: string, step: string): void;
}

/**
 * Takes one minion through a rollout: drain, job, reboot, health check and restore. A master that takes over calls the
 * same methods again, and comes to where the last one stopped, since no step runs twice.
 */
export class RolloutMember {
  readonly id: string;
  readonly record: RolloutTarget;
  readonly #host: TargetHost;

  constructor(id: string, record: RolloutTarget, host: TargetHost) {
    this.id = id;
    this.record = record;
    this.#host = host;
  }

  get needsUndo(): boolean {
    return this.#host.options.undo === true && this.record.ran !== undefined && this.record.undone === undefined;
  }

  async update(): Promise<void> {
    const { record } = this;
    if (record.outcome) return;
    await this.#save();
    const failure = await this.#update().catch(messageOf);
    if (failure) await this.#fail(failure);
    else await this.#save({ outcome: record.ran ? 'healthy' : 'spared' });
  }

  async checkAfterSoak(): Promise<void> {
    if (this.record.outcome !== 'healthy') return;
    const failure = await this.#check('check after soak').catch(messageOf);
    if (failure) await this.#fail(`After the soak: ${failure}`);
  }

  /** Puts the minion back as it was, and into service if it is healthy then. */
  async undo(): Promise<void> {
    if (!this.needsUndo) return;
    const failure = await this.#undo().catch(messageOf);
    const verdict = this.record.isPutBack ? 'After the undo:' : 'The undo did not succeed.';
    if (failure) await this.#fail(`${this.record.failure ?? ''} ${verdict} ${failure}`.trim(), false);
    else await this.#save({ undone: true });
  }

  async #update(): Promise<string | undefined> {
    const { id } = this;
    const { options, steps, onlyReboots, isUnsent, runJob } = this.#host;
    const undrained = await this.#drain('drain');
    if (undrained) return undrained;
    if (options.reboots && isUnsent(id)) {
      const daemonRun = await steps.daemonRun(id);
      if (daemonRun === undefined) return 'It did not answer before the reboot, so the job was not sent.';
      await this.#save({ daemonRun });
    }
    const status = await runJob(id);
    if (status.state === 'expired') return this.#restore('restore');
    if (status.state === 'offline' && !status.inDoubt) return 'It went offline before the job was sent.';
    const retcode = status.state === 'returned' ? status.retcode : undefined;
    this.record.ran = options.undo ? await steps.whatRan(id, status) : 'acted';
    const isMismatch = this.#host.appliesPlan && retcode === PLAN_MISMATCH_RETCODE;
    const failed = isMismatch
      ? 'It no longer matches the plan.'
      : retcode
        ? `The job failed with return code ${retcode}.`
        : undefined;
    if (options.reboots) {
      const away = await this.#awaitReboot(failed !== undefined);
      if (away || (failed && !onlyReboots)) return failed ?? away;
    } else if (retcode !== 0) return failed ?? 'The job gave no result.';
    return (await this.#check('check')) ?? this.#restore('restore');
  }

  async #undo(): Promise<string | undefined> {
    const { record } = this;
    const { jid, isStock } = this.#host;
    const mayBeChanged = record.ran !== 'nothing';
    if (mayBeChanged && isStock(this.id)) return 'A stock Salt minion cannot undo a state run.';
    // A run that applied nothing has no record, as when a plan no longer fits. So has one whose record was lost.
    const isBack = (answer: MinionAnswer): boolean => {
      if (record.ran === 'quiet' && answer.retcode === NO_RECORD_RETCODE) record.ran = 'nothing';
      record.hasIrreversible =
        isDict(answer.value) && [...answer.value.keys()].some((tag) => str(tag).endsWith('_|-irreversible'));
      return record.ran === 'nothing' || hasPassed(answer);
    };
    const undrained = record.drained ? undefined : await this.#drain('drain for undo', false);
    if (undrained) return undrained;
    const failure =
      mayBeChanged && (await this.#step('undo', undoCall(jid), 'Its changes were not all put back', isBack));
    if (failure) return failure;
    record.isPutBack = true;
    return (await this.#check('check after undo')) ?? this.#restore('restore after undo');
  }

  /** A job that failed may or may not have begun a reboot, so its minion is waited for only if it goes away. */
  async #awaitReboot(jobFailed: boolean): Promise<string | undefined> {
    const { id, record } = this;
    const { options, steps, signal, now, isStock, graceSeconds, show } = this.#host;
    const { rebootSeconds = REBOOT_SECONDS } = options;
    const since = record.awaitedSince ?? now();
    await this.#save({ awaitedSince: since });
    show(id, 'rebooting');
    for (; ; await pause(isStock(id) ? ASK_MS : LOOK_MS, signal)) {
      signal.throwIfAborted();
      const daemonRun = await steps.daemonRun(id);
      const isUp = daemonRun !== undefined;
      if (isUp && daemonRun !== record.daemonRun) return undefined;
      const seconds = jobFailed && isUp ? graceSeconds : rebootSeconds;
      if (now() - since >= seconds * 1000)
        return `It ${isUp ? 'did not restart' : 'was not back'} within ${seconds} s.`;
    }
  }

  async #check(name: string): Promise<string | undefined> {
    const { options, signal } = this.#host;
    const { check } = options;
    if (!check) return undefined;
    for (let tries = 1; ; tries++) {
      const failed = `The health check did not pass in ${tries} ${tries === 1 ? 'try' : 'tries'}`;
      const failure = await this.#step(`${name} ${tries}`, check.call, failed, isHealthy);
      if (!failure || tries > check.retries) return failure;
      await pause(check.intervalSeconds * 1000, signal);
    }
  }

  async #drain(name: string, sparesJob = true): Promise<string | undefined> {
    const { drain } = this.#host.options;
    if (!drain) return undefined;
    this.record.drained = true;
    return this.#step(name, drain, `It could not be drained${sparesJob ? ', so the job was not sent' : ''}`);
  }

  async #restore(name: string): Promise<string | undefined> {
    const { restore } = this.#host.options;
    const failure = restore && (await this.#step(name, restore, 'It could not be restored'));
    if (!failure) this.record.drained = false;
    return failure;
  }

  async #step(name: string, call: Call, failed: string, passes = hasPassed): Promise<string | undefined> {
    this.#host.show(this.id, name);
    const why = await this.#host.steps.run(this.id, name, call, passes);
    return why && `${failed}: ${why}.`;
  }

  #fail(failure: string, undone?: false): Promise<void> {
    return this.#save({ outcome: 'failed', failure, undone });
  }

  #save(changes: Partial<RolloutTarget> = {}): Promise<void> {
    return this.#host.save(this.id, Object.assign(this.record, changes));
  }
}
