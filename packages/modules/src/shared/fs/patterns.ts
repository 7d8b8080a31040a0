import { isGlob, matchesGlob } from '@brine/value/glob';
import { compileRegex } from '@brine/value/regex';
import { childPath, isFolder, lstatOf, namesIn } from './paths.ts';

export interface PathFilter {
  include_pat?: string[] | undefined;
  exclude_pat?: string[] | undefined;
}

/** A pattern is a glob, or after `E@` a regular expression. */
export function matchesAny(path: string, patterns: readonly string[] = []): boolean {
  return patterns.some((pattern) =>
    pattern.startsWith('E@') ? compileRegex(pattern.slice(2)).search(path) : matchesGlob(path, pattern),
  );
}

export function passes(path: string, { include_pat, exclude_pat }: PathFilter): boolean {
  return (!include_pat?.some(Boolean) || matchesAny(path, include_pat)) && !matchesAny(path, exclude_pat);
}

/** The existing paths that a shell pattern stands for. */
export function expandGlob(pattern: string, cwd = '.'): string[] {
  const onDisk = (path: string): string => (path.startsWith('/') ? path : childPath(cwd, path));
  let found = [''];
  for (const [index, step] of pattern.split('/').entries()) {
    const folders = index === 0 ? found : found.map((path) => `${path}/`).filter((path) => isFolder(onDisk(path)));
    const matches = (name: string): boolean =>
      matchesGlob(name, step) && (step.startsWith('.') || !name.startsWith('.'));
    found = folders.flatMap((folder) =>
      (isGlob(step) ? namesIn(onDisk(folder)).filter(matches) : [step]).map((name) => folder + name),
    );
  }
  return found.filter((path) => path && lstatOf(onDisk(path)));
}
