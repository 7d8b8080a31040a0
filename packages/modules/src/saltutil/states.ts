import { defineState, param, pending, type StateFunction, type StateModule } from '@brine/sdk';
import { Dict, isDict, truthy } from '@brine/value';
import { MINION_KINDS } from './sync.ts';

function syncer(kind: string): [string, StateFunction] {
  const fun = `saltutil.sync_${kind}`;
  const definition = defineState({
    doc: `Runs \`${fun}\`.`,
    params: { name: param.text('Not used.'), kwargs: param.keywords('The arguments of that function.') },
    plan: ({ kwargs }, context) =>
      pending(`${fun} would have been run`, {}, async () => {
        const copied = await context.call(fun, [], kwargs);
        const changes = new Dict(
          [...(isDict(copied) ? copied : [[kind, copied] as const])].filter(([, names]) => truthy(names)),
        );
        const done = kind === 'all' ? 'Sync performed' : `Updated ${kind}.`;
        return { changes, comment: changes.size > 0 ? done : 'No updates to sync' };
      }),
  });
  return [`sync_${kind}`, definition];
}

export const saltutilStates: StateModule = {
  doc: "Syncs the tree's extensions in the middle of a run.",
  onDevice: true,
  functions: Object.fromEntries(['all', ...MINION_KINDS].map(syncer)),
};
