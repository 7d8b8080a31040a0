import { MASK, type Secrets } from '@brine/runtime';
import { Dict, dict, float, truthy } from '@brine/value';
import { type Chunk, isParallel } from './chunks.ts';

/** How a state ended. */
export interface Ending {
  /** None: it would change something, but this is a dry run. */
  result: boolean | null;
  comment: string;
  changes: Dict;
  warnings: string[];
  /** The change does not stand in for the reaction to a watch. */
  reactionStillDue?: boolean | undefined;
  /** The function was called, and then its reaction to a watch. */
  reactedAfterCall?: boolean;
  /** The change triggers no requisite. */
  cosmetic?: boolean | undefined;
  jid?: string | undefined;
  /** The name, if a slot or the plan gave it. */
  name?: string | string[] | undefined;
  /** What kept the state's function from being called. `trigger` is an `onfail` or `onchanges` that did not fire. */
  skippedBy?: 'requisites' | 'trigger' | 'conditions';
}

export interface Timing {
  number: number;
  /** Milliseconds since the epoch, with their fraction. */
  start: number;
  duration: number;
}

export function ending(result: boolean | null, comment: string, skippedBy?: Ending['skippedBy']): Ending {
  return { result, comment, changes: new Dict(), warnings: [], skippedBy };
}

export const now = (): number => performance.timeOrigin + performance.now();

function timeOfDay(moment: number): string {
  const date = new Date(moment);
  const clock = [date.getHours(), date.getMinutes(), date.getSeconds()].map((part) => String(part).padStart(2, '0'));
  return `${clock.join(':')}.${String(Math.floor((moment % 1000) * 1000)).padStart(6, '0')}`;
}

/** A state's entry in the result of a run. */
export function showEnding(chunk: Chunk, ended: Ending, timing: Timing, secrets: Secrets): Dict {
  const hidden = truthy(chunk.low.get('no_log'));
  return dict({
    name: ended.name ?? chunk.name,
    changes: hidden ? secrets.maskValue(ended.changes, true) : ended.changes,
    result: ended.result,
    comment: hidden ? MASK : secrets.mask(ended.comment),
    warnings: ended.warnings.length > 0 ? [...new Set(ended.warnings)].map((text) => secrets.mask(text)) : undefined,
    skip_watch: ended.skippedBy === 'conditions' || undefined,
    skip_req: ended.cosmetic,
    __state_ran__: ended.skippedBy === 'requisites' || ended.skippedBy === 'trigger' ? false : undefined,
    __parallel__: (!ended.skippedBy && isParallel(chunk)) || undefined,
    __jid__: ended.jid,
    __sls__: chunk.sls ?? null,
    __run_num__: timing.number,
    start_time: timeOfDay(timing.start),
    duration: float(Math.round(timing.duration * 1000) / 1000),
    __id__: chunk.id,
  });
}
