import type { AutomationEntries, Context, StateFunction, StateModule } from '@brine/sdk';
import { editingState } from '../shared/automation/define.ts';
import type { EntryEdit } from '../shared/automation/entries.ts';
import { entryIn, entryKeys, jobName, type Named, put, readSchedule, remove, saving, toggle } from './edits.ts';

const params = { name: jobName, ...saving };

function ifPresent(
  doc: string,
  edit: (context: Context, current: AutomationEntries, args: Named) => EntryEdit,
  done: string,
): StateFunction<typeof params> {
  return editingState(
    doc,
    params,
    async (args, context) => {
      const current = await readSchedule(context);
      if (entryIn(current, args.name)) return edit(context, current, args);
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
