import type { LastHighstate, ResultStatus } from '@brine/cache';
import { readResults } from '@brine/output/grouped';
import { Dict, isDict, truthy, type Value } from '@brine/value';

/** Beside a result's chunks: its states that failed or have something left to do. */
export const openStatesKey = (jid: string, id: string): string => `${jid}/${id}/open`;

/** `open` is missing where the result is not a list of states. */
export function summarise(
  jid: string,
  status: ResultStatus,
  result: Value | undefined,
): { summary: LastHighstate; open?: Dict } {
  const states = readResults(result ?? null);
  if (!states || !isDict(result)) return { summary: { jid, status } };
  const counts = {
    failed: states.filter((state) => state.result === false).length,
    pending: states.filter((state) => state.result === null).length,
    changed: states.filter((state) => state.result === true && truthy(state.changes)).length,
  };
  const open = new Dict([...result].filter(([, state]) => isDict(state) && state.get('result') !== true));
  return { summary: { jid, status, counts }, open };
}
