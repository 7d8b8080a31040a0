import { renameSync, rmdirSync, type Stats } from 'node:fs';
import { resolve } from 'node:path';
import { errorCode } from '@brine/runtime';
import { ArgumentError, type Context, runChecked } from '@brine/sdk';
import { attempt } from '../shared/fs/errors.ts';
import { childPath, isFolder, isWithin, lstatOf, namesIn, nativePath } from '../shared/fs/paths.ts';
import { makeFolders, type Permissions } from '../shared/fs/permissions.ts';
import { withStagingFolder } from '../shared/fs/staging.ts';
import { splitLines } from '../shared/fs/text.ts';
import { movePath } from '../shared/fs/transfer.ts';
import { linkDestination } from '../shared/fs/write.ts';
import { ArchiveError } from './entry.ts';
import type { Archive } from './read.ts';
import { type UnpackOptions, unpack } from './unpack.ts';

interface Extraction extends UnpackOptions {
  /** With these, even none, the `tar` or `unzip` program does the unpacking. */
  programOptions?: string[] | undefined;
  /** For the target, if it has to be made. */
  owner?: Permissions;
  /** Runs when the whole archive is unpacked, before the target is touched. */
  beforeMerge?(staged: string): void;
}

const REFUSED = {
  tar: /^(-[a-zA-Z]*[PC]|--(abs|dir|one-top-level=(\/|.*\.\.)))/,
  zip: /^-[a-zA-Z]*[:dPf]/,
};
const KEEPS_OLD = { tar: /^(-[a-zA-Z]*k|--(keep|skip)-old)/, zip: /^-[a-zA-Z]*n/ };
const KEEPS_NEWER = { tar: /^--keep-newer/, zip: /^-[a-zA-Z]*u/ };

/** Leaves out a `-C` or `-d` that names the target, where everything goes anyway. */
function withoutTarget(words: string[], target: string): string[] {
  const isTarget = (path = ''): boolean => path !== '' && resolve(target, path) === resolve(target);
  const namesTarget = (at: number): boolean => /^(-C|-d|--directory)$/.test(words[at] ?? '') && isTarget(words[at + 1]);
  return words.filter(
    (word, at) => !namesTarget(at) && !namesTarget(at - 1) && !isTarget(/^--directory=(.*)/s.exec(word)?.[1]),
  );
}

/** `tar` takes a first word without a dash as letters. The mode and the file are not the caller's to choose. */
export function programOptionsOf(format: Archive['format'], given: string[], target: string): string[] {
  const words = withoutTarget(given, target);
  const [first = '', ...rest] = words;
  const letters = format === 'tar' && /^[a-zA-Z]+$/.test(first) ? [...first.replace(/[xvf]/g, '')] : undefined;
  const options = letters ? [...letters.map((letter) => `-${letter}`), ...rest] : words;
  const refused = options.find((option) => REFUSED[format].test(option));
  if (refused)
    throw new ArgumentError(
      `The option '${refused}' is not supported by Brine, which unpacks into an empty directory and then moves the result into the target`,
    );
  return options.filter((option) => format === 'zip' || !/^(-v|--verbose)$/.test(option));
}

async function unpackWithProgram(
  context: Context,
  archive: Archive,
  folder: string,
  options: string[],
  excludes: readonly string[] = [],
): Promise<string[]> {
  const path = resolve(archive.path);
  const argv =
    archive.format === 'tar'
      ? ['tar', '-xv', '-f', path, ...options]
      : ['unzip', '-o', ...options, path, ...(excludes.length > 0 ? ['-x', ...excludes] : [])];
  // What `tar` prints is taken for the names of the files.
  const pipes = archive.format === 'zip' ? 'merged' : undefined;
  return splitLines(await runChecked(context.derive({ runas: undefined }), argv, { cwd: folder, pipes }));
}

/** Whether a folder of the archive may go into what is at `path`: a folder, or a link to one inside the target. */
export function acceptsFolder(target: string, path: string): boolean {
  const found = lstatOf(path);
  if (!found?.isSymbolicLink()) return found?.isDirectory() ?? false;
  return isFolder(path) && isWithin(linkDestination(target), linkDestination(path));
}

/** Whether what is there stays, in place of the archive's. */
type Keeps = (found: Stats, staged: string) => boolean;

/** The renames that bring a staged tree into the target. All are worked out before any is made. */
function* movesFor(target: string, from: string, to: string, keeps: Keeps): Generator<[string, string]> {
  for (const name of namesIn(from)) {
    const staged = childPath(from, name);
    const path = childPath(to, name);
    const found = lstatOf(path);
    const stagedFolder = lstatOf(staged)?.isDirectory();
    if (found && stagedFolder && acceptsFolder(target, path)) yield* movesFor(target, staged, path, keeps);
    else if (found && (stagedFolder || found.isDirectory())) {
      throw new ArchiveError(
        `${path} is in the way: the archive has ${stagedFolder ? 'a' : 'no'} directory there. A link is followed only within ${target}.`,
      );
    } else if (!found || !keeps(found, staged)) yield [staged, path];
  }
}

async function move(context: Context, from: string, to: string): Promise<void> {
  try {
    renameSync(nativePath(from), nativePath(to));
  } catch (error) {
    if (errorCode(error) !== 'EXDEV') throw error;
    await movePath(context, from, to);
  }
}

/**
 * Unpacks beside the target's content and then renames into place, so that a damaged archive or a full disk changes
 * nothing, and no link leads a write out of the target.
 */
export function extract(context: Context, archive: Archive, target: string, how: Extraction): Promise<string[]> {
  const { programOptions } = how;
  const asks = (option: typeof KEEPS_OLD): boolean =>
    programOptions?.some((word) => option[archive.format].test(word)) ?? false;
  const keeps: Keeps = (found, staged) =>
    asks(KEEPS_OLD) || (asks(KEEPS_NEWER) && found.mtimeMs >= (lstatOf(staged)?.mtimeMs ?? 0));
  const isNew = !isFolder(target);
  makeFolders(context, target, how.owner);
  const work = async (folder: string): Promise<string[]> => {
    // An archive can change the mode of `.`, so that must not be the private folder itself.
    const staged = `${folder}/content`;
    makeFolders(context, staged);
    const names = programOptions
      ? await unpackWithProgram(context, archive, staged, programOptions, how.excludes)
      : await unpack(context, archive, staged, how);
    how.beforeMerge?.(staged);
    for (const [from, to] of [...movesFor(target, staged, target, keeps)]) await move(context, from, to);
    return names;
  };
  return attempt(`Cannot extract ${archive.label} to ${target}`, () =>
    withStagingFolder(context, target, work).catch((error: unknown) => {
      if (isNew && namesIn(target).length === 0) rmdirSync(target);
      throw error;
    }),
  );
}
