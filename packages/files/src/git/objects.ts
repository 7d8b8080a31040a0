import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { hashBytes, hashFile, makePrivateFolder } from '@brine/runtime';
import { LruCache } from '@brine/value';
import { FileSourceError } from '../source.ts';
import { Batch, type GitObject } from './batch.ts';
import { git } from './program.ts';

/** A larger file is hashed from disk. */
const SMALL_BYTES = 2 ** 20;
const KINDS: Record<string, Entry['kind']> = { '40': 'folder', '100': 'file', '120': 'link' };

export interface Entry {
  kind: 'folder' | 'file' | 'link';
  id: string;
  executable?: boolean;
}

/** Where a repository is, and where its files are put for those who need a path. The latter may vanish. */
export interface ObjectPlace {
  repository: string;
  unpacked: string;
}

/** Remembers what was worked out, but no failure. */
export class Memo<T> {
  readonly #known: LruCache<string, Promise<T>>;

  constructor(capacity: number) {
    this.#known = new LruCache(capacity);
  }

  get(key: string, work: () => Promise<T>): Promise<T> {
    const known = this.#known.get(key);
    if (known) return known;
    const working = work();
    this.#known.set(key, working);
    working.catch(() => this.#known.delete(key));
    return working;
  }
}

/** Leaves out submodules, and the names that git itself would not check out. */
function parseTree({ id, content }: GitObject): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (let at = 0; at < content.length; ) {
    const space = content.indexOf(' ', at);
    const end = content.indexOf(0, at);
    if (space < 0 || end < space) throw new FileSourceError(`The git tree ${id} is damaged`);
    const mode = content.toString('ascii', at, space);
    const name = content.toString('utf8', space + 1, end);
    at = end + 1 + id.length / 2;
    const kind = KINDS[mode.slice(0, -3).replace(/^0/, '')];
    if (!kind || /^(\.{0,2}|\.git)$|\//i.test(name)) continue;
    entries.set(name, { kind, id: content.toString('hex', end + 1, at), executable: mode.endsWith('755') });
  }
  return entries;
}

/** A repository's objects by id. They never change, so commits share all that is known of them. */
export class Objects {
  static readonly #open = new Map<string, Objects>();

  readonly #place: ObjectPlace;
  readonly #contents: Batch;
  readonly #headers: Batch;
  readonly #folders = new Memo<Map<string, Entry>>(20_000);
  readonly #sizes = new Memo<number>(100_000);
  readonly #hashes = new Memo<string>(100_000);
  readonly #targets = new Memo<string>(10_000);
  readonly #unpacking = new Map<string, Promise<void>>();

  private constructor(place: ObjectPlace) {
    this.#place = place;
    this.#contents = new Batch(place.repository, '--batch');
    this.#headers = new Batch(place.repository, '--batch-check');
  }

  static at(place: ObjectPlace): Objects {
    const objects = Objects.#open.get(place.repository) ?? new Objects(place);
    Objects.#open.set(place.repository, objects);
    return objects;
  }

  /** The commit whose id begins with this. */
  async commit(prefix: string): Promise<string | undefined> {
    if (!/^[0-9a-f]{7,64}$/.test(prefix)) return undefined;
    const found = await this.#headers.ask(`${prefix}^{commit}`);
    // Git would take a branch of that name too.
    return found?.id.startsWith(prefix) ? found.id : undefined;
  }

  /** Takes the id of a tree or of a commit. */
  folder(id: string): Promise<Map<string, Entry>> {
    return this.#folders.get(id, async () => parseTree(await this.#need(this.#contents, `${id}^{tree}`)));
  }

  size(id: string): Promise<number> {
    return this.#sizes.get(id, async () => (await this.#need(this.#headers, id)).size);
  }

  hash(id: string): Promise<string> {
    return this.#hashes.get(id, async () =>
      (await this.size(id)) <= SMALL_BYTES ? hashBytes(await this.read(id)) : hashFile(await this.unpack(id)),
    );
  }

  /** Where a link leads. One too long for any system leads nowhere. */
  target(id: string): Promise<string> {
    return this.#targets.get(id, async () => ((await this.size(id)) > 4096 ? '' : (await this.read(id)).toString()));
  }

  async read(id: string): Promise<Buffer> {
    return (await this.#need(this.#contents, id)).content;
  }

  /** The file is named by its id, so no name in a repository ever reaches the file system. */
  async unpack(id: string): Promise<string> {
    const path = join(this.#place.unpacked, id);
    if (existsSync(path)) return path;
    const work = this.#unpacking.get(id) ?? this.#write(id, path).finally(() => this.#unpacking.delete(id));
    this.#unpacking.set(id, work);
    await work;
    return path;
  }

  async #write(id: string, path: string): Promise<void> {
    const { repository, unpacked } = this.#place;
    makePrivateFolder(unpacked);
    const temporary = await git(repository, ['unpack-file', id], { cwd: unpacked });
    await rename(join(unpacked, temporary.trim()), path);
  }

  async #need(batch: Batch, name: string): Promise<GitObject> {
    const found = await batch.ask(name);
    if (!found) throw new FileSourceError(`The git object ${name} is missing from ${this.#place.repository}`);
    return found;
  }
}
