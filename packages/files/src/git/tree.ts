import { setImmediate } from 'node:timers/promises';
import { compareText } from '@brine/value';
import {
  checkReadable,
  type FileInfo,
  FileSourceError,
  type FolderEntries,
  insidePath,
  type Listing,
  type Tree,
} from '../source.ts';
import { type Entry, Memo, type Objects } from './objects.ts';

const MAX_LINKS_FOLLOWED = 40;
/** A few trees that name each other many times over would otherwise list for ever. */
const MAX_LISTED = 1_000_000;
const MAX_DEPTH = 256;
const ENTRIES_BETWEEN_PAUSES = 2000;

/** The folder `root` of a commit, shown at `mountpoint`. */
export interface Mount {
  objects: Objects;
  commit: string;
  root: string;
  mountpoint: string;
}

interface Found extends Entry {
  /** The folder that holds it in the repository, whatever links led there. */
  parent?: Found | undefined;
}

interface TreeOptions {
  environments(): string[];
  mountFor(environment: string): Promise<Mount | undefined>;
  ignore?: ((path: string) => boolean) | undefined;
}

const stepsOf = (path: string): string[] => path.split('/').filter((step) => step !== '' && step !== '.');

/** Links are followed among the commit's own objects, so one that points elsewhere leads nowhere. */
async function follow(objects: Objects, from: Found, path: string[]): Promise<Found | undefined> {
  let here: Found | undefined = from;
  const steps = [...path];
  let links = 0;
  for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
    if (here?.kind !== 'folder') return undefined;
    const entry: Entry | undefined = (await objects.folder(here.id)).get(step);
    if (step === '..') here = here.parent;
    else if (entry?.kind !== 'link') here = entry && { ...entry, parent: here };
    else {
      const target = await objects.target(entry.id);
      if (++links > MAX_LINKS_FOLLOWED || target === '' || target.startsWith('/')) return undefined;
      steps.unshift(...stepsOf(target));
    }
  }
  return here;
}

/** One remote's commits as environments. It is read straight from git's objects, and never checked out. */
export class GitTree implements Tree {
  readonly #options: TreeOptions;
  readonly #mounts = new Memo<Mount | undefined>(2000);
  readonly #listings = new Memo<Listing>(64);

  constructor(options: TreeOptions) {
    this.#options = options;
  }

  async environments(): Promise<string[]> {
    return this.#options.environments();
  }

  list(environment: string, folder = ''): Promise<Listing> {
    return this.#listings.get(`${environment}\0${folder}`, () => this.#walk(environment, folder));
  }

  async entriesOf(environment: string, folder: string): Promise<FolderEntries> {
    const entries = { files: new Set<string>(), folders: new Set<string>() };
    for (const { name, found } of await this.#children(environment, folder)) {
      if (found) entries[found.kind === 'file' ? 'files' : 'folders'].add(name);
    }
    return entries;
  }

  sizeOf(environment: string, path: string): Promise<number | undefined> {
    return this.#withFile(environment, path, (objects, { id }) => objects.size(id));
  }

  stat(environment: string, path: string): Promise<FileInfo | undefined> {
    return this.#withFile(environment, path, async (objects, { id, executable }) => ({
      hash: await objects.hash(id),
      size: await objects.size(id),
      mode: executable ? 0o755 : 0o644,
    }));
  }

  read(environment: string, path: string): Promise<Uint8Array | undefined> {
    return this.#withFile(environment, path, async (objects, { id }) => {
      checkReadable(path, await objects.size(id));
      return objects.read(id);
    });
  }

  localPath(environment: string, path: string): Promise<string | undefined> {
    return this.#withFile(environment, path, (objects, { id }) => objects.unpack(id));
  }

  async #withFile<T>(
    environment: string,
    path: string,
    use: (objects: Objects, file: Entry) => Promise<T>,
  ): Promise<T | undefined> {
    const { objects, found } = (await this.#find(environment, path)) ?? {};
    return objects && found?.kind === 'file' ? use(objects, found) : undefined;
  }

  /** For a folder on the way to the mountpoint, `next` is the one name in it. */
  async #find(
    environment: string,
    path: string,
  ): Promise<{ objects: Objects; found?: Found | undefined; next?: string | undefined } | undefined> {
    const inside = insidePath(path);
    if (inside === undefined) return undefined;
    const mount = await this.#mounts.get(environment, () => this.#options.mountFor(environment));
    const steps = stepsOf(inside);
    const above = stepsOf(mount?.mountpoint ?? '');
    if (!mount || above.some((step, depth) => depth < steps.length && step !== steps[depth])) return undefined;
    const { ignore } = this.#options;
    if (ignore && steps.some((_, depth) => ignore(steps.slice(0, depth + 1).join('/')))) return undefined;
    const { objects, commit, root } = mount;
    const wanted = [...stepsOf(root), ...steps.slice(above.length)];
    const found = await follow(objects, { kind: 'folder', id: commit }, wanted);
    return found && (steps.length < above.length ? { objects, next: above[steps.length] } : { objects, found });
  }

  async #children(
    environment: string,
    folder: string,
  ): Promise<{ name: string; path: string; found: Entry | undefined; target?: string | undefined }[]> {
    const { objects, found, next } = (await this.#find(environment, folder)) ?? {};
    const pathOf = (name: string): string => (folder === '' ? name : `${folder}/${name}`);
    if (next) return [{ name: next, path: pathOf(next), found: { kind: 'folder', id: pathOf(next) } }];
    if (!objects || found?.kind !== 'folder') return [];
    const children = [];
    for (const [name, entry] of await objects.folder(found.id)) {
      const path = pathOf(name);
      if (this.#options.ignore?.(path)) continue;
      const target = entry.kind === 'link' ? await objects.target(entry.id) : undefined;
      children.push({ name, path, target, found: target === undefined ? entry : await follow(objects, found, [name]) });
    }
    return children;
  }

  async #walk(environment: string, start: string): Promise<Listing> {
    const { files, folders, links }: Listing = { files: [], folders: [], links: [] };
    let count = 0;
    const walk = async (folder: string, above: readonly (string | undefined)[]): Promise<void> => {
      for (const { path, found, target } of await this.#children(environment, folder)) {
        if (++count > MAX_LISTED || above.length > MAX_DEPTH) {
          throw new FileSourceError(
            `'${environment}' is over ${MAX_LISTED} entries or ${MAX_DEPTH} folders deep in git`,
          );
        }
        if (count % ENTRIES_BETWEEN_PAUSES === 0) await setImmediate();
        if (target !== undefined) links.push([path, target]);
        if (found?.kind === 'file') files.push(path);
        else if (found && !above.includes(found.id)) {
          folders.push(path);
          await walk(path, [...above, found.id]);
        }
      }
    };
    const inside = insidePath(start);
    if (inside !== undefined) await walk(inside, [(await this.#find(environment, inside))?.found?.id]);
    return {
      files: files.sort(compareText),
      folders: folders.sort(compareText),
      links: links.sort(([a], [b]) => compareText(a, b)),
    };
  }
}
