import { type FSWatcher, type Stats, watch } from 'node:fs';
import { lstat, readdir, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { errorCode, unlessMissing, unlessMissingSync } from '@brine/runtime';
import { messageOf } from '@brine/value';

/** The kernel's default for its own queue. */
const MAX_PENDING_NAMES = 16_384;

/** Node passes on that a name was touched but not how, so the kind comes from comparing the file with what it was. */
export interface Change {
  kind: 'came' | 'went' | 'written' | 'replaced' | 'attributes' | 'overflow' | 'unwatched';
  /** The watched folder that it is in, or the watched path itself. */
  at: string;
  path: string;
  seen?: Seen | undefined;
  /** Why a folder is `unwatched`. */
  error?: string;
}

interface Seen {
  /** Stays the same when the file is renamed. Inode numbers alone are soon used again. */
  identity: string;
  isFolder: boolean;
  size: number;
  mtimeMs: number;
  ctimeMs: number;
  attributes: string;
}

interface Folder {
  watcher: FSWatcher;
  entries: Map<string, Seen>;
  touched: Set<string>;
}

export interface Reach {
  recurse: boolean;
  /** Also watch the folders that are made later. */
  autoAdd: boolean;
  skips(folder: string): boolean;
}

const seenOf = (stats: Stats | undefined): Seen | undefined =>
  stats && {
    identity: `${stats.dev} ${stats.ino} ${stats.birthtimeMs}`,
    isFolder: stats.isDirectory(),
    size: stats.size,
    mtimeMs: stats.mtimeMs,
    ctimeMs: stats.ctimeMs,
    attributes: `${stats.mode} ${stats.uid} ${stats.gid}`,
  };

function compare(was: Seen | undefined, is: Seen | undefined): Change['kind'][] {
  if (!was || !is) return is ? ['came'] : was ? ['went'] : [];
  if (was.identity !== is.identity) return was.isFolder || is.isFolder ? ['went', 'came'] : ['replaced'];
  const attributes = was.attributes !== is.attributes;
  // A write can leave the size and the time of modification as they were, but not the time of change.
  const written = was.size !== is.size || was.mtimeMs !== is.mtimeMs || (was.ctimeMs !== is.ctimeMs && !attributes);
  return [...(written && !is.isFolder ? (['written'] as const) : []), ...(attributes ? (['attributes'] as const) : [])];
}

/** One file or folder, followed by its name: it may be missing for a while, or be replaced. */
export class WatchedPath {
  readonly #root: string;
  readonly #reach: Reach;
  readonly #folders = new Map<string, Folder>();
  #self: Seen | undefined;
  #begun = false;
  #closed = false;
  #changes: Change[] = [];

  constructor(root: string, reach: Reach) {
    this.#root = root;
    this.#reach = reach;
  }

  /** What has changed since the last call. The first only notes how things are. */
  async changes(): Promise<Change[]> {
    const root = this.#root;
    await this.#trying(root, async () => {
      const was = this.#self;
      const is = seenOf(await unlessMissing(stat(root)));
      this.#self = is;
      if (this.#begun) this.#note(root, root, was, is, compare(was, is));
      if (was?.identity === is?.identity) return;
      await this.#readTouched();
      this.#forget(root);
      if (is?.isFolder) await this.#enter(root, this.#reach.recurse, this.#begun);
    });
    this.#begun = true;
    await this.#readTouched();
    return this.#changes.splice(0);
  }

  close(): void {
    this.#closed = true;
    this.#forget(this.#root);
  }

  #note(at: string, path: string, was: Seen | undefined, is: Seen | undefined, kinds: Change['kind'][]): void {
    for (const kind of kinds) this.#changes.push({ kind, at, path, seen: kind === 'went' ? was : is });
  }

  /** What cannot be read is reported, and the rest is still watched. */
  async #trying(path: string, work: () => Promise<void>): Promise<void> {
    await work().catch((cause: unknown) => {
      const hint = errorCode(cause) === 'ENOSPC' ? '. Raise fs.inotify.max_user_watches' : '';
      this.#changes.push({
        kind: 'unwatched',
        at: path,
        path,
        error: `Cannot watch ${path}: ${messageOf(cause)}${hint}`,
      });
    });
  }

  async #readTouched(): Promise<void> {
    // The inner first, so that what a folder held goes before the folder does.
    for (const [at, { entries, touched }] of [...this.#folders].reverse()) {
      if (touched.size >= MAX_PENDING_NAMES) this.#changes.push({ kind: 'overflow', at, path: at });
      for (const name of [...touched]) {
        touched.delete(name);
        const path = join(at, name);
        await this.#trying(path, async () => {
          const was = entries.get(name);
          const is = seenOf(await unlessMissing(lstat(path)));
          if (is) entries.set(name, is);
          else entries.delete(name);
          // A change of the folder itself arrives under its own name.
          const cameAndWent = !was && !is && name !== basename(at);
          this.#note(at, path, was, is, cameAndWent ? ['came', 'went'] : compare(was, is));
          if (was?.identity === is?.identity) return;
          if (was?.isFolder) this.#forget(path);
          if (is?.isFolder && this.#reach.autoAdd) await this.#enter(path, true, true);
        });
      }
    }
  }

  /** With `announce`, what the folder holds is news. */
  async #enter(at: string, recurse: boolean, announce: boolean): Promise<void> {
    if (this.#closed || this.#reach.skips(at)) return;
    const touched = new Set<string>();
    const note = (_: string, name: string | null): void => {
      if (name && touched.size < MAX_PENDING_NAMES) touched.add(name);
    };
    const watcher = unlessMissingSync(() => watch(at, { persistent: false }, note));
    if (!watcher) return;
    watcher.on('error', (cause) => this.#trying(at, () => Promise.reject(cause)));
    const entries = new Map<string, Seen>();
    this.#folders.set(at, { watcher, entries, touched });
    for (const name of (await unlessMissing(readdir(at))) ?? []) {
      const path = join(at, name);
      await this.#trying(path, async () => {
        const seen = seenOf(await unlessMissing(lstat(path)));
        if (!seen) return;
        entries.set(name, seen);
        if (announce) this.#note(at, path, undefined, seen, ['came']);
        if (seen.isFolder && recurse) await this.#enter(path, true, announce);
      });
    }
  }

  #forget(path: string): void {
    const folder = this.#folders.get(path);
    folder?.watcher.close();
    this.#folders.delete(path);
    for (const [name, { isFolder }] of folder?.entries ?? []) if (isFolder) this.#forget(join(path, name));
  }
}
