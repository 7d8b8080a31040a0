// What a program gets from `import ... from 'brine/client'`.

import { submissionOf } from '@brine/command/lowstate';
import { loadMasterConfig, resolveConfigDir } from '@brine/config';
import type { Call } from '@brine/protocol';
import { dict, toJs, toValue } from '@brine/value';
import type * as api from './api.ts';
import type { Data, JobOptions, Keywords, MinionResult, Target } from './api.ts';
import { type Job, type Outcome, Session } from './session.ts';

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

export const createClient: typeof api.createClient = async ({ configDir, credentials } = {}) => {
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
};

export const createCaller: typeof api.createCaller = async ({ configDir, options } = {}) => {
  const { openCaller } = await import('./caller.ts');
  const { call, close } = await openCaller({ configDir: resolveConfigDir(configDir), overrides: dict(options) });
  return { cmd: async <T>(...given: Parameters<typeof callOf>) => toJs(await call(callOf(...given))) as T, close };
};
