import { ArgumentError } from '@brine/sdk';
import { Dict, isDict, messageOf, str, type Value } from '@brine/value';
import type { Declared } from './entry.ts';
import { ISO_FORMAT, type Moment, readFormatted, readMoment, readRange } from './moments.ts';
import { earliest, nextInstant, openZone, type Zone } from './zone.ts';

/** When an entry is due. */
interface Trigger {
  kind: 'interval' | 'cron' | 'moments';
  /** It comes round within hours whatever the clock shows, so it has no time of day that must not come twice. */
  frequent: boolean;
  intervalMs?: number;
  next(after: number): number | undefined;
}

/** Salt's words. */
export type SkipReason = 'not_in_range' | 'in_skip_range' | 'skip_explicit' | 'until_passed' | 'after_not_passed';

export interface Timing {
  trigger: Trigger;
  zone: Zone;
  /** The next of the runs that are added to the trigger's, by `run_explicit`. */
  nextExtra(after: number): number | undefined;
  /** The first second after the `skip_during_range` that `now` is in. */
  afterSkipRange(now: number): number | undefined;
  whyNot(due: number, now: number): SkipReason | undefined;
}

export interface Surroundings {
  /** Names for times, which `when` may use. */
  whens?: Dict | undefined;
  /** Count intervals from 1970 and not from now, so that every process finds the same due times. */
  aligned?: boolean | undefined;
  /** For an entry without a `timezone`. Default: the machine's. */
  zone?: string | undefined;
}

/** The `whens` of the grains and the pillar. The later source wins. */
export const whensOf = (...sources: Dict[]): Dict =>
  new Dict(sources.map((source) => source.get('whens') ?? null).flatMap((names) => (isDict(names) ? [...names] : [])));

async function readCron(expression: string, zone: Zone): Promise<Trigger> {
  const { Cron } = await import('croner');
  const fields = expression.trim().split(/\s+/);
  const frequent = fields[0] === '@hourly' || fields[1] === '*';
  // Salt has the seconds last, and the library first.
  const pattern = [...fields.slice(5, 6), ...fields.slice(0, 5), ...fields.slice(6)].join(' ');
  try {
    // With a colon, the library would take it for a date.
    if (pattern.includes(':')) throw new ArgumentError('it needs five fields');
    const cron = new Cron(pattern, { utcOffset: 0, sloppyRanges: true });
    const nextReading = (after: number): number | undefined => cron.nextRun(new Date(after))?.getTime();
    if (nextReading(Date.now()) === undefined) throw new ArgumentError('no day to come matches it');
    return { kind: 'cron', frequent, next: (after) => nextInstant(zone, nextReading, after, frequent) };
  } catch (cause) {
    throw new ArgumentError(`'cron' has '${expression}', which cannot be used: ${messageOf(cause)}`, { cause });
  }
}

const nextOf = (moments: Moment[], after: number): number | undefined =>
  earliest(moments.map((moment) => moment.next(after)));

async function readTrigger(entry: Declared, zone: Zone, { whens, aligned }: Surroundings): Promise<Trigger> {
  const intervalMs = 1000 * (entry.seconds + 60 * (entry.minutes + 60 * (entry.hours + 24 * entry.days)));
  const given: string[] = (['when', 'cron', 'once'] as const).filter((key) => entry[key] !== undefined);
  if (intervalMs !== 0) given.push('an interval');
  if (given.length > 1) throw new ArgumentError(`it has ${given.join(' and ')}, and can have only one of them`);
  if (intervalMs < 0) throw new ArgumentError('its interval is negative');
  if (entry.cron !== undefined) return readCron(entry.cron, zone);
  if (intervalMs > 0) {
    const next = (after: number): number => after + intervalMs - (aligned ? after % intervalMs : 0);
    return { kind: 'interval', frequent: true, intervalMs, next };
  }
  const moments = await Promise.all([
    ...(entry.when ?? []).map((when) => readMoment('when', whens?.get(when) ?? when, zone)),
    ...(entry.once === undefined ? [] : [readFormatted('once', entry.once, entry.once_fmt, zone)]),
  ]);
  return { kind: 'moments', frequent: false, next: (after) => nextOf(moments, after) };
}

function readExplicit(key: string, items: Value[], zone: Zone): Promise<Moment[]> {
  return Promise.all(
    items.map((item) => {
      const [time, format] = isDict(item) ? [item.get('time'), item.get('time_fmt')] : [item];
      return readFormatted(key, str(time ?? null), str(format ?? ISO_FORMAT), zone);
    }),
  );
}

export async function readTiming(entry: Declared, surroundings: Surroundings): Promise<Timing> {
  const zone = openZone(entry.timezone ?? surroundings.zone);
  const trigger = await readTrigger(entry, zone, surroundings);
  const range = entry.range && (await readRange('range', entry.range, zone));
  const skipped = entry.skip_during_range && (await readRange('skip_during_range', entry.skip_during_range, zone));
  const after = entry.after === null ? undefined : await readMoment('after', entry.after, zone);
  const until = entry.until === null ? undefined : await readMoment('until', entry.until, zone);
  const added = await readExplicit('run_explicit', entry.run_explicit, zone);
  const removed = await readExplicit('skip_explicit', entry.skip_explicit, zone);
  return {
    trigger,
    zone,
    nextExtra: (from) => nextOf(added, from),
    afterSkipRange(now) {
      const end = skipped?.end.next(now - 1000);
      return end === undefined ? undefined : end + 1000;
    },
    whyNot(due, now) {
      if (until && now >= until.seenFrom(now)) return 'until_passed';
      if (after && now < after.seenFrom(now)) return 'after_not_passed';
      if (range && !range.holds(now)) return 'not_in_range';
      if (skipped?.holds(now)) return 'in_skip_range';
      return removed.some((moment) => Math.abs(moment.seenFrom(now) - due) < 1000) ? 'skip_explicit' : undefined;
    },
  };
}
