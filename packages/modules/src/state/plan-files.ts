// What a saved plan notes of the files that its steps would change, so that an edit made since is not destroyed.
import { constants } from 'node:fs';
import { isAbsolute } from 'node:path';
import { hashBytes, hashFile, ifPossible, type Secrets } from '@brine/runtime';
import { Dict, isDict, str, type Value } from '@brine/value';
import { isFile, lstatOf, readRegularFile, walk } from '../shared/fs/paths.ts';
import type { Guard } from '../shared/planning.ts';

/** More files of one step share one digest, as the master stores each minion's steps. */
const MAX_NAMED = 50;
const MAX_READ_BYTES = 8 * 2 ** 20;

/** What cannot be read, or would take long to, goes by sizes and times. */
function digestOf(path: string, mayRead: boolean): string | undefined {
  const stats = lstatOf(path);
  if (!stats) return undefined;
  const isRead = mayRead && stats.isFile() && stats.size <= MAX_READ_BYTES;
  // `file.tidied` goes by when a file was last read.
  const content = isRead && ifPossible(() => readRegularFile(path, constants.O_NOATIME));
  if (content) return hashBytes(content);
  const entries = [{ path, stats }, ...(stats.isDirectory() ? walk(path) : [])];
  const lines = entries.map(({ path, stats }) =>
    stats.isDirectory() ? path : `${path} ${stats.size} ${stats.mtimeMs}`,
  );
  return hashBytes(lines.join('\0'));
}

const absolute = (values: Value[]): string[] =>
  values.filter((path): path is string => typeof path === 'string' && isAbsolute(path));

/** The paths that a step edits, and those that it removes. Those of a directory's state are listed by path. */
function pathsAtStake(tag: string, step: Dict): { edited: string[]; removed: string[] } {
  const changes = step.get('changes');
  if (!isDict(changes)) return { edited: [], removed: [] };
  const below = (field: string): Value[] =>
    [...changes].filter(([, inner]) => isDict(inner) && inner.has(field)).map(([path]) => path);
  // It waits for what an earlier state provides, and may then write its file.
  const isBlocked = tag.startsWith('file_|-') && step.get('result') === null && changes.size === 0;
  return {
    edited: absolute([...(changes.has('diff') || isBlocked ? [step.get('name') ?? null] : []), ...below('diff')]),
    removed: absolute([...[changes.get('removed') ?? []].flat(), ...below('removed')]),
  };
}

/** A diff leaves out secrets, binary content and whatever is far from the change, so the files themselves are compared. */
export async function digestsOfFiles(
  tag: string,
  step: Dict,
  guarded: Guard[],
  secrets: Secrets,
): Promise<Dict | undefined> {
  const { edited, removed } = pathsAtStake(tag, step);
  const digests = new Dict();
  const note = (name: string, digest: string | undefined): void => {
    const masked = secrets.mask(name);
    // Two names may look the same once they are masked.
    if (digest) digests.set(masked, str(digests.get(masked) ?? '') + digest);
  };
  const mayRead = removed.length + guarded.length <= MAX_NAMED;
  for (const path of edited.filter(isFile)) note(path, await hashFile(path));
  for (const guard of [...removed, ...guarded]) {
    if (typeof guard === 'string') note(guard, digestOf(guard, mayRead));
    else note(...guard);
  }
  if (digests.size <= MAX_NAMED) return digests.size > 0 ? digests : undefined;
  return new Dict([['one of its files', hashBytes([...digests].flat().join('\0'))]]);
}

export function changedFiles(planned: Value | undefined, now: Value | undefined): string[] {
  const [before, after] = [isDict(planned) ? planned : new Dict(), isDict(now) ? now : new Dict()];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .map(str);
}

const EDITS_A_FILE = /^(file|ini)_\|-.*_\|-(?!(exists|missing|accumulated)$)\w+$/s;

/** The keys of the steps that change the content of a file which a later state has seen only as it is now. */
export function followedSteps(steps: Dict): Set<Value> {
  const numberOf = ([, step]: [Value, Value]): number => Number(isDict(step) && step.get('__run_num__'));
  const latestFirst = [...steps].sort((a, b) => numberOf(b) - numberOf(a));
  const seen = new Set<Value>();
  const followed = new Set<Value>();
  for (const [tag, step] of latestFirst) {
    if (!isDict(step) || !EDITS_A_FILE.test(str(tag))) continue;
    const name = step.get('name') ?? null;
    const { edited, removed } = pathsAtStake(str(tag), step);
    if (seen.has(name) && [...edited, ...removed].includes(str(name))) followed.add(tag);
    seen.add(name);
  }
  return followed;
}
