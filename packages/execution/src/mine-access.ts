import type { MasterSettings } from '@brine/config';
import { cutOffAfter, Refusal } from '@brine/runtime';
import type { MineTarget } from '@brine/sdk';
import { compileTarget, type Minion, type Target, TargetError, type TargetType } from '@brine/targeting';
import { type Dict, repr, str } from '@brine/value';
import { compileRegex } from '@brine/value/regex';

/** For one id. Minions write these patterns, and they run on the thread that serves them all. */
const REGEX_LIMIT_MS = 250;

/** The master's `mine_get`: patterns of ids, each with patterns of the names that those minions may read. */
export function checkNames({ mine_get }: MasterSettings, id: string, names: readonly string[]): void {
  if (!mine_get) return;
  const starts = (text: string, pattern: string): boolean => compileRegex(pattern).match(text) !== undefined;
  const allowed = [...mine_get].flatMap(([ids, patterns]) => (starts(id, str(ids)) ? [patterns].flat().map(str) : []));
  const barred = names.find((name) => !allowed.some((pattern) => starts(name, pattern)));
  if (barred !== undefined)
    throw new Refusal('denied', `The master's mine_get does not let ${id} read ${repr(barred)}`);
}

/** Throws TargetError. */
export function compileReaders({ target, targetType }: MineTarget, nodegroups: Dict): Target {
  return compileTarget(target, targetType as TargetType, { nodegroups });
}

/** Gives the test of an entry's `allow_tgt` for one reader. Its grains are a claim, so the approved ones must match too. */
export function admits(reader: Minion, approved: Dict, nodegroups: Dict): (allow: MineTarget) => boolean {
  const judge = (allow: MineTarget): boolean => {
    let readers: Target;
    try {
      readers = compileReaders(allow, nodegroups);
    } catch (error) {
      // It was valid when it was published, so it names a nodegroup that is gone, and has no members.
      if (error instanceof TargetError) return false;
      throw error;
    }
    const matches = (minion: Minion): boolean | undefined =>
      readers.needs.regex ? cutOffAfter(REGEX_LIMIT_MS, () => readers.matches(minion)) : readers.matches(minion);
    if (!matches(reader)) return false;
    if (!readers.needs.grains || matches({ ...reader, grains: approved })) return true;
    throw new Refusal(
      'grains-changed',
      `A mine entry is for ${repr(allow.target)}, which ${reader.id} matches only by grains that have changed since ` +
        'its key was accepted. To approve them, use salt-key --approve-grains on the master',
    );
  };
  const verdicts = new Map<string, boolean>();
  return (allow) => {
    const key = repr([allow.targetType, allow.target]);
    const verdict = verdicts.get(key) ?? judge(allow);
    verdicts.set(key, verdict);
    return verdict;
  };
}
