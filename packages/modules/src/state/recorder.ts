import { type Context, defineMemo } from '@brine/sdk';
import type { RunObserver } from '@brine/state';

const runs = defineMemo(() => ({ count: 0 }));

/** Records a run as it goes, so that it can tell what it did if it is cut off. */
export function recorderFor(context: Context): RunObserver | undefined {
  const { signal } = context;
  const { record } = context.agent;
  if (!record) return undefined;
  const run = runs.get(context).count++;
  return {
    planned(states) {
      record({ kind: 'planned', run, states });
    },
    started(state) {
      signal.throwIfAborted();
      record({ kind: 'started', run, state });
    },
    finished({ tag }, result) {
      // A state that fails because the job is being stopped counts as interrupted.
      if (!signal.aborted || result.get('result') !== false) record({ kind: 'finished', run, tag, result });
    },
  };
}
