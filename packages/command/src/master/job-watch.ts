import type { MasterConfig } from '@brine/config';
import type {
  AdminApi,
  Credentials,
  Handlers,
  Params,
  Result,
  RolloutReport,
  StatusReport,
  Submission,
  WatcherApi,
} from '@brine/protocol/admin';
import { Backoff, ClosedError, isRefusal, within } from '@brine/runtime';
import type { Value } from '@brine/value';
import { complain } from '../main.ts';
import { connectToMaster, type MasterClient, tryMaster } from './client.ts';
import { decodeResult, fetchResult } from './results.ts';
import { SilentMasterError } from './silence.ts';

const MASTER_RETURN_MS = 60_000;
const ROLLOUT_POLL_MS = 250;

export type Progress = Params<WatcherApi, 'job.progress'>;

/** A target's new state, with its result if it has returned. */
export interface TargetUpdate {
  report: StatusReport;
  value?: Value;
}

/** Nothing more will come from this target unless it connects again. */
export const isAtRest = ({ state, heldUntil }: StatusReport): boolean =>
  state === 'queued' ? heldUntil !== undefined : state !== 'delivered' && state !== 'running';

/** Follows one job until no online minion is working on it, across restarts of the master. */
export class JobWatch {
  jid = '';
  targets: readonly string[] = [];
  onProgress: (progress: Progress) => void = () => {};
  /** Where the job's rollout last stood, if it has waves, checks, hooks or reboots. */
  rollout: RolloutReport | null = null;
  onRollout: (rollout: RolloutReport) => void = () => {};

  readonly #config: MasterConfig;
  readonly #credentials: Credentials | undefined;
  readonly #latest = new Map<string, StatusReport>();
  readonly #atRest = new Set<string>();
  #inbox: StatusReport[] = [];
  #wake = (): void => {};
  #client: MasterClient | undefined;
  #linkIsUp = false;
  #closed = false;
  /** When to ask next how the rollout stands, by the monotonic clock. Never, once there is nothing to ask. */
  #pollAt: number | undefined;
  #silence: SilentMasterError | undefined;

  constructor(config: MasterConfig, credentials?: Credentials) {
    this.#config = config;
    this.#credentials = credentials;
  }

  /** Stops following. The job goes on. */
  close(): void {
    this.#closed = true;
    this.#client?.close();
  }

  async submit(submission: Submission): Promise<Result<AdminApi, 'job.submit'>> {
    const { master } = this.#adopt(await connectToMaster(this.#config, this.#handlers(), this.#credentials));
    const job = await master.ask('job.submit', submission).catch((cause) => {
      if (!(cause instanceof ClosedError)) throw cause;
      throw new ClosedError(
        "The master went away before it answered. See 'salt-run jobs.list_jobs' for whether it took the job.",
        { cause },
      );
    });
    this.jid = job.jid;
    this.targets = job.targets;
    if (submission.batch || submission.rollout) this.#pollAt = 0;
    return job;
  }

  async attach(jid: string): Promise<Result<AdminApi, 'job.watch'>> {
    const { master } = this.#adopt(await connectToMaster(this.#config, this.#handlers(), this.#credentials));
    this.jid = jid;
    const job = await master.ask('job.watch', { jid });
    this.targets = job.targets;
    this.#pollAt = 0;
    return job;
  }

  /** Gives what has changed, a batch at a time. */
  async *news(): AsyncGenerator<TargetUpdate[]> {
    try {
      yield* this.#follow();
    } catch (cause) {
      if (!(cause instanceof SilentMasterError)) throw cause;
      throw new SilentMasterError(cause.seconds, `Job ${this.jid} goes on. ${this.#howToFollow}`);
    } finally {
      this.#client?.close();
    }
  }

