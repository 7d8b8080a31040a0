import type { Call, Condition, Records, RolloutTarget, TargetStatus } from '@brine/cache';
import type { Submission } from '@brine/protocol/admin';
import type { Logger } from '@brine/runtime';
import type { MinionAnswer } from '@brine/sdk';
import { Dict, isDict, messageOf, repr, truthy } from '@brine/value';
import type { SameCommit } from '../cluster/claims.ts';
import { retryStore } from '../cluster/retry.ts';
import type { MinionLinks } from '../fleet/links.ts';
import { awaitJob, lacksFunction, ResultReader } from './gather.ts';
import { type History, targetKey, toReport } from './history.ts';
import type { Job } from './specs.ts';
import type { JobWatchers } from './watchers.ts';

/** The answer changes when a stock minion's daemon or its machine restarts. */
const WHICH_RUN: Call[] = [
  { fun: 'grains.item', args: ['pid'], kwargs: new Dict() },
  { fun: 'file.read', args: ['/proc/sys/kernel/random/boot_id'], kwargs: new Dict() },
];

export interface StepParts {
  records: Records;
  links: Pick<MinionLinks, 'whoIsUp'>;
  history: Pick<History, 'read' | 'chunk'>;
  watchers: Pick<JobWatchers, 'watch'>;
  log: Logger;
  isStock(id: string): boolean;
  /** Names the run of the daemon that is connected as this minion. */
  instanceOf(id: string): string | undefined;
  submit(
    submission: Submission,
    matched: string[],
    user: string,
    onJid?: (jid: string) => undefined,
    sameCommit?: SameCommit,
  ): Promise<{ jid: string }>;
  kill(jid: string): Promise<unknown>;
}

/** Many functions say that they failed only in what they return, as `service.status` and `http.query` do. */
export const hasPassed = ({ state, retcode, value }: MinionAnswer): boolean =>
  state === 'returned' && retcode === 0 && value !== false && !(isDict(value) && value.get('error'));

/** A check has to find something, and all of it well: `ps.pgrep` may give None, and `service.status` a mapping. */
export function isHealthy(answer: MinionAnswer): boolean {
  const { value } = answer;
  const parts = isDict(value) ? [...value.values()] : Array.isArray(value) ? value : [value ?? false];
  const verdicts = parts.every((part) => typeof part === 'boolean') ? parts : [];
  return hasPassed(answer) && parts.length > 0 && !verdicts.includes(false);
}

/** It quotes nothing of the result, which may hold secrets. Those who may see that can look it up. */
export function howItFailed({ fun }: Pick<Call, 'fun'>, { value, retcode }: MinionAnswer): string {
  if (lacksFunction(fun, value)) return 'was not available';
  if (value === false) return 'returned False';
  if (isDict(value) && value.get('error')) {
    const status = value.get('status');
    return typeof status === 'number' && status > 0 ? `got the status ${status}` : 'returned an error';
  }
  if (retcode !== 0) return `failed with return code ${retcode}`;
  return truthy(value) ? 'returned False for a part' : 'found nothing';
}

/** Runs a rollout's hooks and checks. Each is a job of its own, in the name of the user who asked for the rollout. */
export class RolloutSteps {
  readonly #jid: string;
  readonly #job: Job;
  readonly #fence: Condition;
  readonly #parts: StepParts;
  readonly #signal: AbortSignal;
  readonly #running = new Set<string>();

  /** Once `signal` aborts, no step is started or waited for. */
  constructor(jid: string, job: Job, fence: Condition, parts: StepParts, signal: AbortSignal) {
    this.#jid = jid;
    this.#job = job;
    this.#fence = fence;
    this.#parts = parts;
    this.#signal = signal;
  }

  /**
   * Gives why the step failed, if it did. A step of one name runs once on a minion: the master that takes the rollout
   * over finds its job, and reads the result of that.
   */
  async run(id: string, name: string, call: Call, passes = hasPassed): Promise<string | undefined> {
    this.#signal.throwIfAborted();
    const jid = await retryStore(this.#parts.log, 'A rollout is', () => this.#start(id, name, call));
    const answer = await this.#answer(jid);
    if (answer && passes(answer)) return undefined;
    return `${call.fun} ${answer?.state === 'returned' ? howItFailed(call, answer) : `got no answer (${answer?.state ?? 'lost'})`} in job ${jid}`;
  }

  /** Names the present run of the minion's daemon, if it is up. */
  async daemonRun(id: string): Promise<string | undefined> {
    const { isStock, instanceOf, links, submit, log } = this.#parts;
    if (!isStock(id)) return instanceOf(id);
    if ((await links.whoIsUp([id])).length === 0) return undefined;
    const { jid } = await retryStore(log, 'A rollout is', () =>
      submit(this.#jobFor(id, WHICH_RUN), [id], 'salt-master'),
    );
    const answer = await this.#answer(jid);
    return answer?.state === 'returned' ? repr(answer.value) : undefined;
  }

  /** What the rollout's own state run did, by its result. One that stops before its first state gives a list. */
  async whatRan(id: string, status: TargetStatus): Promise<NonNullable<RolloutTarget['ran']>> {
    const { history, log } = this.#parts;
    if (status.state !== 'returned' || status.chunks > 1) return 'acted';
    const read = (): Promise<MinionAnswer[]> => new ResultReader(history).answers(this.#jid, [toReport(id, status)]);
    const [answer] = await retryStore(log, 'A rollout is', read);
    if (answer?.state !== 'returned') return 'acted';
    if (Array.isArray(answer.value) && status.retcode !== 0) return 'nothing';
    if (typeof answer.value === 'string') return 'quiet';
    const { readResults } = await import('@brine/output/grouped');
    const isQuiet = readResults(answer.value)?.every(({ result, changes }) => result === null || !truthy(changes));
    return isQuiet ? 'quiet' : 'acted';
  }

  killRunning(): void {
    const { kill, log } = this.#parts;
    for (const jid of this.#running) kill(jid).catch((error) => log.error(`Job ${jid} goes on: ${messageOf(error)}`));
  }

  async #start(id: string, name: string, call: Call): Promise<string> {
    const { rolloutSteps } = this.#parts.records;
    const key = `${targetKey(this.#jid, id)}/${name}`;
    const known = await rolloutSteps.get(key);
    if (known) return known;
    this.#signal.throwIfAborted();
    const sameCommit: SameCommit = { writes: [], conditions: [rolloutSteps.unchanged(key), this.#fence] };
    const onJid = (jid: string): undefined => {
      sameCommit.writes = [rolloutSteps.put(key, jid)];
    };
    return (await this.#parts.submit(this.#jobFor(id, [call]), [id], this.#job.summary.user, onJid, sameCommit)).jid;
  }

  #jobFor(id: string, calls: Call[]): Submission {
    return { target: [id], targetType: 'list', calls, graceSeconds: this.#job.spec.graceSeconds, watch: false };
  }

  async #answer(jid: string): Promise<MinionAnswer | undefined> {
    const { history, log } = this.#parts;
    this.#running.add(jid);
    return retryStore(log, 'A rollout is', async () => {
      const reports = await awaitJob(jid, this.#parts, this.#signal);
      this.#signal.throwIfAborted();
      return (await new ResultReader(history).answers(jid, reports))[0];
    }).finally(() => this.#running.delete(jid));
  }
}
