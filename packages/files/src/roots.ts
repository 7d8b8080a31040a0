import { type Dirent, readdirSync, readFileSync, readlinkSync, realpathSync, type Stats, statSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { errorCode } from '@brine/runtime';
import { compareText, LruCache, messageOf } from '@brine/value';
import { currentDigest, fileStamp, isSettled } from './digests.ts';
import {
  checkReadable,
  type FileInfo,
  FileSourceError,
  type FolderEntries,
  insidePath,
  type Listing,
  type Tree,
} from './source.ts';

const MAX_REMEMBERED_HASHES = 100_000;
const MAX_REMEMBERED_LISTINGS = 32;
/** With fewer files, a folder is simply walked again. */
const MIN_REMEMBERED_LISTING = 200;
const VISITS_BETWEEN_PAUSES = 500;
const ABSENT = new Set(['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG']);

export interface RootsOptions {
  /** Hides a file or folder, given its path in the tree. */
  ignore?: ((path: string) => boolean) | undefined;
  /** Which links are followed. Default: those that stay inside the roots. */
  links?: 'none' | 'inside' | 'all' | undefined;
  /** Whether listings name links. Either way, as in Salt, a link can be read and what is below one is listed. */
  listsLinks?: boolean | undefined;
}

interface Found {
  path: string;
  stats: Stats;
  /** A link has led out of the roots. It is not served, and not passed off as missing either. */
  outside: boolean;
}

/** A folder or link that a listing depends on. */
interface Visit {
  root: string;
  path: string;
  stamp: string | undefined;
}

interface Walk {
  listing: Listing;
  visits: Visit[];
  settled: boolean;
}

const stampOf = ({ path, stats }: Found): string => `${path} ${fileStamp(stats)}`;

/** `file_roots` or `pillar_roots`: folders on this machine, where the first root that has a path wins. */
export class Roots implements Tree {
  readonly #roots: ReadonlyMap<string, readonly string[]>;
  readonly #options: RootsOptions;
  readonly #hashes = new LruCache<string, { stamp: string; hash: string }>(MAX_REMEMBERED_HASHES);
  readonly #listings = new LruCache<string, Walk>(MAX_REMEMBERED_LISTINGS);

  constructor(roots: ReadonlyMap<string, readonly string[]>, options: RootsOptions = {}) {
    this.#roots = roots;
    this.#options = options;
  }

  async environments(): Promise<string[]> {
    return [...this.#roots.keys()].filter((name) => name !== '__env__');
  }

  /** While nothing has changed, the same object is given again: it is only to be read. */
  async list(environment: string, folder = ''): Promise<Listing> {
    const key = `${environment}\0${folder}`;
    const known = this.#listings.get(key);
    if (known && (await this.#areUnchanged(known.visits))) return known.listing;
    this.#listings.delete(key);
    const walk = await this.#walk(environment, folder);
    if (walk.settled && walk.listing.files.length >= MIN_REMEMBERED_LISTING) {
      this.#listings.set(key, walk);
    }
    return walk.listing;
  }

  /** The names directly in a folder, across the roots. */
  entriesOf(environment: string, folder: string): FolderEntries {
    const entries = { files: new Set<string>(), folders: new Set<string>() };
    const inside = insidePath(folder);
    if (inside === undefined || this.#isIgnored(inside || '.')) return entries;
    for (const root of this.#rootsOf(environment)) {
      const found = this.#reach(root, inside);
      for (const [child, entry] of found?.stats.isDirectory() ? this.#children(found, inside) : []) {
        const kind = entry.isSymbolicLink() ? this.#inspect(root, child)?.stats : entry;
        if (kind?.isFile()) entries.files.add(entry.name);
        else if (kind?.isDirectory()) entries.folders.add(entry.name);
      }
    }
    return entries;
  }

  /** Unlike `stat`, does not read the file. */
  sizeOf(environment: string, path: string): number | undefined {
    return this.#find(environment, path)?.stats.size;
  }

  async stat(environment: string, path: string): Promise<FileInfo | undefined> {
    const found = this.#find(environment, path);
    return found && { hash: await this.#hash(found, path), size: found.stats.size, mode: found.stats.mode & 0o7777 };
  }

  async read(environment: string, path: string): Promise<Uint8Array | undefined> {
    const found = this.#find(environment, path);
    if (found) checkReadable(path, found.stats.size);
    return found && attempt(path, () => readFileSync(found.path));
  }

  async localPath(environment: string, path: string): Promise<string | undefined> {
    return this.#find(environment, path)?.path;
  }

  async #walk(environment: string, folder: string): Promise<Walk> {
    const files = new Set<string>();
    const folders = new Set<string>();
    const links = new Map<string, string>();
    const visits: Visit[] = [];
    let settled = true;
    const visit = (root: string, path: string): Found | undefined => {
      const found = this.#inspect(root, path);
      visits.push({ root, path, stamp: found && stampOf(found) });
      if (found && !isSettled(found.stats)) settled = false;
      return found;
    };
    const walk = async (root: string, path: string, above: readonly string[]): Promise<void> => {
      const found = visit(root, path);
      if (found?.outside && path === start) throw this.#leadsOut(root, path);
      if (!found?.stats.isDirectory() || found.outside || above.includes(found.path)) return;
      if (path !== start) folders.add(path);
      // A large tree must not hold up the thread.
      await setImmediate();
      for (const [child, entry] of this.#children(found, path)) {
        const link = entry.isSymbolicLink();
        if (link && !links.has(child)) links.set(child, readlinkSync(join(found.path, entry.name)));
        const kind = link ? visit(root, child)?.stats : entry;
        if (kind?.isFile()) files.add(child);
        else if (kind?.isDirectory()) await walk(root, child, [...above, found.path]);
      }
    };
    const start = insidePath(folder);
    if (start !== undefined && !this.#isIgnored(start || '.'))
      for (const root of this.#rootsOf(environment)) await walk(root, start, []);
    if (this.#options.listsLinks === false) {
      for (const link of links.keys()) {
        files.delete(link);
        folders.delete(link);
      }
      links.clear();
    }
    const listing = {
      files: [...files].sort(compareText),
      folders: [...folders].sort(compareText),
      links: [...links].sort(([a], [b]) => compareText(a, b)),
    };
    return { listing, visits, settled };
  }

  #children(found: Found, path: string): [path: string, entry: Dirent][] {
    const entries = attempt(path, () => readdirSync(found.path, { withFileTypes: true })) ?? [];
    return entries
      .map((entry): [string, Dirent] => [path === '' ? entry.name : `${path}/${entry.name}`, entry])
      .filter(([child]) => !this.#options.ignore?.(child));
  }

  /** Adding, removing or renaming an entry changes its folder's times. */
  async #areUnchanged(visits: readonly Visit[]): Promise<boolean> {
    for (const [index, { root, path, stamp }] of visits.entries()) {
      if (index % VISITS_BETWEEN_PAUSES === 0) await setImmediate();
      const found = this.#inspect(root, path);
      if ((found && stampOf(found)) !== stamp) return false;
    }
    return true;
  }

  #rootsOf(environment: string): readonly string[] {
    const named = this.#roots.get(environment);
    if (named) return named;
    // The name comes from a minion, and becomes part of a path.
    if (!/^\w[\w.@+-]*$/.test(environment)) return [];
    return (this.#roots.get('__env__') ?? []).map((root) => root.replaceAll('__env__', environment));
  }

  #find(environment: string, path: string): Found | undefined {
    const inside = insidePath(path);
    if (inside === undefined || this.#isIgnored(inside)) return undefined;
    for (const root of this.#rootsOf(environment)) {
      const found = this.#reach(root, inside);
      if (found?.stats.isFile()) return found;
    }
    return undefined;
  }

  #isIgnored(path: string): boolean {
    const { ignore } = this.#options;
    return ignore !== undefined && path !== '.' && (ignore(path) || this.#isIgnored(posix.dirname(path)));
  }

  #inspect(root: string, path: string): Found | undefined {
    return attempt(path, () => {
      const written = join(root, path);
      const stats = statSync(written, { throwIfNoEntry: false });
      if (!stats) return undefined;
      const real = realpathSync.native(written);
      const { links = 'inside' } = this.#options;
      if (real !== written && links === 'none' && real !== join(realpathSync.native(root), path)) return undefined;
      return { path: real, stats, outside: real !== written && links === 'inside' && !this.#holds(root, real) };
    });
  }

  #reach(root: string, path: string): Found | undefined {
    const found = this.#inspect(root, path);
    if (found?.outside) throw this.#leadsOut(root, path);
    return found;
  }

  #leadsOut(root: string, path: string): FileSourceError {
    const above = posix.dirname(path);
    if (above !== '.' && this.#inspect(root, above)?.outside) return this.#leadsOut(root, above);
    return new FileSourceError(
      `salt://${path} is a symbolic link that leads out of file_roots. To follow such links, set ` +
        'fileserver_links_outside_roots: True on the master.',
    );
  }

  /** A link may lead into any root of any environment: all of them are served anyway. */
  #holds(ownRoot: string, real: string): boolean {
    return [ownRoot, ...[...this.#roots.values()].flat()].some((root) => {
      const realRoot = attempt(root, () => realpathSync.native(root));
      return realRoot !== undefined && join(real, sep).startsWith(join(realRoot, sep));
    });
  }

  async #hash(found: Found, name: string): Promise<string> {
    const { path, stats } = found;
    const stamp = fileStamp(stats);
    const known = this.#hashes.get(path);
    if (known?.stamp === stamp) return known.hash;
    const settled = isSettled(stats);
    let hash: string;
    try {
      hash = await currentDigest(path);
    } catch (cause) {
      throw unreadable(name, cause);
    }
    if (settled) this.#hashes.set(path, { stamp, hash });
    return hash;
  }
}

function unreadable(path: string, cause: unknown): FileSourceError {
  return new FileSourceError(`Cannot read '${path}': ${messageOf(cause)}`, { cause });
}

function attempt<T>(path: string, operation: () => T): T | undefined {
  try {
    return operation();
  } catch (cause) {
    if (ABSENT.has(errorCode(cause) ?? '')) return undefined;
    throw unreadable(path, cause);
  }
}
