import { readFile } from 'node:fs/promises';
import {
  ArgumentError,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  param,
  runChecked,
} from '@brine/sdk';
import { Dict, dict, str } from '@brine/value';
import { fetchSource } from '../shared/sources/sources.ts';
import { apt } from './apt.ts';
import { managerOf } from './provider.ts';
import { checkedName } from './requests.ts';

const STATES = ['install', 'hold', 'deinstall', 'purge'];

type Selection = [name: string, state: string];

/** As `dpkg --get-selections` prints them. */
function readSelections(text: string): Selection[] {
  const lines = text.split('\n').map((line) => line.trim());
  return lines
    .filter((line) => line && !line.startsWith('#'))
    .map((line) => {
      const [, name, state] = /^(\S+)\s+(\S+)$/.exec(line) ?? [];
      if (!name || !state) throw new ArgumentError(`'${line}' is not a package and its state`);
      return [name, state];
    });
}

async function currentSelections(context: Context, pattern = '*'): Promise<Map<string, string>> {
  if (managerOf(context) !== apt) throw new ExecutionError('Only dpkg has selections');
  return new Map(readSelections(await runChecked(context, ['dpkg', '--get-selections', '--', pattern])));
}

export const selectionFunctions: Record<string, ExecutionFunction> = {
  get_selections: defineFunction({
    doc: "dpkg's selections: the packages under `install`, `hold`, `deinstall` and `purge`.",
    params: {
      pattern: param.text('Only the packages that match this glob.').optional().unlessEmpty(),
      state: param.choice(STATES, 'Only this one.').optional(),
    },
    async run({ pattern, state }, context) {
      const all = [...(await currentSelections(context, pattern))];
      const states = state ? [state] : new Set(all.map(([, one]) => one));
      return new Dict(
        Array.from(states, (one) => [
          one,
          all
            .filter(([, its]) => its === one)
            .map(([name]) => name)
            .sort(),
        ]),
      );
    },
  }),
  set_selections: defineFunction({
    doc: "Changes dpkg's selections, and gives the old and new state of each package that changed. It installs and removes nothing.",
    changesPackages: true,
    params: {
      path: param
        .text('A file or `salt://` address with the output of `dpkg --get-selections`.')
        .optional()
        .unlessEmpty(),
      selection: param.dict('Lists of packages by state, in place of `path`.').optional(),
      clear: param.flag('First mark every package that is not essential for removal.').default(false),
      saltenv: param.text('The environment of `path`.').optional(),
    },
    async run({ path, selection, clear, saltenv }, context) {
      if (path && selection) throw new ArgumentError("Give either 'path' or 'selection'");
      const wanted = path
        ? readSelections(await readFile(await fetchSource(context, path, { saltenv }), 'utf8'))
        : [...(selection ?? [])].flatMap(([state, names]) =>
            [names].flat().map((name): Selection => [str(name), str(state)]),
          );
      const unknown = wanted.find(([, state]) => !STATES.includes(state));
      if (unknown) throw new ArgumentError(`'${unknown[1]}' is none of ${STATES.join(', ')}`);
      const stdin = wanted.map(([name, state]) => `${checkedName(name)} ${state}\n`).join('');
      const before = await currentSelections(context);
      if (wanted.length === 0 || context.options.test) return {};
      if (clear) await runChecked(context, ['dpkg', '--clear-selections']);
      const { code, stderr } = await context.exec(['dpkg', '--set-selections'], { stdin });
      // dpkg passes over a package that it does not know, with a warning.
      if (code !== 0 || stderr.toString().includes('warning')) {
        throw new ExecutionError(`dpkg did not set every selection: ${stderr.toString().trim()}`);
      }
      const changed = [...(await currentSelections(context))].filter(([name, state]) => before.get(name) !== state);
      return new Dict(changed.map(([name, state]) => [name, dict({ old: before.get(name) ?? null, new: state })]));
    },
  }),
};
