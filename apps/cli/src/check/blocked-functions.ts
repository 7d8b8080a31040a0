import { readFileSync } from 'node:fs';
import { createRegistry } from '@brine/execution/registry';
import { extensionFiles, virtualNames } from '@brine/extensions';
import type { FileSource } from '@brine/files';
import { functions, states } from '@brine/modules';
import { decodeSource } from '@brine/render';
import type { Context, ExecutionFunction, Module, Registry, StateFunction } from '@brine/sdk';
import { param } from '@brine/sdk';
import { BrineError, type Dict } from '@brine/value';
import type { LibraryNames } from './salt-library.ts';

/** Errors reach a check as text, so this phrase is how it tells what it held back from what is wrong. */
export const HELD_BACK = 'was not run by the check';

const BECAUSE = {
  acts: 'it could act, or depends on the machine. --execute runs it here',
  own: "it is the tree's own code. --execute runs it here",
  library: "it is from Salt's library. --execute runs it here",
  master: 'it asks the master',
  fetches: 'it fetches from a repository. --execute does that',
};

export const heldBack = (what: string, reason: keyof typeof BECAUSE): string =>
  `${what} ${HELD_BACK}: ${BECAUSE[reason]}.`;

export function holdBack(what: string, reason: keyof typeof BECAUSE): never {
  throw new BrineError(heldBack(what, reason));
}

export function screenOutside(what: string, path: string | undefined): void {
  if (what === 'py') holdBack(`${path}: The Python of this file`, 'own');
  if (what.startsWith('the renderer ')) holdBack(`${path}: ${what}`, 'library');
  holdBack(what, 'acts');
}

function unlessHarmful(name: string, definition: ExecutionFunction): ExecutionFunction {
  const isHarmless = definition.pure || definition.harmless;
  return {
    ...definition,
    run(args, context) {
      // Any other path would be downloaded, or read from this machine.
      const reachesOut = name === 'slsutil.renderer' && args.path && !String(args.path).startsWith('salt://');
      return isHarmless && !reachesOut ? definition.run(args, context) : holdBack(name, 'acts');
    },
  };
}

/** Where a site keeps its own code: in the tree, and in the folders that options such as `module_dirs` name. */
export interface OwnCode {
  files: FileSource;
  opts: Dict[];
}

/** The text of a site's own modules of one kind, by each name that they may take. None of it is loaded. */
export async function ownModules({ files, opts }: OwnCode, kind: string): Promise<Map<string, string>> {
  const modules = new Map<string, string>();
  const add = (names: string[], text: string): void => {
    for (const name of new Set(names)) modules.set(name, `${modules.get(name) ?? ''}\n${text}`);
  };
  for (const { path, names } of opts.flatMap((one) => extensionFiles(one, kind)))
    add(names, readFileSync(path, 'utf8'));
  for (const saltenv of await files.environments()) {
    for (const path of (await files.list(saltenv, `_${kind}`)).files) {
      const [, stem] = /^[^/]+\/([^/.]+)(?:\/.+)?\.(?:py|js|ts)$/.exec(path) ?? [];
      const content = stem && (await files.read(saltenv, path));
      if (!content) continue;
      const text = decodeSource(content, path);
      add([stem, ...virtualNames(text)], text);
    }
  }
  return modules;
}

/** Stands in for one of Brine's functions only where it is defined. For a new one a mention will do, as by an import. */
function offeredBy(text: string, builtIn: object): string[] {
  const defined = text.matchAll(/(?:def|const|function) +(\w+)|\b(\w+): *define/g);
  const mentioned = (text.match(/\b[a-z]\w*/gi) ?? []).filter((word) => !Object.hasOwn(builtIn, word));
  return [...Array.from(defined, ([, name, key]) => name ?? key ?? ''), ...mentioned];
}

/** What this machine lacks, a minion may have: so every module counts as available. */
function registryOver<Member>(
  builtIn: Registry<Member>,
  own: Map<string, string>,
  library: Map<string, string[]>,
  adapt: { builtIn(name: string, member: Member): Member; own(name: string): Member; library(name: string): Member },
): Registry<Member> {
  async function load(module: string): Promise<Module<Member>> {
    const usual = (await builtIn.module(module))?.functions ?? {};
    const members = [
      ...(library.get(module) ?? []).map((name) => [name, adapt.library(`${module}.${name}`)]),
      ...Object.entries(usual).map(([name, member]) => [name, adapt.builtIn(`${module}.${name}`, member)]),
      ...offeredBy(own.get(module) ?? '', usual).map((name) => [name, adapt.own(`${module}.${name}`)]),
    ];
    return { doc: '', functions: Object.fromEntries(members) };
  }
  const names = [...builtIn.moduleNames(), ...own.keys(), ...library.keys()];
  return createRegistry(Object.fromEntries(names.map((name) => [name, () => load(name)])));
}

/** Stands for a state of the tree's own, whose arguments only its code knows. */
export const OWN_STATE: StateFunction = { doc: '', params: {}, plan: () => holdBack('A state', 'own') };
export const LIBRARY_STATE: StateFunction = { doc: '', params: {}, plan: () => holdBack('A state', 'library') };

/** The real declarations, with all that could act held back unless `execute` is set. */
export async function checkRegistries(
  code: OwnCode,
  execute: boolean,
  library: LibraryNames,
): Promise<Pick<Context, 'functions' | 'states'>> {
  // Code that is run speaks for itself.
  const ownIn = async (kind: string): Promise<Map<string, string>> => (execute ? new Map() : ownModules(code, kind));
  const params = { args: param.rest(''), kwargs: param.keywords('') };
  return {
    functions: registryOver(functions, await ownIn('modules'), library.modules, {
      builtIn: (name, definition) => (execute ? definition : unlessHarmful(name, definition)),
      own: (name) => ({ doc: '', params, run: () => holdBack(name, 'own') }),
      library: (name) => ({ doc: '', params, run: () => holdBack(name, 'library') }),
    }),
    states: registryOver(states, await ownIn('states'), library.states, {
      builtIn: (_, state) => state,
      own: () => OWN_STATE,
      library: () => LIBRARY_STATE,
    }),
  };
}
