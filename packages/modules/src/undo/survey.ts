// A folder is moved aside in place of being removed only where nobody could tell the two apart afterwards.
import { lutimesSync, readFileSync } from 'node:fs';
import { type Entry, nativePath, walk } from '../shared/fs/paths.ts';
import { decodeText } from '../shared/fs/text.ts';
import { escapeField } from '../shared/proc/mounts.ts';
import { MAX_FILE_BYTES } from './nodes.ts';

/** A longer path might be too long for the system in its new place. */
const MAX_DEPTH_CHARACTERS = 1000;
const OWNER_MAY_ALL = 0o700;
const OWNER_MAY_READ = 0o400;

export interface Survey {
  /** Each path in it, without the top's. */
  below: string[];
  /** Of its files. */
  bytes: number;
  /** Throws for an immutable or append-only path, and for another user's unless this is root. */
  isRemovable(): boolean;
}

function isRemovable(top: string, all: readonly Entry[]): boolean {
  if (decodeText(readFileSync('/proc/self/mountinfo')).includes(` ${escapeField(top)}/`)) return false;
  const isRoot = process.geteuid?.() === 0;
  for (const { path, stats } of all) {
    const needed = stats.isDirectory() ? OWNER_MAY_ALL : OWNER_MAY_READ;
    if (!isRoot && (stats.mode & needed) !== needed) return false;
    // The one call that such flags refuse, that follows no link, and that need change nothing.
    lutimesSync(nativePath(path), stats.atimeMs / 1000, stats.mtimeMs / 1000);
  }
  return true;
}

/** Nothing if a file has another name that it could be written by, or would take room without being kept. */
export function surveyTree(top: Entry, maxBytes: number, maxPaths: number): Survey | undefined {
  const all = [top];
  let bytes = 0;
  for (const entry of walk(top.path)) {
    const { path, stats } = entry;
    if (stats.dev !== top.stats.dev || path.length - top.path.length > MAX_DEPTH_CHARACTERS) return undefined;
    if (stats.isFile()) {
      bytes += stats.size;
      if (stats.nlink > 1 || stats.size > MAX_FILE_BYTES || bytes > maxBytes) return undefined;
    }
    if (all.push(entry) > maxPaths) return undefined;
  }
  const below = all.slice(1).map(({ path }) => path.slice(top.path.length));
  return { below, bytes, isRemovable: () => isRemovable(top.path, all) };
}
