import { Backoff, ClosedError, isRefusal, type Logger, Slots } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { Connection, Connections } from '../link/connections.ts';
import { MissingPieceError, type ResultBody } from './result-body.ts';
import type { SpooledJob, SpooledJobs } from './spooled-jobs.ts';
import { chunkCount, upload } from './upload.ts';

export const INTERRUPTED = 'The minion stopped while the job was running. It is not run again.';
const DAMAGED = "The job ran, but its result was lost to damage on the minion's disk. It is not run again.";

type Routes = Pick<Connections, 'to' | 'waitFor' | 'isGone'>;
type Results = Pick<SpooledJobs, 'bodyOf' | 'markReported'>;

const newBackoff = (): Backoff => new Backoff(100, 10_000);

/** Waits before another try, but no longer than the connection lasts, since the next may fare better. */
async function waitAfter(failed: Connection, backoff: Backoff): Promise<void> {
  const over = new AbortController();
  if (failed.session.isOpen) void failed.session.closed.then(() => over.abort());
  await backoff.wait(over.signal);
}

type OnAnnounced = (ownJid: string, jid: string) => void;

/** Takes each outcome in the spool to the store that its job came from, however long that takes. */
export class ResultSender {
  readonly #connections: Routes;
  readonly #spooled: Results;
  readonly #log: Logger;
  readonly #onAnnounced: OnAnnounced | undefined;
  // Two lanes, so that a ping's answer never waits for a large result.
  readonly #small = new Slots(8);
  readonly #large = new Slots(1);
  readonly #attempts = new Set<Promise<unknown>>();

  /** `onAnnounced` learns the jid that a master gave to a job that began here. */
  constructor(connections: Routes, spooled: Results, log: Logger, onAnnounced?: OnAnnounced) {
    this.#onAnnounced = onAnnounced;
    this.#connections = connections;
    this.#spooled = spooled;
    this.#log = log;
  }

  /** `inMemory` is the result, where that is small or could not be written to the spool. */
  async send(job: SpooledJob, inMemory?: ResultBody): Promise<void> {
    const lane = chunkCount(job.result?.size ?? 0) > 1 ? this.#large : this.#small;
    const backoff = newBackoff();
    let { result } = job;
    let detail = INTERRUPTED;
    // The jid that a master reserved, for a job that began here or that its store does not know.
    let destination = job.store === undefined ? undefined : { store: job.store, jid: job.jid };
    for (;;) {
      const connection = await this.#connections.waitFor(() => {
        if (destination && this.#connections.isGone(destination.store)) {
          this.#log.warning(`The store that job ${job.jid} came from is gone. Its result goes under a new jid.`);
          destination = undefined;
        }
        return this.#connections.to(destination?.store);
      });
      const { master, store } = connection;
      const attempt = lane
        .use(async () => {
          destination ??= { store, ...(await master.ask('job.announce', { calls: job.calls, user: job.user })) };
          const { jid } = destination;
          if (jid !== job.jid) this.#onAnnounced?.(job.jid, jid);
          if (!result) return master.ask('job.lost', { jid, detail });
          return upload(master, jid, result, inMemory ?? this.#spooled.bodyOf(job, result.size));
        })
        .then(() => this.#spooled.markReported(job));
      this.#attempts.add(attempt);
      try {
        await attempt.finally(() => this.#attempts.delete(attempt));
        // A restored store may have sent the job again meanwhile, and would wait for it for ever.
        if (job.store === store && destination?.jid !== job.jid) {
          const moved = `The job ran. The store did not know that it was sent, so its result is under the jid ${destination?.jid}.`;
          void this.sendLost(store, job.jid, moved);
        }
        return;
      } catch (error) {
        if (error instanceof MissingPieceError) {
          this.#log.error(`The result of job ${job.jid} is lost: ${error.message}`);
          result = undefined;
          detail = DAMAGED;
          continue;
        }
        if (!(error instanceof ClosedError)) {
          this.#log.warning(`The result of job ${job.jid} is kept, and will be sent again: ${messageOf(error)}`);
        }
        const isFirstAddress = destination?.jid === job.jid;
        if (isRefusal(error, 'unknown-job')) destination = undefined;
        if (destination || !isFirstAddress) await waitAfter(connection, backoff);
      }
    }
  }

  /** For a job that a store still waits for, and whose outcome this minion no longer has. */
  async sendLost(store: string, jid: string, detail: string): Promise<void> {
    const backoff = newBackoff();
    for (;;) {
      const connection = await this.#connections.waitFor(() => this.#connections.to(store));
      try {
        await this.#small.use(() => connection.master.ask('job.lost', { jid, detail }));
        return;
      } catch (error) {
        if (isRefusal(error, 'unknown-job')) return;
        await waitAfter(connection, backoff);
      }
    }
  }

  /** Resolves when nothing is on its way. What waits for a master to be reached does not count. */
  async sent(): Promise<void> {
    await new Promise(setImmediate);
    await Promise.allSettled(this.#attempts);
  }
}
