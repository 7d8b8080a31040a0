import { fingerprint, readResults, steadyFields } from '@brine/output/grouped';
import type { Secrets } from '@brine/runtime';
import { compareText, type Dict, dict, type PlainRecord, repr, str, truthy, type Value } from '@brine/value';

/** Past this, a difference that has not been seen yet is counted by its state alone. */
const MAX_DETAIL_CHARACTERS = 32 * 2 ** 20;
const MAX_REASON_CHARACTERS = 2000;
const LEFT_OUT = 'The details are left out, as the report is too large. Narrow its target.';
const FOLLOWED =
  'A later state works on this file too, and has seen it only as it is now. The file may end up otherwise.';

type Section = 'differences' | 'failures' | 'unchecked';

/** Takes in results one at a time, and keeps only each distinct difference. */
export class Tally {
  readonly #groups: Record<Section, Map<string, { shown: Dict; minions: string[] }>> = {
    differences: new Map(),
    failures: new Map(),
    unchecked: new Map(),
  };
  readonly #verdicts = {
    clean: [] as string[],
    drifted: [] as string[],
    failed: [] as string[],
    unchecked: [] as string[],
  };
  #room = MAX_DETAIL_CHARACTERS;
  #oldest: number | undefined;

  unchecked(id: string, reason: string): void {
    this.#verdicts.unchecked.push(id);
    this.#join('unchecked', id, dict({ reason: reason.slice(0, MAX_REASON_CHARACTERS) }), {});
  }

  /** What a real run changed is put right, so only what is still to do or has failed counts. */
  add(id: string, result: Value, { retcode, at }: { retcode: number; at: number }, secrets: Secrets): void {
    const states = readResults(result);
    const open = states?.filter((state) => state.result !== true) ?? [];
    const [first] = open;
    if (!states || first?.module === 'no' || (retcode !== 0 && !first)) {
      const told = states ? (first?.fields.get('comment') ?? `Its return code was ${retcode}`) : result;
      this.unchecked(id, `The highstate did not run: ${[secrets.maskValue(told)].flat().map(str).join('\n')}`);
      return;
    }
    this.#oldest = Math.min(at, this.#oldest ?? at);
    for (const state of open) {
      const fields = steadyFields(state);
      const label = secrets.mask(`${state.module}.${state.function} ${state.id}`);
      const shown = dict({
        state: label,
        name: state.name === state.id ? undefined : secrets.mask(state.name),
        comment: secrets.maskValue(fields.get('comment') ?? ''),
        changes: truthy(state.changes) ? secrets.maskValue(fields.get('changes') ?? null) : undefined,
        unpredictable: fields.get('__followed__') ? FOLLOWED : undefined,
      });
      this.#join(state.result === false ? 'failures' : 'differences', id, shown, { state: label });
    }
    // A state that failed says nothing of what it manages.
    if (open.some((state) => state.result === false)) this.#verdicts.failed.push(id);
    else this.#verdicts[first ? 'drifted' : 'clean'].push(id);
  }

  get retcode(): number {
    const { drifted, failed, unchecked } = this.#verdicts;
    return failed.length + unchecked.length > 0 ? 1 : drifted.length > 0 ? 2 : 0;
  }

  report(): PlainRecord {
    const sections = Object.entries(this.#groups).map(([section, groups]) => [
      section,
      [...groups.values()]
        .sort((a, b) => b.minions.length - a.minions.length)
        .map(({ shown, minions }) => shown.copy().set('minions', minions.sort(compareText))),
    ]);
    const counts = Object.entries(this.#verdicts).map(([verdict, ids]) => [verdict, ids.length]);
    const oldest_result = this.#oldest === undefined ? undefined : new Date(this.#oldest).toISOString();
    return {
      summary: { ...Object.fromEntries(counts), oldest_result },
      ...Object.fromEntries(sections),
      clean: this.#verdicts.clean.sort(compareText),
    };
  }

  #join(section: Section, id: string, details: Dict, brief: PlainRecord): void {
    const groups = this.#groups[section];
    let shown = details;
    let key = fingerprint(details);
    if (!groups.has(key)) this.#room -= repr(details).length;
    if (!groups.has(key) && this.#room < 0) {
      shown = dict({ ...brief, comment: LEFT_OUT });
      key = fingerprint(shown);
    }
    const group = groups.get(key) ?? { shown, minions: [] };
    if (group.minions.at(-1) !== id) group.minions.push(id);
    groups.set(key, group);
  }
}
