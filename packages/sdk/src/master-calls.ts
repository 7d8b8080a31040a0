import type { Dict, Value } from '@brine/value';
import type { Manifest } from './manifest.ts';
import type { FunctionCall } from './on-master.ts';

export interface MineTarget {
  target: Value;
  targetType: string;
}

export interface MineEntry {
  name: string;
  value: Value;
  /** Who may read it. Otherwise every minion may. */
  allow?: MineTarget | undefined;
}

export interface MineQuery extends MineTarget {
  names: string[];
}

export interface MineChange {
  put: MineEntry[];
  /** The names to take out first. */
  remove: string[] | 'all';
}

/**
 * The requests that functions make of the master. One more needs a line here, its schema in `masterApi` and its
 * handler on the master. A request is sent again if the link breaks before its answer.
 */
export interface MasterCalls {
  /** By name, then by minion. */
  'mine.get'(query: MineQuery): Dict;
  /** What `master_tops` gives this minion: SLS names by environment. */
  'tops.get'(nothing: Record<string, never>): Dict;
  /** What this minion's own modules declare. */
  'functions.declare'(declared: { manifest: Manifest }): true;
  /** For the job that applies a saved plan, what this minion's dry run found. */
  'plan.open'(job: { plan: string; jid: string }): { steps?: Dict | undefined };
  /** Deletes this minion's key. */
  'key.revoke'(nothing: Record<string, never>): boolean;
  'mine.change'(change: MineChange): true;
  /** A piece of a file of `size` bytes. The last one has the digest of the whole. */
  'file.push'(piece: {
    path: string;
    size: number;
    offset: number;
    data: Uint8Array;
    sha256?: string | undefined;
  }): true;
  /** By minion: a mapping with the result under `ret`, or why there is none. A `nonce` runs once, however often it is sent. */
  'peer.publish'(request: MineTarget & { nonce: string; call: FunctionCall; seconds: number }): { value: Value };
  /** A configuration with which this minion can log in to Vault. `parameters` is its `issue_params`. */
  'vault.issue'(request: { parameters: Dict }): Dict;
  'peer.runner'(request: { nonce: string; call: FunctionCall }): { value: Value };
}

type MasterCallParams<Name extends keyof MasterCalls> = Parameters<MasterCalls[Name]>[0];

/** None where there is no master, or where `file_client` is `local`. */
export type AskMaster = <Name extends keyof MasterCalls>(
  name: Name,
  params: MasterCallParams<Name>,
) => Promise<ReturnType<MasterCalls[Name]> | null>;
