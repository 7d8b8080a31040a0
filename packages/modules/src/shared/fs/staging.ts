import { randomUUID } from 'node:crypto';
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readlinkSync,
  rmdirSync,
  rmSync,
  statSync,
  unlinkSync,
} from 'node:fs';
import { errorCode, noteTemporary, unlessMissingSync } from '@brine/runtime';
import { type Context, defineMemo, ExecutionError } from '@brine/sdk';

export const STAGING_PREFIX = '.brine-staging-';
/** Such a folder holds old contents for `state.undo`, which clears it up itself. */
export const ANNEX_PREFIX = `${STAGING_PREFIX}undo-`;
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;
const STICKY = 0o1000;

const swept = defineMemo(() => new Set<string>());

/** Removes what a killed job left behind. */
function sweepOnce(context: Context, parent: string): void {
  if (swept.get(context).has(parent)) return;
  swept.get(context).add(parent);
  try {
    for (const name of readdirSync(parent)) {
      if (!name.startsWith(STAGING_PREFIX) || name.startsWith(ANNEX_PREFIX)) continue;
      const stats = lstatSync(`${parent}/${name}`, { throwIfNoEntry: false });
      const abandoned = stats?.uid === process.geteuid?.() && Date.now() - (stats?.mtimeMs ?? 0) > ABANDONED_AFTER_MS;
      if (abandoned) rmSync(`${parent}/${name}`, { recursive: true, force: true });
    }
  } catch (error) {
    // A folder can take new files without being listable.
    if (errorCode(error) !== 'EACCES') throw error;
  }
}

export interface StagingFolder {
  path: string;
  remove(): void;
}

/** Whether someone other than root can rename what root puts into this folder. */
export function isExposed(parent: string): boolean {
  const { uid, mode } = statSync(parent);
  return process.geteuid?.() === 0 && (uid !== 0 || ((mode & 0o022) !== 0 && (mode & STICKY) === 0));
}

/** Reaches the folder through a descriptor, so that a link put in its place leads root nowhere. */
function pinned(folder: string, pid: string): StagingFolder {
  const descriptor = openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  const path = `/proc/${pid}/fd/${descriptor}`;
  const { uid, mode } = fstatSync(descriptor);
  if (uid !== 0 || (mode & 0o077) !== 0 || readdirSync(path).length > 0) {
    closeSync(descriptor);
    throw new ExecutionError(`Another user replaced the staging folder ${folder}`);
  }
  return {
    // With the dot, the path names the folder and not the descriptor's link.
    path: `${path}/.`,
    remove() {
      try {
        for (const name of readdirSync(path)) rmSync(`${path}/${name}`, { recursive: true, force: true });
        unlessMissingSync(() => rmdirSync(folder));
      } finally {
        closeSync(descriptor);
      }
    },
  };
}

/**
 * A folder in which to prepare what will be renamed into `parent`. Nobody else can enter it, so nobody can open a file
 * while its permissions are still on their way.
 */
export function makeStagingFolder(context: Context, parent: string): StagingFolder {
  sweepOnce(context, parent);
  const path = mkdtempSync(`${parent}/${STAGING_PREFIX}`);
  const pid = isExposed(parent) && unlessMissingSync(() => readlinkSync('/proc/self'));
  const folder = pid ? pinned(path, pid) : { path, remove: () => rmSync(path, { recursive: true, force: true }) };
  const forget = noteTemporary(path);
  return {
    path: folder.path,
    remove() {
      folder.remove();
      forget();
    },
  };
}

export async function withStagingFolder<T>(
  context: Context,
  parent: string,
  use: (folder: string) => T | Promise<T>,
): Promise<T> {
  const folder = makeStagingFolder(context, parent);
  try {
    return await use(folder.path);
  } finally {
    folder.remove();
  }
}

interface StagingName {
  parent: string;
  path: string;
  forget(): void;
}

/** Noting a name costs as much as making a file, so files that follow each other at once share one. */
let spareName: StagingName | undefined;

function dropSpareName(): void {
  spareName?.forget();
  spareName = undefined;
}

function takeName(parent: string): StagingName {
  if (spareName?.parent !== parent) dropSpareName();
  const spare = spareName;
  spareName = undefined;
  if (spare) return spare;
  const path = `${parent}/${STAGING_PREFIX}${randomUUID().slice(-12)}`;
  return { parent, path, forget: noteTemporary(path) };
}

/** Gives `use` a free name in `parent`, for one file. Whatever has that name afterwards is removed. */
export async function withStagingName<T>(
  context: Context,
  parent: string,
  use: (path: string) => Promise<T>,
): Promise<T> {
  sweepOnce(context, parent);
  const name = takeName(parent);
  try {
    return await use(name.path);
  } finally {
    if (unlessMissingSync(() => lstatSync(name.path, { throwIfNoEntry: false }))) unlinkSync(name.path);
    dropSpareName();
    spareName = name;
    setImmediate(dropSpareName);
  }
}
