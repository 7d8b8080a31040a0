// Brine's minion cannot speak to Salt's master, so Salt's caller fetches for it.
import { readFile } from 'node:fs/promises';
import { devNull } from 'node:os';
import type { Upstream } from '@brine/agent/caller';
import { loadMasterConfig, optionsForMinions } from '@brine/config';
import { type FileSource, insidePath } from '@brine/files';
import type { AskMaster, MasterCalls } from '@brine/sdk';
import { BrineError, compareText, Dict, isDict, type Plain, str, type Value } from '@brine/value';
import { pillarFromSalt } from '../check/minions.ts';
import type { SaltProcess } from './salt-process.ts';

const textsIn = (list: Value | undefined): string[] => (Array.isArray(list) ? list.map(str).sort(compareText) : []);

function filesThrough(salt: SaltProcess): FileSource {
  const answers = new Map<string, Promise<Value>>();
  function ask(method: string, environment: string, given: string): Promise<Value> {
    const path = insidePath(given);
    if (path === undefined) return Promise.resolve(null);
    const key = JSON.stringify([method, environment, path]);
    const answer = answers.get(key) ?? salt.ask(method, environment, path);
    answers.set(key, answer);
    return answer;
  }
  const files: FileSource = {
    environments: async () => textsIn(await salt.ask('environments')),
    async list(environment, folder = '') {
      const [names, folders, links] = ((await ask('listing', environment, folder)) ?? []) as Value[];
      // Salt takes the folder for the start of a name.
      const start = insidePath(folder) ? `${insidePath(folder)}/` : '';
      const isBelow = (path: string): boolean => path.startsWith(start) && path !== '.';
      const targets = Array.from(isDict(links) ? links : [], ([path, to]): [string, string] => [str(path), str(to)]);
      return {
        files: textsIn(names).filter(isBelow),
        folders: textsIn(folders).filter(isBelow),
        links: targets.filter(([path]) => isBelow(path)),
      };
    },
    async stat(environment, path) {
      const found = (await ask('stat', environment, path)) as [string, number, number] | null;
      return found ? { hash: found[0], size: found[1], mode: found[2] } : undefined;
    },
    localPath: async (environment, path) => ((await ask('fetch', environment, path)) as string | null) ?? undefined,
    async read(environment, path) {
      const local = await files.localPath(environment, path);
      return local === undefined ? undefined : readFile(local);
    },
  };
  return files;
}

type Requests = {
  [Name in keyof MasterCalls]?: (request: Parameters<MasterCalls[Name]>[0]) => Promise<ReturnType<MasterCalls[Name]>>;
};

function requestsThrough(salt: SaltProcess): Requests {
  const call = (fun: string, args: Plain[], kwargs: Plain): Promise<Value> => salt.ask('call', fun, args, kwargs);
  const words = ({ args, kwargs }: { args: Value[]; kwargs: Dict }): Value[] =>
    kwargs.size > 0 ? [...args, kwargs.copy().set('__kwarg__', true)] : args;
  return {
    'tops.get': async () => (await salt.ask('tops')) as Dict,
    async 'mine.get'({ target, targetType, names }) {
      const found = new Dict();
      for (const name of names) found.set(name, await call('mine.get', [target, name], { tgt_type: targetType }));
      return found;
    },
    'peer.publish': async ({ target, targetType, call: asked, seconds }) => ({
      value: await call('publish.full_data', [target, asked.fun, words(asked)], {
        tgt_type: targetType,
        timeout: seconds,
      }),
    }),
    'peer.runner': async ({ call: asked }) => ({ value: await call('publish.runner', [asked.fun, words(asked)], {}) }),
    // The master is told nothing.
    'functions.declare': async () => true,
    'mine.change': async () => true,
  };
}

/** `pillar` is what Salt's master has made for this minion. */
export async function saltUpstream(salt: SaltProcess, pillar: Dict): Promise<Upstream> {
  const master = await loadMasterConfig({ configDir: devNull, overrides: (await salt.ask('master_options')) as Dict });
  const options = optionsForMinions(master).set('__master_tops', true);
  const files = filesThrough(salt);
  const requests = requestsThrough(salt);
  const upstream: Upstream = {
    link: undefined,
    files: () => files,
    async pillar({ override }) {
      const data = override ? await salt.ask('call', 'pillar.items', [], { pillar: override }) : pillar;
      return pillarFromSalt(data as Dict);
    },
    ask: (async (name: keyof MasterCalls, request: never) => {
      const answer = requests[name];
      if (!answer) throw new BrineError(`brine compare cannot ask Salt's master for ${name}`);
      return answer(request);
    }) as AskMaster,
    options: () => options,
    forJob: () => upstream,
  };
  return upstream;
}
