import { dirname, isAbsolute, resolve } from 'node:path';
import { type Context, ExecutionError } from '@brine/sdk';
import { longOptions, redactUrls } from '../shared/commands/tool.ts';
import { childPath, isFile, isFolder, lstatOf, namesIn, removePath } from '../shared/fs/paths.ts';
import { guardPaths, isPlanning } from '../shared/planning.ts';
import { Git, type GitSettings, parseRefs, withoutPassword } from './git.ts';

export interface Revision {
  kind: 'branch' | 'tag' | 'ref' | 'commit';
  /** The short name of a branch or tag, the full name of another ref, or the commit as it was given. */
  name: string;
  commit: string;
}

export interface RemoteRefs {
  refs: Map<string, string>;
  defaultBranch: string | undefined;
}

export const short = (commit: string | undefined): string => commit?.slice(0, 7) ?? 'nothing';
export const isCommitId = (rev: string): boolean => /^[0-9a-f]{4,64}$/i.test(rev);

export function openTarget(context: Context, args: GitSettings & { name: string }, target: string): Git {
  if (!isAbsolute(target)) throw new ExecutionError(`target '${target}' is not an absolute path`);
  const cwd = resolve(target);
  return new Git(context, { ...args, url: args.name, cwd, ceiling: dirname(cwd) });
}

/** Judged from the files, so that a repository that git refuses to read is never taken for a folder to clear. */
export function repositoryKind(path: string): 'worktree' | 'bare' | undefined {
  if (!isFolder(path)) return undefined;
  if (lstatOf(`${path}/.git`)) return 'worktree';
  return isFile(`${path}/HEAD`) && isFolder(`${path}/objects`) ? 'bare' : undefined;
}

export const isOccupied = (path: string): boolean =>
  isFolder(path) ? namesIn(path).length > 0 : lstatOf(path) !== undefined;

export function requireRoom(path: string, force: boolean, argument: string): void {
  if (force || !isOccupied(path)) return;
  throw new ExecutionError(
    `Target '${path}' exists, is non-empty and is not a git repository. Set '${argument}' to True to remove its contents`,
  );
}

/** The folder itself stays, with its owner: the account that runs git may be unable to make it again. */
export function clearOut(path: string): void {
  if (resolve(path) === '/') throw new ExecutionError('Refusing to remove the contents of /');
  if (isFolder(path)) for (const name of namesIn(path)) removePath(childPath(path, name));
  else removePath(path);
}

export async function cloneInto(git: Git, target: string, options: Parameters<typeof longOptions>[0]): Promise<void> {
  await git.in(undefined).online('clone', ...longOptions(options), '--', git.url, target);
}

export const cloneChange = (git: Git): string => `${redactUrls(git.url)} => ${git.settings.cwd}`;

export async function listRemote(git: Git): Promise<RemoteRefs> {
  const listing = await git.in(undefined).online('ls-remote', '--symref', '--', git.url);
  return { refs: parseRefs(listing), defaultBranch: /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(listing)?.[1] };
}

/** `undefined` for the HEAD of a repository without commits. */
export function findRevision({ refs, defaultBranch }: RemoteRefs, rev: string): Revision | undefined {
  if (rev === 'HEAD' && refs.size === 0) return undefined;
  const name = rev === 'HEAD' ? (defaultBranch ?? rev) : rev;
  for (const [kind, prefix] of [
    ['branch', 'refs/heads/'],
    ['tag', 'refs/tags/'],
    ['ref', ''],
  ] as const) {
    const commit = refs.get(`${prefix}${name}^{}`) ?? refs.get(prefix + name);
    if (commit) return { kind, name, commit };
  }
  if (isCommitId(rev)) return { kind: 'commit', name: rev, commit: rev.toLowerCase() };
  throw new ExecutionError(`No revision matching '${rev}' exists in the remote repository`);
}

/** The commit's full id. It is fetched by itself if no branch has brought it. */
export async function obtain(git: Git, revision: Revision, options: string[] = []): Promise<string> {
  const { kind, name, commit } = revision;
  const known = await git.commitOf(commit);
  if (known) return known;
  const source = { branch: `refs/heads/${name}`, tag: `refs/tags/${name}`, ref: name, commit }[kind];
  if (kind !== 'commit' || commit.length >= 40)
    await git.online('fetch', '--no-tags', ...options, '--', git.url, source);
  const fetched = await git.commitOf(commit);
  if (!fetched) throw new ExecutionError(`No revision matching '${name}' exists in the remote repository`);
  return fetched;
}

export interface RemoteChange {
  change: { old: string | null; new: string };
  write(): Promise<string>;
}

export async function remoteChange(git: Git, remote: string): Promise<RemoteChange | undefined> {
  const old = await git.ask('config', '--get', `remote.${remote}.url`);
  if (old !== undefined && withoutPassword(old) === git.url) return undefined;
  return {
    change: { old: old === undefined ? null : redactUrls(old), new: redactUrls(git.url) },
    write: () => git.run('remote', old === undefined ? 'add' : 'set-url', '--', remote, git.url),
  };
}

export async function hasLocalChanges(git: Git, submodules: boolean): Promise<boolean> {
  const ignored = `--ignore-submodules=${submodules ? 'untracked' : 'all'}`;
  return (await git.run('status', '--porcelain', '--untracked-files=no', ignored)) !== '';
}

/** A saved plan must not discard more than the uncommitted changes that it has seen. */
export async function guardLocalChanges(git: Git, target: string): Promise<void> {
  if (!isPlanning(git.context)) return;
  const names = (await git.ask('diff', '--name-only', '-z', 'HEAD', '--'))?.split('\0').filter(Boolean) ?? [];
  guardPaths(
    git.context,
    names.map((name) => childPath(target, name)),
  );
}

/** Whether leaving HEAD would leave commits that no ref leads to. `others` are commits that are safe elsewhere. */
export async function wouldStrandCommits(git: Git, others: string[]): Promise<boolean> {
  const only = ['rev-list', '--max-count=1', '--ignore-missing', 'HEAD', '--not', '--glob=refs/*', ...others, '--'];
  return (await git.run(...only)) !== '';
}

/** Unless forced, git refuses to overwrite a local file, even an ignored one. */
export const switchTo = (git: Git, force: boolean, ...where: string[]): Promise<string> =>
  git.run('checkout', force ? '--force' : '--no-overwrite-ignore', ...where, '--');

export const updateSubmodules = (git: Git, force: boolean): Promise<string> =>
  git.online('submodule', 'update', '--init', '--recursive', ...longOptions({ force }));

export const lacksSubmodules = async (git: Git): Promise<boolean> =>
  /^-/m.test(await git.run('submodule', 'status', '--recursive'));
