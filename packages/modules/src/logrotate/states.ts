import { change, defineState, param, reversibleStates, type StateModule, settled } from '@brine/sdk';
import { str } from '@brine/value';
import { predicting } from '../shared/commands/prerequisites.ts';
import { prepareEdit, settingParams } from './config.ts';

export const logrotateStates: StateModule = {
  doc: "Keeps settings in logrotate's configuration.",
  functions: reversibleStates(
    [{ kind: 'files' }],
    predicting((name) => `${name} would be set`, {
      set: defineState({
        doc: 'Makes sure that a directive has a value, globally or in the block of one log.',
        params: { name: param.text('What to call it.'), ...settingParams },
        async plan(args, context) {
          const { subject, write, ...changes } = await prepareEdit(args);
          const value = str(changes.new);
          if (changes.old === changes.new) return settled(`${subject} already has value: ${value}`);
          return change(
            `${subject} will be set to value: ${value}`,
            `${subject} was set to value: ${value}`,
            changes,
            () => write(context),
          );
        },
      }),
    }),
  ),
};
