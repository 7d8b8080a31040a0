import type { Call, JobOrder } from '@brine/protocol';
import { type Logger, nextJid, pause, Refusal, runProcess, Turns } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import type { JobAccess } from '../minion.ts';
import type { Upstream } from '../upstream.ts';
import type { JobJournal, JobJournals } from './journal.ts';
import { INTERRUPTED, type ResultSender } from './result-sender.ts';
import { type JobRunner, nameJobs } from './runner.ts';
import type { SpooledJob, SpooledJobs } from './spooled-jobs.ts';
import { completed, type PackedResult, packResult } from './upload.ts';

/** A result this small stays in memory as well, which saves reading it back. */
const IN_MEMORY_BYTES = 4096;
/** How long a result waits for the stop that its job asked for to begin. */
const RESTART_MS = 5000;
/** How long a job that comes during a stop waits for the next daemon, before its sender is told what holds that up. */
const NEXT_DAEMON_MS = 20_000;
const NOT_IN_STORE =
  'The job ran, but its result is not in the store, which may have been restored from a backup. It is not run again.';
const FORGOTTEN = 'The minion no longer remembers whether it ran this job. It is not run again.';

interface Needs {
  spooled: Pick<SpooledJobs, 'has' | 'wasReported' | 'mayBeForgotten' | 'checkRoom' | 'add' | 'saveResult'>;
  journals: Pick<JobJournals, 'of' | 'keepOnly'>;
  runner: Pick<JobRunner, 'jobs' | 'checkRoom' | 'areHarmless' | 'run'>;
  sender: Pick<ResultSender, 'send' | 'sendLost'>;
  /** Never rejects. */
  sendToReturners(order: JobOrder, upstream: Upstream, result: PackedResult): Promise<void>;
  log: Logger;
  /** Aborts when the daemon is told to stop. */
  stopping: AbortSignal;
}

/** What an operator needs in order to see or end what a stopping daemon is waiting for. */
const runsWhileStopping = ({ fun }: Call): boolean => fun === 'test.ping' || traitsOf(fun).controlsDaemon === true;

/** Takes jobs in: into the spool first, then to the runner, and their results to the sender. */
export class JobIntake {
  readonly #needs: Needs;
  readonly #turns = new Turns();
  /** Jobs on their way into the spool, and results on theirs to the spool or to returners. */
  readonly #unsettled = new Set<Promise<unknown>>();

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** Reports what the daemon's last run left. A job that it did not finish tells what it had done. */
  recover(unreported: SpooledJob[]): void {
    const { journals, sender, log } = this.#needs;
    journals.keepOnly(unreported.filter(({ result }) => !result).map((job) => journals.of(job)));
    const report = async (job: SpooledJob): Promise<void> => {
      const { resultSoFar } = await import('./cut-off.ts');
      const journal = journals.of(job);
      const cutOff = { calls: job.calls, cause: INTERRUPTED, retcode: 1, streams: true };
      const soFar = await resultSoFar(journal, cutOff).catch((error) => {
        log.error(`The journal of job ${job.jid} cannot be read: ${messageOf(error)}`);
      });
      if (!soFar) {
        void sender.send(job).then(journal.remove);
        return;
      }
      const send = await this.#spool(job, packResult(soFar), journal);
      send();
    };
    for (const job of unreported) {
      if (job.result) void sender.send(job);
      else void this.#track(report(job));
    }
  }

