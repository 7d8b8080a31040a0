import type { Callable } from '@brine/jinja';
import { noteOutside, noteReach } from '../outside.ts';
import type { Callables, Host } from './host.ts';

const declared = new WeakMap<Callable<Host>, 'repeatable' | 'harmless'>();

function declare(trait: 'repeatable' | 'harmless'): (callables: Callables) => Callables {
  return (callables) => {
    for (const callable of Object.values(callables)) if (!declared.has(callable)) declared.set(callable, trait);
    return callables;
  };
}

/** These depend on their arguments and the render's variables alone, or call a function, which is judged by itself. */
export const repeatable = declare('repeatable');

/** These read the clock or draw lots, and nothing else. It holds within a table that is declared repeatable too. */
export const harmless = declare('harmless');

/** A filter, test or function that declares nothing is taken to look at the machine. */
export function notingOutside(callables: Callables): Callables {
  const noting: Callables = { ...callables };
  for (const [name, callable] of Object.entries(callables)) {
    const trait = declared.get(callable);
    if (trait === 'repeatable') continue;
    const note = trait === 'harmless' ? noteOutside : noteReach;
    noting[name] = (args, kwargs, call) => {
      note(call.host.context, name);
      return callable(args, kwargs, call);
    };
  }
  return noting;
}
