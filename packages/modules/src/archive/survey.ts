import { childPath, lstatOf, walk } from '../shared/fs/paths.ts';
import { isEmpty, type Permissions, permissionChanges } from '../shared/fs/permissions.ts';
import { stepsOf } from './entry.ts';
import { acceptsFolder } from './extract.ts';
import type { Listed } from './read.ts';

interface Survey {
  incomplete: boolean;
  /** Paths that exist, as another kind of thing than the archive has there. */
  conflicts: string[];
}

/** Compares a target with an archive's listing. It never looks behind a link that leads out of the target. */
export function survey(target: string, members: Listed[]): Survey {
  const verdicts = new Map<string, 'right' | 'missing' | 'conflict'>();
  const judge = (path: string, kind: Listed['kind']): 'right' | 'missing' | 'conflict' => {
    const found = lstatOf(path);
    if (!found) return 'missing';
    if (kind === 'folder') return acceptsFolder(target, path) ? 'right' : 'conflict';
    const sameKind = kind === 'hardlink' || kind === 'other' || found.isSymbolicLink() === (kind === 'symlink');
    return sameKind && !found.isDirectory() ? 'right' : 'conflict';
  };
  for (const { name, kind } of members) {
    const steps = stepsOf(name);
    let path = target;
    for (const [index, step] of steps.entries()) {
      path = childPath(path, step);
      if (!verdicts.has(path)) verdicts.set(path, judge(path, index < steps.length - 1 ? 'folder' : kind));
      if (verdicts.get(path) !== 'right') break;
    }
  }
  return {
    incomplete: [...verdicts.values()].includes('missing'),
    conflicts: [...verdicts].filter(([, verdict]) => verdict === 'conflict').map(([path]) => path),
  };
}

/** The paths directly below the target that the archive brings. */
export function topsOf(target: string, members: Listed[]): string[] {
  return [...new Set(members.flatMap(({ name }) => stepsOf(name).slice(0, 1)))].map((step) => childPath(target, step));
}

/** What has another owner, at or below some paths. Links are not followed. */
export function misowned(tops: string[], owner: Permissions): string[] {
  if (owner.uid === undefined && owner.gid === undefined) return [];
  return tops.flatMap((top) => {
    const stats = lstatOf(top);
    const entries = stats ? [{ path: top, stats }, ...(stats.isDirectory() ? walk(top) : [])] : [];
    return entries.filter((entry) => !isEmpty(permissionChanges(entry.stats, owner))).map(({ path }) => path);
  });
}
