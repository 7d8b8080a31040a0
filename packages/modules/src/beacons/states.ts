import { param, type StateFunction, type StateModule } from '@brine/sdk';
import { editingState } from '../shared/automation/define.ts';
import { allOf } from '../shared/automation/entries.ts';
import { asList, put, readBeacons, remove, toggle } from './edits.ts';

const name = param.text('The name of the beacon.');
const save = param.flag('Keep the beacons across restarts.').default(false);

const switching = (enabled: boolean, word: string): StateFunction =>
  editingState(
    `The beacon is ${word.toLowerCase()}.`,
    { name },
    async (args, context) => {
      const current = await readBeacons(context);
      if (allOf(current).has(args.name)) return toggle(context, current, args, enabled);
      return { expected: `${args.name} not a configured beacon` };
    },
    (args) => `${word} beacon ${args.name}.`,
  );

export const beaconStates: StateModule = {
  doc: "Keep the minion's beacons.",
  functions: {
    present: editingState(
      'The minion has this beacon.',
      { name, save, kwargs: param.keywords('The settings of the beacon.') },
      async (args, context) => put(context, await readBeacons(context), args, asList(args.kwargs)),
      (args, { changes }) =>
        changes?.[args.name] === 'added' ? `Adding ${args.name} to beacons` : `Modifying ${args.name} in beacons`,
    ),
    absent: editingState(
      'The minion has no such beacon.',
      { name, save },
      async (args, context) => remove(context, await readBeacons(context), args),
      (args) => `Removed ${args.name} from beacons`,
    ),
    enabled: switching(true, 'Enabled'),
    disabled: switching(false, 'Disabled'),
  },
};
