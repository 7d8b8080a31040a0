import type { TargetStatus } from '@brine/cache';
import { fingerprint, steadyResult } from '@brine/output/grouped';
import type { ResultGroup } from '@brine/protocol/views';
import { compareText } from '@brine/value';
import type { History } from '../../jobs/history.ts';
import { kindOf } from '../../jobs/index/counts.ts';
import { type Returned, readResult } from '../../jobs/index/terms.ts';
import { memory } from './memory.ts';

/** After this long a request answers with the groups so far. The next one carries on. */
const GROUPING_MS = 300;
const TURN_MS = 10;
const READS_AT_ONCE = 16;
const KEPT_JOBS = 8;
const ORDER: ResultGroup['kind'][] = ['failed', 'open', 'missed', 'ok'];

/** By job, then by minion. A stored result never changes. */
const fingerprints = memory<Map<string, string>>(KEPT_JOBS);

type Group = Omit<ResultGroup, 'count'>;
type Reader = Pick<History, 'chunk'>;

/** Reads the results that are new, the failed ones first. */
async function learn(jid: string, targets: Map<string, TargetStatus>, history: Reader): Promise<Map<string, string>> {
  const known = fingerprints(jid, () => new Map());
  const unread = [...targets]
    .filter((entry): entry is [string, Returned] => entry[1].state === 'returned' && !known.has(entry[0]))
    .sort(([, a], [, b]) => Number(a.retcode === 0) - Number(b.retcode === 0));
  const deadline = performance.now() + GROUPING_MS;
  let turnEnds = performance.now() + TURN_MS;
  for (let at = 0; at < unread.length && performance.now() < deadline; ) {
    const small = unread.slice(at, at + READS_AT_ONCE);
    const batch = small.every(([, { chunks }]) => chunks === 1) ? small : small.slice(0, 1);
    at += batch.length;
    await Promise.all(
      batch.map(async ([id, status]) => {
        const value = await readResult(history, jid, id, status);
        known.set(id, value === undefined ? `unread ${id}` : fingerprint(steadyResult(value)));
      }),
    );
    if (performance.now() < turnEnds) continue;
    await new Promise(setImmediate);
    turnEnds = performance.now() + TURN_MS;
  }
  return known;
}

/** Failures come first, and then the larger groups. */
export async function groupTargets(
  jid: string,
  targets: Map<string, TargetStatus>,
  history: Reader,
): Promise<{ groups: Group[]; ungrouped: number }> {
  const known = await learn(jid, targets, history);
  const byResult = new Map<string, Group>();
  let ungrouped = 0;
  for (const [id, status] of targets) {
    const { state } = status;
    const ending = status.state === 'returned' ? { retcode: status.retcode } : { detail: status.detail };
    if (state === 'returned' && !known.has(id)) {
      ungrouped++;
      continue;
    }
    const sameness = `${state} ${ending.retcode ?? ending.detail} ${known.get(id)}`;
    // A fingerprint is of the true result, and a guess at a secret could be checked against it. So it is not the key.
    const group = byResult.get(sameness) ?? { key: `${state} ${id}`, kind: kindOf(status), state, ...ending, ids: [] };
    group.ids.push(id);
    byResult.set(sameness, group);
  }
  const groups = [...byResult.values()].sort(
    (a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind) || b.ids.length - a.ids.length || compareText(a.key, b.key),
  );
  return { groups, ungrouped };
}
