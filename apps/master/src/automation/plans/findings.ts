import { fingerprint, readResults, steadyFields } from '@brine/output/grouped';
import type { Secrets } from '@brine/runtime';
import { compareText, Dict, isDict, type PlainRecord, str, type Value } from '@brine/value';
import { Tally } from '../drift/tally.ts';

/**
 * Why a state is in a plan of a tree that is not live. `both`: it had drifted, and the change alters what is done
 * about it. `unknown`: the live tree could not be run for comparison.
 */
const CAUSES = ['change', 'both', 'drift', 'unknown'] as const;
type Cause = (typeof CAUSES)[number];

/** By the state's module. */
const UNPREDICTABLE: Record<string, string> = {
  cmd: 'What this command does cannot be predicted, nor how it bears on the states after it.',
  module: 'What this function does cannot be predicted, nor how it bears on the states after it.',
  pkg: "What the packages' dependencies and scripts change cannot be predicted.",
};

const NOT_DATED = { retcode: 0, at: 0 };

/** A minion's answer to `state.plan`: the states that are not right yet, or why there are none to show. */
export type DryRun = { steps: Dict; secrets: Secrets } | { reason: string };

const digestOf = (tag: Value, step: Value | undefined): string | undefined => {
  const [state] = (step !== undefined && readResults(new Dict([[tag, step]]))) || [];
  return state && fingerprint(steadyFields(state));
};

const groupsIn = (report: PlainRecord, section: string): Dict[] => [report[section] as Value].flat().filter(isDict);

/** Takes in the dry runs of a plan one at a time, and keeps each distinct change once. */
export class Findings {
  /** The minions that have something to change. */
  readonly changing: string[] = [];
  readonly #byCause = new Map<Cause | undefined, Tally>();
  readonly #unplanned = new Tally();
  readonly #dropped = new Tally();
  readonly #unchanged: string[] = [];
  readonly #counts = { failed: 0, unplanned: 0 };

  /** `live` is the dry run of the live tree, for a plan of another. */
  add(id: string, planned: DryRun, live?: DryRun): void {
    if ('reason' in planned) {
      this.#counts.unplanned++;
      this.#unplanned.unchecked(id, planned.reason);
      return;
    }
    const { steps, secrets } = planned;
    const results = (readResults(steps) ?? []).map(({ result }) => result);
    if (results.includes(null)) this.changing.push(id);
    if (results.includes(false)) this.#counts.failed++;
    if (results.every((result) => result === true)) this.#unchanged.push(id);

    const causeOf = (tag: Value, step: Value): Cause | undefined => {
      if (!live) return undefined;
      if ('reason' in live) return 'unknown';
      if (!live.steps.has(tag)) return 'change';
      return digestOf(tag, live.steps.get(tag)) === digestOf(tag, step) ? 'drift' : 'both';
    };
    const parts = new Map<Cause | undefined, Dict>();
    for (const [tag, step] of steps) {
      const cause = causeOf(tag, step);
      parts.set(cause, (parts.get(cause) ?? new Dict()).set(tag, step));
    }
    for (const [cause, part] of parts) {
      const tally = this.#byCause.get(cause) ?? new Tally();
      tally.add(id, part, NOT_DATED, secrets);
      this.#byCause.set(cause, tally);
    }
    if (live && 'steps' in live)
      this.#dropped.add(id, new Dict([...live.steps].filter(([tag]) => !steps.has(tag))), NOT_DATED, live.secrets);
  }

  get retcode(): number {
    return this.#counts.failed + this.#counts.unplanned > 0 ? 1 : this.changing.length > 0 ? 2 : 0;
  }

  report(): PlainRecord {
    const reports = [undefined, ...CAUSES].map((cause) => ({ cause, report: this.#byCause.get(cause)?.report() }));
    const section = (name: string): Dict[] =>
      reports.flatMap(({ cause, report }) =>
        (report ? groupsIn(report, name) : []).map((group) => (cause ? group.set('cause', cause) : group)),
      );
    const changes = section('differences');
    for (const group of changes) {
      const [module = ''] = str(group.get('state') ?? '').split('.');
      if (Object.hasOwn(UNPREDICTABLE, module)) group.set('unpredictable', UNPREDICTABLE[module] ?? null);
    }
    return {
      summary: {
        changes: changes.length,
        unpredictable: changes.filter((group) => group.has('unpredictable')).length,
        changing: this.changing.length,
        unchanged: this.#unchanged.length,
        ...this.#counts,
      },
      changes,
      failures: section('failures'),
      dropped: groupsIn(this.#dropped.report(), 'differences'),
      unplanned: groupsIn(this.#unplanned.report(), 'unchecked'),
      unchanged: this.#unchanged.sort(compareText),
    };
  }
}
