import { type Chunk, tagOf } from './chunks.ts';
import { remembered } from './collections.ts';
import type { Graph, Group, Step } from './graph.ts';
import { type Reference, referencesIn } from './keywords.ts';
import { type Ending, ending } from './result.ts';

export interface Listener {
  /** Under which the result is filed. */
  shownAs: Chunk;
  step: Step;
  /** There if a reference matches nothing. */
  failure?: Ending;
}

/** The states that react at the end of the run, each once, because something that they listen to has changed. */
export function listenersOf({ steps, targets }: Graph, changed: (step: Step) => boolean): Listener[] {
  const listeners = new Set<Step>();
  const failures = new Map<string, Listener>();
  const groupChanged = new Map<Group, boolean>();

  function resolve(requisite: string, reference: Reference, step: Step): Group {
    const group = targets.find(reference);
    if (!group) {
      const name = `listen_${reference.kind}`;
      const id = `listen_${reference.target}`;
      const shownAs = { ...step.chunk, module: 'Listen_Error', id, name, fun: 'Listen_Error' };
      const failure = ending(false, targets.describeMissing(requisite, reference, step.chunk));
      failures.set(tagOf(shownAs), { shownAs, step, failure });
    }
    return group ?? [];
  }

  for (const step of steps) {
    for (const reference of referencesIn(step.chunk.low.get('listen'))) {
      const group = resolve('listen', reference, step);
      if (remembered(groupChanged, group, () => group.some(changed))) listeners.add(step);
    }
    if (!changed(step)) continue;
    for (const reference of referencesIn(step.chunk.low.get('listen_in'))) {
      for (const listener of resolve('listen_in', reference, step)) listeners.add(listener);
    }
  }
  const reacting = Array.from(listeners, (step) => {
    return { step, shownAs: { ...step.chunk, id: `listener_${step.chunk.id}`, fun: 'mod_watch' } };
  });
  return [...reacting, ...failures.values()];
}
