import { type FileSource, unfollowedLinks } from '@brine/files';
import { compareText, didYouMean } from '@brine/value';
import { isGlob, matchesGlob } from '@brine/value/glob';
import { decodeSource } from './text.ts';

export interface SourceFile {
  /** Relative to the environment's root. */
  path: string;
  text: string;
}

export async function readSource(files: FileSource, saltenv: string, path: string): Promise<SourceFile | undefined> {
  const content = await files.read(saltenv, path);
  return content && { path, text: decodeSource(content, path) };
}

/** `a.b` is `a/b.sls`, or else `a/b/init.sls`. */
export async function findSls(files: FileSource, saltenv: string, name: string): Promise<SourceFile | undefined> {
  const stem = name.split(/[./]/).filter(Boolean).join('/');
  return (await readSource(files, saltenv, `${stem}.sls`)) ?? readSource(files, saltenv, `${stem}/init.sls`);
}

/** The dotted names of an environment's SLS files, sorted. */
export async function listSls(files: FileSource, saltenv: string): Promise<string[]> {
  const paths = (await files.list(saltenv)).files.filter((path) => path.endsWith('.sls'));
  return [...new Set(paths.map((path) => path.replace(/(\/init)?\.sls$/, '').replaceAll('/', '.')))].sort(compareText);
}

/** The names that a glob matches. A plain name, or a glob that matches nothing, stands for itself. */
export async function expandSls(files: FileSource, saltenv: string, pattern: string): Promise<string[]> {
  if (!isGlob(pattern)) return [pattern];
  const start = pattern.replace(/[*?[].*/s, '');
  for (const link of unfollowedLinks(await files.list(saltenv))) {
    const below = `${link.replaceAll('/', '.')}.`;
    if (below.startsWith(start) || start.startsWith(below)) await files.stat(saltenv, link);
  }
  const names = (await listSls(files, saltenv)).filter((name) => matchesGlob(name, pattern));
  return names.length > 0 ? names : [pattern];
}

/** A sentence to append to "not found", or nothing. */
export async function suggestSls(files: FileSource, saltenv: string, name: string): Promise<string> {
  return didYouMean(name, await listSls(files, saltenv));
}
