import { type Context, defineMemo, type LongText } from '@brine/sdk';
import { type RunObserver, runningState, type StateIdentity } from '@brine/state';
import { str, truthy } from '@brine/value';
import type { Recording } from '../shared/commands/output.ts';
import { isPlanning } from '../shared/planning.ts';

const runs = defineMemo((): { count: number; longTexts?: LongText[] | undefined } => ({ count: 0 }));

/** For the command of the running state. Long output stays in the records if only the job's result is to show it. */
export function recordingOfState(context: Context): Recording | undefined {
  const low = runningState(context)?.low;
  if (!low) return undefined;
  const isRead = [low.get('stateful'), low.get('fire_event'), context.options.state_events].some((one) => truthy(one));
  return {
    state: { id: str(low.get('__id__') ?? ''), name: str(low.get('name') ?? '') },
    longTexts: low.get('state') === 'cmd' && !isRead ? runs.get(context).longTexts : undefined,
  };
}

/** Records a run as it goes, so that it can tell what it did if it is cut off. */
export function recorderFor(context: Context, recording: Recording | undefined): RunObserver | undefined {
  const { signal } = context;
  const { record } = context.agent;
  // The check of a plan would pass for what the job did, if that is cut off.
  if (!record || isPlanning(context)) return undefined;
  const run = runs.get(context).count++;
  // A run within a run has none, as the state that started it may read its result.
  runs.get(context).longTexts = recording?.longTexts;
  return {
    planned(states: StateIdentity[]) {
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
