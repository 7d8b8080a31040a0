import { ArgumentError, type Context, ExecutionError, type StandingOrders } from '@brine/sdk';
import { BrineError, Dict, equals, type PlainRecord, str, truthy, type Value } from '@brine/value';
import { allOf, askStanding, only, refuseIfFromPillar, type StandingEdit } from '../os/standing.ts';
import { maskedDiff } from '../shared/fs/diff.ts';
import { openBeacon, settingsOf } from './index.ts';

export interface Named {
  name: string;
  save?: boolean;
}

export const readBeacons = (context: Context): Promise<StandingOrders> => askStanding(context, { section: 'beacons' });

export const asList = (settings: Dict): Value[] => Array.from(settings, (item) => new Dict([item]));

export function editOf(
  context: Context,
  entries: Dict,
  [expected, done]: [string, string],
  changes?: PlainRecord,
  save = false,
): StandingEdit {
  const request = { section: 'beacons', changes: entries, save: save ? 'all' : undefined } as const;
  return { expected, ...(changes && { changes }), apply: () => askStanding(context, request).then(() => done) };
}

/** Adds the beacon or replaces it. */
export async function put(
  context: Context,
  orders: StandingOrders,
  { name, save }: Named,
  data: Value,
): Promise<StandingEdit> {
  const old = allOf(orders).get(name);
  const same = old !== undefined && equals(settingsOf(old), settingsOf(data));
  if (same && (!save || orders.saved.includes(name) || !orders.own.has(name)))
    return { expected: `Job ${name} in correct state` };
  refuseIfFromPillar(orders, name);
  await openBeacon(name, data, context).catch((cause: unknown) => {
    if (!(cause instanceof BrineError)) throw cause;
    throw new ArgumentError(
      `Beacon ${name} configuration invalid, not ${old === undefined ? 'adding' : 'modifying'}.\n${cause.message}`,
      { cause },
    );
  });
  const set = (comments: [string, string], changes: PlainRecord): StandingEdit =>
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

export function remove(context: Context, orders: StandingOrders, { name, save }: Named): StandingEdit {
  refuseIfFromPillar(orders, name);
  if (!orders.own.has(name) && !(save && orders.saved.includes(name)))
    return { expected: `${name} not configured in beacons` };
  return editOf(
    context,
    only(name, null),
    [`Beacon: ${name} would be deleted.`, `Deleted beacon: ${name}.`],
    { [name]: 'removed' },
    save,
  );
}

export function toggle(context: Context, orders: StandingOrders, { name }: Named, enabled: boolean): StandingEdit {
  const declared = allOf(orders).get(name);
  if (declared === undefined) throw new ExecutionError(`Beacon ${name} is not currently configured.`);
  const [word, done] = enabled ? ['enabled', 'Enabled'] : ['disabled', 'Disabled'];
  const settings = settingsOf(declared);
  if (truthy(settings.get('enabled') ?? true) === enabled) return { expected: `Beacon ${name} is already ${word}` };
  refuseIfFromPillar(orders, name);
  const entries = only(name, asList(settings.set('enabled', enabled)));
  return editOf(context, entries, [`Beacon ${name} would be ${word}.`, `${done} beacon ${name} on minion.`], {
    [name]: word,
  });
}
