import { readFile } from 'node:fs/promises';
import {
  type Answer,
  ENVIRONMENTS,
  type FileSource,
  FileSourceError,
  keyOf,
  type Listing,
  type Question,
} from '@brine/files';
import { type Applied, CHUNK_BYTES, MAX_APPLIED } from '@brine/protocol';
import { hashBytes, Refusal } from '@brine/runtime';
import { type CacheUse, FileCache } from './file-cache.ts';
import type { JobLink } from './job-link.ts';
import type { Prefetched } from './prefetch.ts';
import { RecentReads } from './recent-reads.ts';
import { TreeView } from './tree-view.ts';

/** Enough to fill a slow link, and few enough that a ping behind them is not held up. */
const CHUNKS_IN_FLIGHT = 4;

/** The revision of the readings of an agent that has run nothing yet. */
export const NO_READINGS = '';

/** The tree for one job. */
export interface JobFiles extends FileSource {
  /** For a job in a worker: the answers about files that have come in since the last call. */
  newAnswers?(): Answer[];
  /** Ends the job, and its hold on cached files. Never rejects. `alsoUsed` has the keys of what a worker took from `newAnswers`. */
  finish?(alsoUsed: readonly string[]): Promise<void>;
  /** The revision of the files that the job has read, if any. */
  applied?(): Applied | undefined;
}

export interface StateRun {
  /** Asked at the run's first read. */
  prefetched(): Prefetched['files'];
}

/** The master's file server, as a minion sees it. */
export class RemoteFiles {
  readonly #link: JobLink;
  readonly #cache: FileCache;
  #recentReads: RecentReads | undefined;
  #told: { connection: JobLink['connection']; revision: string } | undefined;

  constructor(link: JobLink, cachedir: string) {
    this.#link = link;
    this.#cache = new FileCache(cachedir, link.options.settings.file_cache_max_bytes, link.options.log);
  }

  /** A state run starts from what the last ones read, as far as the master finds that unchanged. A plan's is `pinned`. */
  view(run?: StateRun, pinned?: string): JobFiles {
    const view = new TreeView(this.#link, run !== undefined || pinned !== undefined);
    view.revision = pinned;
    const cache = this.#cache.use();
    const used = new Set<string>();
    let begun = pinned === undefined ? undefined : Promise.resolve();
    const inOrder = view.answers.values();
    let handedOut = 0;
    const ask = async (question: Question): Promise<Answer> => {
      begun ??= this.#begin(view, run);
      await begun;
      used.add(keyOf(question));
      return view.answer(question);
    };
    return {
      environments: async () => (await ask(ENVIRONMENTS)).environments ?? [],
      list: async (environment, path = '') => (await ask({ kind: 'list', environment, path })).listing as Listing,
      stat: async (environment, path) => (await ask({ kind: 'file', environment, path })).info,
      read: async (environment, path) => {
        const found = await ask({ kind: 'file', environment, path });
        const local = found.content ? undefined : await this.#download(found, view, cache);
        return local === undefined ? found.content : readFile(local);
      },
      localPath: async (environment, path) =>
        this.#download(await ask({ kind: 'file', environment, path }), view, cache),
      newAnswers() {
        const unseen = Array.from({ length: view.answers.size - handedOut }, () => inOrder.next().value as Answer);
        handedOut = view.answers.size;
        return unseen.filter(({ kind }) => kind === 'file');
      },
      finish: (alsoUsed) => {
        const hasAsked = used.size > 0;
        for (const key of alsoUsed) used.add(key);
        if (run && hasAsked) this.#remember(view, used);
        return cache.end();
      },
      applied() {
        const found = [...view.answers].filter(([key, { info }]) => info && used.has(key));
        const digest = (): string | undefined => {
          const read = found.map(([, { environment, path, info }]) => `${info?.hash} ${environment} ${path}`);
          return read.length > 0 ? hashBytes(read.sort().join('\0')) : undefined;
        };
        if (view.revision === undefined) return found.length > 0 ? { environments: [], roots: digest() } : undefined;
        const environments = [...new Set(found.map(([, { environment }]) => environment))].slice(0, MAX_APPLIED);
        return { files: view.revision, environments, roots: digest() };
      },
    };
  }

  /** Settles the revision that the whole job reads. */
  async #begin(view: TreeView, run: StateRun | undefined): Promise<void> {
    const recent = run && this.#recentReads;
    const prefetched = run?.prefetched();
    const sent = prefetched?.revision === (recent?.revision ?? NO_READINGS) ? await prefetched.sent : undefined;
    const mustAsk = !sent && this.#link.masterOptions.has('__gitfs');
    const revision = (mustAsk ? await this.#link.ask('files.revision', {}) : sent)?.revision;
    view.revision = revision;
    if (!recent) return view.learn(sent?.changed ?? []);
    try {
      view.learn(sent?.changed ?? (await this.#link.ask('files.check', { readings: recent.readings, revision })));
      view.learn(recent.answers.values());
    } catch (error) {
      // The run starts from nothing instead, and meets the error if it is about a file that it still needs.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  #remember(view: TreeView, used: ReadonlySet<string>): void {
    this.#recentReads = (this.#recentReads ?? new RecentReads()).after(view.answers, used);
    const { revision, readings } = this.#recentReads;
    const { connection } = this.#link;
    if (!connection || (this.#told?.connection === connection && this.#told.revision === revision)) return;
    try {
      connection.master.tell('run.read', { readings });
      this.#told = { connection, revision };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // It is too large for a message.
      this.#recentReads = undefined;
    }
  }

  async #download(
    { environment, path, info, content }: Answer,
    { revision }: TreeView,
    cache: CacheUse,
  ): Promise<string | undefined> {
    if (!info) return undefined;
    const pieces = content ? [content] : this.#chunks({ environment, path, revision }, info.size);
    const local = await cache.get({ environment, path, ...info }, pieces);
    if (local) return local;
    throw new FileSourceError(`salt://${path} changed on the master while it was being fetched. Run the job again.`);
  }

  async *#chunks(
    place: { environment: string; path: string; revision: string | undefined },
    size: number,
  ): AsyncGenerator<Uint8Array> {
    const window: Promise<Uint8Array | null>[] = [];
    for (let offset = 0; offset < size || window.length > 0; ) {
      for (; offset < size && window.length < CHUNKS_IN_FLIGHT; offset += CHUNK_BYTES) {
        const chunk = this.#link.ask('files.read', { ...place, offset });
        // Its failure is met when its turn comes, or not at all if an earlier chunk failed.
        chunk.catch(() => {});
        window.push(chunk);
      }
      yield (await window.shift()) ?? new Uint8Array();
    }
  }
}
