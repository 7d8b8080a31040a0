import type { Value } from '@brine/value';

// The types in this file are part of the master store's format.

/** What takes the place of the live files or pillar: a folder of the master's, or a git ref. */
export interface Candidate {
  folders?: string[] | undefined;
  ref?: string | undefined;
  /** What `ref` was when the plan was made, by remote. */
  commits?: [remote: string, commit: string][] | undefined;
}

/** Who did something to a plan, and when by the wall clock. */
interface Signature {
  user: string;
  at: number;
}

/** What `brine plan` saves. Its files, pillars, steps and report are in the table of parts, under its id. */
export interface ChangePlan {
  made: Signature;
  /** By the store's clock. */
  expires: number;
  target: Value;
  targetType: string;
  targets: string[];
  /** The SLS names. None means the highstate. */
  mods: string[];
  saltenv?: string | undefined;
  pillarenv?: string | undefined;
  files?: Candidate | undefined;
  pillar?: Candidate | undefined;
  /** The dry run. */
  jid?: string | undefined;
  /** The targets that have something to change. Missing until the dry run has ended. */
  changing?: string[] | undefined;
  approved?: Signature | undefined;
  applied?: (Signature & { jid: string }) | undefined;
}
