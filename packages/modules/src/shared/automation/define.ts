import type { ExecutionFunction, StateFunction } from '@brine/sdk';
import { type Args, type Context, defineFunction, defineState, type Params, param, pending, settled } from '@brine/sdk';
import { BrineError } from '@brine/value';
import type { EntryEdit } from './entries.ts';

type Editor<P extends Params> = (args: Args<P>, context: Context) => Promise<EntryEdit>;

const test = param.flag('Only say what would be done.').default(false);

/** An execution function that answers as Salt's `schedule` and `beacons` modules do, a refusal too. */
export function editingFunction<P extends Params>(doc: string, params: P, edit: Editor<P>): ExecutionFunction {
  return defineFunction<Params>({
    doc,
    lenient: true,
    params: { ...params, test },
    async run(args, context) {
      try {
        const { expected, changes, apply } = await edit(args as Args<P>, context);
        return { result: true, comment: args.test || !apply ? expected : await apply(), changes };
      } catch (error) {
        if (error instanceof BrineError) return { result: false, comment: context.secrets.mask(error.message) };
        throw error;
      }
    },
  });
}

/** `done` is the comment of a change, where the state's differs from the function's. */
export function editingState<P extends Params>(
  doc: string,
  params: P,
  edit: Editor<P>,
  done: (args: Args<P>, edit: EntryEdit) => string,
): StateFunction<P> {
  return defineState({
    doc,
    params,
    async plan(args, context) {
      const planned = await edit(args, context);
      const { expected, changes = {}, apply } = planned;
      if (!apply) return settled(expected);
      return pending(expected, changes, async () => {
        await apply();
        return { comment: done(args, planned), changes };
      });
    },
  });
}
