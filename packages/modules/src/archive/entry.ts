import { ExecutionError } from '@brine/sdk';

export type Format = 'tar' | 'zip';

/** One member of an archive, whatever the format. */
export interface Member {
  /** As the archive has it. That of a folder ends in a slash. */
  name: string;
  /** `b`, `c` and `p` are devices and pipes; `other` is a kind that only the `tar` program can extract. */
  kind: 'file' | 'folder' | 'symlink' | 'hardlink' | 'b' | 'c' | 'p' | 'other';
  mode?: number | undefined;
  mtime?: Date | undefined;
  owner?: { uid?: number | undefined; gid?: number | undefined; user?: string | undefined; group?: string | undefined };
  device?: { major: number; minor: number };
  encrypted?: boolean;
  linkTarget(): Promise<string>;
  content(): AsyncIterable<Uint8Array>;
}

export type Visit = (member: Member) => void | Promise<void>;

export class ArchiveError extends ExecutionError {}

/** The steps from the target to a member. As with `tar`, an absolute name lands inside the target. */
export function stepsOf(name: string): string[] {
  const steps = name.split('/').filter((step) => step !== '' && step !== '.');
  if (steps.includes('..') || name.includes('\0')) {
    throw new ArchiveError(`The archive's member ${JSON.stringify(name)} would be written outside the target`);
  }
  return steps;
}

export function formatOf(name: string, given: string | undefined): Format {
  const guessed = /\.(tar(\.\w+)?|t[gx]z|tbz2?|tzst)$/i.test(name) ? 'tar' : /\.(zip|rar)$/i.exec(name)?.[1];
  const format = (given || guessed)?.toLowerCase();
  if (format === 'tar' || format === 'zip') return format;
  if (format === undefined)
    throw new ArchiveError(`Could not guess archive_format from '${name}'. Set it to tar or zip.`);
  throw new ArchiveError(`Invalid archive_format '${format}'. It is not supported by Brine, which has tar and zip`);
}
