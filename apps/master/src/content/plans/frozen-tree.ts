import { posix } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import {
  type Answer,
  answerFrom,
  type FileSource,
  FileSourceError,
  insidePath,
  type Listing,
  type Tree,
  unfollowedLinks,
  withContent,
} from '@brine/files';
import { CHUNK_BYTES } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { LruCache } from '@brine/value';

const MAX_FILES = 200_000;
const FILES_BETWEEN_PAUSES = 200;
const CACHED_CHUNKS = 64;
const IN_GIT_FOLDER = /(^|\/)\.git(\/|$)/;

type FileInfo = NonNullable<Answer['info']>;

interface FrozenEnvironment {
  name: string;
  listing: Listing;
  files: [path: string, info: FileInfo][];
  /** The paths that could not be read, each with the reason. */
  faults: [path: string, message: string][];
}

/** Every file of a tree at one moment. The contents are laid end to end, and stored in chunks. */
export interface TreeIndex {
  /** What the tree named as its environments. It may serve others. */
  named: string[];
  environments: FrozenEnvironment[];
  /** Where each content begins, by its hash. One that there was no room for is missing. */
  offsets: [hash: string, offset: number][];
}

async function describe(tree: FileSource, name: string, room: number): Promise<FrozenEnvironment> {
  const whole = await tree.list(name);
  const listing = {
    files: whole.files.filter((path) => !IN_GIT_FOLDER.test(path)),
    folders: whole.folders.filter((path) => !IN_GIT_FOLDER.test(path)),
    links: whole.links.filter(([path]) => !IN_GIT_FOLDER.test(path)),
  };
  if (listing.files.length > room)
    throw new Refusal('too-large', `A plan holds up to ${MAX_FILES} files, in all environments together`);
  const frozen: FrozenEnvironment = { name, listing, files: [], faults: [] };
  for (const [index, path] of [...listing.files, ...unfollowedLinks(listing)].entries()) {
    if (index % FILES_BETWEEN_PAUSES === 0) await setImmediate();
    try {
      const info = await tree.stat(name, path);
      if (info) frozen.files.push([path, info]);
    } catch (error) {
      if (!(error instanceof FileSourceError)) throw error;
      frozen.faults.push([path, error.message]);
    }
  }
  return frozen;
}

/** Copies a tree, its smallest files first, until `maxBytes` are used. `also` is an environment that it may not name. */
export async function freeze(
  tree: FileSource,
  { also, maxBytes }: { also: string; maxBytes: number },
  save: (index: number, chunk: Uint8Array) => Promise<void>,
): Promise<TreeIndex> {
  const named = await tree.environments();
  const environments: FrozenEnvironment[] = [];
  let room = MAX_FILES;
  for (const name of new Set([...named, also])) {
    const frozen = await describe(tree, name, room);
    room -= frozen.files.length;
    environments.push(frozen);
  }

  const all = environments.flatMap(({ name, files }) => files.map(([path, info]) => ({ name, path, info })));
  const offsets = new Map<string, number>();
  let unsaved: Uint8Array[] = [];
  let size = 0;
  let chunks = 0;
  const saveChunks = async (leftOver: number): Promise<void> => {
    let bytes = Buffer.concat(unsaved);
    for (; bytes.length > leftOver; bytes = bytes.subarray(CHUNK_BYTES))
      await save(chunks++, bytes.subarray(0, CHUNK_BYTES));
    unsaved = [bytes];
  };
  for (const { name: environment, path, info } of all.sort((a, b) => a.info.size - b.info.size)) {
    if (offsets.has(info.hash)) continue;
    if (size + info.size > maxBytes) break;
    if (offsets.size % FILES_BETWEEN_PAUSES === 0) await setImmediate();
    const read = await withContent(tree, { kind: 'file', environment, path, info }, info.size);
    if (!read.content || read.info?.hash !== info.hash)
      throw new FileSourceError(`salt://${path} was edited while the plan was being made. Plan again.`);
    offsets.set(info.hash, size);
    unsaved.push(read.content);
    size += info.size;
    if (size >= (chunks + 1) * CHUNK_BYTES) await saveChunks(CHUNK_BYTES - 1);
  }
  await saveChunks(0);
  return { named, environments, offsets: [...offsets] };
}

interface Environment {
  listing: Listing;
  files: Map<string, FileInfo>;
  faults: Map<string, string>;
  entries: Map<string, { files: Set<string>; folders: Set<string> }>;
}

