import { createHash, hash, randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, mkdirSync, openSync, type Stats } from 'node:fs';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';

/** The `code` of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return typeof error === 'object' && error !== null && 'code' in error ? String(error.code) : undefined;
}

function rethrowUnlessMissing(error: unknown): undefined {
  if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
  throw error;
}

/** Gives `undefined` where the path does not exist. Any other failure is still thrown. */
export function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  return operation.catch(rethrowUnlessMissing);
}

export function unlessMissingSync<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    return rethrowUnlessMissing(error);
  }
}

/** For a short cut that the caller can do without: gives `undefined` if the system refuses it. */
export function ifPossible<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
    return undefined;
  }
}

/** Whatever the umask, no other user can write in them, and so put a folder of their own in the place of `path`. */
export function makeFoldersAbove(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
}

/** Creates a folder that only this user can enter. Missing parents get the usual mode. */
export function makePrivateFolder(path: string): void {
  makeFoldersAbove(path);
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

export function syncFolderSync(path: string): void {
  const folder = openSync(path, 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

export interface WholeFileOptions {
  mode?: number;
  /** The file's name until it is whole, in the same folder. */
  draft?: string;
  /** False saves the two syncs, for a file that is checked when it is read. */
  durable?: boolean;
}

/** Has `write` fill a new file, which takes the place of `path` only if `write` succeeds. */
export async function writeWhole(
  path: string,
  write: (file: FileHandle, draft: string) => Promise<void>,
  { mode = 0o600, draft = `${path}.${randomBytes(6).toString('hex')}.tmp`, durable = true }: WholeFileOptions = {},
): Promise<Stats> {
  const file = await open(draft, 'wx', mode);
  try {
    await write(file, draft);
    if (durable) await file.sync();
    await rename(draft, path);
    if (durable) await syncFolder(dirname(path));
    return await file.stat();
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

/** Replaces one of Brine's own files. After a crash or a power cut it holds the old content or the new, whole. */
export async function writeDurably(path: string, content: string | Uint8Array, mode = 0o600): Promise<void> {
  await writeWhole(path, (file) => file.writeFile(content), { mode });
}

export function hashBytes(content: string | Uint8Array, algorithm = 'sha256'): string {
  return hash(algorithm, content);
}

const PIECE_BYTES = 2 ** 20;

/** Each piece holds only until the next is asked for. A stream's new buffers cost more to collect than to fill. */
export async function* readPieces(path: string): AsyncGenerator<Uint8Array> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(PIECE_BYTES);
    for (;;) {
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** Reads in pieces, so the size of the file does not matter. */
export async function hashFile(path: string, algorithm = 'sha256'): Promise<string> {
  const digest = createHash(algorithm);
  for await (const piece of readPieces(path)) digest.update(piece);
  return digest.digest('hex');
}
