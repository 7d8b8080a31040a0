import type { SharedServices } from '@brine/agent/daemon';
import { type Store, Table } from '@brine/cache';
import { Backoff, type Logger, pause, Secrets } from '@brine/runtime';
import type { ChangeReport, ChangeRequest, Load, WaitingCommit } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { type Device, offered } from './device.ts';
import { DeviceError, type Edit, PartialChangeError, type Revert, type Session } from './driver.ts';

/** A stored format, under the spool's version. */
interface Waiting extends WaitingCommit {
  /** What the proxy commits when the time has come. None, where the device reverts by itself. */
  loads: Load[];
  /** Those that the job knew of. A device that refuses a line repeats it. */
  secrets: string[];
  /** How long it was to wait. A clock that is set back while the proxy is stopped cannot make that longer. */
  waitMs?: number;
}

/** When a commit is reverted, unless it is confirmed. */
type Deadline = Pick<Waiting, 'at' | 'secrets'>;

const mustWaitFor = ({ id }: Waiting): string =>
  `The commit ${id} waits to be confirmed. Confirm or cancel it before the next change.`;

/**
 * A device's changes. Each takes the lock, loads, and gives the lock back, so what is staged or waits for its time is
 * held here and never on the device.
 */
export class Commits {
  readonly #device: Device;
  readonly #log: Logger;
  readonly #store: Store;
  readonly #stored: Table<Waiting[]>;
  /** The configuration before the last commit. */
  readonly #previous: Table<string>;
  #staged: Load[] = [];
  #waiting: Waiting[] = [];
  /** When each is due on the monotonic clock. The stored time of day is used only after a restart. */
  readonly #due = new WeakMap<Waiting, number>();
  #timers: AbortController | undefined;
  #closed = false;

  constructor(device: Device, { store, sealer }: SharedServices['spool'], log: Logger) {
    this.#device = device;
    this.#log = log;
    this.#store = store;
    this.#stored = new Table(store, 'waiting commits', sealer);
    this.#previous = new Table(store, 'previous configurations', sealer);
  }

  /** Takes up the commits that were waiting when the proxy last stopped. */
  async resume(): Promise<void> {
    const stored = (await this.#stored.get(this.#device.id)) ?? [];
    this.#watch(stored.map((commit) => this.#timed(commit)));
  }

  close(): void {
    this.#closed = true;
    this.#timers?.abort();
  }

  waiting(): WaitingCommit[] {
    return this.#waiting.map(({ id, kind, at }) => ({ id, kind, at }));
  }

  discard(): void {
    this.#staged = [];
  }

  async change(
    session: Session,
    { load, action, commitAt, revertAt, secrets = [] }: ChangeRequest,
    id: string,
  ): Promise<ChangeReport> {
    const loads = load ? [...this.#staged, load] : this.#staged;
    if (loads.length === 0) return { diff: '' };
    if (action === 'commit') this.discard();
    const deadline = revertAt === undefined ? undefined : { at: revertAt, secrets };
    if (action === 'commit' && commitAt === undefined) return this.#commit(session, loads, id, deadline);
    const diff = await this.#editing(session, loads, async (edit) => {
      const found = await edit.diff();
      // What is staged need be valid only once it is complete, and Junos takes a check for a confirmation.
      if (found && action !== 'stage' && !this.#unconfirmed()) await edit.validate?.();
      return found;
    });
    if (action === 'stage') this.#staged = loads;
    if (action !== 'commit' || commitAt === undefined || !diff) return { diff };
    await this.#keep([...this.#waiting, this.#timed({ id, kind: 'scheduled', at: commitAt, loads, secrets })]);
    return { diff, commitId: id };
  }

  async rollback(session: Session, id: string): Promise<ChangeReport> {
    const text = await this.#previous.get(this.#device.id);
    if (text === undefined) throw new DeviceError('This proxy has made no commit that it could roll back');
    return this.#commit(session, [{ text, replace: true }], id);
  }

  async confirm(session: Session, id: string): Promise<void> {
    const commit = this.#find(id, 'unconfirmed');
    if (commit.loads.length === 0) {
      if (this.#msLeft(commit) <= 0)
        throw new DeviceError(`The commit ${id} was not confirmed in time, and is reverted`);
      await session.confirmation?.confirm(id);
    }
    await this.#forget(commit);
    const problem = await session.save?.();
    if (problem) throw new DeviceError(`The commit ${id} is confirmed. ${problem}`);
  }

  /** A scheduled commit is dropped, and an unconfirmed one is reverted now. */
  async cancel(id: string): Promise<void> {
    if (this.#find(id).kind === 'scheduled') return this.#keep(this.#waiting.filter((commit) => commit.id !== id));
    await this.#device.use(async (session) => {
      const commit = this.#find(id, 'unconfirmed');
      if (commit.loads.length > 0) return this.#carryOut(session, commit);
      await session.confirmation?.cancel(id);
      await this.#forget(commit);
    });
  }

  /** Starts a commit's countdown. */
  #timed(commit: Waiting): Waiting {
    const waitMs = Math.min(commit.at - Date.now(), commit.waitMs ?? Number.POSITIVE_INFINITY);
    const timed = { waitMs, ...commit };
    this.#due.set(timed, performance.now() + waitMs);
    return timed;
  }

  #msLeft(commit: Waiting): number {
    return (this.#due.get(commit) ?? 0) - performance.now();
  }

