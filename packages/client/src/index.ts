// What a program gets from `import ... from 'brine/client'`. Its types name nothing outside this file.

import { submissionOf } from '@brine/command/lowstate';
import { loadMasterConfig, resolveConfigDir } from '@brine/config';
import type { Call } from '@brine/protocol';
import { dict, toJs, toValue } from '@brine/value';
import { type Job, type Outcome, Session } from './session.ts';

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

const callOf = (fun: string, args: readonly Data[] = [], kwargs: Keywords = {}): Call => ({
  fun,
  args: args.map(toValue),
  kwargs: dict(kwargs),
});

async function* resultsOf<T>(batches: AsyncIterable<Outcome[]>): AsyncGenerator<MinionResult<T>> {
  for await (const batch of batches) {
    for (const { id, state, detail, value = null, retcode = 0 } of batch) {
      if (state === 'returned') yield { id, state, value: toJs(value) as T, retcode };
      else if (state !== 'delivered' && state !== 'running') yield { id, state, detail };
    }
  }
}

/** A client of the master on this machine. It holds nothing open between calls. */
export async function createClient({ configDir, credentials }: ClientOptions = {}): Promise<Client> {
  const config = await loadMasterConfig({ configDir: resolveConfigDir(configDir) });
  const session = new Session(config, credentials);

  function submit(client: string, tgt: Target, fun: string, options: JobOptions = {}): Promise<Job> {
    const { targetType: tgt_type = typeof tgt === 'string' ? 'glob' : 'list', args, kwargs, batch, timeout } = options;
    const submission = submissionOf(dict({ tgt, tgt_type, fun, batch, timeout }), client, config.settings.timeout);
    // Here, unlike in Salt's clients, an argument that looks like `key=value` stays an argument.
    return session.submit({ ...submission, calls: [callOf(fun, args, kwargs)] });
  }
  async function* cmdIter<T>(target: Target, fun: string, options?: JobOptions): AsyncGenerator<MinionResult<T>> {
    const job = await submit('local', target, fun, options);
    yield* resultsOf<T>(job.outcomes());
    for (const id of job.unknown) yield { id, state: 'offline', detail: 'There is no accepted key with this id' };
  }

  return {
    cmdIter,
    async cmd<T>(target: Target, fun: string, options?: JobOptions) {
      const results: MinionResult<T>[] = [];
      for await (const result of cmdIter<T>(target, fun, options)) results.push(result);
      return results;
    },
    async cmdAsync(...job) {
      const { jid, targets } = await submit('local_async', ...job);
      return { jid, targets };
    },
    results: (jid) => resultsOf(session.follow(jid)),
    async runner<T>(...call: Parameters<typeof callOf>) {
      const { value, retcode } = await session.runner(callOf(...call));
      return { value: toJs(value) as T, retcode };
    },
    wheel: async <T>(...call: Parameters<typeof callOf>) => toJs((await session.wheel(callOf(...call))).value) as T,
    async events(pattern = '*', signal = undefined) {
      const warn = (count: number): void => process.emitWarning(`${count} events were not read in time, and skipped`);
      const events = await session.events(pattern, warn, signal);
      return (async function* () {
        for await (const { tag, data } of events) yield { tag, data: toJs(data) as Keywords };
      })();
    },
  };
}

/** Runs functions in this process, as the minion of this machine. `options` win over its configuration. */
export async function createCaller({
  configDir,
  options,
}: {
  configDir?: string;
  options?: Keywords;
} = {}): Promise<Caller> {
  const { openCaller } = await import('./caller.ts');
  const { call, close } = await openCaller({ configDir: resolveConfigDir(configDir), overrides: dict(options) });
  return { cmd: async <T>(...given: Parameters<typeof callOf>) => toJs(await call(callOf(...given))) as T, close };
}
