// Where `data_dir` has a file system of its own, a batch keeps what comes from the root file system in a folder there.
// No other gets one, as it might be unmounted before the sealer is done.
import { lstatSync, readdirSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { hashBytes, ifPossible } from '@brine/runtime';
import { optionsOf } from '@brine/sdk';
import { ANNEX_PREFIX } from '../shared/fs/staging.ts';
import { type Configured, undoFolder } from './folder.ts';

const OTHERS_MAY_WRITE = 0o022;

const isOwnFolder = (stats: Stats | undefined): stats is Stats =>
  stats?.isDirectory() === true && stats.uid === process.geteuid?.() && (stats.mode & OTHERS_MAY_WRITE) === 0;

/** Several minions may share one root. */
const prefixOf = (context: Configured): string => `${ANNEX_PREFIX}${hashBytes(undoFolder(context)).slice(0, 8)}-`;

/** Where a new annex may be made. Nothing if someone else could make a folder of that name. */
export function annexParent(context: Configured): string | undefined {
  const { root_dir } = optionsOf(context.opts);
  const stats = statSync(root_dir, { throwIfNoEntry: false });
  return isOwnFolder(stats) && stats.dev === statSync('/').dev ? root_dir : undefined;
}

export const annexPath = (context: Configured, batch: string): string =>
  join(optionsOf(context.opts).root_dir, prefixOf(context) + batch);

/** It goes by the annex itself, as the run may since have changed the parent's owner or mode. */
export function findAnnex(context: Configured, batch: string): string | undefined {
  const path = annexPath(context, batch);
  return isOwnFolder(ifPossible(() => lstatSync(path, { throwIfNoEntry: false }))) ? path : undefined;
}

/** Each with the name of its batch, whose own folder may be gone, as with a `/var` that a reboot empties. */
export function listAnnexes(context: Configured): { name: string; path: string; mtimeMs: number }[] {
  const { root_dir } = optionsOf(context.opts);
  const names = ifPossible(() => readdirSync(root_dir)) ?? [];
  return names
    .filter((name) => name.startsWith(ANNEX_PREFIX) && name.startsWith(prefixOf(context)))
    .flatMap((name) => {
      const path = join(root_dir, name);
      const stats = lstatSync(path, { throwIfNoEntry: false });
      return isOwnFolder(stats) ? [{ name: name.slice(prefixOf(context).length), path, mtimeMs: stats.mtimeMs }] : [];
    });
}
