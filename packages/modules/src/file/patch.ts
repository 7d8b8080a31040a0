import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import type { Context } from '@brine/sdk';
import { aboutToChange } from '../shared/fs/changing.ts';
import { showDiff } from '../shared/fs/diff.ts';
import { isFolder, isWithin, lstatOf } from '../shared/fs/paths.ts';
import { MAX_DIFF_BYTES } from '../shared/fs/secret-lines.ts';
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

const CHECKING = /^checking (?:file|symbolic link) "([^"\\]+)"(?: \((?:renamed|copied|read) from (.+)\))?$/;

/** The files that a patch would change. If a name needs an escape, it is the whole of `path`. */
export async function patchedFiles(
  context: Context,
  path: string,
  patch: Uint8Array,
  options: readonly string[],
): Promise<string[]> {
  const real = linkDestination(resolve(path));
  if (!isFolder(real)) return [real];
  const { stdout } = await runPatch(context, path, patch, [...options, '--dry-run', '--verbose', '--quoting-style=c']);
  const lines = stdout.split('\n').filter((line) => line.startsWith('checking '));
  const matches = lines.map((line) => CHECKING.exec(line));
  if (matches.length === 0 || matches.includes(null)) return [real];
  return matches.flatMap((match) => match?.slice(1) ?? []).flatMap((name) => (name ? [join(real, name)] : []));
}

/** Secrets can be told only in a unified diff. The other formats put other signs before a line. */
export async function showPatch(context: Context, patch: Buffer): Promise<string> {
  if (patch.length > MAX_DIFF_BYTES) return '<not shown: the patch is too large>';
  const text = patch.toString();
  const isUnified = /^@@ /m.test(text) && !/^(\*{15}|[<>!] )/m.test(text);
  if (!isUnified) return '<not shown: the patch is not a unified diff>';
  // git ends a hunk's heading with an earlier line of the file.
  return showDiff(context, [text], text.replace(/^(@@ [^@\n]*@@).*/gm, '$1'));
}

/** `patch` also makes and removes folders, and leaves a backup where a hunk does not fit exactly. */
export function aboutToPatch(path: string, files: string[], args: string[]): void {
  const { suffix = '.orig' } = parseArgs({
    args,
    strict: false,
    options: { suffix: { type: 'string', short: 'z' } },
  }).values;
  const top = linkDestination(resolve(path));
  for (const file of files) {
    for (let folder = dirname(file); folder !== top && isWithin(top, folder); folder = dirname(folder)) {
      aboutToChange(folder, lstatOf(folder) ? 'permissions' : 'tree');
    }
    aboutToChange(file, isFolder(file) ? 'tree' : 'content');
    aboutToChange(`${file}${suffix}`, 'content');
  }
}
