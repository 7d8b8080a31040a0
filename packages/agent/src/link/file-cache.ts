import { createHash, randomBytes } from 'node:crypto';
import { lutimesSync, readlinkSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { type FileHandle, lstat, readdir, readlink, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileStamp } from '@brine/files';
import {
  hashBytes,
  hashFile,
  type Logger,
  makePrivateFolder,
  Turns,
  unlessMissing,
  unlessMissingSync,
  writeWhole,
} from '@brine/runtime';
import { messageOf } from '@brine/value';
import { Hold } from './file-holds.ts';

const KEPT_MS = 7 * 24 * 3600_000;
const SWEEP_EVERY_MS = 3600_000;
/** Room is made before a download of at least this share of the limit. Smaller ones are counted when their job ends. */
const LARGE_SHARE = 1 / 64;

interface WantedFile {
  environment: string;
  path: string;
  hash: string;
  size: number;
}

type Pieces = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** One job's use of the cache. Nothing that it was given is removed before `end`. */
export interface CacheUse {
  /** `pieces` are read only if the file is not there. `undefined` if they do not add up to its hash. */
  get(file: WantedFile, pieces: Pieces): Promise<string | undefined>;
  /** Never rejects. */
  end(): Promise<void>;
}

interface SpooledJob {
  name: string;
  size: number;
  usedAt: number;
  /** The links in `names` that lead to it. Without any, it has been replaced. */
  links: string[];
}

class WrongContent extends Error {}

const draftOf = (path: string): string => `${path}.${randomBytes(6).toString('hex')}`;
/** A draft belongs to the hash that it is to become. */
const hashIn = (name: string): string => name.split('.', 1)[0] ?? name;

/**
 * The master's files by the hash of their content. What is on disk is checked, so damage costs only a download.
 * A link for each `salt://` path has the hash of its current version, and the time of its last use.
 */
export class FileCache {
  readonly #folders: Record<'content' | 'names' | 'holds', string>;
  readonly #maxBytes: number;
  readonly #log: Logger;
  readonly #checked = new Map<string, string>();
  readonly #sweeps = new Turns();
  #sweepAt = performance.now() + SWEEP_EVERY_MS;

  constructor(cachedir: string, maxBytes: number, log: Logger) {
    const content = join(cachedir, 'content');
    this.#folders = { content, names: `${content}-names`, holds: `${content}-holds` };
    this.#maxBytes = maxBytes;
    this.#log = log;
  }

  use(): CacheUse {
    const hold = new Hold(this.#folders.holds);
    const named = new Set<string>();
    let hasChanged = false;
    return {
      get: async (file, pieces) => {
        const name = hashBytes(`${file.environment}\0${file.path}`);
        try {
          hold.add(file.hash);
          if (!named.has(name) && this.#name(name, file.hash)) hasChanged = true;
          named.add(name);
        } catch (error) {
          // A full disk must not keep a job from a file that is there.
          this.#log.debug(`The use of salt://${file.path} is not recorded: ${messageOf(error)}`);
        }
        const found = await this.#onDisk(file.hash);
        if (found) return found;
        hasChanged = true;
        if (file.size >= this.#maxBytes * LARGE_SHARE) await this.#sweep(this.#maxBytes - file.size);
        return this.#save(file.hash, pieces);
      },
      end: async () => {
        if (hold.hashes.size === 0) return;
        await this.#tidily(async () => hold.release());
        if (hasChanged || performance.now() >= this.#sweepAt) await this.#sweep(this.#maxBytes);
      },
    };
  }

  /** Records the path's version, and tells whether that is a new one. */
  #name(name: string, hash: string): boolean {
    const link = join(this.#folders.names, name);
    if (unlessMissingSync(() => readlinkSync(link)) === hash) {
      lutimesSync(link, new Date(), new Date());
      return false;
    }
    makePrivateFolder(this.#folders.names);
    rmSync(link, { force: true });
    symlinkSync(hash, link);
    return true;
  }

  async #onDisk(hash: string): Promise<string | undefined> {
    const path = join(this.#folders.content, hash);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return undefined;
    if (this.#checked.get(hash) !== fileStamp(stats) && (await hashFile(path)) !== hash) return undefined;
    this.#checked.set(hash, fileStamp(stats));
    return path;
  }

  async #save(hash: string, pieces: Pieces): Promise<string | undefined> {
    makePrivateFolder(this.#folders.content);
    const path = join(this.#folders.content, hash);
    const write = async (file: FileHandle): Promise<void> => {
      const digest = createHash('sha256');
      for await (const piece of pieces) {
        digest.update(piece);
        await file.writeFile(piece);
      }
      if (digest.digest('hex') !== hash) throw new WrongContent();
    };
    try {
      const stats = await writeWhole(path, write, { draft: draftOf(path), durable: false });
      this.#checked.set(hash, fileStamp(stats));
      return path;
    } catch (error) {
      if (error instanceof WrongContent) return undefined;
      throw error;
    }
  }

  #tidily(work: () => Promise<void>): Promise<void> {
    return work().catch((error) => this.#log.warning(`The file cache could not be tidied: ${messageOf(error)}`));
  }

  /** Drops what is replaced or long unused, and then the least recently used, until `maxBytes` are left. */
  #sweep(maxBytes: number): Promise<void> {
    const sweep = async (): Promise<void> => {
      this.#sweepAt = performance.now() + SWEEP_EVERY_MS;
      const entries = await this.#entries();
      let bytes = entries.reduce((sum, { size }) => sum + size, 0);
      for (const entry of entries.sort((a, b) => a.usedAt - b.usedAt)) {
        const isStale = entry.links.length === 0 || Date.now() - entry.usedAt > KEPT_MS;
        if (!isStale && bytes <= maxBytes) continue;
        if (await this.#drop(entry)) bytes -= entry.size;
        // The end of the job that holds it is the time to look again.
        else this.#sweepAt = 0;
      }
    };
    return this.#sweeps.take('', () => this.#tidily(sweep));
  }

  async #entries(): Promise<SpooledJob[]> {
    const { content, names } = this.#folders;
    const entries = new Map<string, SpooledJob>();
    for (const name of (await unlessMissing(readdir(content))) ?? []) {
      const size = (await unlessMissing(lstat(join(content, name))))?.size ?? 0;
      entries.set(name, { name, size, usedAt: 0, links: [] });
    }
    for (const name of (await unlessMissing(readdir(names))) ?? []) {
      const link = join(names, name);
      const [hash, stats] = (await unlessMissing(Promise.all([readlink(link), lstat(link)]))) ?? [];
      if (!hash || !stats) continue;
      const entry = entries.get(hash) ?? { name: basename(hash), size: 0, usedAt: 0, links: [] };
      entry.usedAt = Math.max(entry.usedAt, stats.mtimeMs);
      entry.links.push(link);
      entries.set(hash, entry);
    }
    return [...entries.values()];
  }

  /** False if a job holds it. */
  async #drop({ name, links }: SpooledJob): Promise<boolean> {
    const { content, holds } = this.#folders;
    const path = join(content, name);
    const aside = draftOf(join(content, hashIn(name)));
    if (Hold.exists(holds, hashIn(name))) return false;
    unlessMissingSync(() => renameSync(path, aside));
    // A job writes its hold before it looks for the file, so one that has just found it is seen now.
    if (Hold.exists(holds, hashIn(name))) {
      unlessMissingSync(() => renameSync(aside, path));
      return false;
    }
    for (const link of links) {
      if (unlessMissingSync(() => readlinkSync(link)) === name) rmSync(link, { force: true });
    }
    this.#checked.delete(name);
    await rm(aside, { force: true, recursive: true });
    return true;
  }
}
