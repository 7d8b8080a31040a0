import { posix } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type Answer, answerFrom, withContent } from './answers.ts';
import { FileSourceError, type FolderEntries, type Tree } from './source.ts';

const BUDGETS = { near: { entries: 2500, bytes: 2 * 2 ** 20 }, wide: { entries: 5000, bytes: 6 * 2 ** 20 } };
/** A larger file is described but not sent: most runs only compare its hash. */
const MAX_CONTENT_BYTES = 64 * 1024;
/** A larger file is left until it is asked for, since hashing it takes long. */
const MAX_HASHED_BYTES = 2 ** 20;
/** A fuller folder is fetched only when a file in it is missed. */
const MAX_GUESSED_FOLDER_FILES = 1000;
const MAX_NAMES = 10_000;
const MAX_WORDS = 50_000;
const FILES_BETWEEN_PAUSES = 100;
const REFERS_TO_OTHERS = /\.(sls|jinja2?|j2)$/;

export interface NearbyRequest {
  environment: string;
  path: string;
  /** `wide` goes on through the rest of the tree. */
  reach: 'near' | 'wide';
  /** The folders whose files the asker has already. */
  fetched: string[];
}

export interface Nearby {
  answers: Answer[];
  /** Every name in each of these folders, so that the asker can tell what is missing. */
  folders: { path: string; names: string[]; fetched: boolean }[];
}

const folderOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/')));

/**
 * Guesses what a run that wants one file will want next: the files that its words name, their folders, and so on.
 * A wrong guess costs bytes or a later request, and never changes a result.
 */
class Gathering {
  readonly #tree: Tree;
  readonly #request: NearbyRequest;
  readonly #left: { entries: number; bytes: number };
  readonly #entries = new Map<string, FolderEntries | undefined>();
  readonly #answers = new Map<string, Answer>();
  readonly #fetched: Set<string>;
  readonly #words = new Set<string>();
  readonly #wantedFiles = new Set<string>();
  readonly #wantedFolders = new Set<string>();
  readonly #walked = new Set<string>();

  constructor(tree: Tree, request: NearbyRequest) {
    this.#tree = tree;
    this.#request = request;
    this.#left = { ...BUDGETS[request.reach] };
    this.#fetched = new Set(request.fetched);
  }

