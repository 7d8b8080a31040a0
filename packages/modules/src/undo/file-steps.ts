import { closeSync, constants, fsyncSync, mkdirSync, openSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Context, ExecutionError } from '@brine/sdk';
import { compareText, type PlainRecord } from '@brine/value';
import { attempt } from '../shared/fs/errors.ts';
import { childPath, isWithin, namesIn, nativePath } from '../shared/fs/paths.ts';
import { formatMode, setPermissions } from '../shared/fs/permissions.ts';
import { withStagingFolder } from '../shared/fs/staging.ts';
import { putSymlink } from '../shared/fs/transfer.ts';
import { overwriteFile, replaceFile } from '../shared/fs/write.ts';
import { CHANGED_SINCE, type PathChange, type RunChanges, type UndoStep } from './changes.ts';
import { examiner, inodeOf, readNode, realPlace, sameContent, sameNode, statsAt } from './nodes.ts';
import type { Node } from './record.ts';
import { unspliced } from './splices.ts';

/** For a run that was cut off: a change this long after its last word is taken for someone else's. */
const CUT_OFF_MS = 60_000;
const TYPE_NAMES: Record<string, string> = { f: 'file', d: 'directory', l: 'symlink' };

interface Candidate extends PathChange {
  now: Node | undefined;
  /** The run has made it a name of another file, which a change to it would reach too. */
  isRelinked: boolean;
  refusal?: string | undefined;
}

const isFolder = (node: Node | undefined): boolean => node?.type === 'd';

/** A file or a link takes the place of another in one step. Anything else has to go first. */
const mustGo = ({ before, now }: Candidate): boolean =>
  now !== undefined && (!before || (before.type !== now.type && (isFolder(before) || now.type !== 'f')));

function whyNot({ path, before, after, kept, now, isRelinked }: Candidate, writtenAt: number): string | undefined {
  const isAsLeft = after ? sameNode(now, after.node) : (statsAt(path)?.ctimeMs ?? 0) < writtenAt + CUT_OFF_MS;
  if (!isAsLeft) return CHANGED_SINCE;
  if (!before || (now && sameContent(before, now) && !isRelinked)) return undefined;
  if (!TYPE_NAMES[before.type]) return 'Cannot be undone: a device, pipe or socket is not made again';
  if (before.type !== 'f' || (kept && 'read' in kept)) return undefined;
  return `Cannot be undone: its old content ${kept ? `could not be kept. ${kept.lost}` : 'was too large to keep'}`;
}

/** Refuses what depends on something that is refused. Gives whether it found any. */
function refuseDependents(candidates: Map<string, Candidate>, { moves }: RunChanges): boolean {
  const willGo = (candidate: Candidate | undefined): boolean =>
    candidate !== undefined && !candidate.refusal && mustGo(candidate);
  function obstacle(candidate: Candidate): string | undefined {
    const { path, before, now } = candidate;
    if (isFolder(now) && mustGo(candidate)) {
      const staying = namesIn(path).find((name) => !willGo(candidates.get(childPath(path, name))));
      if (staying !== undefined) return `Left alone: it holds ${staying}, which stays`;
    }
    const parent = candidates.get(dirname(path));
    const hasParent = parent && !parent.refusal ? isFolder(parent.before) : statsAt(dirname(path))?.isDirectory();
    if (before && !hasParent) return `Left alone: the directory ${dirname(path)} is gone`;
    // What was moved here may be the only copy.
    const stuck = moves
      .filter(({ destination }) => isWithin(destination, path))
      .map(({ source, destination }) => source + path.slice(destination.length))
      .find((origin) => candidates.get(origin)?.refusal);
    return stuck && `Left alone: it was moved from ${stuck}, which is not put back`;
  }
  let found = false;
  for (const candidate of candidates.values()) {
    if (candidate.refusal) continue;
    candidate.refusal = obstacle(candidate);
    found ||= candidate.refusal !== undefined;
  }
  return found;
}

function describe({ before, now, isRelinked }: Candidate): PlainRecord {
  const shown = (node: Node | undefined): Record<string, string | undefined> => ({
    type: node ? (TYPE_NAMES[node.type] ?? 'special file') : 'absent',
    target: node?.type === 'l' ? node.content : undefined,
    mode: node && node.type !== 'l' ? formatMode(node.mode) : undefined,
    owner: node && `${node.uid}:${node.gid}`,
  });
  const from = shown(now);
  const to = shown(before);
  const fields = from.type === to.type ? Object.keys(to).filter((field) => from[field] !== to[field]) : ['type'];
  const hasOtherContent = before?.type === 'f' && now?.type === 'f' && !sameContent(before, now);
  return {
    content: hasOtherContent ? 'as before the run' : undefined,
    hardlink: isRelinked ? 'a file of its own again' : undefined,
    ...Object.fromEntries(fields.map((field) => [field, { old: from[field], new: to[field] }])),
  };
}

