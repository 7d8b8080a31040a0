import { SCHEDULE_SETTINGS } from '@brine/schedule';
import {
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { Dict, dict, isDict, str, truthy } from '@brine/value';
import { dumpYaml } from '@brine/value/yaml';
import { editingFunction } from '../shared/automation/define.ts';
import { allOf, askAutomation, type EntryEdit, only } from '../shared/automation/entries.ts';
import {
  buildEntry,
  checkEntry,
  editOf,
  entryIn,
  entryKeys,
  jobName as name,
  ownEntry,
  put,
  readSchedule,
  remove,
  saving,
  toggle,
} from './edits.ts';
import { transferFunctions } from './transfer.ts';

const time_fmt = param.text('The format of the times.').default('%Y-%m-%dT%H:%M:%S');
const current_time = param.text('When the run is due.');

const list = defineFunction({
  doc: 'Lists the schedule.',
  params: {
    show_all: param.flag('Also the entries whose names start with two underscores.').default(false),
    show_disabled: param.flag('Also the disabled entries.').default(true),
    where: param.choice(['opts', 'pillar'], 'Only the entries from there.').optional(),
    return_yaml: param.flag('Give YAML text, and not a mapping.').default(true),
    offline: saving.offline,
  },
  async run({ show_all, show_disabled, where, return_yaml }, context) {
    const current = await readSchedule(context);
    const shown = new Dict();
    for (const [key, value] of where === undefined ? allOf(current) : current[where === 'opts' ? 'own' : where]) {
      const entry = entryIn(current, str(key));
      if ((str(key).startsWith('__') && !show_all) || (entry && !show_disabled && !truthy(entry.get('enabled'))))
        continue;
      if (return_yaml) entry?.set('saved', current.saved.includes(key));
      shown.set(key, entry ?? value);
    }
    return return_yaml ? dumpYaml(dict({ schedule: shown }), { flowStyle: false }) : shown;
  },
});

const purge = defineFunction({
  doc: "Deletes every entry but the pillar's.",
  lenient: true,
  params: { test: param.flag('Only say what would be done.').default(false), ...saving },
  async run(args, context) {
    const names = [...(await readSchedule(context)).own.keys()]
      .filter((key) => !SCHEDULE_SETTINGS.includes(key))
      .map(str);
    const each = <T>(value: T): [string, T][] => names.map((key) => [key, value]);
    if (args.test)
      return { result: true, changes: {}, comment: names.map((key) => `Job: ${key} would be deleted from schedule.`) };
    await askAutomation(context, {
      section: 'schedule',
      changes: new Dict(each(null)),
      save: args.persist ? 'changes' : undefined,
    });
    return {
      result: true,
      changes: new Dict(each('removed')),
      comment: names.map((key) => `Deleted job: ${key} from schedule.`),
    };
  },
});

const switching = (enabled: boolean, word: string): ExecutionFunction =>
  editingFunction(`${word}s the whole schedule.`, saving, async (args, context) => {
    const state = `${word.toLowerCase()}d`;
    return editOf(
      context,
      args,
      only('enabled', enabled),
      [`Schedule would be ${state}.`, `${word}d schedule on minion.`],
      { schedule: state },
    );
  });

/** Adds times to the entry's `skip_explicit` and `run_explicit`. */
async function explicitly(
  context: Context,
  job: string,
  format: string,
  times: Record<string, string>,
  comments: [string, string],
): Promise<EntryEdit> {
  const entry = ownEntry(await readSchedule(context), job);
  for (const [key, time] of Object.entries(times))
    entry.set(key, [entry.get(key) ?? [], dict({ time, time_fmt: format })].flat());
  await checkEntry(context, job, entry);
  return editOf(context, { persist: true }, only(job, entry), comments, {});
}

async function statusOf(context: Context, job: string): Promise<Dict | undefined> {
  const current = await readSchedule(context);
  if (!current.status) throw new ExecutionError('No salt-minion is running here, so nothing is due');
  const entry = entryIn(current, job);
  const status = current.status.get(job) ?? null;
  return entry && new Dict([...entry, ...(isDict(status) ? status : [])]);
}

export const scheduleFunctions: ExecutionModule = {
  doc: "Reads and changes the minion's schedule.",
  onDevice: true,
  functions: {
    list,
    purge,
    ...transferFunctions,
    is_enabled: defineFunction({
      doc: 'Tells whether the schedule is enabled or, with a name, gives that entry.',
      params: { name: name.optional() },
      async run(args, context) {
        const current = await readSchedule(context);
        return args.name ? (entryIn(current, args.name) ?? {}) : (allOf(current).get('enabled') ?? true);
      },
    }),
    build_schedule_item: defineFunction({
      doc: 'Gives the entry that `schedule.add` would make.',
      params: { name, kwargs: entryKeys },
      run: (args, context) => buildEntry(context, args.name, args.kwargs),
    }),
    add: editingFunction('Adds an entry.', { name, ...saving, kwargs: entryKeys }, async (args, context) => {
      const current = await readSchedule(context);
      if (entryIn(current, args.name)) throw new ExecutionError(`Job ${args.name} already exists in schedule.`);
      return put(context, current, args);
    }),
    modify: editingFunction(
      'Replaces an entry. Only its function is kept, if none is given.',
      { name, ...saving, kwargs: entryKeys },
      async (args, context) => {
        const current = await readSchedule(context);
        if (!entryIn(current, args.name)) throw new ExecutionError(`Job ${args.name} does not exist in schedule.`);
        return put(context, current, args);
      },
    ),
    delete: editingFunction('Deletes an entry.', { name, ...saving }, async (args, context) =>
      remove(context, await readSchedule(context), args),
    ),
    enable_job: editingFunction('Enables an entry.', { name, ...saving }, async (args, context) =>
      toggle(context, await readSchedule(context), args, true),
    ),
    disable_job: editingFunction('Disables an entry.', { name, ...saving }, async (args, context) =>
      toggle(context, await readSchedule(context), args, false),
    ),
    enable: switching(true, 'Enable'),
    disable: switching(false, 'Disable'),
    save: editingFunction('Saves the changes that were made with `persist=False`.', {}, async (_, context) => ({
      expected: 'Schedule would be saved.',
      apply: () =>
        askAutomation(context, { section: 'schedule', save: 'all' }).then(() => 'Schedule (non-pillar items) saved.'),
    })),
    reload: editingFunction(
      'Refreshes the pillar, reads the saved schedule again, and forgets unsaved changes.',
      {},
      async (_, context) => ({
        expected: 'Schedule would be reloaded.',
        async apply() {
          await context.agent.refreshPillar();
          await askAutomation(context, { section: 'schedule', reload: true });
          return 'Reloaded schedule on minion.';
        },
      }),
    ),
    run_job: editingFunction(
      'Starts an entry now.',
      { name, force: param.flag('Even if it is disabled.').default(false) },
      async (args, context) => {
        const entry = await statusOf(context, args.name);
        if (!entry) throw new ExecutionError(`Job ${args.name} does not exist.`);
        if (!truthy(entry.get('enabled')) && !args.force) return { expected: `Job ${args.name} is disabled.` };
        return {
          expected: `Job: ${args.name} would be run.`,
          apply: () =>
            askAutomation(context, { section: 'schedule', run: args.name }).then(
              () => `Scheduling Job ${args.name} on minion.`,
            ),
        };
      },
    ),
    skip_job: editingFunction('Leaves out one run.', { name, current_time, time_fmt }, (args, context) =>
      explicitly(context, args.name, args.time_fmt, { skip_explicit: args.current_time }, [
        `Job: ${args.name} would be skipped in schedule.`,
        `Added Skip Job ${args.name} in schedule.`,
      ]),
    ),
    postpone_job: editingFunction(
      'Moves one run.',
      { name, current_time, new_time: param.text('When it is to run.'), time_fmt },
      (args, context) =>
        explicitly(
          context,
          args.name,
          args.time_fmt,
          { skip_explicit: args.current_time, run_explicit: args.new_time },
          [`Job: ${args.name} would be postponed in schedule.`, `Postponed Job ${args.name} in schedule.`],
        ),
    ),
    show_next_fire_time: defineFunction({
      doc: 'Gives the time at which an entry is due next, before its splay.',
      params: { name },
      lenient: true,
      run: async (args, context) => ({
        result: true,
        next_fire_time: (await statusOf(context, args.name))?.get('_next_fire_time') ?? null,
      }),
    }),
    job_status: defineFunction({
      doc: 'Gives an entry with its last and next run, and why it was skipped or cannot run.',
      params: { name },
      run: async (args, context) => (await statusOf(context, args.name)) ?? {},
    }),
  },
};
