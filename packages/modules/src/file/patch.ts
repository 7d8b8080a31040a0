import { dirname, join, resolve } from 'node:path';
import type { Context } from '@brine/sdk';
import { aboutToChange } from '../shared/fs/changing.ts';
import { isFolder, isWithin, lstatOf } from '../shared/fs/paths.ts';
import { linkDestination } from '../shared/fs/write.ts';
import { type Ran, runAll } from './programs.ts';

/** Runs `patch` on a file or in a folder. It asks no questions and, unless told to, leaves no rejects behind. */
export function runPatch(context: Context, path: string, patch: Uint8Array, options: readonly string[]): Promise<Ran> {
  const given = (pattern: RegExp): boolean => options.some((option) => pattern.test(option));
  const defaults = ['--forward', '--batch', ...(given(/^(-r|--reject-file)/) ? [] : ['--reject-file=-'])];
  const strip = given(/^(-p|--strip)/) ? [] : ['--strip=0'];
  const target = isFolder(path) ? [`--directory=${path}`, ...strip] : [linkDestination(resolve(path))];
  return runAll(context, ['patch', ...defaults, ...options, ...target], { stdin: patch });
}

const CHECKING = /^checking (?:file|symbolic link) ([^\s'"\\]+)(?: \((?:renamed|copied|read) from ([^\s'"\\]+)\))?$/;

/** The files that a dry run has named. If it has quoted a name, or named none, it is the whole of `path`. */
export function patchedFiles(path: string, { stdout }: Ran): string[] {
  const real = linkDestination(resolve(path));
  const lines = stdout.split('\n').filter((line) => line.startsWith('checking '));
  const matches = lines.map((line) => CHECKING.exec(line));
  if (!isFolder(real) || matches.length === 0 || matches.includes(null)) return [real];
  return matches.flatMap((match) => match?.slice(1) ?? []).flatMap((name) => (name ? [join(real, name)] : []));
}

/** `patch` also makes and removes folders, and leaves a backup where a hunk does not fit exactly. */
export function aboutToPatch(path: string, files: string[]): void {
  const top = linkDestination(resolve(path));
  for (const file of files) {
    for (let folder = dirname(file); folder !== top && isWithin(top, folder); folder = dirname(folder)) {
      aboutToChange(folder, lstatOf(folder) ? 'permissions' : 'tree');
    }
    aboutToChange(file, isFolder(file) ? 'tree' : 'content');
    aboutToChange(`${file}.orig`, 'content');
  }
}