  async gather(): Promise<Nearby> {
    const { path, reach } = this.#request;
    await this.#want(path.replace(/\.sls$/, '').split('/'));
    if ((await this.#list(folderOf(path)))?.files.has(posix.basename(path))) this.#wantedFiles.add(path);
    await this.#drain();
    if (reach === 'wide' || folderOf(path) !== '') await this.#fetchFolder(folderOf(path), posix.basename(path));
    if (reach === 'wide') await this.#goOnFrom(folderOf(path));
    await this.#drain();

    // The asker keeps the names of the folders that it has fetched. Those that it gets now must not be crowded out.
    const known = new Set(this.#request.fetched);
    const unknown = [...this.#entries].filter(([folder]) => !known.has(folder));
    const rank = (folder: string): number => (this.#fetched.has(folder) ? 0 : 1);
    let room = 5 * MAX_NAMES;
    const folders = unknown
      .sort(([a], [b]) => rank(a) - rank(b))
      .flatMap(([folder, entries]) => {
        const names = entries && [...entries.files, ...entries.folders];
        if (!names || names.length > Math.min(room, MAX_NAMES)) return [];
        room -= names.length;
        return [{ path: folder, names, fetched: this.#fetched.has(folder) }];
      });
    return { answers: [...this.#answers.values()], folders };
  }

  get #hasRoom(): boolean {
    return this.#left.entries > 0 && this.#left.bytes > 0;
  }

  /** A large tree is mostly read in order. Starting at its top each time would use up the budget on what is done. */
  async #goOnFrom(start: string): Promise<void> {
    await this.#drain();
    for (let folder = start; folder !== '' && this.#hasRoom; folder = folderOf(folder)) {
      const above = folderOf(folder);
      const own = posix.basename(folder);
      const later = [...((await this.#list(above))?.folders ?? [])].filter((name) => name > own);
      for (const name of later.sort()) this.#wantedFolders.add(posix.join(above, name));
      await this.#drain();
    }
    this.#wantedFolders.add('');
  }

  async #drain(): Promise<void> {
    await this.#fetchWantedFiles();
    for (const folder of this.#wantedFolders) {
      if (!this.#hasRoom) return;
      this.#wantedFolders.delete(folder);
      if (this.#walked.has(folder)) continue;
      this.#walked.add(folder);
      await setImmediate();
      const entries = await this.#list(folder);
      if (!entries) continue;
      if (entries.files.size <= MAX_GUESSED_FOLDER_FILES) await this.#fetchFolder(folder, '');
      await this.#fetchWantedFiles();
      for (const name of entries.folders) this.#wantedFolders.add(posix.join(folder, name));
    }
  }

  async #fetchWantedFiles(): Promise<void> {
    for (const path of this.#wantedFiles) {
      this.#wantedFiles.delete(path);
      if (this.#hasRoom && !this.#fetched.has(folderOf(path))) await this.#fetchFile(path);
    }
  }

  /** Begins at the name `first`, since a folder that does not fit is mostly read in order. */
  async #fetchFolder(folder: string, first: string): Promise<void> {
    if (this.#fetched.has(folder)) return;
    const names = [...((await this.#list(folder))?.files ?? [])].sort();
    for (const name of [...names.filter((one) => one >= first), ...names.filter((one) => one < first)]) {
      if (!this.#hasRoom) return;
      await this.#fetchFile(posix.join(folder, name));
    }
    this.#fetched.add(folder);
  }

  async #fetchFile(path: string): Promise<void> {
    if (this.#answers.has(path)) return;
    const { environment } = this.#request;
    if (--this.#left.entries % FILES_BETWEEN_PAUSES === 0) await setImmediate();
    try {
      if (((await this.#tree.sizeOf(environment, path)) ?? 0) > MAX_HASHED_BYTES) return;
      const found = await answerFrom(this.#tree, { kind: 'file', environment, path });
      const answer = await withContent(this.#tree, found, MAX_CONTENT_BYTES);
      this.#answers.set(path, answer);
      this.#left.bytes -= answer.content?.length ?? 0;
      if (answer.content && REFERS_TO_OTHERS.test(path)) await this.#follow(Buffer.from(answer.content).toString());
    } catch (error) {
      // A run that needs the file asks for it, and is told then.
      if (!(error instanceof FileSourceError)) throw error;
    }
  }

  async #follow(text: string): Promise<void> {
    for (const [word] of text.matchAll(/\w[\w./@+-]*/g)) {
      if (this.#words.has(word) || this.#words.size >= MAX_WORDS) continue;
      this.#words.add(word);
      await this.#want(word.split(word.includes('/') ? '/' : '.'));
    }
  }

  /** Takes steps as a path or an SLS name. Where they name no file, the deepest folder on their way stands in. */
  async #want(steps: string[]): Promise<void> {
    let folder = '';
    for (const step of steps) {
      const entries = await this.#list(folder);
      const file = [step, `${step}.sls`].find((name) => entries?.files.has(name));
      if (file) this.#wantedFiles.add(posix.join(folder, file));
      if (entries?.folders.has(step)) folder = posix.join(folder, step);
      else if (file) return;
      else break;
    }
    if (folder === '') return;
    if ((await this.#list(folder))?.files.has('init.sls')) this.#wantedFiles.add(`${folder}/init.sls`);
    this.#wantedFolders.add(folder);
  }

  async #list(folder: string): Promise<FolderEntries | undefined> {
    if (this.#entries.has(folder)) return this.#entries.get(folder);
    this.#left.entries--;
    try {
      this.#entries.set(folder, await this.#tree.entriesOf(this.#request.environment, folder));
    } catch (error) {
      if (!(error instanceof FileSourceError)) throw error;
      this.#entries.set(folder, undefined);
    }
    return this.#entries.get(folder);
  }
}

export const gatherNearby = (tree: Tree, request: NearbyRequest): Promise<Nearby> =>
  new Gathering(tree, request).gather();
