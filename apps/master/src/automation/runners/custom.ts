// The tree's own runners, and the runners that sync them.

import type { MasterConfig } from '@brine/config';
import { extensionNames } from '@brine/extensions';
import type { FileSource } from '@brine/files';
import { type Logger, Refusal } from '@brine/runtime';
import { type FunctionCall, param } from '@brine/sdk';
import { Dict, type Plain, str } from '@brine/value';
import type { PillarService } from '../../content/pillar/pillar.ts';
import type { MasterWorkers } from '../runs/workers.ts';
import { defineActingRunner, type Runner, type RunnerContext, type Runners } from './define.ts';

const LOADED = ['modules', 'states', 'runners', 'returners', 'engines', 'pillar', 'utils'];
/** A master's tree holds these for its minions, so there is nothing to warn of. */
const FOR_MINIONS = ['grains', 'proxymodules'];
const KINDS = `clouds modules states grains renderers returners output proxymodules runners wheel engines thorium
  queues pillar utils sdb cache fileserver tops tokens serializers executors wrapper roster`.split(/\s+/);

const params = {
  saltenv: param.commaList('The environments to look in.').default(['base']),
  extmod_whitelist: param.value('Sync only these modules: a list, or a mapping of lists by kind.').optional(),
  extmod_blacklist: param.value('Do not sync these.').optional(),
};

interface SyncParts {
  config: MasterConfig;
  files: FileSource;
  pillar: Pick<PillarService, 'forgetRenders'>;
  log: Logger;
}

function syncer(kind: string, { config, files, pillar, log }: SyncParts): [string, Runner] {
  const runner = defineActingRunner({
    doc:
      kind === 'all' || LOADED.includes(kind)
        ? `Copies the tree's ${kind === 'all' ? 'extensions' : `\`_${kind}\``} to this master, and names the files that changed.`
        : 'Copies nothing: a master loads no extension of this kind.',
    params,
    async run({ saltenv, extmod_whitelist: whitelist, extmod_blacklist: blacklist }) {
      const { syncKinds } = await import('@brine/extensions/sync');
      const host = { opts: config.opts, files, log };
      const kinds = (kind === 'all' ? KINDS : [kind]).filter((one) => !FOR_MINIONS.includes(one));
      const request = { environments: saltenv, clean: true, whitelist, blacklist };
      // A cached pillar may have called a built-in function that is now replaced.
      const { copied } = await syncKinds(host, kinds, LOADED, request).finally(() => pillar.forgetRenders());
      return kind === 'all' ? new Dict(KINDS.map((one) => [one, copied.get(one) ?? []])) : (copied.get(kind) ?? []);
    },
  });
  return [`saltutil.sync_${kind}`, runner];
}

export const syncRunners = (parts: SyncParts): Runners =>
  Object.fromEntries(['all', ...KINDS].map((kind) => syncer(kind, parts)));

export interface CustomRunnerParts {
  config: MasterConfig;
  workers: Pick<MasterWorkers, 'run'>;
}

/** Whether a file in `_runners` may have this function. It runs no code. */
export const mayBeCustom = (fun: string, { config }: CustomRunnerParts): boolean =>
  extensionNames(config.opts, 'runners').includes(fun.split('.')[0] ?? '');

/** Runs it in a worker. `builtIn` is for when the file turns out not to replace that function. */
export async function runCustom(
  call: FunctionCall,
  { workers }: CustomRunnerParts,
  { run, reply }: RunnerContext,
  builtIn: (() => Plain | Promise<Plain>) | undefined,
): Promise<Plain> {
  const { value, retcode } = await workers.run({ kind: 'own-runner', call }, run);
  const answer = value as Dict;
  if (answer.has('missing')) {
    if (builtIn) return builtIn();
    throw new Refusal('unknown-function', str(answer.get('missing') ?? null));
  }
  Object.assign(reply, { retcode, outputter: answer.get('outputter') });
  return answer.get('value') ?? null;
}

export async function describeCustom({ config, workers }: CustomRunnerParts, { run }: RunnerContext): Promise<Dict> {
  if (extensionNames(config.opts, 'runners').length === 0) return new Dict();
  return (await workers.run({ kind: 'describe-own-runners' }, run)).value as Dict;
}
