import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { hashBytes, type Logger, pause, Slots, Turns } from '@brine/runtime';
import { FileSourceError } from '../source.ts';
import { load, removeOlder, save } from './disk.ts';
import { Mirror, type Refs } from './mirror.ts';
import { Objects } from './objects.ts';
import type { GitSettings, Origin, Role } from './remotes.ts';

const FETCHES_AT_ONCE = 8;
/** Shorter than the two weeks for which git keeps a commit that no ref leads to. */
const KEEP_REVISIONS_MS = 7 * 86_400_000;

/** All the refs of all the remotes at one moment. Masters that have fetched the same give it the same id. */
export interface Revision {
  id: string;
  /** By mirror. One that was never fetched is missing. */
  refs: Record<string, Refs | undefined>;
}

/** The commit of one ref in each mirror that has it, by the mirror's key. */
export type PinnedRef = readonly (readonly [mirror: string, commit: string])[];

interface Events {
  /** A fetch changed something, or failed. */
  news: [mirror: Mirror];
}

/** The repositories of gitfs or of git_pillar. They are kept in `data_dir`, since they are the last good revision. */
export class Mirrors extends EventEmitter<Events> {
  readonly #role: Role;
  readonly #settings: GitSettings;
  readonly #log: Logger;
  readonly #all = new Map<string, Mirror>();
  readonly #turns = new Turns();
  readonly #slots = new Slots(FETCHES_AT_ONCE);
  readonly #waiting = new Map<Mirror, Promise<boolean>>();
  readonly #stop = new AbortController();
  #firstFetches: Promise<unknown> | undefined;
  #current: Promise<Revision> | undefined;

  constructor(role: Role, settings: GitSettings, log: Logger) {
    super();
    this.#role = role;
    this.#settings = settings;
    this.#log = log;
  }

  /** Remotes with one address share a mirror, and so move together. */
  add(origin: Origin): Mirror {
    const key = hashBytes(JSON.stringify([origin.url, origin.refspecs])).slice(0, 32);
    const { data_dir, cachedir } = this.#settings;
    const mirror =
      this.#all.get(key) ?? new Mirror(key, origin, join(data_dir, this.#role, key), join(cachedir, this.#role, key));
    mirror.origin.intervalSeconds = Math.min(mirror.origin.intervalSeconds, origin.intervalSeconds);
    this.#all.set(key, mirror);
    return mirror;
  }

  /** Fetches now, and then each at its own interval. */
  keepCurrent(): void {
    const { signal } = this.#stop;
    const firsts = Array.from(this.#all.values(), (mirror) => {
      const first = this.fetch(mirror);
      void first.then(async () => {
        for (;;) {
          await pause(mirror.origin.intervalSeconds * 1000, signal);
          if (signal.aborted) return;
          await this.fetch(mirror);
        }
      });
      return mirror.good ? undefined : first;
    });
    this.#firstFetches = Promise.all(firsts);
  }

  stop(): void {
    this.#stop.abort();
  }

  async fetchAll(): Promise<void> {
    await Promise.all(Array.from(this.#all.values(), (mirror) => this.fetch(mirror)));
  }

  /** Callers share a fetch only if it has not begun, so each gets all that was pushed before it asked. */
  fetch(mirror: Mirror): Promise<boolean> {
    const begin = (): Promise<boolean> => {
      this.#waiting.delete(mirror);
      return this.#fetchNow(mirror);
    };
    const fetching = this.#waiting.get(mirror) ?? this.#turns.take(mirror.key, () => this.#slots.use(begin));
    this.#waiting.set(mirror, fetching);
    return fetching;
  }

  /** Fetches, and finds a branch, a tag or a commit. */
  async resolve(ref: string): Promise<[mirror: string, commit: string][]> {
    await this.fetchAll();
    const found: [string, string][] = [];
    for (const [key, { good, trouble, place }] of this.#all) {
      if (trouble) throw new FileSourceError(`${this.#role}: ${trouble}`);
      const commit = good?.refs[`branch/${ref}`] ?? good?.refs[`tag/${ref}`] ?? (await Objects.at(place).commit(ref));
      if (commit) found.push([key, commit]);
    }
    return found;
  }

  /** Fetches what another master resolved before this one had it. */
  async obtain(pinned: PinnedRef): Promise<void> {
    for (const [key, commit] of pinned) {
      const mirror = this.#all.get(key);
      const has = async (): Promise<boolean> =>
        mirror?.good !== undefined && (await Objects.at(mirror.place).commit(commit)) !== undefined;
      if (mirror && !(await has())) await this.fetch(mirror);
      if (!(await has())) throw new FileSourceError(`${this.#role}: this master does not have the commit ${commit}`);
    }
  }

  async current(): Promise<Revision> {
    await this.#firstFetches;
    this.#current ??= this.#record().catch((error) => {
      this.#current = undefined;
      throw error;
    });
    return this.#current;
  }

  /** An earlier revision, even from before a restart. */
  async recall(id: string): Promise<Revision> {
    const current = await this.current();
    if (id === current.id) return current;
    const refs = /^[0-9a-f]{64}$/.test(id) ? load<Revision['refs']>(join(this.#revisions, id)) : undefined;
    if (refs) return { id, refs };
    throw new FileSourceError('This master does not have the git revision that the job began with. Run the job again.');
  }

  get #revisions(): string {
    return join(this.#settings.data_dir, this.#role, 'revisions');
  }

  async #record(): Promise<Revision> {
    const refs = Object.fromEntries(Array.from(this.#all, ([key, mirror]) => [key, mirror.good?.refs]));
    const id = hashBytes(JSON.stringify(refs));
    await save(join(this.#revisions, id), refs);
    return { id, refs };
  }

  async #fetchNow(mirror: Mirror): Promise<boolean> {
    const failedBefore = mirror.failure !== undefined;
    const changed = await mirror.fetch(Number(this.#settings.git_fetch_timeout), this.#stop.signal);
    if (this.#stop.signal.aborted) return false;
    if (changed) void this.#supersede().catch((error) => this.#log.error(`${this.#role}: ${error.message}`));
    if (mirror.trouble) this.#log.error(`${this.#role}: ${mirror.trouble}`);
    else if (changed || failedBefore) this.#log.info(`${this.#role}: fetched ${mirror.origin.url}`);
    if (changed || mirror.failure) this.emit('news', mirror);
    return changed;
  }

  async #supersede(): Promise<void> {
    const ending = this.#current;
    this.#current = undefined;
    const old = await ending;
    if (!old) return;
    // Its age counts from now, as jobs may have begun with it a moment ago.
    await save(join(this.#revisions, old.id), old.refs);
    await removeOlder(this.#revisions, KEEP_REVISIONS_MS);
  }
}
