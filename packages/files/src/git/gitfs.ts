import type { Logger } from '@brine/runtime';
import { compareText, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { compileRegex, RegexError } from '@brine/value/regex';
import { type FileRootSettings, ignoredBy } from '../configured.ts';
import { Layers } from '../layers.ts';
import { FileSourceError, type Tree } from '../source.ts';
import type { Mirror, Refs } from './mirror.ts';
import { Mirrors, type PinnedRef, type Revision } from './mirrors.ts';
import { Memo, Objects } from './objects.ts';
import { type GitSettings, pairsOf, RemoteOptions } from './remotes.ts';
import { GitTree, type Mount } from './tree.ts';

const REF_TYPES = ['branch', 'tag', 'sha'];
const REVISIONS_IN_MEMORY = 8;

type Place = Pick<Mount, 'root' | 'mountpoint'> & { ref?: string };

interface ServedCommit {
  environment: string;
  remote: string;
  commit: string;
  /** The remote could not be fetched, so there may be a later one. */
  stale?: boolean | undefined;
}

/** As in Salt, each entry is tried as a name, a glob and a regular expression. */
function listMatcher(patterns: string[]): (name: string) => boolean {
  const expressions = patterns.flatMap((pattern) => {
    try {
      return [compileRegex(`\\A(?:${pattern})\\Z`)];
    } catch (error) {
      if (error instanceof RegexError) return [];
      throw error;
    }
  });
  return (name) =>
    patterns.some((pattern) => pattern === name || matchesGlob(name, pattern)) ||
    expressions.some((expression) => expression.search(name));
}

/** Which commit and folder of one remote each environment is. */
class Remote {
  readonly name: string;
  readonly mirror: Mirror;
  readonly #usual: Place;
  readonly #places = new Map<string, Place>();
  readonly #base: string;
  readonly #fallback: string;
  readonly #everywhere: string;
  readonly #refTypes: string[];
  readonly #mapsByName: boolean;
  readonly #isExposed: (environment: string) => boolean;

  constructor(options: RemoteOptions, mirrors: Mirrors) {
    this.name = options.text('name') || options.id;
    this.mirror = mirrors.add(options.origin());
    this.#usual = { root: options.folder('root'), mountpoint: options.folder('mountpoint') };
    this.#base = options.text('base');
    this.#fallback = options.text('fallback');
    this.#everywhere = options.text('all_saltenvs');
    this.#refTypes = options.texts('ref_types').map((type) => type.toLowerCase());
    if (this.#refTypes.some((type) => !REF_TYPES.includes(type)))
      throw options.fault('ref_types are branch, tag and sha');
    this.#mapsByName = !options.flag('disable_saltenv_mapping');
    const whitelist = options.texts('saltenv_whitelist');
    const allowed = listMatcher(whitelist);
    const barred = listMatcher(options.texts('saltenv_blacklist'));
    this.#isExposed = (name) => (whitelist.length === 0 || allowed(name)) && !barred(name);
    for (const map of [options.general('saltenv'), options.own('saltenv')]) this.#readPlaces(options, map);
  }

  environments(refs: Refs | undefined): string[] {
    const mapped = [...this.#places].filter(([, { ref }]) => ref);
    const names = Object.keys(this.#fetched(refs)).flatMap((key) => {
      const [, type = '', name = ''] = /^(\w+)\/(.*)/.exec(key) ?? [];
      if (!this.#refTypes.includes(type)) return [];
      if (name === this.#base) return ['base'];
      return this.#mapsByName && name !== 'base' && !mapped.some(([, { ref }]) => ref === name) ? [name] : [];
    });
    if (/^[0-9a-f]{7,}$/.test(this.#base)) names.push('base');
    return [...names, ...mapped.map(([name]) => name)].filter(this.#isExposed).sort(compareText);
  }

  async mount(refs: Refs | undefined, environment: string): Promise<Mount | undefined> {
    const place = this.#places.get(environment) ?? this.#usual;
    const byName = environment === 'base' ? this.#base : this.#mapsByName && environment;
    const ref = this.#everywhere || place.ref || byName;
    if (!ref || !this.#isExposed(environment)) return undefined;
    const objects = Objects.at(this.mirror.place);
    for (const name of this.#fallback ? [ref, this.#fallback] : [ref]) {
      for (const type of this.#refTypes) {
        const known = this.#fetched(refs)[`${type}/${name}`];
        const commit = type === 'sha' ? await objects.commit(name) : known;
        if (commit) return { objects, commit, root: place.root, mountpoint: place.mountpoint };
      }
    }
    return undefined;
  }

  mountAt(environment: string, commit: string): Mount {
    const { root, mountpoint } = this.#places.get(environment) ?? this.#usual;
    return { objects: Objects.at(this.mirror.place), commit, root, mountpoint };
  }

  /** Many hosts call their first branch `main`, where Salt expects `master`. */
  async hint(): Promise<string | undefined> {
    const refs = this.mirror.good?.refs;
    if (!refs || !this.#isExposed('base') || (await this.mount(refs, 'base'))) return undefined;
    return `${this.name} has no '${this.#base}', so it adds nothing to the environment base. See gitfs_base.`;
  }

  #fetched(refs: Refs | undefined): Refs {
    if (refs) return refs;
    throw new FileSourceError(
      `gitfs: ${this.mirror.trouble ?? `${this.name} had not been fetched when the job began`}`,
    );
  }

  #readPlaces(options: RemoteOptions, map: Value): void {
    for (const [environment, settings] of pairsOf(map, `The saltenv of ${options.id}`)) {
      const place = { ...(this.#places.get(environment) ?? this.#usual) };
      for (const [name, value] of pairsOf(settings, `The saltenv '${environment}' of ${options.id}`)) {
        if (name === 'ref') place.ref = options.text(name, value);
        else if (name === 'root' || name === 'mountpoint') place[name] = options.folder(name, value);
        else throw options.fault(`a saltenv takes ref, root and mountpoint, not '${name}'`);
      }
      this.#places.set(environment, place);
    }
  }
}

/** The file server's git remotes. */
export class Gitfs {
  readonly mirrors: Mirrors;
  readonly remotes: readonly Remote[];
  readonly #ignore: ReturnType<typeof ignoredBy>;
  readonly #trees = new Memo<Tree>(REVISIONS_IN_MEMORY);

  constructor(settings: GitSettings & FileRootSettings & { gitfs_remotes: Value[] }, log: Logger) {
    this.mirrors = new Mirrors('gitfs', settings, log);
    this.remotes = settings.gitfs_remotes.map(
      (entry) => new Remote(new RemoteOptions('gitfs', entry, settings), this.mirrors),
    );
    this.#ignore = ignoredBy(settings);
  }

  /** The tree of one revision, which no later fetch changes. */
  at(revision: string): Promise<Tree> {
    return this.#trees.get(revision, async () => this.#treeOf(await this.mirrors.recall(revision)));
  }

  /** The current tree, with one environment at other commits. */
  async replacing(environment: string, pinned: PinnedRef): Promise<Tree> {
    await this.mirrors.obtain(pinned);
    const commits = new Map(pinned);
    return this.#treeOf(await this.mirrors.current(), (remote, name) => {
      const commit = name === environment ? commits.get(remote.mirror.key) : undefined;
      return commit === undefined ? undefined : remote.mountAt(name, commit);
    });
  }

  #treeOf({ refs }: Revision, instead?: (remote: Remote, environment: string) => Mount | undefined): Tree {
    const treeOf = (remote: Remote): Tree =>
      new GitTree({
        environments: () => remote.environments(refs[remote.mirror.key]),
        mountFor: async (name) => instead?.(remote, name) ?? remote.mount(refs[remote.mirror.key], name),
        ignore: this.#ignore,
      });
    return new Layers(this.remotes.map(treeOf));
  }

  async commits(revision: string, environments: readonly string[]): Promise<ServedCommit[]> {
    const { refs } = await this.mirrors.recall(revision);
    const served: ServedCommit[] = [];
    for (const environment of environments) {
      for (const remote of this.remotes) {
        const { key, failure } = remote.mirror;
        const { commit } = (refs[key] && (await remote.mount(refs[key], environment))) ?? {};
        if (commit) served.push({ environment, remote: remote.name, commit, ...(failure && { stale: true }) });
      }
    }
    return served;
  }
}
