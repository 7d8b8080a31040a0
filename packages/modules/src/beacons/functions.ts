import { defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, dict, type Value } from '@brine/value';
import { dumpYaml } from '@brine/value/yaml';
import { editingFunction } from '../shared/automation/define.ts';
import { allOf, askAutomation, only } from '../shared/automation/entries.ts';
import { editOf, put, readBeacons, remove, toggle } from './edits.ts';
import { beaconNames } from './index.ts';

const name = param.text('The name of the beacon.');
const beacon_data = param.value('Its settings, as a list of mappings.');
const return_yaml = param.flag('Give YAML text.').default(true);

const shown = (beacons: Value, asYaml: boolean): Value =>
  asYaml ? dumpYaml(dict({ beacons }), { flowStyle: false }) : beacons;

const switching = (enabled: boolean, word: string): ExecutionFunction =>
  editingFunction(`${word}s all beacons.`, {}, async (_, context) =>
    editOf(context, only('enabled', enabled), [
      `Beacons would be ${word.toLowerCase()}d.`,
      `${word}d beacons on minion.`,
    ]),
  );

export const beaconFunctions: ExecutionModule = {
  doc: "Reads and changes the minion's beacons. A change lasts until the daemon stops, unless `beacons.save` follows.",
  functions: {
    list: defineFunction({
      doc: 'Lists the configured beacons.',
      lenient: true,
      params: {
        return_yaml,
        include_pillar: param.flag('Those of the pillar.').default(true),
        include_opts: param.flag('The others.').default(true),
      },
      async run(args, context) {
        const { own, pillar } = await readBeacons(context);
        return shown(
          new Dict([...(args.include_pillar ? pillar : []), ...(args.include_opts ? own : [])]),
          args.return_yaml,
        );
      },
    }),
    list_available: defineFunction({
      doc: 'Lists the beacons that can be configured.',
      lenient: true,
      params: { return_yaml },
      run: (args, context) => shown(beaconNames(context), args.return_yaml),
    }),
    add: editingFunction('Adds a beacon.', { name, beacon_data }, async (args, context) => {
      const current = await readBeacons(context);
      if (allOf(current).has(args.name)) return { expected: `Beacon ${args.name} is already configured.` };
      return put(context, current, args, args.beacon_data);
    }),
    modify: editingFunction('Replaces the settings of a beacon.', { name, beacon_data }, async (args, context) => {
      const current = await readBeacons(context);
      if (!allOf(current).has(args.name)) return { expected: `Beacon ${args.name} is not configured.` };
      return put(context, current, args, args.beacon_data);
    }),
    delete: editingFunction('Deletes a beacon.', { name }, async (args, context) =>
      remove(context, await readBeacons(context), args),
    ),
    enable_beacon: editingFunction('Enables a beacon.', { name }, async (args, context) =>
      toggle(context, await readBeacons(context), args, true),
    ),
    disable_beacon: editingFunction('Disables a beacon.', { name }, async (args, context) =>
      toggle(context, await readBeacons(context), args, false),
    ),
    enable: switching(true, 'Enable'),
    disable: switching(false, 'Disable'),
    reset: editingFunction("Deletes every beacon but the pillar's.", {}, async (_, context) => {
      const removals = new Dict(Array.from((await readBeacons(context)).own.keys(), (key) => [key, null]));
      return editOf(context, removals, ['Beacons would be reset.', 'Beacon configuration reset.']);
    }),
    save: editingFunction(
      "Writes every beacon but the pillar's to `minion.d/beacons.conf`.",
      {},
      async (_, context) => ({
        expected: 'Beacons would be saved.',
        apply: async () =>
          `Beacons saved to ${(await askAutomation(context, { section: 'beacons', save: 'all' })).file}.`,
      }),
    ),
  },
};
