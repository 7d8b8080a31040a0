import type { Context, StandingOrders, StateFunction, StateModule } from '@brine/sdk';
import type { StandingEdit } from '../os/standing.ts';
import { editingState } from '../os/standing-forms.ts';
import { entryIn, entryKeys, jobName, type Named, put, readSchedule, remove, saving, toggle } from './edits.ts';

const params = { name: jobName, ...saving };

function ifPresent(
  doc: string,
  edit: (context: Context, orders: StandingOrders, args: Named) => StandingEdit,
  done: string,
): StateFunction<typeof params> {
  return editingState(
    doc,
    params,
    async (args, context) => {
      const orders = await readSchedule(context);
      if (entryIn(orders, args.name)) return edit(context, orders, args);
      return { expected: `Job ${args.name} not present in schedule` };
    },
    ({ name }) => `${done} job ${name} from schedule`,
  );
}

export const scheduleStates: StateModule = {
  doc: "Keep entries in the minion's schedule.",
  onDevice: true,
  functions: {
    present: editingState(
      'The schedule has this entry.',
      { ...params, kwargs: entryKeys },
      async (args, context) => put(context, await readSchedule(context), args),
      ({ name }, { changes }) =>
        changes?.[name] === 'added' ? `Adding new job ${name} to schedule` : `Modifying job ${name} in schedule`,
    ),
    absent: ifPresent('The schedule has no such entry.', remove, 'Removed'),
    enabled: ifPresent('The entry is enabled.', (...given) => toggle(...given, true), 'Enabled'),
    disabled: ifPresent('The entry is disabled.', (...given) => toggle(...given, false), 'Disabled'),
  },
};
