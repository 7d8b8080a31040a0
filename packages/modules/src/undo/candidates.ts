// Which of the paths that a run changed differ from what they were, and which of those have to be left alone.
import { dirname } from 'node:path';
import { ifPossible } from '@brine/runtime';
import { compareText } from '@brine/value';
import { childPath, namesIn } from '../shared/fs/paths.ts';
import { CHANGED_SINCE, isReadable, type PathChange, type RunChanges } from './changes.ts';
import { examiner, inodeOf, liesIn, likenessOf, readNode, sameContent, sameNode, statsAt } from './nodes.ts';
import type { Move, Node } from './record.ts';
import { unspliced } from './splices.ts';

/** For a run that was cut off: a change this long after its last word is taken for someone else's. */
export const CUT_OFF_MS = 60_000;
export const TYPE_NAMES: Record<string, string> = { f: 'file', d: 'directory', l: 'symlink' };

export interface Candidate extends PathChange {
  now: Node | undefined;
  /** The run has made it a name of another file, which a change to it would reach too. */
  isRelinked: boolean;
  refusal?: string | undefined;
}

export type Candidates = Map<string, Candidate>;

export const isFolder = (node: Node | undefined): boolean => node?.type === 'd';

/** A file or a link takes the place of another in one step. Anything else has to go first. */
export const mustGo = ({ before, now }: Candidate): boolean =>
  now !== undefined && (!before || (before.type !== now.type && (isFolder(before) || now.type !== 'f')));

function whyNot({ path, before, after, kept, now, isRelinked }: Candidate, writtenAt: number): string | undefined {
  const isAsLeft = after ? sameNode(now, after.node) : (statsAt(path)?.ctimeMs ?? 0) < writtenAt + CUT_OFF_MS;
  if (!isAsLeft) return CHANGED_SINCE;
  if (!before || (now && sameContent(before, now) && !isRelinked)) return undefined;
  if (!TYPE_NAMES[before.type]) return 'Cannot be undone: a device, pipe or socket is not made again';
  if (before.type !== 'f' || isReadable(kept)) return undefined;
  return `Cannot be undone: its old content ${kept ? `could not be kept. ${kept.lost}` : 'was too large to keep'}`;
}

/** What is at the path once the candidates are put back. */
export function nodeAfterUndo(candidates: Candidates, path: string): Node | undefined {
  const candidate = candidates.get(path);
  return candidate && !candidate.refusal ? candidate.before : readNode(path, false, statsAt(path));
}

export function whyNoParent(candidates: Candidates, path: string): string | undefined {
  const parent = dirname(path);
  return isFolder(nodeAfterUndo(candidates, parent)) ? undefined : `Left alone: the directory ${parent} is gone`;
}

/** Each name that the file may have had. A move that failed is among the `moves` too. */
function originsOf(path: string, moves: readonly Move[]): string[] {
  const names = new Set([path]);
  for (const { source, destination } of moves.toReversed()) {
    for (const name of [...names]) if (liesIn(destination, name)) names.add(source + name.slice(destination.length));
  }
  return [...names].slice(1);
}

/** Refuses what depends on something that is refused. Gives whether it found any. */
export function refuseDependents(candidates: Candidates, moves: readonly Move[]): boolean {
  const willGo = (candidate: Candidate | undefined): boolean =>
    candidate !== undefined && !candidate.refusal && mustGo(candidate);
  function obstacle(candidate: Candidate): string | undefined {
    const { path, before, now } = candidate;
    if (isFolder(now) && mustGo(candidate)) {
      const staying = namesIn(path).find((name) => !willGo(candidates.get(childPath(path, name))));
      if (staying !== undefined) return `Left alone: it holds ${staying}, which stays`;
    }
    const noParent = before && whyNoParent(candidates, path);
    if (noParent) return noParent;
    // What was moved here may be the only copy.
    const stuck = originsOf(path, moves).find((origin) => candidates.get(origin)?.refusal);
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

/** Gives what refuses to remove or overwrite a copy of a file that is gone, and that was not kept. */
export function copyGuard({ unkept }: RunChanges): (candidates: Iterable<Candidate>) => void {
  const lost = new Map<string, string>();
  const examine = examiner();
  for (const { path, node } of unkept) {
    const now = ifPossible(() => readNode(path, true, examine(path)));
    if (!now || !sameContent(node, now)) lost.set(likenessOf(node), path);
  }
  return (candidates) => {
    for (const candidate of candidates) {
      const { before, now } = candidate;
      const original = now?.type === 'f' && !(before && sameContent(before, now)) && lost.get(likenessOf(now));
      if (original) candidate.refusal ??= `Left alone: it may be the only copy of ${original}, which is not put back`;
    }
  };
}

const byPath = (changes: Iterable<PathChange>): PathChange[] =>
  [...changes].sort((a, b) => compareText(a.path, b.path));

/** Each folder comes before what it holds. */
export function findCandidates(changes: Iterable<PathChange>, writtenAt: number): Candidates {
  const candidates: Candidates = new Map();
  const examine = examiner();
  for (const recorded of byPath(changes)) {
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
  return candidates;
}

/** For paths that cannot be looked at yet. They are taken to be as the run left them. */
export function presumeCandidates(changes: Iterable<PathChange>, writtenAt: number): Candidate[] {
  return byPath(changes)
    .filter(({ before, after, spliced }) => spliced || !sameNode(before, after?.node))
    .map((change) => ({ ...change, now: change.after?.node, isRelinked: false }))
    .map((candidate) => ({ ...candidate, refusal: whyNot(candidate, writtenAt) }));
}
