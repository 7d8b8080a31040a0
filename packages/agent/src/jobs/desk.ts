import type { Call, JobOrder } from '@brine/protocol';
import { type Logger, nextJid, pause, Refusal, runProcess, Turns } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { messageOf } from '@brine/value';
import type { Upstream } from '../upstream.ts';
import { type Courier, INTERRUPTED } from './courier.ts';
import type { Journal, Journals } from './journal.ts';
import type { Entry, Ledger } from './ledger.ts';
import { type JobRunner, nameJobs } from './runner.ts';
import { completed, type PackedResult, packResult } from './upload.ts';

/** A result this small stays in memory as well, which saves reading it back. */
const HELD_BYTES = 4096;
/** How long a result waits for the stop that its job asked for to begin. */
const RESTART_MS = 5000;
/** How long a job that comes during a stop waits for the next daemon, before its sender is told what holds that up. */
const LEFT_MS = 20_000;
const NOT_IN_STORE =
  'The job ran, but its result is not in the store, which may have been restored from a backup. It is not run again.';
const FORGOTTEN = 'The minion no longer remembers whether it ran this job. It is not run again.';

/** Never rejects. */
export type Returns = (order: JobOrder, upstream: Upstream, result: PackedResult) => Promise<void>;

interface Parts {
  ledger: Ledger;
  journals: Journals;
  runner: JobRunner;
  courier: Courier;
  returns: Returns;
  log: Logger;
  /** Aborts when the daemon is told to stop. */
  stopping: AbortSignal;
}

/** What an operator needs in order to see or end what a stopping daemon is waiting for. */
const runsWhileStopping = ({ fun }: Call): boolean => fun === 'test.ping' || traitsOf(fun).controlsDaemon === true;