  #unconfirmed(): Waiting | undefined {
    return this.#waiting.find(({ kind }) => kind === 'unconfirmed');
  }

  #find(id: string, kind?: Waiting['kind']): Waiting {
    const found = this.#waiting.find((commit) => commit.id === id && commit.kind === (kind ?? commit.kind));
    if (found) return found;
    throw new DeviceError(
      `No commit ${id} is waiting${kind ? ' to be confirmed' : ''}. If it was, its time has passed.`,
    );
  }

  async #editing<T>(session: Session, loads: Load[], work: (edit: Edit) => Promise<T>): Promise<T> {
    const edit = await offered(this.#device, session.edit?.(), 'change a configuration').catch((cause) => {
      // Some devices give nobody their lock while a commit waits.
      const open = this.#unconfirmed();
      throw open ? new DeviceError(`${messageOf(cause)}. ${mustWaitFor(open)}`, { cause }) : cause;
    });
    try {
      for (const load of loads) await edit.load(load);
      return await work(edit);
    } finally {
      // The end of a session frees its lock and drops its candidate.
      await edit.end?.().catch(() => session.close());
    }
  }

  #commit(session: Session, loads: Load[], id: string, deadline?: Deadline): Promise<ChangeReport> {
    return this.#editing(session, loads, async (edit) => {
      const diff = await edit.diff();
      if (!diff) return { diff };
      const open = this.#unconfirmed();
      if (open) throw new DeviceError(mustWaitFor(open));
      const before = await offered(this.#device, session.config?.('running'), 'read a configuration');
      const earlier = this.#waiting;
      const revert = deadline && (await this.#arrangeRevert(session, id, deadline, before));
      const report = { diff, ...(await this.#apply(edit.commit(revert), earlier)) };
      if (report.diff) await this.#store.commit([this.#previous.put(this.#device.id, before)]);
      else if (!report.failure && deadline) await this.#keep(earlier);
      if (deadline) return report.diff || report.failure ? { ...report, commitId: id } : report;
      const unsaved = report.diff && !report.failure ? await session.save?.() : undefined;
      return unsaved ? { ...report, warnings: [...(report.warnings ?? []), unsaved] } : report;
    });
  }

  /** On disk before the commit, in the middle of which the proxy may die. Gives what the device is to be told. */
  async #arrangeRevert(
    session: Session,
    id: string,
    { at, secrets }: Deadline,
    before: string,
  ): Promise<Revert | undefined> {
    const step = session.confirmation?.stepSeconds ?? 1;
    const seconds = Math.max(1, Math.ceil((at - Date.now()) / 1000 / step)) * step;
    const loads = session.confirmation ? [] : [{ text: before, replace: true }];
    await this.#keep([
      ...this.#waiting,
      this.#timed({ id, kind: 'unconfirmed', at: Date.now() + seconds * 1000, loads, secrets }),
    ]);
    return session.confirmation && { id, seconds };
  }

  /** A change that the device took in part is a result to report. One that it refused leaves nothing to revert. */
  async #apply(committing: ReturnType<Edit['commit']>, earlier?: Waiting[]): Promise<Partial<ChangeReport>> {
    try {
      return await committing;
    } catch (error) {
      if (error instanceof PartialChangeError) return { ...error.report, failure: error.message };
      if (earlier && earlier !== this.#waiting) await this.#keep(earlier);
      throw error;
    }
  }

  async #carryOut(session: Session, commit: Waiting): Promise<void> {
    const { failure } =
      commit.kind === 'scheduled'
        ? await this.#commit(session, commit.loads, commit.id)
        : await this.#editing(session, commit.loads, (edit) => this.#apply(edit.commit()));
    if (failure) throw new DeviceError(failure);
    await this.#forget(commit);
  }

  #forget(commit: Waiting): Promise<void> {
    return this.#keep(this.#waiting.filter((other) => other !== commit));
  }

  async #keep(waiting: Waiting[]): Promise<void> {
    const { id } = this.#device;
    await this.#store.commit([waiting.length > 0 ? this.#stored.put(id, waiting) : this.#stored.delete(id)]);
    this.#watch(waiting);
  }

  #watch(waiting: Waiting[]): void {
    this.#waiting = waiting;
    this.#timers?.abort();
    if (waiting.length === 0 || this.#closed) return;
    this.#timers = new AbortController();
    for (const commit of waiting) void this.#whenDue(commit, this.#timers.signal);
  }

  /** A revert is tried until it succeeds. A scheduled commit is tried until the device has been reached. */
  async #whenDue(commit: Waiting, signal: AbortSignal): Promise<void> {
    const what =
      commit.kind === 'scheduled' ? `The scheduled commit ${commit.id}` : `The revert of commit ${commit.id}`;
    await pause(this.#msLeft(commit), signal);
    for (const backoff = new Backoff(1000, 60_000); !signal.aborted; await backoff.wait(signal)) {
      try {
        if (commit.loads.length === 0) {
          this.#log.warning(`The commit ${commit.id} was not confirmed, so the device reverts it`);
          await this.#device
            .use(async (session) => session.confirmation?.expire?.(commit.id))
            .catch((error) => this.#log.warning(`${what} is left to the device: ${messageOf(error)}`));
          return await this.#forget(commit);
        }
        await this.#device.use(async (session) => {
          await this.#carryOut(session, commit).catch(async (error) => {
            if (commit.kind === 'scheduled') await this.#forget(commit);
            throw error;
          });
        }, signal);
        return this.#log.warning(`${what} is done`);
      } catch (error) {
        if (error !== signal.reason)
          this.#log.error(`${what} failed: ${new Secrets(commit.secrets).mask(messageOf(error))}`);
      }
    }
  }
}
