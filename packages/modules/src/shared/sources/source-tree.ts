import { dirname } from 'node:path';
import { parseSaltUrl, saltUrl, unfollowedLinks } from '@brine/files';
import { ArgumentError, type Context } from '@brine/sdk';
import { matchesAny, type PathFilter, passes } from '../fs/patterns.ts';
import { redactUrl } from '../http/url.ts';
import { SourceMissingError } from './download.ts';

export interface TreeOptions extends PathFilter {
  saltenv?: string | undefined;
  maxdepth?: number | undefined;
  keep_symlinks?: boolean | undefined;
  /** Patterns match paths from the environment's root, instead of from the folder. */
  filterWholePaths?: boolean;
}

/** The part of a salt:// folder that is wanted. Paths are relative to that folder. */
export interface SourceTree {
  /** The folder itself, relative to the environment. */
  folder: string;
  files: string[];
  folders: string[];
  links: [path: string, target: string][];
  urlOf(path: string): string;
}

/** The folders above a path, nearest first, without the `.` or `/` at the top. */
export function* ancestorsOf(path: string): Generator<string> {
  for (let above = dirname(path); above !== dirname(above); above = dirname(above)) yield above;
}

export async function listSourceTree(context: Context, url: string, options: TreeOptions): Promise<SourceTree> {
  const parsed = parseSaltUrl(url);
  if (!parsed) throw new ArgumentError(`Invalid source '${redactUrl(url)}' (must be a salt:// URI)`);
  const environment = parsed.environment ?? options.saltenv ?? context.saltenv;
  const folder = parsed.path
    .split('/')
    .filter((step) => step && step !== '.')
    .join('/');
  const listing = await context.files.list(environment, folder);
  const prefix = folder && `${folder}/`;
  // What lies behind a link may be wanted even where its own name is not.
  for (const link of options.keep_symlinks ? [] : unfollowedLinks(listing)) {
    const path = link.slice(prefix.length);
    const isTooDeep = path.split('/').length > (options.maxdepth ?? Infinity);
    if (!isTooDeep && !matchesAny(options.filterWholePaths ? link : path, options.exclude_pat))
      await context.files.stat(environment, link);
  }
  if (![...listing.files, ...listing.folders].some((path) => path.startsWith(prefix))) {
    const { folders } = await context.files.list(environment, folder.replace(/\/?[^/]*$/, ''));
    if (!folders.includes(folder)) {
      throw new SourceMissingError(
        `The directory '${folder}' does not exist on the salt fileserver in saltenv '${environment}'`,
      );
    }
  }
  const wanted = (paths: string[]): string[] =>
    paths
      .filter((path) => path.startsWith(prefix))
      .map((path) => path.slice(prefix.length))
      .filter((path) => !path.split('/').includes('..') && path.split('/').length - 1 <= (options.maxdepth ?? Infinity))
      .filter((path) => passes(options.filterWholePaths ? prefix + path : path, options));
  const targets = new Map(options.keep_symlinks ? listing.links : []);
  const linked = new Set(wanted([...targets.keys()]));
  const behindLink = (path: string): boolean => [...ancestorsOf(path)].some((above) => linked.has(above));
  const real = (path: string): boolean => !linked.has(path) && !behindLink(path);
  return {
    folder,
    files: wanted(listing.files).filter(real),
    folders: wanted(listing.folders).filter(real),
    links: [...linked].filter((path) => !behindLink(path)).map((path) => [path, targets.get(prefix + path) ?? '']),
    urlOf: (path) => saltUrl(prefix + path, environment),
  };
}

/** Adds to `first` what `second` has at other paths. A file or link hides a folder of that name, and the other way. */
export function mergeTrees(first: SourceTree, second: SourceTree): SourceTree {
  const leaves = new Set([...first.files, ...first.links.map(([path]) => path)]);
  const taken = new Set([...leaves, ...first.folders, ...[...leaves].flatMap((path) => [...ancestorsOf(path)])]);
  const isFree = (path: string): boolean => !taken.has(path) && ![...ancestorsOf(path)].some((up) => leaves.has(up));
  return {
    folder: first.folder,
    files: [...first.files, ...second.files.filter(isFree)],
    folders: [...first.folders, ...second.folders.filter(isFree)],
    links: [...first.links, ...second.links.filter(([path]) => isFree(path))],
    urlOf: (path) => (leaves.has(path) ? first : second).urlOf(path),
  };
}