function unfold({ listing, files, faults }: FrozenEnvironment): Environment {
  const entries: Environment['entries'] = new Map();
  // A name that a folder lacks is taken for missing, and its fault would never be told.
  const paths = { files: listing.files, folders: [...listing.folders, ...faults.map(([path]) => path)] };
  for (const kind of ['files', 'folders'] as const) {
    for (const path of paths[kind]) {
      const folder = insidePath(posix.dirname(path)) ?? '';
      const names = entries.get(folder) ?? { files: new Set(), folders: new Set() };
      names[kind].add(posix.basename(path));
      entries.set(folder, names);
    }
  }
  return { listing, files: new Map(files), faults: new Map(faults), entries };
}

interface Contents {
  chunk(index: number): Promise<Uint8Array>;
  /** The tree that was copied, as it is now. */
  origin(): Promise<FileSource>;
}

/** A tree as `freeze` found it. A file that was not copied is taken from its origin, if it is still the same there. */
export class FrozenTree implements Tree {
  readonly #named: string[];
  readonly #environments: Map<string, Environment>;
  readonly #offsets: Map<string, number>;
  readonly #contents: Contents;
  readonly #chunks = new LruCache<number, Uint8Array>(CACHED_CHUNKS);

  constructor({ named, environments, offsets }: TreeIndex, contents: Contents) {
    this.#named = named;
    this.#environments = new Map(environments.map((frozen) => [frozen.name, unfold(frozen)]));
    this.#offsets = new Map(offsets);
    this.#contents = contents;
  }

  async environments(): Promise<string[]> {
    return this.#named;
  }

  async list(environment: string, folder = ''): Promise<Listing> {
    const { listing } = this.#environments.get(environment) ?? {};
    const inside = insidePath(folder);
    if (!listing || inside === undefined) return { files: [], folders: [], links: [] };
    if (inside === '') return listing;
    this.#checkReadable(environment, inside);
    const isBelow = (path: string): boolean => path.startsWith(`${inside}/`);
    return {
      files: listing.files.filter(isBelow),
      folders: listing.folders.filter(isBelow),
      links: listing.links.filter(([path]) => isBelow(path)),
    };
  }

  entriesOf(environment: string, folder: string): ReturnType<Tree['entriesOf']> {
    const inside = insidePath(folder) ?? '..';
    this.#checkReadable(environment, inside);
    return this.#environments.get(environment)?.entries.get(inside) ?? { files: new Set(), folders: new Set() };
  }

  sizeOf(environment: string, path: string): number | undefined {
    return this.#find(environment, path)?.size;
  }

  async stat(environment: string, path: string): Promise<FileInfo | undefined> {
    return this.#find(environment, path);
  }

  async read(environment: string, path: string): Promise<Uint8Array | undefined> {
    const info = this.#find(environment, path);
    if (!info) return undefined;
    const copy = await this.piece(environment, path, 0, info.size);
    return copy ?? (await this.#unchangedOrigin(environment, path, info)).read(environment, path);
  }

  /** For a file that was not copied. The copies are read with `piece`. */
  async localPath(environment: string, path: string): Promise<string | undefined> {
    const info = this.#find(environment, path);
    return info && (await this.#unchangedOrigin(environment, path, info)).localPath(environment, path);
  }

  /** Part of a file's copy, if there is one. */
  async piece(environment: string, path: string, from: number, length: number): Promise<Uint8Array | undefined> {
    const info = this.#find(environment, path);
    const offset = info && this.#offsets.get(info.hash);
    if (!info || offset === undefined) return undefined;
    const end = offset + Math.min(from + length, info.size);
    const parts: Uint8Array[] = [];
    for (let at = offset + from; at < end; ) {
      const index = Math.floor(at / CHUNK_BYTES);
      const chunk = this.#chunks.get(index) ?? (await this.#contents.chunk(index));
      this.#chunks.set(index, chunk);
      const start = index * CHUNK_BYTES;
      parts.push(chunk.subarray(at - start, end - start));
      at = start + CHUNK_BYTES;
    }
    return Buffer.concat(parts);
  }

  #find(environment: string, path: string): FileInfo | undefined {
    const inside = insidePath(path);
    if (inside === undefined) return undefined;
    this.#checkReadable(environment, inside);
    return this.#environments.get(environment)?.files.get(inside);
  }

  #checkReadable(environment: string, path: string): void {
    for (const [faulty, message] of this.#environments.get(environment)?.faults ?? []) {
      if (`${path}/`.startsWith(`${faulty}/`)) throw new FileSourceError(message);
    }
  }

  async #unchangedOrigin(environment: string, path: string, planned: FileInfo): Promise<FileSource> {
    const origin = await this.#contents.origin();
    const { info } = await answerFrom(origin, { kind: 'file', environment, path });
    if (info?.hash === planned.hash) return origin;
    throw new FileSourceError(
      `salt://${path} has changed since the plan, which had no room for a copy of it (see plan_max_bytes). Plan again.`,
    );
  }
}
