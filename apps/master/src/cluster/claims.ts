import type { Condition, Records, Write } from '@brine/cache';

/** What is stored in the same commit as something else, or not at all. */
export interface SameCommit {
  writes: Write[];
  conditions: Condition[];
}

/** Longer than a minion goes on repeating a request. */
export const CLAIM_SECONDS = 3600;

/** True for only the first, of all the masters, to ask with this key. */
export function claim(records: Records, key: string, seconds = CLAIM_SECONDS, writes: Write[] = []): Promise<boolean> {
  return records.store.commit([records.claims.put(key, {}, seconds), ...writes], [records.claims.unchanged(key)]);
}
