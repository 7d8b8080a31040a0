import { type Context, defineMemo } from '@brine/sdk';
import { observer } from './observer.ts';

/** What a job's renders have used beyond their tree, options and grains. A pillar that used any is never cached. */
export const outsideInputs = defineMemo(() => new Set<string>());

/** For what is harmless, such as the clock or chance, and for a function, which a check judges by its declaration. */
export function noteOutside(context: Context, what: string): void {
  outsideInputs.get(context).add(what);
}

/** For what could act or look at the machine, which a check holds back. */
export function noteReach(context: Context, what: string, path?: string): void {
  observer.get(context).outside?.(what, path);
  noteOutside(context, what);
}
