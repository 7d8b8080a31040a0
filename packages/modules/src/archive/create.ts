import { relative, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { ArgumentError, type Context } from '@brine/sdk';
import { ZipFile } from 'yazl';
import { requireStats } from '../file/functions/inspecting.ts';
import { isFile, isWithin, walk } from '../shared/fs/paths.ts';
import { replaceFile } from '../shared/fs/write.ts';

/** Packs files and whole folders, and gives the names of the members. Names are relative to `cwd`, or else to `/`. */
export async function createZip(
  context: Context,
  path: string,
  sources: string[],
  cwd: string | undefined,
): Promise<string[]> {
  if (!cwd && sources.some((source) => !source.startsWith('/')))
    throw new ArgumentError("Relative paths require the 'cwd' parameter");
  const tops = sources.map((source) => resolve(cwd ?? '/', source));
  const paths = tops.flatMap((top) => [
    top,
    ...(requireStats(top).isDirectory() ? Array.from(walk(top), (entry) => entry.path) : []),
  ]);
  const zip = new ZipFile();
  // A source can fail before anything reads the output; reading it then throws the same error.
  const output = (zip.outputStream as Readable).on('error', () => {});
  zip.on('error', (error) => output.destroy(error));
  const names: string[] = [];
  for (const source of new Set(paths)) {
    const name = relative(cwd && isWithin(cwd, source) ? cwd : '/', source);
    const stats = requireStats(source);
    if (name === '' || source === resolve(path)) continue;
    if (stats.isDirectory()) zip.addEmptyDirectory(name, { mode: stats.mode, mtime: stats.mtime });
    else if (isFile(source)) zip.addFile(source, name);
    else continue;
    names.push(stats.isDirectory() ? `${name}/` : name);
  }
  zip.end();
  await replaceFile(context, path, output);
  return names;
}