  /** Resolves once the job is in the spool. A job that is there already is not run again. */
  accept(store: string, order: JobOrder, access: JobAccess): Promise<void> {
    const { spooled, runner, sender, stopping } = this.#needs;
    const { jid, calls, user } = order;
    const job = { store, jid, calls, user };
    if (stopping.aborted && !spooled.has(job) && !(runner.jobs.length > 0 && calls.every(runsWhileStopping))) {
      return this.#leaveToNextDaemon(order);
    }
    return this.#turns.take(jid, async () => {
      if (this.#isKnown(store, jid)) return;
      if (order.resumed && spooled.mayBeForgotten(job)) {
        void sender.sendLost(store, jid, FORGOTTEN);
        return;
      }
      runner.checkRoom(calls);
      spooled.checkRoom();
      const entered = this.#track(spooled.add(job));
      // A harmless job starts at once, so that it and its result usually share one sync.
      if (!runner.areHarmless(calls)) await entered;
      void this.#run(order, access, job, { streams: true });
      await entered;
    });
  }

  /** Which of these jobs are in the spool. One that is on its way in is waited for, as it may yet fail to enter. */
  async taken(store: string, jids: readonly string[]): Promise<string[]> {
    const known = await Promise.all(jids.map((jid) => this.#turns.take(jid, async () => this.#isKnown(store, jid))));
    return jids.filter((_, index) => known[index]);
  }

  /** Runs a job that begins on this minion. With `report`, a master gets its result as it gets any other. */
  async runLocal(local: Omit<JobOrder, 'jid'>, access: JobAccess, report: boolean): Promise<PackedResult> {
    const order = { ...local, jid: nextJid() };
    this.#needs.runner.checkRoom(order.calls);
    const job = report ? { jid: order.jid, calls: order.calls, user: order.user } : undefined;
    if (job) await this.#track(this.#needs.spooled.add(job));
    return this.#run(order, access, job, { streams: report });
  }

  /** Resolves when every job is either running, or has its result on disk and with its returners. */
  async settled(): Promise<void> {
    do {
      await Promise.allSettled(this.#unsettled);
      // Each stage starts the next within this turn.
      await new Promise(setImmediate);
    } while (this.#unsettled.size > 0);
  }

  /** Left unanswered, a job is like any that a closing link swallows: the master sends it again to the next daemon. */
  async #leaveToNextDaemon({ held }: JobOrder): Promise<never> {
    await pause(held ? Number.POSITIVE_INFINITY : NEXT_DAEMON_MS);
    const jobs = nameJobs(this.#needs.runner.jobs);
    throw new Refusal(
      'stopping',
      `The minion is stopping, once these jobs have ended: ${jobs}. End one with: brine job kill JID`,
    );
  }

  /** A master that asks about a job whose outcome it has been given has lost that, and would wait for ever. */
  #isKnown(store: string, jid: string): boolean {
    const { spooled, sender } = this.#needs;
    if (spooled.wasReported({ store, jid })) void sender.sendLost(store, jid, NOT_IN_STORE);
    return spooled.has({ store, jid });
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#unsettled.add(work);
    return work.finally(() => this.#unsettled.delete(work));
  }

  /** Without a spooled job, no master gets the result. */
  async #run(
    order: JobOrder,
    access: JobAccess,
    job: SpooledJob | undefined,
    { streams }: { streams: boolean },
  ): Promise<PackedResult> {
    const { journals, runner, sendToReturners, log } = this.#needs;
    if (job) log.info(`Running job ${job.jid}: ${job.calls.map(({ fun }) => fun).join(',')}`);
    const journal = journals.of(job ?? order);
    const hasReturners = Boolean(order.returning?.names.length);
    const afterwards = new Map<string, string[]>();
    const result = await runner.run(
      order,
      { ...access, user: order.user },
      {
        journal,
        streams: streams && !hasReturners,
        afterJob: async (argv) => {
          afterwards.set(argv.join('\0'), argv);
        },
      },
    );
    const finish = async (): Promise<void> => {
      const send = job ? await this.#spool(job, result, journal) : journal.remove;
      if (afterwards.size > 0) await this.#restart(order.jid, afterwards.values());
      send();
    };
    await this.#track(finish());
    // Nothing waits for the returners.
    if (hasReturners) void this.#track(sendToReturners(order, access.upstream, result));
    return result;
  }

  /** Resolves when the daemon is stopping, so that whatever the master sends on seeing the result goes to the next. */
  async #restart(jid: string, commands: Iterable<string[]>): Promise<void> {
    const { log, stopping } = this.#needs;
    log.info(`Job ${jid} has ended, and the restart or stop that it asked for follows`);
    for (const argv of commands)
      await runProcess(argv, { background: true }).catch((error) => log.error(messageOf(error)));
    await pause(RESTART_MS, stopping);
    if (!stopping.aborted) log.error(`Job ${jid} asked for a restart or stop of the minion, which has not begun`);
  }

  /** Gives the call that sends the result. */
  async #spool(job: SpooledJob, packed: PackedResult, journal: JobJournal): Promise<() => void> {
    const { spooled, sender, log } = this.#needs;
    const { result, body } = await completed(packed, journal);
    const finished = { ...job, result };
    try {
      await spooled.saveResult(finished, body);
    } catch (error) {
      log.error(`The result of job ${job.jid} is held in memory only: ${messageOf(error)}`);
      return () => void sender.send(finished, body).then(journal.remove);
    }
    journal.remove();
    const isSmall = body.size <= IN_MEMORY_BYTES && !packed.longTexts?.length;
    return () => void sender.send(finished, isSmall ? body : undefined);
  }
}
