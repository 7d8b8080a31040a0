import { labelOf } from './chunks.ts';
import { addTo } from './collections.ts';
import type { Group, Need, Step } from './graph.ts';
import { type Ending, ending } from './result.ts';

const MAX_NAMED_FAILURES = 100;

type Requisite = Need['requisite'];

/** How the steps of a group ended. It is worked out once, however many states need the group. */
export interface Tally {
  failed: Step[];
  /** The labels of those that changed something, and did not fail. */
  changed: string[];
  /** Some did not fail, and were not left out by `onfail` or `onchanges`. */
  anyMet: boolean;
  anySucceeded: boolean;
  /** Some would change something, in a dry run. */
  anyPending: boolean;
}

export type Verdict =
  | { skip: Ending }
  /** `triggers` is there if a watched state changed. */
  | { skip?: undefined; triggers: string[] | undefined };

export function tally(group: Group, endingOf: (step: Step) => Ending): Tally {
  const endings = group.map(endingOf);
  return {
    failed: group.filter((_, at) => endings[at]?.result === false),
    changed: group
      .filter((_, at) => endings[at]?.result !== false && endings[at]?.changes.size && !endings[at].cosmetic)
      .map(({ chunk }) => labelOf(chunk)),
    anyMet: endings.some(({ result, skippedBy }) => result !== false && skippedBy !== 'trigger'),
    anySucceeded: endings.some(({ result }) => result === true),
    anyPending: endings.some(({ result, cosmetic }) => result === null && !cosmetic),
  };
}

const hasChanges = ({ changed }: Tally): boolean => changed.length > 0;
const mayHaveFailed = ({ failed, anyPending }: Tally): boolean => failed.length > 0 || anyPending;

function blockers(requisite: Requisite, tallies: Tally[]): Step[] {
  if (requisite.startsWith('onfail')) return [];
  if (requisite === 'onchanges_any' && tallies.some(hasChanges)) return [];
  if ((requisite === 'require_any' || requisite === 'watch_any') && tallies.some(({ anyMet }) => anyMet)) return [];
  return tallies.flatMap(({ failed }) => failed.slice(0, MAX_NAMED_FAILURES + 1));
}

/** Whether a state runs, given how those that it needs ended. */
export function judge(needs: Need[], tallyOf: (group: Group) => Tally): Verdict {
  if (needs.length === 0) return { triggers: undefined };
  const byRequisite = new Map<Requisite, Tally[]>();
  for (const { requisite, group } of needs) addTo(byRequisite, requisite, tallyOf(group));
  const under = (...requisites: Requisite[]): Tally[] => requisites.flatMap((name) => byRequisite.get(name) ?? []);
  const unmet = (tallies: Tally[], test: (tally: Tally) => boolean): boolean =>
    tallies.length > 0 && !tallies.some(test);
  const skip = (result: boolean, comment: string): Verdict => ({ skip: ending(result, comment, 'requisites') });
  const untriggered = (reason: string): Verdict => ({
    skip: ending(true, `State was not run because ${reason}`, 'trigger'),
  });

  const failed = [...byRequisite].flatMap(([requisite, tallies]) => blockers(requisite, tallies));
  if (failed.length > 0) {
    const names = failed
      .slice(0, MAX_NAMED_FAILURES)
      .map(({ chunk }) => (chunk.sls === undefined ? chunk.id : `${chunk.sls}.${chunk.id}`));
    if (failed.length > names.length) names.push('and more');
    return skip(false, `One or more requisite failed: ${[...new Set(names)].join(', ')}`);
  }
  if (unmet(under('prereq'), ({ anyPending }) => anyPending)) return skip(true, 'No changes detected');
  if (
    unmet(under('onfail'), mayHaveFailed) ||
    unmet(under('onfail_any'), mayHaveFailed) ||
    unmet(under('onfail_all'), mayHaveFailed) ||
    under('onfail_all').some(({ anySucceeded }) => anySucceeded)
  ) {
    return untriggered('onfail req did not change');
  }
  if (unmet(under('onchanges', 'onchanges_any'), hasChanges)) {
    return untriggered('none of the onchanges reqs changed');
  }
  if (!under('watch', 'watch_any').some(hasChanges)) return { triggers: undefined };
  const watched = [...new Set(under('watch'))].map(({ changed }) => changed);
  return { triggers: watched.length === 1 ? watched[0] : watched.flat() };
}
