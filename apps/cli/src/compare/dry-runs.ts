import { isUtf8 } from 'node:buffer';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Caller, type Upstream } from '@brine/agent/caller';
import type { MinionConfig } from '@brine/config';
import { observer } from '@brine/render';
import { nextJid, type Secrets } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { BrineError, Dict, dict, isDict, type PlainRecord, str, type Value } from '@brine/value';
import type { SaltProcess } from './salt-process.ts';
import type { Scratch } from './scratch.ts';

/** What one of the two makes of the states. */
export interface DryRun {
  id: string;
  pillar: Dict;
  /** The compiled states, or else messages. */
  chunks: Value;
  /** By each state's tag, or else messages. */
  results: Value;
  /** By path, what files that are not plain copies would hold: text, or bytes. */
  contents: Dict;
}

type Call = (fun: string, args: Value[], kwargs: Dict) => Promise<Value>;

async function compileAndRun(call: Call, sls: string[]): Promise<Pick<DryRun, 'chunks' | 'results'>> {
  const mods = sls.length > 0 ? [sls.join(',')] : [];
  const chunks = await call(sls.length > 0 ? 'state.show_low_sls' : 'state.show_lowstate', mods, new Dict());
  return { chunks, results: await call('state.apply', mods, dict({ test: true })) };
}

const readable = (content: Value): Value =>
  content instanceof Uint8Array && isUtf8(content) ? Buffer.from(content).toString() : content;

function restored(scratch: Scratch, side: 'salt' | 'brine', run: DryRun): DryRun {
  const contents = new Dict(Array.from(run.contents, ([path, content]) => [path, readable(content)]));
  return {
    ...run,
    chunks: scratch.restore(side, run.chunks),
    results: scratch.restore(side, run.results),
    contents: scratch.restore(side, contents) as Dict,
  };
}

/** So that both report every state, and neither waits or acts. */
const FOR_BOTH = { test: true, state_events: false, state_data: 'full', state_queue: false };
const FOR_SALT = {
  __role: 'caller',
  caller: true,
  auth_tries: 1,
  master_tries: 1,
  retry_dns: 0,
  minion_pillar_cache: false,
};

interface Setting {
  config: MinionConfig;
  scratch: Scratch;
  sls: string[];
}

/** `overrides` are those of the command line. */
export async function saltDryRun(
  salt: SaltProcess,
  { config, scratch, sls }: Setting,
  overrides: PlainRecord,
): Promise<DryRun & { version: string }> {
  const { file_client, use_master_when_local, pki_dir } = config.settings;
  if ((file_client !== 'local' || use_master_when_local) && !existsSync(join(pki_dir, 'minion.pem'))) {
    // Salt would make one, and hand it to the master.
    throw new BrineError(`Salt's minion has no key in ${pki_dir}. For a host without a master, give --local.`);
  }
  const options = dict({ ...overrides, ...FOR_BOTH, ...FOR_SALT, ...scratch.foldersFor('salt', config) });
  options.set('utils_dirs', [
    join(str(options.get('extension_modules') ?? ''), 'utils'),
    ...config.settings.utils_dirs,
  ]);
  const about = (await salt.ask('configure', config.opts.get('conf_file') ?? null, options)) as Dict;
  const pillar = (await salt.ask('start')) as Dict;
  const outcome = await compileAndRun((...call) => salt.ask('call', ...call), sls);
  const contents = (await salt.ask('rendered')) as Dict;
  const run = restored(scratch, 'salt', { id: str(about.get('id') ?? ''), pillar, contents, ...outcome });
  return { ...run, version: str(about.get('version') ?? '') };
}

/** Adds to `secrets` all that the run comes to know of. Without `upstream`, it reads this host's own roots. */
export async function brineDryRun(
  { config, scratch, sls }: Setting,
  upstream: Upstream | undefined,
  secrets: Secrets,
): Promise<DryRun> {
  const folders = scratch.foldersFor('brine', config);
  const data_dir = scratch.folder('brine', config.settings.data_dir);
  const confined = {
    ...config,
    settings: { ...config.settings, ...folders, data_dir, use_master_when_local: false },
    opts: new Dict([...config.opts, ...dict({ ...FOR_BOTH, ...folders, __data_dir: data_dir })]),
  };
  const contents = new Dict();
  let caller = await Caller.open(confined, () => {}, upstream);
  const call: Call = async (fun, args, kwargs) => {
    let job: Context | undefined;
    const { value } = await caller.run([{ fun, args, kwargs }], nextJid(), {}, (context) => {
      job = context;
      observer.get(context).fileContent = (path, content) => void contents.set(path, content);
    });
    secrets.add(job?.secrets.list() ?? []);
    return value;
  };
  if (config.settings.autoload_dynamic_modules) {
    await call('saltutil.sync_all', [], dict({ refresh: false }));
    caller.close();
    // With the grains of `_grains`.
    caller = await Caller.open(confined, () => {}, upstream);
  }
  const items = await call('pillar.items', [], new Dict());
  const outcome = await compileAndRun(call, sls).finally(() => caller.close());
  const pillar = isDict(items) ? items : new Dict();
  return restored(scratch, 'brine', { id: config.settings.id, pillar, contents, ...outcome });
}
