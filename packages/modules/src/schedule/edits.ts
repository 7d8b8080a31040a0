import { readEntry, SCHEDULE_SETTINGS, whensOf } from '@brine/schedule';
import { ArgumentError, type AutomationEntries, type Context, ExecutionError, param } from '@brine/sdk';
import { Dict, dict, equals, isDict, messageOf, type PlainRecord, str, truthy } from '@brine/value';
import { allOf, askAutomation, type EntryEdit, only, refuseIfFromPillar } from '../shared/automation/entries.ts';

export const jobName = param.text('The name of the entry.');
export const saving = {
  persist: param.flag('Keep the change across restarts.').default(true),
  offline: param.ignored('The file is changed whether or not the daemon runs.'),
};
export const entryKeys = param.keywords('The keys of the entry, such as `function`, `job_args`, `hours` and `cron`.');

export interface Named {
  name: string;
  persist: boolean;
}

const RENAMED: Record<string, string> = { job_args: 'args', job_kwargs: 'kwargs' };

export const readSchedule = (context: Context): Promise<AutomationEntries> =>
  askAutomation(context, { section: 'schedule' });

export function entryIn(current: AutomationEntries, name: string): Dict | undefined {
  const entry = allOf(current).get(name) ?? null;
  return isDict(entry) && !SCHEDULE_SETTINGS.includes(name) ? new Dict([['enabled', true], ...entry]) : undefined;
}

export function editOf(
  context: Context,
  { persist }: { persist: boolean },
  entries: Dict,
  [expected, done]: [expected: string, done: string],
  changes: PlainRecord,
): EntryEdit {
  const request = { section: 'schedule', changes: entries, save: persist ? 'changes' : undefined } as const;
  return { expected, changes, apply: () => askAutomation(context, request).then(() => done) };
}

/** Throws if the scheduler would not take it. */
export async function checkEntry(context: Context, name: string, entry: Dict): Promise<void> {
  const whens = whensOf(context.grains, await context.pillar());
  try {
    const { warnings } = await readEntry(name, entry, { whens });
    for (const warning of warnings) context.log.warning(warning);
  } catch (cause) {
    if (!(cause instanceof ArgumentError)) throw cause;
    throw new ArgumentError(`Job ${name} cannot be scheduled: ${messageOf(cause)}`, { cause });
  }
}

export async function buildEntry(context: Context, name: string, keys: Dict): Promise<Dict> {
  if (SCHEDULE_SETTINGS.includes(name)) throw new ArgumentError(`'${name}' is a setting of the schedule, not a job`);
  const entry = dict({ maxrunning: 1, name, enabled: true, jid_include: true });
  for (const [key, value] of keys) if (value !== null) entry.set(RENAMED[str(key)] ?? key, value);
  await checkEntry(context, name, entry);
  return entry;
}

/** Adds the entry or replaces it. One that names no function keeps the one that it has. */
export async function put(
  context: Context,
  current: AutomationEntries,
  args: Named & { kwargs: Dict },
): Promise<EntryEdit> {
  const { name, kwargs } = args;
  const old = entryIn(current, name);
  const entry = await buildEntry(context, name, new Dict([['function', old?.get('function') ?? null], ...kwargs]));
  const set = (comments: [string, string], change: PlainRecord): EntryEdit =>
    editOf(context, args, only(name, entry), comments, change);
  if (!old)
    return set([`Job: ${name} would be added to schedule.`, `Added job: ${name} to schedule.`], { [name]: 'added' });
  if (equals(old, entry)) return { expected: `Job ${name} in correct state`, changes: {} };
  refuseIfFromPillar(current, name);
  // The old entry may hold a secret that the pillar no longer has.
  const hidesOld = context.secrets.isIn(entry);
  const shownOld = hidesOld ? new Dict([...old].filter(([key]) => !/args$/.test(str(key)))) : old;
  return set([`Job: ${name} would be modified in schedule.`, `Modified job: ${name} in schedule.`], {
    [name]: { old: context.secrets.maskValue(shownOld), new: context.secrets.maskValue(entry) },
  });
}

/** The entry, which must be one that can be changed. */
export function ownEntry(current: AutomationEntries, name: string): Dict {
  const entry = entryIn(current, name);
  if (!entry) throw new ExecutionError(`Job ${name} does not exist.`);
  refuseIfFromPillar(current, name);
  return entry;
}

export function remove(context: Context, current: AutomationEntries, args: Named): EntryEdit {
  const { name } = args;
  ownEntry(current, name);
  const comments: [string, string] = [
    `Job: ${name} would be deleted from schedule.`,
    `Deleted Job ${name} from schedule.`,
  ];
  return editOf(context, args, only(name, null), comments, { [name]: 'removed' });
}

export function toggle(context: Context, current: AutomationEntries, args: Named, enabled: boolean): EntryEdit {
  const { name } = args;
  const [word, done] = enabled ? ['enabled', 'Enabled'] : ['disabled', 'Disabled'];
  const present = entryIn(current, name);
  if (present && truthy(present.get('enabled')) === enabled)
    return { expected: `Job ${name} is already ${word}`, changes: {} };
  const entries = only(name, ownEntry(current, name).set('enabled', enabled));
  const comments: [string, string] = [`Job: ${name} would be ${word} in schedule.`, `${done} Job ${name} in schedule.`];
  return editOf(context, args, entries, comments, { [name]: word });
}
