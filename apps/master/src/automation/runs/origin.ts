import type { Call } from '@brine/cache';
import type { AdminApi, Result } from '@brine/protocol/admin';
import type { Secrets } from '@brine/runtime';
import type { FunctionCall, ManifestEntry } from '@brine/sdk';
import type { SameCommit } from '../../cluster/claims.ts';
import type { PillarTargeting } from '../../fleet/roster.ts';

/** What a runner may do for whoever asked for it. */
export interface Limits {
  byPillar: PillarTargeting;
  /** Whether their rules let them see a job. */
  seesJob(jid: string): Promise<boolean>;
  /** Throws unless their rules let them run this. */
  checkJob(calls: readonly Call[], targets: readonly string[]): void;
}

/** For the master's administrators, and for what they wrote: schedules, reactor files, orchestrations and pillar. */
export const NO_LIMITS: Limits = { byPillar: 'any', seesJob: async () => true, checkJob: () => {} };

/** Who wants a runner or a wheel function called, and how. */
export interface Origin {
  user: string;
  /** They hold for this runner, and not for the steps that an orchestration's author wrote. */
  limits: Limits;
  /** Its arguments hold a minion's or a delegate's data, which no SLS may read as YAML. */
  untrustedInput: boolean;
  signal?: AbortSignal | undefined;
  /** Whether it goes into the history. Default: if it is a runner that acts. */
  recorded?: boolean | undefined;
  /** The minions' results that it gives are wanted in place, and not as references. */
  whole?: boolean | undefined;

  /** For a runner that takes one and is given none. */
  saltenv?: string | undefined;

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

/** A runner or a wheel function with its arguments. */
export interface PreparedCall {
  acts: boolean;
  declared: ManifestEntry;
  /** The execution function that it runs. */
  forwarded?: FunctionCall | undefined;
  run(run: Run, limits: Limits): Promise<Result<AdminApi, 'runner.run'>>;
}

/** Finds the function of a call. `saltenv` is for one that takes an environment and is given none. */
export type PrepareCall = (call: Call, saltenv: string | undefined) => PreparedCall;
