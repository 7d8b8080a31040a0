import type { Logger } from '@brine/runtime';
import type { Dict } from '@brine/value';
import { Layers } from '../layers.ts';
import { type FileSource, FileSourceError } from '../source.ts';
import type { Mirror, Refs } from './mirror.ts';
import { Mirrors, type PinnedRef } from './mirrors.ts';
import { type ObjectPlace, Objects } from './objects.ts';
import { type GitSettings, RemoteOptions } from './remotes.ts';
import { GitTree } from './tree.ts';

type Layout = Record<
  'id' | 'name' | 'branch' | 'base' | 'env' | 'root' | 'mountpoint' | 'fallback' | 'everywhere',
  string
>;

interface Source extends Layout {
  place: ObjectPlace;
  refs: Refs | undefined;
  trouble: string | undefined;
}

/** One revision of the remotes, as plain data for a worker, without credentials. */
export interface GitPillarSources {
  revision: string;
  includes: boolean;
  /** One for each `git` entry of `ext_pillar`. */
  groups: Source[][];
}

const firstCommit = (refs: Refs, names: string[]): string | undefined =>
  names.map((name) => refs[`branch/${name}`] ?? refs[`tag/${name}`]).find(Boolean);

/** The remotes of `ext_pillar: git`. */
export class GitPillar {
  readonly mirrors: Mirrors;
  readonly groups: readonly (Layout & { mirror: Mirror })[][];
  readonly #includes: boolean;

  constructor(settings: GitSettings & { ext_pillar: Dict[]; git_pillar_includes: boolean }, log: Logger) {
    this.mirrors = new Mirrors('git_pillar', settings, log);
    this.#includes = settings.git_pillar_includes;
    const entries = settings.ext_pillar
      .filter((entry) => entry.has('git'))
      .map((entry) => [entry.get('git') ?? []].flat());
    this.groups = entries.map((remotes) =>
      remotes.map((entry) => {
        const options = new RemoteOptions('git_pillar', entry, settings);
        return {
          id: options.id,
          name: options.text('name'),
          branch: options.branch ?? options.text('branch'),
          base: options.text('base'),
          env: options.text('env'),
          root: options.folder('root'),
          mountpoint: options.folder('mountpoint'),
          fallback: options.text('fallback'),
          everywhere: options.text('all_saltenvs'),
          mirror: this.mirrors.add(options.origin()),
        };
      }),
    );
  }

  /** The commits that a pillar could be rendered from now. */
  tips(): string[] {
    return this.groups.flat().flatMap(({ branch, fallback, mirror }) => {
      const refs = mirror.good?.refs ?? {};
      return branch === '__env__' ? Object.values(refs) : (firstCommit(refs, [branch, fallback]) ?? []);
    });
  }

  async current(): Promise<GitPillarSources> {
    const { id, refs } = await this.mirrors.current();
    const groups = this.groups.map((group) =>
      group.map(({ mirror, ...layout }) => ({
        ...layout,
        place: mirror.place,
        refs: refs[mirror.key],
        trouble: mirror.trouble,
      })),
    );
    return { revision: id, includes: this.#includes, groups };
  }

  /** The current sources, with those of one environment at other commits. */
  async replacing(environment: string, pinned: PinnedRef): Promise<GitPillarSources> {
    await this.mirrors.obtain(pinned);
    const commits = new Map(pinned);
    const current = await this.current();
    const groups = current.groups.map((group, nth) =>
      group.map((source, at) => {
        const commit = commits.get(this.groups[nth]?.[at]?.mirror.key ?? '');
        if (!commit || environmentOf(source, environment) !== environment) return source;
        return { ...source, refs: { ...source.refs, [`branch/${refOf(source, environment)}`]: commit } };
      }),
    );
    return { ...current, revision: JSON.stringify([current.revision, environment, pinned]), groups };
  }
}

function environmentOf({ branch, base, env, everywhere }: Source, asked: string): string {
  if (env === '__env__' || (branch === '__env__' && everywhere)) return asked;
  const name = branch === '__env__' ? asked : branch;
  return env || (name === base ? 'base' : name);
}

const refOf = ({ branch, base, everywhere }: Source, asked: string): string =>
  branch !== '__env__' ? branch : everywhere || (asked === 'base' ? base : asked);

function commitOf(source: Source, asked: string): string | undefined {
  const { id, refs, branch, fallback, everywhere, trouble } = source;
  if (!refs) throw new FileSourceError(trouble ?? `${id} has not been fetched yet`);
  const ref = refOf(source, asked);
  const commit = firstCommit(refs, [ref, fallback]);
  // A repository need not have every environment, but what the configuration names must be there.
  if (commit || (branch === '__env__' && !everywhere && asked !== 'base')) return commit;
  throw new FileSourceError(`The remote '${id}' has no branch or tag '${ref}'`);
}

/** The trees whose top files are to be read, in order, and the commits that they are made of. */
export function pillarTrees(
  { groups, includes }: GitPillarSources,
  group: number,
  { saltenv, pillarenv }: { saltenv: string | undefined; pillarenv: string | undefined },
): { trees: { environment: string; files: FileSource }[]; commits: string[] } {
  const asked = pillarenv ?? saltenv ?? 'base';
  const parts = (groups[group] ?? []).flatMap((source) => {
    const environment = environmentOf(source, asked);
    const commit = pillarenv && environment !== pillarenv ? undefined : commitOf(source, asked);
    if (!commit) return [];
    const mount = { objects: Objects.at(source.place), commit, root: source.root, mountpoint: source.mountpoint };
    const mountFor = async (name: string): Promise<typeof mount | undefined> =>
      name === environment ? mount : undefined;
    return [{ environment, mount, tree: new GitTree({ environments: () => [environment], mountFor }) }];
  });
  // A mounted repository only lends its files to the others.
  const trees = parts
    .filter(({ mount }) => mount.mountpoint === '')
    .map((own) => {
      const others = includes ? parts.filter((part) => part !== own && part.environment === own.environment) : [];
      return { environment: own.environment, files: new Layers([own, ...others].map(({ tree }) => tree)) };
    });
  return { trees, commits: parts.map(({ mount }) => mount.commit) };
}
