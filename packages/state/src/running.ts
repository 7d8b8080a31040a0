import type { Context, Job } from '@brine/sdk';
import type { Dict } from '@brine/value';
import type { FolderSyncs } from './folder-syncs.ts';

export interface RunningState {
  /** Its low chunk: every argument, with `state`, `fun`, `name`, `__id__`, `__sls__` and the requisites. */
  readonly low: Dict;
  /** The low chunks of the states that it requires or watches, `_in` forms included. */
  readonly required: Dict[];
  /** Takes the folders that the run is to sync for it. A parallel state syncs its own. */
  readonly folderSyncs?: Pick<FolderSyncs, 'add'> | undefined;
}

/** Each state gets a job of its own, which contexts derived from its context keep. */
const byJob = new WeakMap<Job, RunningState>();

export function markRunning(context: Context, state: RunningState): void {
  byJob.set(context.job, state);
}

/** The state that the engine gave this context to. What it holds is only to be read. */
export function runningState(context: Context): RunningState | undefined {
  return byJob.get(context.job);
}
