// The types of `brine/client`. They import nothing, so that the package ships no other declarations for them.

/** What can be an argument or a result. */
export type Data = null | boolean | number | bigint | string | Uint8Array | readonly Data[] | Keywords;
export type Keywords = { readonly [name: string]: Data | undefined };
export type Target = string | readonly string[];

export interface ClientOptions {
  /** Default: `SALT_CONFIG_DIR`, or `/etc/salt`. */
  configDir?: string;
  /** A login through `external_auth`. Without one, the master goes by the user that this process runs as. */
  credentials?: { token: string } | { eauth: string; username: string; password: string };
}

export interface JobOptions {
  /** Such as `grain` or `compound`. Default: `glob`, or `list` for a list. */
  targetType?: string;
  args?: readonly Data[];
  kwargs?: Keywords;
  /** How many minions have the job at once: a number, or a share such as `10%`. */
  batch?: number | string;
  /** The seconds for which a minion whose link breaks is waited for. */
  timeout?: number;
}

export type MinionResult<T = Data> =
  | { id: string; state: 'returned'; value: T; retcode: number }
  | { id: string; state: 'queued' | 'offline' | 'lost' | 'expired'; detail: string | undefined };

export interface MasterEvent {
  tag: string;
  data: Keywords;
}

/** An error that the master gave has a `code`, such as `denied`, `unauthenticated`, `no-match` or `unknown-function`. */
export interface Client {
  /** Waits for every target. */
  cmd<T = Data>(target: Target, fun: string, options?: JobOptions): Promise<MinionResult<T>[]>;
  /** Gives each result as it comes. */
  cmdIter<T = Data>(target: Target, fun: string, options?: JobOptions): AsyncGenerator<MinionResult<T>>;
  cmdAsync(target: Target, fun: string, options?: JobOptions): Promise<{ jid: string; targets: string[] }>;
  /** Those that a job has, and then those that come. */
  results<T = Data>(jid: string): AsyncGenerator<MinionResult<T>>;
  runner<T = Data>(fun: string, args?: readonly Data[], kwargs?: Keywords): Promise<{ value: T; retcode: number }>;
  wheel<T = Data>(fun: string, args?: readonly Data[], kwargs?: Keywords): Promise<T>;
  /** The events from now on whose tags match the glob, until `signal` aborts or the loop over them is left. */
  events(pattern?: string, signal?: AbortSignal): Promise<AsyncGenerator<MasterEvent>>;
}

export interface Caller {
  cmd<T = Data>(fun: string, args?: readonly Data[], kwargs?: Keywords): Promise<T>;
  close(): void;
}

/** A client of the master on this machine. It holds nothing open between calls. */
export declare function createClient(options?: ClientOptions): Promise<Client>;

/** Runs functions in this process, as the minion of this machine. `options` win over its configuration. */
export declare function createCaller(options?: { configDir?: string; options?: Keywords }): Promise<Caller>;
