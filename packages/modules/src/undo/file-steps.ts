import { closeSync, constants, fsyncSync, mkdirSync, openSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { ifPossible, syncFolderSync } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { attempt } from '../shared/fs/errors.ts';
import { lstatOf, nativePath } from '../shared/fs/paths.ts';
import { formatMode, setPermissions } from '../shared/fs/permissions.ts';
import { withStagingFolder } from '../shared/fs/staging.ts';
import { putSymlink } from '../shared/fs/transfer.ts';
import { overwriteFile, replaceFile } from '../shared/fs/write.ts';
import {
  type Candidate,
  copyGuard,
  findCandidates,
  isFolder,
  mustGo,
  presumeCandidates,
  refuseDependents,
  TYPE_NAMES,
} from './candidates.ts';
import { isReadable, type Rename, type RunChanges, type UndoStep } from './changes.ts';
import { inodeOf, liesIn, realPlace, sameContent, statsAt } from './nodes.ts';
import type { Move, Node } from './record.ts';
import { judgeRenames, staysMoved } from './renames.ts';
import type { UndoLog } from './undo-log.ts';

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
  if (!isReadable(kept)) throw new ExecutionError(`The old content of ${path} was not kept`);
  const content = kept.read();
  // A file that was edited in place may have other names, and one that was replaced may now be another file's name.
  const stats = statsAt(path);
  const isSameFile = now?.type === 'f' && stats?.isFile() && inodeOf(stats) === before.inode;
  if (isSameFile && nativePath(path) === path) return overwriteFile(context, path, content, { uid, gid, mode });
  return makeAt(context, path, (at) => replaceFile(context, at, content, { uid, gid, mode, followLinks: false }));
}

async function putBack(context: Context, candidate: Candidate): Promise<void> {
  if (mustGo(candidate)) await remove(candidate);
  if (candidate.before) await restore(context, candidate, candidate.before);
}

function renameBack({ source, destination }: Move): Promise<void> {
  return attempt(`Cannot move ${destination} back`, () => {
    checkPlace(source);
    checkPlace(destination);
    if (lstatOf(source)) throw new ExecutionError(`${source} is in the way`);
    renameSync(nativePath(destination), nativePath(source));
    ifPossible(() => syncFolderSync(dirname(source)));
  });
}

/** First what only has to go, from the bottom up. */
function stepsFor(
  candidates: Iterable<Candidate>,
  subject: string,
  act: (candidate: Candidate) => Promise<void>,
): UndoStep[] {
  const removals: UndoStep[] = [];
  const others: UndoStep[] = [];
  for (const candidate of candidates) {
    const { path, before, refusal } = candidate;
    const named = { subject, name: path };
    if (refusal) {
      others.push({ ...named, refusal });
      continue;
    }
    const step = { ...named, changes: describe(candidate), act: () => act(candidate) };
    if (before) others.push({ ...step, expected: 'Would be put back', done: 'Put back' });
    else removals.push({ ...step, expected: 'Would be removed', done: 'Removed' });
  }
  return [...removals.reverse(), ...others];
}

/**
 * The steps that put the paths back, in order, and the states whose changes they undo.
 * Each is to be taken before the next is asked for: what came before a rename is looked at once that is reversed.
 */
export function fileSteps(
  context: Context,
  run: RunChanges,
  log: UndoLog,
): { steps: Iterable<UndoStep>; states: Set<string> } {
  const candidates = findCandidates(run.paths.values(), log.writtenAt);
  const spareCopies = copyGuard(run);
  spareCopies(candidates.values());
  const refusals = judgeRenames(run, candidates, log);
  const waiting = new Set([...candidates.values()].filter(({ refusal }) => !refusal));
  const renames = run.renames.filter((rename) => !refusals.has(rename));
  const undone = [...waiting, ...renames, ...renames.flatMap(({ earlier }) => earlier)];

  async function moveBack(rename: Rename): Promise<void> {
    const failed = [...waiting].find(({ path }) => liesIn(rename.destination, path));
    if (failed) throw new ExecutionError(`Left alone: ${failed.path} could not be put back first`);
    await log.movingBack(rename, () => renameBack(rename));
  }

  function earlierSteps(rename: Rename): UndoStep[] {
    const subject = 'file_before_move';
    if (log.isMovedBack(rename)) {
      const found = findCandidates(rename.earlier, log.writtenAt);
      spareCopies(found.values());
      while (refuseDependents(found, []));
      return stepsFor(found.values(), subject, (candidate) => putBack(context, candidate));
    }
    const presumed = presumeCandidates(rename.earlier, log.writtenAt);
    spareCopies(presumed);
    if (refusals.has(rename)) for (const candidate of presumed) candidate.refusal = staysMoved(rename);
    return stepsFor(presumed, subject, () => Promise.reject(new ExecutionError(staysMoved(rename))));
  }

  function* steps(): Generator<UndoStep> {
    yield* stepsFor(candidates.values(), 'file', async (candidate) => {
      await putBack(context, candidate);
      waiting.delete(candidate);
    });
    for (const rename of run.renames.toReversed()) {
      const named = { subject: 'move', name: rename.destination };
      const refusal = refusals.get(rename);
      const changes = { path: { old: rename.destination, new: rename.source } };
      if (refusal) yield { ...named, refusal };
      else
        yield { ...named, changes, expected: 'Would be moved back', done: 'Moved back', act: () => moveBack(rename) };
      yield* earlierSteps(rename);
    }
  }
  return { steps: steps(), states: new Set(undone.flatMap(({ states }) => [...states])) };
}