function checkPlace(path: string): void {
  if (realPlace(path) !== path) throw new ExecutionError(`${dirname(path)} is no longer the directory that it was`);
}

function remove({ path, now }: Candidate): Promise<void> {
  return attempt(`Cannot remove ${path}`, () => {
    checkPlace(path);
    (isFolder(now) ? rmdirSync : unlinkSync)(nativePath(path));
  });
}

/** The writers take a path for UTF-8. What has any other is made under a plain one, and renamed. */
async function makeAt(context: Context, path: string, make: (path: string) => Promise<void>): Promise<void> {
  if (nativePath(path) === path) return make(path);
  const parent = openSync(nativePath(dirname(path)), constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    await withStagingFolder(context, `/proc/self/fd/${parent}`, async (folder) => {
      await make(`${folder}/made`);
      renameSync(`${folder}/made`, nativePath(path));
    });
    fsyncSync(parent);
  } finally {
    closeSync(parent);
  }
}

async function restore(context: Context, candidate: Candidate, before: Node): Promise<void> {
  const { path, now, kept, isRelinked } = candidate;
  const { uid, gid, mode } = before;
  checkPlace(path);
  if (now && sameContent(before, now) && !isRelinked) return setPermissions(path, { uid, gid, mode }, false);
  if (before.type === 'l')
    return makeAt(context, path, (at) => putSymlink(context, at, before.content ?? '', { uid, gid }));
  if (before.type === 'd') {
    await attempt(`Cannot create the directory ${path}`, () => mkdirSync(nativePath(path), 0o700));
    return setPermissions(path, { uid, gid, mode }, false);
  }
  if (!kept || 'lost' in kept) throw new ExecutionError(`The old content of ${path} was not kept`);
  const content = kept.read();
  // A file that was edited in place may have other names, and one that was replaced may now be another file's name.
  const stats = statsAt(path);
  const isSameFile = now?.type === 'f' && stats?.isFile() && inodeOf(stats) === before.inode;
  if (isSameFile && nativePath(path) === path) return overwriteFile(context, path, content, { uid, gid, mode });
  return makeAt(context, path, (at) => replaceFile(context, at, content, { uid, gid, mode, followLinks: false }));
}

/** The steps that put the paths back, in order, and the states whose changes they undo. */
export function fileSteps(
  context: Context,
  run: RunChanges,
  writtenAt: number,
): { steps: UndoStep[]; states: Set<string> } {
  const candidates = new Map<string, Candidate>();
  const examine = examiner();
  for (const recorded of [...run.paths.values()].sort((a, b) => compareText(a.path, b.path))) {
    const change = unspliced(recorded);
    const { path, before, after } = change;
    const stats = examine(path);
    const isShared = stats?.isFile() === true && stats.nlink > 1 && inodeOf(stats) === after?.node?.inode;
    const isRelinked = isShared && before?.type === 'f' && before.inode !== after?.node?.inode;
    if (after && sameNode(before, after.node) && !isRelinked) continue;
    const now = readNode(path, !before || before.content !== undefined, stats);
    if (sameNode(before, now) && !isRelinked) continue;
    const candidate: Candidate = { ...change, now, isRelinked };
    candidate.refusal = whyNot(candidate, writtenAt);
    candidates.set(path, candidate);
  }
  while (refuseDependents(candidates, run));

  const removals: UndoStep[] = [];
  const others: UndoStep[] = [];
  const states = new Set<string>();
  for (const candidate of candidates.values()) {
    const { path, before, refusal } = candidate;
    const named = { subject: 'file', name: path };
    if (refusal) {
      others.push({ ...named, refusal });
      continue;
    }
    for (const state of candidate.states) states.add(state);
    const changes = describe(candidate);
    if (!before) {
      removals.push({ ...named, changes, expected: 'Would be removed', done: 'Removed', act: () => remove(candidate) });
      continue;
    }
    async function act(node: Node): Promise<void> {
      if (mustGo(candidate)) await remove(candidate);
      await restore(context, candidate, node);
    }
    others.push({ ...named, changes, expected: 'Would be put back', done: 'Put back', act: () => act(before) });
  }
  return { steps: [...removals.reverse(), ...others], states };
}
