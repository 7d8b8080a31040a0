// Where `data_dir` has a file system of its own, a batch keeps what comes from the root file system in a folder there.
// No other gets one, as it might be unmounted before the sealer is done.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { optionsOf } from '@brine/sdk';
import { STAGING_PREFIX } from '../shared/fs/staging.ts';
import type { Configured } from './folder.ts';

const OTHERS_MAY_WRITE = 0o022;

/** Nothing if someone else could make a folder of that name. */
export function annexParent(context: Configured): string | undefined {
  const { root_dir } = optionsOf(context.opts);
  const stats = statSync(root_dir, { throwIfNoEntry: false });
  const isOwn = stats && stats.uid === process.geteuid?.() && (stats.mode & OTHERS_MAY_WRITE) === 0;
  return isOwn && stats.dev === statSync('/').dev ? root_dir : undefined;
}

export function annexOf(context: Configured, batch: string): string | undefined {
  const parent = annexParent(context);
  return parent && join(parent, `${STAGING_PREFIX}undo-${batch}`);
}
