import { defineFunction, ExecutionError, type ExecutionModule } from '@brine/sdk';
import { readLines } from '../shared/fs/text.ts';
import {
  choiceParams,
  currentChoice,
  groupName,
  installParams,
  readGroup,
  updateAlternatives,
  withoutAlternatives,
} from './operations.ts';

const RECORDS = ['/var/lib/dpkg/alternatives', '/var/lib/alternatives'];

export const alternativesFunctions: ExecutionModule = {
  doc: 'The links that choose among programs with the same purpose.',
  unavailable: withoutAlternatives,
  functions: {
    display: defineFunction({
      doc: 'Describes a link group and its choices.',
      params: { name: groupName },
      async run({ name }, context) {
        const group = await readGroup(context, name);
        if (!group) throw new ExecutionError(`There are no alternatives for ${name}`);
        return group.display;
      },
    }),

    show_link: defineFunction({
      doc: "The path of a group's link, or False.",
      params: { name: groupName },
      async run({ name }) {
        const records = await Promise.all(RECORDS.map((folder) => readLines(`${folder}/${name}`)));
        return records.flat()[1] ?? false;
      },
    }),

    show_current: defineFunction({
      doc: 'The current choice, or False.',
      params: { name: groupName },
      run: ({ name }) => currentChoice(name) ?? false,
    }),

    check_exists: defineFunction({
      doc: 'Whether a path is one of the choices.',
      params: choiceParams,
      run: async ({ name, path }, context) => (await readGroup(context, name))?.choices.has(path) ?? false,
    }),

    check_installed: defineFunction({
      doc: 'Whether a path is the current choice.',
      params: choiceParams,
      run: ({ name, path }) => currentChoice(name) === path,
    }),

    install: defineFunction({
      doc: 'Adds a choice.',
      params: installParams,
      run: ({ name, link, path, priority }, context) =>
        updateAlternatives(context, '--install', link, name, path, String(priority)),
    }),

    remove: defineFunction({
      doc: 'Removes a choice.',
      params: choiceParams,
      run: ({ name, path }, context) => updateAlternatives(context, '--remove', name, path),
    }),

    auto: defineFunction({
      doc: 'Lets the priorities decide.',
      params: { name: groupName },
      run: ({ name }, context) => updateAlternatives(context, '--auto', name),
    }),

    set: defineFunction({
      doc: 'Makes a choice, whatever the priorities.',
      params: choiceParams,
      run: ({ name, path }, context) => updateAlternatives(context, '--set', name, path),
    }),
  },
};
