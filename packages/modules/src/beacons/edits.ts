import { ArgumentError, type AutomationEntries, type Context, ExecutionError } from '@brine/sdk';
import { BrineError, Dict, equals, type PlainRecord, str, truthy, type Value } from '@brine/value';
import { allOf, askAutomation, type EntryEdit, only, refuseIfFromPillar } from '../shared/automation/entries.ts';
import { maskedDiff } from '../shared/fs/diff.ts';
import { openBeacon, settingsOf } from './index.ts';

export interface Named {
  name: string;
  save?: boolean;
}

export const readBeacons = (context: Context): Promise<AutomationEntries> =>
  askAutomation(context, { section: 'beacons' });

export const asList = (settings: Dict): Value[] => Array.from(settings, (item) => new Dict([item]));

export function editOf(
  context: Context,
  entries: Dict,
  [expected, done]: [string, string],
  changes?: PlainRecord,
  save = false,
): EntryEdit {
  const request = { section: 'beacons', changes: entries, save: save ? 'all' : undefined } as const;
  return { expected, ...(changes && { changes }), apply: () => askAutomation(context, request).then(() => done) };
}

/** Adds the beacon or replaces it. */
export async function put(
  context: Context,
  current: AutomationEntries,
  { name, save }: Named,
  data: Value,
): Promise<EntryEdit> {
  const old = allOf(current).get(name);
  const same = old !== undefined && equals(settingsOf(old), settingsOf(data));
  if (same && (!save || current.saved.includes(name) || !current.own.has(name)))
    return { expected: `Job ${name} in correct state` };
  refuseIfFromPillar(current, name);
  await openBeacon(name, data, context).catch((cause: unknown) => {
    if (!(cause instanceof BrineError)) throw cause;
    throw new ArgumentError(
      `Beacon ${name} configuration invalid, not ${old === undefined ? 'adding' : 'modifying'}.\n${cause.message}`,
      { cause },
    );
  });
  const set = (comments: [string, string], changes: PlainRecord): EntryEdit =>
    editOf(context, only(name, data), comments, changes, save);
  if (old === undefined) return set([`Beacon: ${name} would be added.`, `Added beacon: ${name}.`], { [name]: 'added' });
  if (same) return set([`Beacon ${name} would be saved`, `Beacon ${name} saved`], { [name]: 'saved' });
  const lines = (declared: Value): string =>
    Array.from(settingsOf(declared), ([key, value]) => `${str(key)}:${str(value)}\n`).join('');
  const before = lines(old);
  const after = lines(data);
  const diff = await maskedDiff(context, before, after);
  return set([`Beacon: ${name} would be modified.`, `Modified beacon: ${name}.`], { diff });
}

export function remove(context: Context, current: AutomationEntries, { name, save }: Named): EntryEdit {
  refuseIfFromPillar(current, name);
  if (!current.own.has(name) && !(save && current.saved.includes(name)))
    return { expected: `${name} not configured in beacons` };
  return editOf(
    context,
    only(name, null),
    [`Beacon: ${name} would be deleted.`, `Deleted beacon: ${name}.`],
    { [name]: 'removed' },
    save,
  );
}

export function toggle(context: Context, current: AutomationEntries, { name }: Named, enabled: boolean): EntryEdit {
  const declared = allOf(current).get(name);
  if (declared === undefined) throw new ExecutionError(`Beacon ${name} is not currently configured.`);
  const [word, done] = enabled ? ['enabled', 'Enabled'] : ['disabled', 'Disabled'];
  const settings = settingsOf(declared);
  if (truthy(settings.get('enabled') ?? true) === enabled) return { expected: `Beacon ${name} is already ${word}` };
  refuseIfFromPillar(current, name);
  const entries = only(name, asList(settings.set('enabled', enabled)));
  return editOf(context, entries, [`Beacon ${name} would be ${word}.`, `${done} beacon ${name} on minion.`], {
    [name]: word,
  });
}
