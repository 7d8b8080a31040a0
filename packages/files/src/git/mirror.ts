import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { MASK, makePrivateFolder } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { load, removeOlder, save } from './disk.ts';
import type { ObjectPlace } from './objects.ts';
import { accessTo, git } from './program.ts';
import type { Origin } from './remotes.ts';

const KEEP_UNPACKED_MS = 86_400_000;

/** Commits, by `branch/NAME` and `tag/NAME`. */
export type Refs = Record<string, string>;

/** This machine's copy of one repository. */
export class Mirror {
  readonly key: string;
  readonly origin: Origin;
  readonly place: ObjectPlace;
  /** What the last fetch that succeeded found. Git's own refs may be those of half a fetch. */
  good: { at: number; refs: Refs } | undefined;
  /** Why the last fetch failed, if it did. */
  failure: string | undefined;
  readonly #folder: string;

  constructor(key: string, origin: Origin, folder: string, unpacked: string) {
    this.key = key;
    this.origin = origin;
    this.#folder = folder;
    this.place = { repository: join(folder, 'repository'), unpacked };
    if (existsSync(this.place.repository)) this.good = load(join(folder, 'fetched.json'));
  }

  /** What an operator is told while fetches fail. */
  get trouble(): string | undefined {
    const { failure, good, origin } = this;
    if (good && !failure) return undefined;
    if (!good) return `${origin.url} has never been fetched: ${failure ?? 'the first fetch is under way'}`;
    const since = new Date(good.at).toISOString();
    return `${origin.url} could not be fetched, so its revision of ${since} stays in use: ${failure}`;
  }

  /** Whether anything changed. A failure is noted, not thrown. */
  async fetch(timeoutSeconds: number, signal: AbortSignal): Promise<boolean> {
    try {
      const good = { refs: await this.#fetchRefs(timeoutSeconds, signal), at: Date.now() };
      const changed = JSON.stringify(good.refs) !== JSON.stringify(this.good?.refs);
      await save(join(this.#folder, 'fetched.json'), good);
      if (changed) await removeOlder(this.place.unpacked, KEEP_UNPACKED_MS);
      this.good = good;
      this.failure = undefined;
      return changed;
    } catch (error) {
      const { login, passphrase } = this.origin;
      const secrets = [login?.password || login?.user, passphrase];
      this.failure = secrets.reduce<string>((text, one) => (one ? text.replaceAll(one, MASK) : text), messageOf(error));
      return false;
    }
  }

  async #fetchRefs(timeoutSeconds: number, signal: AbortSignal): Promise<Refs> {
    const { repository } = this.place;
    const { url, refspecs } = this.origin;
    makePrivateFolder(this.#folder);
    // A git that was killed leaves its locks behind.
    await removeOlder(repository, timeoutSeconds * 1000, '.lock');
    if (!this.good || this.failure) await git(repository, ['init', '--quiet', '--bare', '--template=']);
    const { args, env } = await accessTo(this.origin, this.#folder);
    const fetch = ['fetch', '--quiet', '--prune', '--no-tags', '--no-recurse-submodules', '--', url, ...refspecs];
    await git(repository, [...args, ...fetch], { env, timeoutSeconds, signal });
    const format = '--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)';
    const listing = await git(repository, ['for-each-ref', format]);
    const lines = listing.matchAll(/^refs\/(?:(tags)|remotes\/[^/ ]+)\/([^ ]+) (?:tag \w+ )?commit (\w+)/gm);
    return Object.fromEntries(Array.from(lines, ([, tag, name, id = '']) => [`${tag ? 'tag' : 'branch'}/${name}`, id]));
  }
}
