import { type Context, defineMemo } from '@brine/sdk';
import { runningState, tagOf } from '@brine/state';
import { str } from '@brine/value';

/** A path, or the name and digest of a content that is in no file of the minion's. */
export type Guard = string | [name: string, digest: string];

const planning = defineMemo(() => ({ isOn: false, guarded: [] as [tag: string, paths: Guard[]][] }));

/** Whether this is the dry run that makes or checks a saved plan. */
export const isPlanning = (context: Context): boolean => planning.get(context).isOn;

export async function whilePlanning<T>(context: Context, work: () => Promise<T>): Promise<T> {
  planning.get(context).isOn = true;
  try {
    return await work();
  } finally {
    planning.get(context).isOn = false;
  }
}

/** A saved plan is not applied if one of these has changed. For a state whose predicted changes do not name them. */
export function guardPaths(context: Context, paths: Guard[]): void {
  const low = isPlanning(context) && runningState(context)?.low;
  if (!low) return;
  const field = (name: string): string => str(low.get(name) ?? '');
  const tag = tagOf({ module: field('state'), id: field('__id__'), name: field('name'), fun: field('fun') });
  planning.get(context).guarded.push([tag, paths]);
}

/** Takes those of the last dry run, by the masked key of each state's result. */
export function guardedPaths(context: Context): Map<string, Guard[]> {
  const byTag = new Map<string, Guard[]>();
  for (const [tag, paths] of planning.get(context).guarded.splice(0)) {
    const masked = context.secrets.mask(tag);
    byTag.set(masked, [...(byTag.get(masked) ?? []), ...paths]);
  }
  return byTag;
}
