import { dirname, join, relative, resolve } from 'node:path';
import { type Args, bindArguments, type Context, param } from '@brine/sdk';
import { type Dict, str } from '@brine/value';
import { expandHome, isWithin, walk } from '../../shared/fs/paths.ts';
import { matchesAny } from '../../shared/fs/patterns.ts';
import { SourceMissingError } from '../../shared/sources/download.ts';
import { patternsParam, sourceParam } from '../../shared/sources/params.ts';
import { ancestorsOf, listSourceTree, mergeTrees, type SourceTree } from '../../shared/sources/source-tree.ts';
import { type Candidate, firstSource } from '../../shared/sources/sources.ts';
import { requiredFileStates, requiresByName } from './run.ts';

export const excludeParam = patternsParam(
  'Paths to leave out, and to spare from `clean`: globs, or regular expressions after `E@`.',
);

/** The arguments of `file.recurse` that decide which paths it manages. */
export const selectionParams = {
  source: sourceParam,
  include_empty: param.flag('Also create directories that hold no files.').default(false),
  include_pat: patternsParam('Copy only these paths: globs, or regular expressions after `E@`.'),
  exclude_pat: excludeParam,
  maxdepth: param.int('How many levels of subdirectories to copy.').optional(),
  merge: param.flag('Copy from every source that exists. Of two that have a path, the earlier wins.').default(false),
  keep_symlinks: param.flag('Copy a link as a link, instead of what it leads to.').default(false),
};

export async function selectTree(context: Context, args: Args<typeof selectionParams>): Promise<SourceTree> {
  const list = ({ url }: Candidate): Promise<SourceTree> => listSourceTree(context, url, args);
  let tree = await firstSource(args.source, list);
  for (const source of args.merge ? args.source : []) {
    try {
      tree = mergeTrees(tree, await list(source));
    } catch (error) {
      if (!(error instanceof SourceMissingError)) throw error;
    }
  }
  return args.include_empty ? tree : { ...tree, folders: [] };
}

export function pathsOf(tree: SourceTree, destination: string): string[] {
  return [...tree.files, ...tree.folders, ...tree.links.map(([path]) => path)].map((path) => join(destination, path));
}

async function copiedBy(context: Context, state: Dict, destination: string): Promise<string[] | undefined> {
  const { args } = bindArguments('file.recurse', selectionParams, [], state);
  const saltenv = str(state.get('saltenv') ?? state.get('__env__') ?? context.saltenv);
  try {
    return pathsOf(await selectTree(context.derive({ saltenv }), args), destination);
  } catch (error) {
    if (error instanceof SourceMissingError) return undefined;
    throw error;
  }
}

/** What `clean` removes from a folder: all but `managed`, `spared`, and what the states that it requires manage. */
export async function unmanagedBelow(
  context: Context,
  given: string,
  managed: readonly string[],
  spared: string[] | undefined,
): Promise<string[]> {
  const folder = resolve(given);
  const kept = new Set<string>();
  const keep = (path: string): void => {
    for (const held of [path, ...ancestorsOf(path)]) kept.add(held);
  };
  const wholeTrees = new Set<string>();
  for (const path of managed) keep(path);
  for (const state of requiredFileStates(context)) {
    const path = resolve('/', await expandHome(context, str(state.get('name') ?? '')));
    if (!isWithin(folder, path)) continue;
    const copied = state.get('fun') === 'recurse' ? await copiedBy(context, state, path) : undefined;
    for (const own of [path, ...(copied ?? [])]) keep(own);
    if (!copied && (path !== folder || requiresByName(context, state))) wholeTrees.add(path);
  }
  const present = Array.from(walk(folder), ({ path }) => path);
  for (const path of present) {
    if (wholeTrees.has(dirname(path))) wholeTrees.add(path);
    if (wholeTrees.has(path) || matchesAny(relative(folder, path), spared)) keep(path);
  }
  return present.filter((path) => !kept.has(path));
}

/** The paths that no other in the list contains. */
export function topmost(paths: readonly string[]): string[] {
  const all = new Set(paths);
  return paths.filter((path) => !all.has(dirname(path)));
}
