import { posix } from 'node:path';
import { BrineError } from '@brine/value';

const MAX_READ_BYTES = 256 * 1024 * 1024;

/** A tree could not be read. A file that is not there is no error: it is `undefined`. */
export class FileSourceError extends BrineError {}

export interface FileInfo {
  /** SHA-256 of the content, in hex. */
  hash: string;
  size: number;
  /** Permission bits. */
  mode: number;
}

/** Paths are relative to the environment's root, and sorted. */
export interface Listing {
  files: string[];
  folders: string[];
  /** Each link with its target as written. What a link leads to is also among the files or folders. */
  links: [path: string, target: string][];
}

/** What `salt://` names: a tree of files for each environment, on this machine or on the master. */
export interface FileSource {
  environments(): Promise<string[]>;
  /** Everything below `folder`, at any depth. An unknown environment or folder is empty. */
  list(environment: string, folder?: string): Promise<Listing>;
  stat(environment: string, path: string): Promise<FileInfo | undefined>;
  /** The whole content, in memory: for templates and SLS files. */
  read(environment: string, path: string): Promise<Uint8Array | undefined>;
  /** A file on this machine with that content, of any size. It is only to be read. */
  localPath(environment: string, path: string): Promise<string | undefined>;
}

export interface FolderEntries {
  files: ReadonlySet<string>;
  folders: ReadonlySet<string>;
}

/** A source on this machine, which can be looked around in without reading files. */
export interface Tree extends FileSource {
  /** The names directly in a folder. */
  entriesOf(environment: string, folder: string): FolderEntries | Promise<FolderEntries>;
  sizeOf(environment: string, path: string): number | undefined | Promise<number | undefined>;
}

/** The path in its plain form, or `undefined` if it leads out of the tree. */
export function insidePath(path: string): string | undefined {
  const plain = posix.normalize(`./${path}`).replace(/\/$/, '');
  if (plain === '..' || plain.startsWith('../') || plain.includes('\0')) return undefined;
  return plain === '.' ? '' : plain;
}

export function checkReadable(path: string, size: number): void {
  if (size <= MAX_READ_BYTES) return;
  throw new FileSourceError(`${path} is larger than the ${MAX_READ_BYTES / 2 ** 20} MiB that can be read as text`);
}

/**
 * The links of a listing that gave no file. One that leads to a folder outside the roots shows nothing of what is
 * there, so whoever needs the listing whole must `stat` these: that fails for such a link.
 */
export function unfollowedLinks({ files, links }: Listing): string[] {
  const followed = new Set(links.length > 0 ? files : []);
  return links.map(([path]) => path).filter((path) => !followed.has(path));
}
