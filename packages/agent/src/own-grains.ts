import type { GrainsTask } from '@brine/execution/tasks/grains';
import { extensionNames } from '@brine/extensions';
import { withStaticGrains } from '@brine/grains';
import type { Logger } from '@brine/runtime';
import { type Dict, messageOf } from '@brine/value';

/** Runs the tree's `_grains`: in a worker on a daemon, and on this thread in `salt-call`. */
export type RunGrains = (task: GrainsTask) => Promise<Dict>;

/** Adds those of the tree's `_grains`. They override what was found out, and give way to what is configured. */
export async function withOwnGrains(opts: Dict, grains: Dict, log: Logger, run: RunGrains): Promise<Dict> {
  if (extensionNames(opts, 'grains').length === 0) return grains;
  try {
    return await withStaticGrains(opts, await run({ kind: 'grains', opts, found: grains }));
  } catch (error) {
    // A minion that cannot start cannot be sent the mended file.
    log.error(`The grains of _grains are missing: ${messageOf(error)}`);
    return grains;
  }
}
