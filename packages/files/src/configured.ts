import { matchesGlob } from '@brine/value/glob';
import { compileRegex } from '@brine/value/regex';
import { Roots } from './roots.ts';

export interface FileRootSettings {
  file_roots: ReadonlyMap<string, readonly string[]>;
  file_ignore_glob: readonly string[];
  file_ignore_regex: readonly string[];
  fileserver_followsymlinks: boolean;
  fileserver_ignoresymlinks: boolean;
}

/** What hides a path, if anything does. */
export function ignoredBy(settings: FileRootSettings): ((path: string) => boolean) | undefined {
  const globs = settings.file_ignore_glob;
  const patterns = settings.file_ignore_regex.map((pattern) => compileRegex(pattern));
  // Salt's documented patterns, such as '/\.git($|/)', expect a slash before the first name too.
  const ignore = (path: string): boolean =>
    [path, `/${path}`].some(
      (form) => globs.some((glob) => matchesGlob(form, glob)) || patterns.some((pattern) => pattern.search(form)),
    );
  return globs.length + patterns.length > 0 ? ignore : undefined;
}

/** A master serves other machines, so it passes `outsideLinks` only where its operator has asked for that. */
export function openFileRoots(settings: FileRootSettings, outsideLinks: boolean): Roots {
  const followed = outsideLinks ? 'all' : 'inside';
  return new Roots(settings.file_roots, {
    ignore: ignoredBy(settings),
    links: settings.fileserver_followsymlinks ? followed : 'none',
    listsLinks: !settings.fileserver_ignoresymlinks,
  });
}
