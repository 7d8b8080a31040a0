import type { Exported } from '@brine/cache';

export interface Outgoing extends Exported {
  /** An earlier try may have written it. */
  inDoubt: boolean;
}

export interface Written {
  /** How many of the entries, from the first, the destination now has. */
  count: number;
  /** Why it did not take the others, if the fault may lie with one of them. */
  rejection?: string | undefined;
}

/** Where a returner's entries go. A method throws if it cannot be reached. */
export interface Destination {
  /** Calls `take` for the entries, once no other master is writing. */
  write(take: () => Promise<Outgoing[]>): Promise<Written>;
  /** What Salt's `clean_old_jobs` does. */
  prune(): Promise<void>;
  /** Lets go of its connection until the next call. */
  rest(): void;
}
