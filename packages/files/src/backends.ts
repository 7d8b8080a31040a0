import type { Logger } from '@brine/runtime';
import { openFileRoots } from './configured.ts';
import type { Gitfs } from './git/gitfs.ts';
import type { PinnedRef } from './git/mirrors.ts';
import { Layers } from './layers.ts';
import type { Tree } from './source.ts';

type BackendSettings = ConstructorParameters<typeof Gitfs>[0] & { fileserver_backend: string[] };

/** `fileserver_backend`: the roots and the git remotes, in the operator's order. */
export class Backends {
  readonly names: readonly string[];
  readonly gitfs: Gitfs | undefined;
  readonly #roots: Tree;
  readonly #settings: BackendSettings;
  readonly #outsideLinks: boolean;
  readonly #whole = new WeakMap<Tree, Tree>();

  private constructor(settings: BackendSettings, outsideLinks: boolean, gitfs: Gitfs | undefined) {
    this.names = settings.fileserver_backend;
    this.#settings = settings;
    this.#outsideLinks = outsideLinks;
    this.#roots = openFileRoots(settings, outsideLinks);
    this.gitfs = gitfs;
  }

  /** Fetches nothing. For `outsideLinks`, see `openFileRoots`. */
  static async open(settings: BackendSettings, outsideLinks: boolean, log: Logger): Promise<Backends> {
    const servesGit = settings.fileserver_backend.includes('gitfs') && settings.gitfs_remotes.length > 0;
    const gitfs = servesGit ? new (await import('./git/gitfs.ts')).Gitfs(settings, log) : undefined;
    return new Backends(settings, outsideLinks, gitfs);
  }

  /** Names what git serves now. Without git there is none. */
  async revision(): Promise<string | undefined> {
    return (await this.gitfs?.mirrors.current())?.id;
  }

  /** The tree at a revision, by default the current one. */
  async at(revision?: string, names = this.names): Promise<Tree> {
    const git = await this.gitfs?.at(revision ?? (await this.gitfs.mirrors.current()).id);
    const trees = names.flatMap((name) => (name === 'roots' ? this.#roots : (git ?? [])));
    if (trees.length === 1) return trees[0] as Tree;
    if (!git || names !== this.names) return new Layers(trees);
    const whole = this.#whole.get(git) ?? new Layers(trees);
    this.#whole.set(git, whole);
    return whole;
  }

  /** The current tree, with other `file_roots` or other commits for one environment. */
  async replacing(
    environment: string,
    { folders, commits = [] }: { folders?: string[] | undefined; commits?: PinnedRef | undefined },
  ): Promise<Tree> {
    const servesRoots = this.names.includes('roots');
    const file_roots = new Map(servesRoots ? this.#settings.file_roots : []);
    if (folders) file_roots.set(environment, folders);
    const roots = openFileRoots({ ...this.#settings, file_roots }, this.#outsideLinks);
    // On a master that serves from git alone, the folders are a checkout, and what they lack has been deleted.
    if (folders && !servesRoots) return roots;
    const git = await this.gitfs?.replacing(environment, commits);
    return new Layers(this.names.flatMap((name) => (name === 'roots' ? roots : (git ?? []))));
  }
}
