import {
  type Context,
  defineState,
  type Plan,
  param,
  pending,
  reversibleStates,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict, dict, isDict, str, type Value } from '@brine/value';
import { diffIfPlanning, saveEdit } from '../file/edits/edit.ts';
import { expandHome } from '../shared/fs/paths.ts';
import type { IniDocument } from './document.ts';
import {
  formatParams,
  type IniFormat,
  noSpacesParam,
  prepareIni,
  reportOptions,
  reportValue,
  setOptions,
} from './operations.ts';

const name = param.text('The path of the file.');
const sectionNames = param
  .custom('list', 'The names of the sections.', (value) =>
    (isDict(value) ? [...value.keys()] : [value].flat()).map(str),
  )
  .default([]);

function pathsIn(changes: Dict): string[] {
  return [...changes].flatMap(([key, change]) =>
    isDict(change) && change.size > 0 && !change.has('before')
      ? Array.from(change.keys(), (option) => `${str(option)} in section ${str(key)}`)
      : [str(key)],
  );
}

async function planIni(
  context: Context,
  args: IniFormat & { name: string },
  change: (document: IniDocument) => Dict,
): Promise<Plan> {
  const [edit, changes] = await prepareIni(await expandHome(context, args.name), args, change);
  if (!edit.changed) return settled('No anomaly detected');
  if (changes.size === 0) changes.set('no_spaces', dict({ before: false, after: true }));
  return pending(
    pathsIn(changes)
      .map((path) => `Would change ${path}.`)
      .join('\n'),
    (await diffIfPlanning(context, edit)) ?? {},
    async () => {
      await saveEdit(context, edit);
      return { comment: 'Changes take effect', changes };
    },
  );
}

function removeOptions(context: Context, document: IniDocument, sections: Dict): Dict {
  const changes = new Dict();
  const removed = (section: string | undefined, key: string): [string, Value][] => {
    const value = document.remove(section, key);
    return value === undefined ? [] : [[key, reportValue(context, key, value)]];
  };
  for (const [key, options] of sections) {
    const listed = isDict(options) ? [...options.keys()] : options;
    if (!Array.isArray(listed)) {
      for (const entry of removed(undefined, str(key))) changes.set(...entry);
      continue;
    }
    const own = new Dict(listed.flatMap((option) => removed(str(key), str(option))));
    if (own.size > 0) changes.set(key, own);
  }
  return changes;
}

export const iniStates: StateModule = {
  doc: 'Options and sections of INI files. Comments and layout survive.',
  functions: reversibleStates([{ kind: 'files' }], {
    options_present: defineState({
      doc: 'Keeps options at their values, creating sections and the file as needed.',
      params: {
        name,
        sections: param
          .dict('The options, by section. A plain value is an option above the first section.')
          .default(new Dict()),
        ...formatParams,
        strict: param.flag('Remove other options from these sections, and from above the first.').default(false),
        no_spaces: noSpacesParam,
      },
      plan: (args, context) =>
        planIni(context, args, (document) =>
          setOptions(context, document, args.sections, args.strict && args.sections.size > 0),
        ),
    }),
    options_absent: defineState({
      doc: 'Removes options.',
      params: {
        name,
        sections: param
          .dict('A list of options for each section. A key without a list is an option above the first section.')
          .default(new Dict()),
        ...formatParams,
      },
      plan: (args, context) => planIni(context, args, (document) => removeOptions(context, document, args.sections)),
    }),
    sections_present: defineState({
      doc: 'Adds the sections that a file lacks, empty.',
      params: { name, sections: sectionNames, ...formatParams },
      plan: (args, context) =>
        planIni(context, args, (document) =>
          setOptions(context, document, new Dict(args.sections.map((section) => [section, new Dict()]))),
        ),
    }),
    sections_absent: defineState({
      doc: 'Removes sections, with their options.',
      params: { name, sections: sectionNames, ...formatParams },
      plan: (args, context) =>
        planIni(context, args, (document) => {
          const changes = new Dict();
          for (const section of args.sections) {
            const options = document.removeSection(section);
            if (options) changes.set(section, reportOptions(context, options));
          }
          return changes;
        }),
    }),
  }),
};