  get #howToFollow(): string {
    return `When it is back: brine job follow ${this.jid}`;
  }

  async *#follow(): AsyncGenerator<TargetUpdate[]> {
    while (!this.#closed && (this.#atRest.size < this.targets.length || this.#pollAt !== undefined)) {
      if (this.#inbox.length > 0) {
        yield* this.#readInbox();
      } else if (this.#linkIsUp) {
        const woken = new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        if (this.#pollAt === undefined) await woken;
        else if (this.#pollAt > performance.now()) await within(this.#pollAt - performance.now(), woken);
        else await this.#pollRollout();
      } else if (this.#silence) throw this.#silence;
      else await this.#reconnect();
    }
  }

  /** A minion's result is not the end of its turn, and only the store knows when the last check has passed. */
  async #pollRollout(): Promise<void> {
    this.#pollAt = performance.now() + ROLLOUT_POLL_MS;
    try {
      this.rollout = (await this.#client?.master.ask('job.rollout', { jid: this.jid })) ?? null;
    } catch (error) {
      // A store that is out is waited for, as the rollout waits for it too.
      if (!isRefusal(error, 'unknown-job') && !isRefusal(error, 'denied')) return;
      this.rollout = null;
    }
    if (!this.rollout || this.rollout.stage === 'ended') this.#pollAt = undefined;
    if (this.rollout) this.onRollout(this.rollout);
  }

  async *#readInbox(): AsyncGenerator<TargetUpdate[]> {
    const reports = this.#inbox;
    this.#inbox = [];
    const batch: TargetUpdate[] = [];
    for (const { result, ...report } of reports) {
      const known = this.#latest.get(report.id);
      if (known?.state === 'returned' || (known?.state === report.state && known.heldUntil === report.heldUntil))
        continue;
      // A state that was on its way to the store can be reported after the outcome that it was overtaken by.
      if (known?.state === 'lost' && report.state !== 'returned') continue;
      const mustFetch = report.state === 'returned' && !result;
      // A fetched result may be large, so it is handed on by itself.
      if (mustFetch && batch.length > 0) yield batch.splice(0);
      const value = mustFetch ? await this.#fetch(report) : result && decodeResult(result);
      if (mustFetch && value === undefined) return;
      this.#latest.set(report.id, report);
      if (isAtRest(report)) this.#atRest.add(report.id);
      else this.#atRest.delete(report.id);
      batch.push({ report, value });
    }
    yield batch;
  }

  /** `undefined` if the master went away. It reports everything again when it is back. */
  async #fetch({ id, chunks = 1 }: StatusReport): Promise<Value | undefined> {
    try {
      return this.#client && (await fetchResult(this.#client.master, { jid: this.jid, id, chunks }));
    } catch (error) {
      if (error instanceof ClosedError) return undefined;
      throw error;
    }
  }

  async #reconnect(): Promise<void> {
    complain(`The master went away. Job ${this.jid} goes on, and this command waits for the master to come back.`);
    const backoff = new Backoff(50, 500);
    for (const deadline = performance.now() + MASTER_RETURN_MS; performance.now() < deadline; await backoff.wait()) {
      const client = await tryMaster(this.#config, this.#handlers(), this.#credentials);
      try {
        if (client) {
          await this.#adopt(client).master.ask('job.watch', { jid: this.jid });
          return;
        }
      } catch (error) {
        if (!(error instanceof ClosedError)) throw error;
      }
    }
    throw new ClosedError(`The master has been away for ${MASTER_RETURN_MS / 1000} s. ${this.#howToFollow}`);
  }

  #adopt(client: MasterClient): MasterClient {
    this.#client = client;
    this.#linkIsUp = true;
    void client.closed.then((silence) => {
      this.#silence ??= silence;
      if (this.#client === client) this.#linkIsUp = false;
      this.#wake();
    });
    return client;
  }

  #handlers(): Partial<Handlers<WatcherApi>> {
    return {
      'job.reports': ({ reports }) => {
        this.#inbox = this.#inbox.concat(reports);
        this.#wake();
      },
      'job.progress': (progress) => this.onProgress(progress),
      skipped: ({ count }) => complain(`[${count} pieces of output were skipped, as they were not read in time]`),
    };
  }
}
