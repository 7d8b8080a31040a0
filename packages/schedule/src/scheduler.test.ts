import { createLogger } from '@brine/runtime';
import { dict } from '@brine/value';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { readEntry, Scheduler } from './index.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const short = (instant) => new Date(instant).toISOString().slice(5, 19).replace('T', ' ');
const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function start(now, entry, { settings = {}, aligned = false, work = async () => {}, whens = undefined } = {}) {
  vi.setSystemTime(new Date(now));
  const runs = [];
  const logged = [];
  const scheduler = new Scheduler({
    aligned,
    log: createLogger((_, message) => logged.push(message)),
    run: (run) => {
      runs.push({ ...run, at: Date.now() });
      return work();
    },
  });
  const set = (job) =>
    scheduler.update(dict({ ...settings, job: { function: 'test.ping', timezone: 'UTC', ...job } }), whens);
  await set(entry);
  return { scheduler, runs, logged, set, times: () => runs.map(({ at }) => short(at)) };
}

const NY = { timezone: 'America/New_York' };
const hourly = { cron: '0 * * * *' };

// 2030-01-07 is a Monday. New York's clocks go forward on 03-10 at 07:00 UTC, and back on 11-03 at 06:00 UTC.
test.each([
  [{ minutes: 30, hours: 1 }, '01-07T00:10', 4, ['01-07 01:40:00', '01-07 03:10:00']],
  [{ hours: 1, run_on_start: true }, '01-07T00:10', 1, ['01-07 00:10:00', '01-07 01:10:00']],
  [{ cron: '15 3 * * tue' }, '01-07T00:00', 72, ['01-08 03:15:00']],
  [{ cron: '15 3 * * * 20' }, '01-07T00:00', 24, ['01-07 03:15:20']],
  [{ cron: '0 0 9 * 2' }, '01-07T00:00', 96, ['01-08 00:00:00', '01-09 00:00:00']],
  [{ cron: '@daily', timezone: 'Asia/Kolkata' }, '01-07T00:00', 24, ['01-07 18:30:00']],
  [{ when: '5:00pm' }, '01-07T18:00', 48, ['01-08 17:00:00', '01-09 17:00:00']],
  [
    { when: ['Monday 5:00pm', 'Tuesday 03:00'] },
    '01-07T00:00',
    190,
    ['01-07 17:00:00', '01-08 03:00:00', '01-14 17:00:00'],
  ],
  [
    { when: ['2030-01-07T04:00:00+02:00', '1/7/2030 4:00am', 'Jan 8'] },
    '01-07T00:00',
    50,
    ['01-07 02:00:00', '01-07 04:00:00', '01-08 00:00:00'],
  ],
  [{ once: '2030-01-07T05:00:00', ...NY }, '01-07T00:00', 48, ['01-07 10:00:00']],
  [{ once: '07.01.30 5:30', once_fmt: '%d.%m.%y %H:%M' }, '01-07T00:00', 48, ['01-07 05:30:00']],
  [{ once: '2030-01-06T05:00:00' }, '01-07T00:00', 48, []],
  [{ ...hourly, range: { start: '8:00am', end: '9:00am' } }, '01-07T00:00', 24, ['01-07 08:00:00', '01-07 09:00:00']],
  [{ ...hourly, range: { start: '11:30pm', end: '1:30am' } }, '01-07T12:00', 24, ['01-08 00:00:00', '01-08 01:00:00']],
  [
    { ...hourly, range: { start: '1:30am', end: '11:30pm', invert: true } },
    '01-07T12:00',
    24,
    ['01-08 00:00:00', '01-08 01:00:00'],
  ],
  [
    { ...hourly, after: '2030-01-07 02:30', until: '2030-01-07 05:00' },
    '01-07T00:00',
    48,
    ['01-07 03:00:00', '01-07 04:00:00'],
  ],
  [{ ...hourly, until: '0:30am' }, '01-07T00:10', 48, ['01-08 00:00:00', '01-09 00:00:00']],
  [
    { ...hourly, skip_during_range: { start: '0:30', end: '2:30' }, run_after_skip_range: true },
    '01-07T00:00',
    3,
    ['01-07 02:30:01', '01-07 03:00:00'],
  ],
  [
    { ...hourly, skip_explicit: [{ time: '2030-01-07T01:00:00' }], run_explicit: [{ time: '2030-01-07T01:20:00' }] },
    '01-07T00:00',
    2,
    ['01-07 01:20:00', '01-07 02:00:00'],
  ],
  [{ cron: '30 2 * * *', ...NY }, '03-09T00:00', 72, ['03-09 07:30:00', '03-10 07:30:00', '03-11 06:30:00']],
  [{ when: '2:30am', ...NY }, '03-10T07:10', 24, ['03-10 07:30:00', '03-11 06:30:00']],
  [{ cron: '30 1 * * *', ...NY }, '11-03T00:00', 48, ['11-03 05:30:00', '11-04 06:30:00']],
  [{ when: '1:30am', ...NY }, '11-03T06:10', 25, ['11-04 06:30:00']],
  [{ cron: '30 * * * *', ...NY }, '11-03T05:00', 3, ['11-03 05:30:00', '11-03 06:30:00', '11-03 07:30:00']],
  [{ cron: '30 * * * *', ...NY }, '03-10T06:00', 2, ['03-10 06:30:00', '03-10 07:30:00']],
  [{ hours: 1, enabled: false, run_on_start: true }, '01-07T00:00', 2, []],
  [{ hours: 1, dry_run: true }, '01-07T00:00', 2, []],
])('%j from %s', async (entry, from, hours, expected) => {
  const { times, scheduler } = await start(`2030-${from}Z`, entry);
  await pass(hours * HOUR);
  expect(scheduler.status('job').error).toBeUndefined();
  expect(times()).toEqual(expected);
});

