import {
  change,
  defineState,
  param,
  reversibleStates,
  type StateFunction,
  type StateModule,
  settled,
} from '@brine/sdk';
import { outputOf } from '../shared/commands/tool.ts';
import { readTextFile } from '../shared/fs/text.ts';
import { overwriteFile } from '../shared/fs/write.ts';
import { configParam, configText } from './config.ts';
import { isEnabled, type Kind, toggle } from './parts.ts';

function switches(kind: Kind, noun: string): StateModule {
  const state = (verb: 'enable' | 'disable'): StateFunction =>
    defineState({
      doc: `Makes sure that a ${noun} is ${verb}d.`,
      params: { name: param.text(`The ${noun}.`) },
      async plan({ name }, context) {
        const on = verb === 'enable';
        if ((await isEnabled(context, kind, name)) === on) return settled(`${name} already ${verb}d.`);
        const changes = on ? { old: null, new: name } : { old: name, new: null };
        const subject = `Apache ${noun} ${name}`;
        return change(`${subject} is set to be ${verb}d.`, `${subject} was ${verb}d.`, changes, async () =>
          outputOf(
            context,
            `Failed to ${verb} ${name} Apache ${noun}: the script`,
            await toggle(context, kind, name, on),
          ),
        );
      },
    });
  return {
    doc: `Switches a ${noun} of Apache on or off.`,
    functions: { enabled: state('enable'), disabled: state('disable') },
  };
}

export const moduleStates = switches('mod', 'module');
export const siteStates = switches('site', 'site');
export const confStates = switches('conf', 'conf');

export const apacheStates: StateModule = {
  doc: "Writes Apache's configuration from data.",
  functions: reversibleStates([{ kind: 'files' }], {
    configfile: defineState({
      doc: 'Makes sure that a file holds these directives.',
      params: { name: param.text('The file.'), config: configParam },
      async plan({ name, config }, context) {
        const old = (await readTextFile(name)).text;
        const text = configText(config);
        if (old.trim() === text.trim()) return settled('Configuration is up to date.');
        return change('Configuration will update.', 'Successfully created configuration.', { old, new: text }, () =>
          overwriteFile(context, name, `${text}\n`),
        );
      },
    }),
  }),
};
