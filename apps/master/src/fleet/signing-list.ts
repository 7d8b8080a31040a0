import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { cutOffAfter, type Logger, unlessMissing } from '@brine/runtime';
import { type Dict, str } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { matchesExpression } from '@brine/value/regex';

const REGEX_LIMIT_MS = 100;

async function entriesIn(path: string, log: Logger): Promise<string[]> {
  const stats = await unlessMissing(stat(path));
  if (!stats) {
    log.warning(`${path} does not exist, so it names no minion`);
    return [];
  }
  if (stats.mode & 0o002) {
    log.error(`${path} is ignored, because every user can write to it`);
    return [];
  }
  if (stats.isDirectory()) return [];
  const lines = (await readFile(path, 'utf8')).split('\n').map((line) => line.trim());
  return lines.filter((line) => line && !line.startsWith('#'));
}

/** Whether `autosign_file` or `autoreject_file` names an id. Each line is an id, a glob or a regular expression. */
export async function listNames(path: string | undefined, id: string, log: Logger): Promise<boolean> {
  if (path === undefined) return false;
  // A glob takes no time, and must not be cut off on a busy machine.
  const names = (line: string): boolean | undefined =>
    matchesGlob(id, line) || cutOffAfter(REGEX_LIMIT_MS, () => matchesExpression(id, line));
  return (await entriesIn(path, log)).some(names);
}

/** Whether a file in `autosign_grains_dir` has the value of the grain that it is named after. */
export async function listsGrain(folder: string | undefined, grains: Dict | undefined, log: Logger): Promise<boolean> {
  if (folder === undefined || !grains) return false;
  // The names come from a stranger, so no path is made of them.
  for (const name of (await unlessMissing(readdir(folder))) ?? []) {
    const value = grains.get(name) ?? null;
    if (value !== null && (await entriesIn(join(folder, name), log)).includes(str(value))) return true;
  }
  return false;
}
