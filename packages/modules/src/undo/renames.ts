// A folder that was renamed goes back whole or not at all. No content of it was kept, so its times say whether it changed.
import type { Stats } from 'node:fs';
import { messageOf } from '@brine/value';
import { walk } from '../shared/fs/paths.ts';
import { type Candidates, nodeAfterUndo, refuseDependents, whyNoParent } from './candidates.ts';
import { CHANGED_SINCE, type Rename, type RunChanges } from './changes.ts';
import { involves, liesIn, liesInEitherEnd, statsAt } from './nodes.ts';
import type { Move } from './record.ts';
import type { UndoLog } from './undo-log.ts';

export const staysMoved = ({ destination }: Move): string => `Left alone: ${destination} is not moved back`;

const changedSince = (path: string): string => `Left alone: ${path} has changed again since the run`;

function whatChanged(folder: string, isChanged: (stats: Stats) => boolean): string | undefined {
  try {
    for (const { path, stats } of walk(folder)) if (isChanged(stats)) return changedSince(path);
    return undefined;
  } catch (error) {
    return `Left alone: it may have changed again since the run. ${messageOf(error)}`;
  }
}

function whyChanged({ destination, ino }: Rename, run: RunChanges, log: UndoLog): string | undefined {
  const top = statsAt(destination);
  if (!top) return undefined;
  const isChanged = ({ ctimeMs }: Stats): boolean => ctimeMs > log.endedAt && !log.isUndone(ctimeMs);
  const isReplacedByCommand = top.ino !== ino && top.ctimeMs <= log.endedAt && !run.paths.has(destination);
  const below = top.isDirectory() ? whatChanged(destination, isChanged) : undefined;
  return below ?? (isReplacedByCommand || isChanged(top) ? CHANGED_SINCE : undefined);
}

function obstacle(rename: Rename, candidates: Candidates, moves: readonly Move[]): string | undefined {
  const { source, destination } = rename;
  if (!nodeAfterUndo(candidates, destination)) return 'Left alone: it is gone';
  if (nodeAfterUndo(candidates, source)) return `Left alone: ${source} is in the way`;
  // Once the folder is back, nothing would show that the other end of such a move holds the only copy.
  const stuck = [...candidates.values()].find(
    ({ path, refusal }) => refusal && liesInEitherEnd(rename, path) && moves.some((move) => involves(move, path)),
  );
  return stuck ? `Left alone: ${stuck.path} is not put back` : whyNoParent(candidates, source);
}

/** Gives why each rename that stays does so, and refuses the candidates that depend on a rename or on each other. */
export function judgeRenames(run: RunChanges, candidates: Candidates, log: UndoLog): Map<Rename, string> {
  const refusals = new Map<Rename, string>();
  function refuse(rename: Rename, refusal: string | undefined): void {
    if (refusal === undefined) return;
    refusals.set(rename, refusal);
    // What has taken its place is often a link to it. A change inside it would hide the times of the others.
    for (const candidate of candidates.values()) {
      if (liesInEitherEnd(rename, candidate.path)) candidate.refusal ??= staysMoved(rename);
    }
  }
  for (const { source, destination, ino } of run.movedBack) {
    if (statsAt(destination)?.ino !== ino || statsAt(source)?.ino === ino) continue;
    // The move has been made again.
    for (const candidate of candidates.values())
      if (liesIn(destination, candidate.path)) candidate.refusal = CHANGED_SINCE;
  }
  const unwritable = run.renames.length > 0 ? log.whyUnwritable() : undefined;
  for (const rename of run.renames) refuse(rename, unwritable ?? whyChanged(rename, run, log));
  let refused: number;
  do {
    refused = refusals.size;
    while (refuseDependents(candidates, run.moves));
    for (const rename of run.renames)
      if (!refusals.has(rename)) refuse(rename, obstacle(rename, candidates, run.moves));
  } while (refusals.size > refused);
  return refusals;
}