test.each([
  [{ seconds: 5, cron: '* * * * *' }, /cron and an interval/],
  [{ seconds: -5 }, /negative/],
  [{ cron: '61 * * * *' }, /'cron' has '61/],
  [{ cron: '0 0 31 2 *' }, /no day/],
  [{ when: 1020 }, /unless it is quoted/],
  [{ when: 'Mondya 5pm' }, /not a time/],
  [{ when: 'tomorrow 5pm' }, /not a time/],
  [{ when: 'in 5 minutes' }, /not a time/],
  [{ once: '2030-02-31T00:00:00' }, /not a time in the format/],
  [{ hours: 1, timezone: 'Mars/Olympus' }, /not a time zone/],
  [{ hours: 1, splay: { start: 9, end: 2 } }, /'splay'/],
  [{ hours: 1, range: { start: '2030-01-02', end: '2030-01-01' } }, /end after its start/],
])('refuses %j', async (entry, message) => {
  await expect(readEntry('job', dict({ function: 'test.ping', ...entry }))).rejects.toThrow(message);
});

test('processes that start at different times agree on when an aligned run was due, whatever their splay', async () => {
  const entry = { minutes: 10, splay: { start: 5, end: 50 } };
  const first = await start('2030-01-07T00:01Z', entry, { aligned: true });
  await pass(3 * MINUTE);
  const second = await start(Date.now(), entry, { aligned: true });
  await pass(20 * MINUTE);
  for (const { runs } of [first, second]) {
    expect(runs.map(({ due }) => short(due))).toEqual(['01-07 00:10:00', '01-07 00:20:00']);
    expect(runs.every(({ at, due }) => at - due >= 5000 && at - due <= 50_000)).toBe(true);
  }
});

test.each([
  ['an interval ignores a step forward', { hours: 1 }, 5, 1, 1],
  ['an interval ignores a step back', { hours: 1 }, -5, 1, 1],
  ['the runs that a step forward passes become one', hourly, 5, 0.1, 1],
  ['an hourly cron carries on after a step back', hourly, -2, 1, 1],
  ['a time of day does not come twice after a step back', { cron: '0 12 * * *' }, -1, 2, 0],
  ['unless the clock was wrong by hours', { cron: '0 12 * * *' }, -5, 6, 1],
  ['a date that is slightly overstepped still runs', { once: '2030-01-07T13:00:00' }, 1, 0.1, 1],
  ['one that is long past does not', { once: '2030-01-07T13:00:00' }, 48, 1, 0],
])('%s', async (_, entry, stepHours, hours, count) => {
  const { runs } = await start('2030-01-07T12:10Z', entry);
  vi.setSystemTime(Date.now() + stepHours * HOUR);
  await pass(hours * HOUR);
  expect(runs).toHaveLength(count);
});

test.each([
  [{ seconds: 10 }, -60, 1, 6],
  [{ seconds: 10 }, 60, 1, 6],
  [{ hours: 1 }, -86_400, 60, 1],
  [{ hours: 1 }, 86_400, 60, 1],
  [{ hours: 1 }, -15 * 60, 45, 0],
])("a master's interval %o keeps its pace after a step of %i s", async (entry, stepSeconds, minutes, count) => {
  const { runs } = await start('2030-01-07T12:10Z', entry, { aligned: true });
  vi.setSystemTime(Date.now() + stepSeconds * 1000);
  await pass(minutes * MINUTE);
  expect(runs).toHaveLength(count);
});

test('maxrunning holds across a change of the entry', async () => {
  const { runs, set, scheduler } = await start(
    '2030-01-07',
    { minutes: 1, maxrunning: 2 },
    { work: () => new Promise(() => {}) },
  );
  await pass(5 * MINUTE);
  await set({ minutes: 2, maxrunning: 2 });
  await pass(5 * MINUTE);
  expect(runs).toHaveLength(2);
  expect(scheduler.status('job')).toMatchObject({ running: 2, skipReason: 'maxrunning', next: '2030-01-07T00:11:00' });
});

test('an update neither restarts an interval nor repeats run_on_start, and a removal leaves no timer', async () => {
  const entry = { hours: 1, run_on_start: true };
  const { times, set, scheduler } = await start('2030-01-07', entry);
  await pass(20 * MINUTE);
  await set(entry);
  await pass(20 * MINUTE);
  await set({ ...entry, args: [1] });
  await pass(20 * MINUTE);
  expect(times()).toEqual(['01-07 00:00:00', '01-07 01:00:00']);
  await scheduler.update(dict({}));
  expect(vi.getTimerCount()).toBe(0);
});

test("the schedule's settings and named times reach its entries, and a wrong entry costs only itself", async () => {
  const settings = { wrong: 5, skip_function: 'test.true', skip_during_range: { start: '3pm', end: '5pm' } };
  const { runs, logged } = await start(
    '2030-01-07',
    { when: ['tea', '6pm'] },
    { settings, whens: dict({ tea: '4pm' }) },
  );
  await pass(24 * HOUR);
  expect(runs.map(({ call }) => call.fun)).toEqual(['test.true', 'test.ping']);
  expect(logged).toEqual(["The schedule 'wrong' will not run: it must be a mapping"]);
});

test('an entry without a time warns, and runs only when it is asked to', async () => {
  const { runs, logged, scheduler } = await start('2030-01-07', {});
  expect(logged).toEqual([expect.stringContaining('never due')]);
  expect(vi.getTimerCount()).toBe(0);
  scheduler.runNow('job');
  expect(() => scheduler.runNow('job')).toThrow(/still going/);
  expect(runs).toHaveLength(1);
});
