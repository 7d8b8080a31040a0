import { randomUUID } from 'node:crypto';
import type { Call } from '@brine/cache';
import { Refusal } from '@brine/runtime';
import { Dict } from '@brine/value';
import { type Limits, NO_LIMITS, type Run } from '../../automation/runs/origin.ts';
import { jobFilter, mayCall, whoseJobs } from '../admin/visibility.ts';
import {
  allowsEveryRunner,
  checkJob,
  checkOnMaster,
  isRestricted,
  JobAcl,
  type MasterClientKind,
  type Principal,
} from '../auth/permissions.ts';
import type { ViewParts } from './parts.ts';

const bare = (fun: string): Call => ({ fun, args: [], kwargs: new Dict() });

/** What one request may see. A view shows only what the user's rules would let them ask for in another way. */
export class Viewer {
  readonly name: string;
  /** For the code that a view shares with a runner. */
  readonly context: ViewParts & { run: Run; limits: Limits };
  /** Whether every job in the history is theirs to see. */
  readonly seesAll: boolean;
  /** Whether they see only the jobs that they started. */
  readonly seesOnlyOwn: boolean;
  /** `context`, for code that reads only jobs on minions. A user who may see all of those is spared a check of each. */
  readonly onMinions: Viewer['context'];
  readonly #principal: Principal;
  readonly #acl: JobAcl;

  constructor(principal: Principal, parts: ViewParts, signal: AbortSignal) {
    const { roster } = parts;
    this.name = principal.name;
    this.#principal = principal;
    this.#acl = new JobAcl(principal, roster);
    this.seesAll = allowsEveryRunner(principal);
    this.seesOnlyOwn = whoseJobs(principal) === 'own';
    const limits: Limits = {
      byPillar: isRestricted(principal) ? 'none' : 'any',
      seesJob: jobFilter(principal, parts, whoseJobs(principal)),
      checkJob: (calls, targets) => checkJob(principal, calls, targets, roster),
    };
    const run = { jid: '', user: this.name, signal, secrets: roster.secretsOf([]), untrustedInput: true, depth: 0 };
    this.context = { ...parts, run, limits };
    // Only a rule for every function on every minion allows a name that nobody knows on an id that nobody has.
    const seesEach = !this.seesOnlyOwn && this.mayRun(`${randomUUID()}.${randomUUID()}`, ['']);
    this.onMinions = seesEach ? { ...this.context, limits: { ...limits, seesJob: NO_LIMITS.seesJob } } : this.context;
  }

  mayCall(kind: MasterClientKind, fun: string): boolean {
    return mayCall(this.#principal, kind, fun);
  }

  checkCall(kind: MasterClientKind, fun: string): void {
    checkOnMaster(this.#principal, kind, bare(fun));
  }

  mayRun(fun: string, ids: readonly string[]): boolean {
    return this.#acl.firstDenied([bare(fun)], ids) === undefined;
  }

  owns(user: string): boolean {
    return !isRestricted(this.#principal) || user === this.name;
  }

  /** Any job tells whether its targets are there, so a rule for a minion shows it. */
  visible(ids: string[]): string[] {
    return this.mayCall('runner', 'manage.up') ? ids : this.#acl.reached(ids);
  }

  matching(target: string, targetType: string): string[] {
    return this.context.roster.resolve({ target, targetType }, this.context.limits.byPillar).matched;
  }

  checkMinion(id: string): void {
    if (this.visible([id]).length === 0) throw new Refusal('denied', `No rule of ${this.name}'s covers this minion`);
    if (!this.context.roster.get(id)) throw new Refusal('not-found', 'No accepted minion has this id');
  }

  /** Tells for an id whether they may read its grains or its pillar, from the master or from the minion. */
  reader(what: 'grains' | 'pillar'): (id: string) => boolean {
    const readsAll = this.mayCall('runner', `cache.${what}`) || this.mayRun(`${what}.items`, ['']);
    return (id) => readsAll || this.mayRun(`${what}.items`, [id]);
  }

  async checkSeesJob(jid: string): Promise<void> {
    await this.context.specs.get(jid);
    if (await this.context.limits.seesJob(jid)) return;
    const why = this.seesOnlyOwn ? "another user's job takes the rule '@jobs'" : 'your rules would not let you run it';
    throw new Refusal('denied', `Job ${jid} is hidden, because ${why}`);
  }
}
