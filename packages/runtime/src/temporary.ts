import { randomBytes } from 'node:crypto';
import { readdirSync, symlinkSync, unlinkSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { getEnvironmentData, setEnvironmentData, threadId } from 'node:worker_threads';
import { errorCode, makePrivateFolder, unlessMissingSync } from './fs.ts';
import { startShell } from './shell.ts';

// A `finally` does not run when its thread is terminated or its process killed. So each temporary file is noted, as a
// link in a folder of this process's own, and whoever outlives the thread removes what the links still name.

const NOTES = 'brine.temporary';
/** `rm` follows no link that another user swaps in meanwhile, which Node's own removal would. */
const SWEEP = 'for note in "$0/$1"*; do [ -L "$note" ] && rm -rf -- "$(readlink "$note")" "$note"; done';
const SWEEP_ALL = `${SWEEP}; rmdir "$0"`;

let start: (() => void) | undefined;
let lastNote = 0;

const notesFolder = (): string | undefined => getEnvironmentData(NOTES) as string | undefined;

/** A full or read-only disk must not stop the work, which still cleans up after itself unless it is killed. */
function ifPossible(action: () => void): void {
  try {
    action();
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
  }
}

function sweep(script: string, ...args: string[]): Promise<unknown> {
  const shell = startShell(script, args);
  shell.ref();
  return new Promise((resolve) => shell.once('close', resolve));
}

/**
 * Has this process's temporary files removed however it ends, by a shell that waits for that.
 * With `lazily`, for a process without workers, nothing is set up until there is such a file.
 */
export function guardTemporaryFiles(dataDir: string, { lazily = false } = {}): void {
  start = () => {
    start = undefined;
    const folder = join(dataDir, 'temporary', `${process.pid}-${randomBytes(4).toString('hex')}`);
    ifPossible(() => {
      makePrivateFolder(folder);
      setEnvironmentData(NOTES, folder);
      startShell(`trap '' HUP TERM; read -r _; ${SWEEP_ALL}`, [folder]);
    });
  };
  if (!lazily) start();
}

/** For the processes whose guard ended with them, as in a power cut. Call it before `guardTemporaryFiles`. */
export async function removeAbandonedFiles(dataDir: string): Promise<void> {
  const parent = join(dataDir, 'temporary');
  for (const name of unlessMissingSync(() => readdirSync(parent)) ?? []) {
    const pid = Number.parseInt(name, 10);
    if (pid === process.pid || !isAlive(pid)) await sweep(SWEEP_ALL, join(parent, name));
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** Removes what a worker that has ended left behind. */
export async function removeFilesOfThread(id: number): Promise<void> {
  const folder = notesFolder();
  const notes = (folder && unlessMissingSync(() => readdirSync(folder))) || [];
  if (folder && notes.some((name) => name.startsWith(`${id}-`))) await sweep(SWEEP, folder, `${id}-`);
}

/** Has a file or folder removed if this thread is killed. Call what it gives once the path is gone, or is to stay. */
export function noteTemporary(path: string): () => void {
  start?.();
  const folder = notesFolder();
  if (!folder) return () => {};
  const note = join(folder, `${threadId}-${++lastNote}`);
  ifPossible(() => symlinkSync(resolve(path), note));
  return () => ifPossible(() => unlinkSync(note));
}

/** A private folder in the system's temporary one, which is gone afterwards even if the job is killed. */
export async function withTemporaryFolder<T>(prefix: string, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), prefix));
  const forget = noteTemporary(folder);
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
    forget();
  }
}