/** Takes jobs in: into the ledger first, then to the runner, and their results to the courier. */
export class JobDesk {
  readonly #parts: Parts;
  readonly #intake = new Turns();
  /** Jobs on their way into the ledger, and results on theirs to the spool or to returners. */
  readonly #unsettled = new Set<Promise<unknown>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Reports what the daemon's last run left. A job that it did not finish tells what it had done. */
  recover(left: Entry[]): void {
    const { journals, courier, log } = this.#parts;
    journals.keepOnly(left.filter(({ result }) => !result).map((entry) => journals.of(entry)));
    const report = async (entry: Entry): Promise<void> => {
      const { resultSoFar } = await import('./cut-off.ts');
      const journal = journals.of(entry);
      const cutOff = { calls: entry.calls, cause: INTERRUPTED, retcode: 1, streams: true };
      const soFar = await resultSoFar(journal, cutOff).catch((error) => {
        log.error(`The journal of job ${entry.jid} cannot be read: ${messageOf(error)}`);
      });
      if (soFar) (await this.#spool(entry, packResult(soFar), journal))();
      else void courier.send(entry).then(journal.remove);
    };
    for (const entry of left) void (entry.result ? courier.send(entry) : this.#track(report(entry)));
  }

  /** Resolves once the job is in the ledger. A job that is there already is not run again. */
  accept(store: string, order: JobOrder, upstream: Upstream): Promise<void> {
    const { ledger, runner, courier, stopping } = this.#parts;
    const { jid, calls, user } = order;
    const entry = { store, jid, calls, user };
    if (stopping.aborted && !ledger.has(entry) && !(runner.jobs.length > 0 && calls.every(runsWhileStopping))) {
      return this.#leaveToNextDaemon(order);
    }
    return this.#intake.take(jid, async () => {
      if (this.#isKnown(store, jid)) return;
      if (order.resumed && ledger.mayBeForgotten(entry)) return void courier.sendLost(store, jid, FORGOTTEN);
      runner.checkRoom(calls);
      await this.#track(ledger.take(entry));
      void this.#run(order, upstream, entry, { streams: true });
    });
  }

  /** Which of these jobs are in the ledger. One that is on its way in is waited for, as it may yet fail to enter. */
  async taken(store: string, jids: readonly string[]): Promise<string[]> {
    const known = await Promise.all(jids.map((jid) => this.#intake.take(jid, async () => this.#isKnown(store, jid))));
    return jids.filter((_, index) => known[index]);
  }

  /** Runs a job that begins on this minion. With `report`, a master gets its result as it gets any other. */
  async runOwn(own: Omit<JobOrder, 'jid'>, upstream: Upstream, report: boolean): Promise<PackedResult> {
    const order = { ...own, jid: nextJid() };
    this.#parts.runner.checkRoom(order.calls);
    const entry = report ? { jid: order.jid, calls: order.calls, user: order.user } : undefined;
    if (entry) await this.#track(this.#parts.ledger.take(entry));
    return this.#run(order, upstream, entry, { streams: report });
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
    await pause(held ? Number.POSITIVE_INFINITY : LEFT_MS);
    const jobs = nameJobs(this.#parts.runner.jobs);
    throw new Refusal(
      'stopping',
      `The minion is stopping, once these jobs have ended: ${jobs}. End one with: brine job kill JID`,
    );
  }

  /** A master that asks about a job whose outcome it has been given has lost that, and would wait for ever. */
  #isKnown(store: string, jid: string): boolean {
    const { ledger, courier } = this.#parts;
    if (ledger.wasReported({ store, jid })) void courier.sendLost(store, jid, NOT_IN_STORE);
    return ledger.has({ store, jid });
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#unsettled.add(work);
    return work.finally(() => this.#unsettled.delete(work));
  }

  /** Without an entry, no master gets the result. */
  async #run(
    order: JobOrder,
    upstream: Upstream,
    entry: Entry | undefined,
    { streams }: { streams: boolean },
  ): Promise<PackedResult> {
    const { journals, runner, returns, log } = this.#parts;
    if (entry) log.info(`Running job ${entry.jid}: ${entry.calls.map(({ fun }) => fun).join(',')}`);
    const journal = journals.of(entry ?? order);
    const hasReturners = Boolean(order.returning?.names.length);
    const afterwards = new Map<string, string[]>();
    const result = await runner.run(order, upstream, {
      journal,
      streams: streams && !hasReturners,
      afterJob: async (argv) => void afterwards.set(argv.join('\0'), argv),
    });
    const finish = async (): Promise<void> => {
      const send = entry ? await this.#spool(entry, result, journal) : journal.remove;
      if (afterwards.size > 0) await this.#restart(order.jid, afterwards.values());
      send();
    };
    await this.#track(finish());
    // Nothing waits for the returners.
    if (hasReturners) void this.#track(returns(order, upstream, result));
    return result;
  }

  /** Resolves when the daemon is stopping, so that whatever the master sends on seeing the result goes to the next. */
  async #restart(jid: string, commands: Iterable<string[]>): Promise<void> {
    const { log, stopping } = this.#parts;
    log.info(`Job ${jid} has ended, and the restart or stop that it asked for follows`);
    for (const argv of commands)
      await runProcess(argv, { background: true }).catch((error) => log.error(messageOf(error)));
    await pause(RESTART_MS, stopping);
    if (!stopping.aborted) log.error(`Job ${jid} asked for a restart or stop of the minion, which has not begun`);
  }

  /** Gives the call that sends the result. */
  async #spool(entry: Entry, packed: PackedResult, journal: Journal): Promise<() => void> {
    const { ledger, courier, log } = this.#parts;
    const { result, body } = await completed(packed, journal);
    const finished = { ...entry, result };
    try {
      await ledger.keep(finished, body);
    } catch (error) {
      log.error(`The result of job ${entry.jid} is held in memory only: ${messageOf(error)}`);
      return () => void courier.send(finished, body).then(journal.remove);
    }
    journal.remove();
    const isHeld = body.size <= HELD_BYTES && !packed.longTexts?.length;
    return () => void courier.send(finished, isHeld ? body : undefined);
  }
}
