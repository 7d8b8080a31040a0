// What completion asks of this site. Whatever it cannot find out is offered as nothing.
import { type MasterClient, tryMaster } from '@brine/command/master';
import { loadMasterConfig, resolveConfigDir } from '@brine/config';
import { runProcess } from '@brine/runtime';
import { type Dict, dict, isDict, type PlainRecord, str, toValue, traverse, type Value } from '@brine/value';

/** Someone is waiting at a prompt. */
const TIME_LIMIT_SECONDS = 10;
/** Of a large fleet, so many give the names and the usual values. */
const MAX_MINIONS = 200;

export interface Site {
  files(saltenv: string | undefined): Promise<string[]>;
  /** Those of each minion. */
  grains(): Promise<Dict[]>;
}

type MasterSite = Site & Record<'ids' | 'keys' | 'runners', () => Promise<string[]>>;

const textsIn = (value: Value): string[] => (Array.isArray(value) ? value.map(str) : []);

export function masterSite(configDir: string | undefined): MasterSite {
  async function ask<T>(question: (master: MasterClient['master']) => Promise<T>): Promise<T | undefined> {
    const client = await tryMaster(await loadMasterConfig({ configDir: resolveConfigDir(configDir) }));
    return client && question(client.master);
  }
  const runner = async (fun: string, kwargs: PlainRecord = {}): Promise<Value> =>
    (await ask((master) => master.ask('runner.run', { call: { fun, args: [], kwargs: dict(kwargs) } })))?.value ?? null;
  const ids = async (): Promise<string[]> =>
    (await ask((master) => master.ask('target.resolve', { target: '*', targetType: 'glob' }))) ?? [];
  return {
    ids,
    keys: async () => (await ask((master) => master.ask('keys.list', {})))?.map(({ id }) => id) ?? [],
    async runners() {
      const docs = await runner('doc.runner');
      return isDict(docs) ? Array.from(docs.keys(), str) : [];
    },
    files: async (saltenv) => textsIn(await runner('fileserver.file_list', { saltenv })),
    async grains() {
      const all = await ids();
      const tgt = all.filter((_, at) => at % Math.ceil(all.length / MAX_MINIONS) === 0);
      const grains = await runner('cache.grains', { tgt, tgt_type: 'list' });
      return isDict(grains) ? [...grains.values()].filter(isDict) : [];
    },
  };
}

/** `flags` are those of `salt-call`. */
export function minionSite(flags: string[]): Site {
  async function call(...words: string[]): Promise<Value> {
    const argv = ['salt-call', ...flags, '--out=json', ...words];
    const { code, stdout } = await runProcess(argv, { timeoutSeconds: TIME_LIMIT_SECONDS });
    return code === 0 ? toValue(JSON.parse(stdout.toString()).local) : null;
  }
  return {
    files: async (saltenv) => textsIn(await call('cp.list_master', ...(saltenv ? [`saltenv=${saltenv}`] : []))),
    grains: async () => [await call('--local', 'grains.items')].filter(isDict),
  };
}

/** A dot in a path cannot be written in an SLS name. */
export const slsNames = (paths: string[]): string[] =>
  paths
    .filter((path) => /^[^.]+\.sls$/.test(path) && path !== 'top.sls')
    .map((path) => path.replace(/(\/init)?\.sls$/, '').replaceAll('/', '.'));

/** One more step of `name:value`, or of `name:key:value`. */
export function grainTargets(fleet: Dict[], typed: string): string[] {
  const path = typed.split(':').slice(0, -1);
  const start = path.map((step) => `${step}:`).join('');
  return fleet.flatMap((grains) => {
    const value = path.length > 0 ? (traverse(grains, path) ?? []) : grains;
    if (isDict(value)) return Array.from(value.keys(), (key) => `${start}${str(key)}:`);
    return [value].flat().map((item) => start + str(item));
  });
}
