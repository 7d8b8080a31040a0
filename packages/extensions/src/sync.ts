import { existsSync, statSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Listing, unfollowedLinks } from '@brine/files';
import { hashFile, unlessMissing, writeDurably } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { Dict, isDict, messageOf, str, type Value } from '@brine/value';
import { spareFolder, syncedFolder } from './folders.ts';

type SyncHost = Pick<Context, 'opts' | 'files' | 'log'> & { extensions?: Pick<Context['extensions'], 'rescan'> };

export interface SyncRequest {
  /** A later one's file replaces an earlier one's. */
  environments: readonly string[];
  /** Also remove the files that those environments do not have. */
  clean: boolean;
  /** Module names: a mapping of lists by kind, a list, or text with commas. Default: the options of that name. */
  whitelist?: Value | undefined;
  blacklist?: Value | undefined;
}

export interface Synced {
  /** As Salt names them: `modules.site`. */
  copied: string[];
  changed: boolean;
}

const CODE = /\.(py|[cm]?[jt]s)$/;
const dotted = (path: string): string => path.replace(CODE, '').replaceAll('/', '.');

function namesFor(kind: string, list: Value | undefined): string[] | undefined {
  const names = isDict(list) ? list.get(kind) : list;
  if (names === undefined || names === null) return undefined;
  return Array.isArray(names) ? names.map(str) : str(names).split(',');
}

/** The environment of each file of code in the tree's `_KIND`, by its path in there. */
async function offered(
  { files }: SyncHost,
  kind: string,
  environments: readonly string[],
): Promise<Map<string, string>> {
  const list = async (saltenv: string): Promise<Listing> => {
    const listing = await files.list(saltenv, `_${kind}`);
    // This fails for a link out of the roots, whose modules would otherwise be removed as gone.
    for (const link of unfollowedLinks(listing)) await files.stat(saltenv, link);
    return listing;
  };
  const listings = await Promise.all(environments.map(list));
  return new Map(
    environments.flatMap((saltenv, at) =>
      (listings[at]?.files ?? [])
        .filter((path) => CODE.test(path) && !path.split('/').includes('..'))
        .map((path): [string, string] => [path.slice(kind.length + 2), saltenv]),
    ),
  );
}

async function copyIfChanged({ files }: SyncHost, saltenv: string, source: string, target: string): Promise<boolean> {
  const info = await files.stat(saltenv, source);
  if (!info || info.hash === (await unlessMissing(hashFile(target)))) return false;
  const content = await files.read(saltenv, source);
  if (!content) return false;
  await mkdir(dirname(target), { recursive: true, mode: 0o700 });
  await writeDurably(target, content);
  return true;
}

async function removeOthers(folder: string, kept: { has(path: string): boolean }): Promise<boolean> {
  const held = existsSync(folder) ? await readdir(folder, { recursive: true }) : [];
  const others = held.filter((path) => CODE.test(path) && !kept.has(path)).map((path) => join(folder, path));
  for (const path of others) if ((await unlessMissing(stat(path)))?.isFile()) await rm(path, { force: true });
  return others.length > 0;
}

/** Makes `spare` hold the code that `folder` holds. */
async function keepSpare(folder: string, spare: string): Promise<void> {
  const held = existsSync(folder) ? await readdir(folder, { recursive: true }) : [];
  const paths = new Set(held.filter((path) => CODE.test(path) && statSync(join(folder, path)).isFile()));
  for (const path of paths) {
    await mkdir(dirname(join(spare, path)), { recursive: true, mode: 0o700 });
    await writeDurably(join(spare, path), await readFile(join(folder, path)));
  }
  await removeOthers(spare, paths);
}

/** Copies the tree's `_KIND` to this machine, where jobs find it. */
export async function syncKind(context: SyncHost, kind: string, request: SyncRequest): Promise<Synced> {
  const { opts } = context;
  const folder = syncedFolder(opts, kind);
  if (!folder) return { copied: [], changed: false };
  const allowed = namesFor(kind, request.whitelist ?? opts.get('extmod_whitelist'));
  const denied = namesFor(kind, request.blacklist ?? opts.get('extmod_blacklist'));
  const wanted = await offered(context, kind, request.environments);
  const copied: string[] = [];
  for (const [path, saltenv] of wanted) {
    const name = dotted(path);
    if (allowed?.includes(name) === false || denied?.includes(name)) wanted.delete(path);
    else if (await copyIfChanged(context, saltenv, `_${kind}/${path}`, join(folder, path)))
      copied.push(`${kind}.${name}`);
  }
  const removed = request.clean && opts.get('clean_dynamic_modules') !== false && (await removeOthers(folder, wanted));
  const changed = removed || copied.length > 0;
  const spare = spareFolder(opts, kind);
  const isSpareStale = spare !== undefined && (changed || (existsSync(spare) ? !existsSync(folder) : wanted.size > 0));
  if (isSpareStale) {
    await keepSpare(folder, spare).catch((error) =>
      context.log.warning(`The synced ${kind} will be lost if cachedir is deleted: ${messageOf(error)}`),
    );
  }
  if (changed || isSpareStale) context.extensions?.rescan();
  return { copied: copied.sort(), changed };
}

export const folderOf = (kind: string): string => (kind === 'proxymodules' ? 'proxy' : kind);

/** What was copied, by kind. Code of a kind that is not loaded fails a sync of that kind alone, and is logged in others. */
export async function syncKinds(
  context: SyncHost,
  kinds: readonly string[],
  loaded: readonly string[],
  request: SyncRequest,
): Promise<{ copied: Dict; changed: string[] }> {
  const one = async (kind: string): ReturnType<typeof syncKind> => {
    if (loaded.includes(kind)) return syncKind(context, folderOf(kind), request);
    const paths = [...(await offered(context, kind, request.environments)).keys()];
    const problem = `Brine does not load _${kind}, where the tree has: ${paths.join(', ')}`;
    if (paths.length > 0 && kinds.length === 1) throw new ExecutionError(problem);
    if (paths.length > 0) context.log.warning(problem);
    return { copied: [], changed: false };
  };
  const results = await Promise.all(kinds.map(one));
  return {
    copied: new Dict(kinds.map((kind, at) => [kind, results[at]?.copied ?? []])),
    changed: kinds.filter((_, at) => results[at]?.changed),
  };
}
