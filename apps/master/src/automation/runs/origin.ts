import type { Call } from '@brine/cache';
import type { Secrets } from '@brine/runtime';
import type { SameCommit } from '../../cluster/claims.ts';

/** What holds for a user or a peer who may call some runners, and not all. None of them may target by pillar. */
export interface Limits {
  /** Whether their rules let them see a job. */
  seesJob?(jid: string): Promise<boolean>;
  /** Throws unless their rules let them run this. */
  checkJob?(calls: readonly Call[], targets: readonly string[]): void;
}

/** Who wants a runner or a wheel function called, and how. */
export interface Origin {
  user: string;
  signal?: AbortSignal | undefined;
  /** Whether it goes into the history. Default: if it is a runner that acts. */
  recorded?: boolean | undefined;
  /** The minions' results that it gives are wanted in place, and not as references. */
  whole?: boolean | undefined;
  /** Its arguments hold a minion's or a delegate's data, which no SLS may read as YAML. */
  untrustedInput?: boolean | undefined;
  /** For a runner that takes one and is given none. */
  saltenv?: string | undefined;
  /** They hold for this runner, and not for the steps that an orchestration's author wrote. */
  limits?: Limits | undefined;
  /** Stored with the run's record, which a run that is not `recorded` does not have. */
  sameCommit?: SameCommit | undefined;
  /** The run that this one is a step of. */
  parent?: Run | undefined;
}

/** Work on the master, as the jobs and runs that it starts inherit it. */
export interface Run {
  jid: string;
  user: string;
  signal: AbortSignal;
  /** Those that its result may hold. */
  secrets: Secrets;
  untrustedInput: boolean;
  /** How many runs it is nested in. */
  depth: number;
}
