import type { Context } from '@brine/sdk';
import { compareText, messageOf } from '@brine/value';
import { explain } from '../shared/fs/errors.ts';
import { ArchiveError, type Format, type Member, type Visit } from './entry.ts';

export interface Archive {
  path: string;
  /** What messages call it. */
  label: string;
  format: Format;
  password?: string | undefined;
  /** A command that decompresses a tar archive from its standard input. */
  decompressor?: string[] | undefined;
}

export type Listed = Pick<Member, 'name' | 'kind' | 'encrypted'>;

/** `doing` is a verb, for the message of a failure. */
export async function readArchive(context: Context, archive: Archive, doing: string, visit: Visit): Promise<void> {
  try {
    if (archive.format === 'zip')
      await (await import('./zip.ts')).readZip(context, archive.path, visit, archive.password);
    else await (await import('./tar.ts')).readTar(context, archive.path, visit, archive.decompressor);
  } catch (cause) {
    context.signal.throwIfAborted();
    // The libraries report a malformed archive with a plain Error.
    const failure = `Unable to ${doing} ${archive.label}, as a ${archive.format} archive`;
    const fromSystem = cause instanceof Error && 'syscall' in cause;
    throw fromSystem ? explain(cause, failure) : new ArchiveError(`${failure}: ${messageOf(cause)}`, { cause });
  }
}

export async function listArchive(context: Context, archive: Archive): Promise<Listed[]> {
  const members: Listed[] = [];
  await readArchive(
    context,
    archive,
    'list contents of',
    ({ name, kind, encrypted }) => void members.push({ name, kind, encrypted }),
  );
  return members;
}

export function stripComponents(members: Listed[], count: number): Listed[] {
  return members
    .map((member) => ({ ...member, name: member.name.split('/').slice(count).join('/') }))
    .filter(({ name }) => name !== '');
}

export type Summary = Record<
  'dirs' | 'files' | 'links' | 'top_level_dirs' | 'top_level_files' | 'top_level_links',
  string[]
>;

/** The shape of `archive.list` with `verbose`. A zip archive often leaves its folders out, so they are inferred. */
export function summarize(members: Listed[], format: Format): Summary {
  const names = (wanted: (member: Listed) => boolean): string[] =>
    members
      .filter(wanted)
      .map(({ name }) => name)
      .sort(compareText);
  const files = names(({ kind }) => kind !== 'folder' && kind !== 'symlink');
  const links = names(({ kind }) => kind === 'symlink');
  const inferred =
    format === 'zip' ? files.map((name) => name.slice(0, name.lastIndexOf('/') + 1)).filter(Boolean) : [];
  const dirs = [...new Set([...names(({ kind }) => kind === 'folder'), ...inferred])].sort(compareText);
  const firsts = new Set(dirs.map((name) => name.slice(0, name.indexOf('/') + 1)));
  const atTop = (name: string): boolean => !name.includes('/');
  const top_level_dirs = firsts.size === 1 ? [...firsts] : dirs.filter((name) => firsts.has(name));
  return {
    dirs,
    files,
    links,
    top_level_dirs,
    top_level_files: files.filter(atTop),
    top_level_links: links.filter(atTop),
  };
}
