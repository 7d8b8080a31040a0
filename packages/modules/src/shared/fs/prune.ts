import { rmdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { aboutToChange } from './changing.ts';
import { attempt } from './errors.ts';
import { lstatOf, namesIn, nativePath, walk } from './paths.ts';

export const DAY_MS = 86_400_000;

interface Pruning {
  /** Each after the folders that it holds. */
  empty: string[];
  /** Folders that are old enough to go, but hold something that stays. */
  occupied: string[];
}

/** Sorts a folder, and with `recurse` those below it, by whether `rmdir` could remove them. */
export function findEmptyFolders(top: string, recurse: boolean, olderThanDays: number | undefined): Pruning {
  const below = recurse ? [...walk(top)].filter(({ stats }) => stats.isDirectory()) : [];
  const cutoff = olderThanDays ? Date.now() - olderThanDays * DAY_MS : Infinity;
  const going = new Map<string, number>();
  const pruning: Pruning = { empty: [], occupied: [] };
  for (const path of [...below.map((entry) => entry.path).reverse(), top]) {
    if ((lstatOf(path)?.mtimeMs ?? 0) >= cutoff) continue;
    const empties = namesIn(path).length === (going.get(path) ?? 0);
    pruning[empties ? 'empty' : 'occupied'].push(path);
    if (empties) going.set(dirname(path), (going.get(dirname(path)) ?? 0) + 1);
  }
  return pruning;
}

export async function removeEmptyFolders(folders: readonly string[]): Promise<void> {
  for (const path of folders) {
    aboutToChange(path, 'content');
    await attempt(`Failed to remove directory ${path}`, () => rmdirSync(nativePath(path)));
  }
}

export const notEmptyErrors = ({ occupied }: Pruning): string[][] =>
  occupied.map((path) => [path, 'Directory not empty']);
