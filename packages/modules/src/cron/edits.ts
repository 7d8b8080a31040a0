import { randomInt } from 'node:crypto';
import { ArgumentError } from '@brine/sdk';
import { isSpecial, type Job, type Tab, type Variable, writtenJob, writtenVariable } from './tab.ts';

/** Changes a crontab in place, and says what that came to, in the words that Salt's functions return. */
export type TabEdit = (tab: Tab) => 'new' | 'updated' | 'removed' | 'present' | 'absent';

/** What `random` draws from, for each field. The 28th is the last day that every month has. */
const RANDOM_RANGES = [
  [0, 59],
  [0, 23],
  [1, 28],
  [1, 12],
  [0, 6],
] as const;

type Identity = Pick<Job, 'cmd' | 'identifier'>;

/** A job that has no identifier is known by its command, and takes on the identifier that it is next given. */
const isSameJob = (job: Job, wanted: Identity): boolean =>
  job.identifier && job.identifier !== 'NO ID SET' ? job.identifier === wanted.identifier : job.cmd === wanted.cmd;

/** `random`, and a range such as `10:20`, are drawn once and then kept. */
function resolveField(wanted: string, field: number, present: string | undefined): string {
  const bounds = /^\d+:\d+$/.test(wanted) ? wanted.split(':').map(Number) : undefined;
  const range = wanted === 'random' ? RANDOM_RANGES[field] : bounds;
  if (!range) return wanted;
  const low = Math.min(...range);
  const high = Math.max(...range);
  const fits = bounds ? Number(present) >= low && Number(present) <= high : present !== '*';
  return present !== undefined && fits ? present : String(randomInt(low, high + 1));
}

function checkOneLine(what: string, text: string): void {
  if (/[\n\r\0]/.test(text))
    throw new ArgumentError(`${what} cannot contain a line break. Put longer commands in a script.`);
}

function checkSchedule(job: Job): void {
  const wrong = job.schedule.find((field) => !(isSpecial(job) ? /^@\w+$/ : /^[\w*,/:~-]+$/).test(field));
  if (wrong !== undefined) {
    throw new ArgumentError(
      `'${wrong}' is not ${isSpecial(job) ? 'a special time, such as @daily' : 'a field of a cron schedule'}`,
    );
  }
}

/** A `comment` of None leaves the present one. A job that changes moves to the end, as in Salt. */
export function setJob(wanted: Job): TabEdit {
  if (wanted.cmd === '') throw new ArgumentError('A cron job needs a command');
  checkOneLine('The command of a cron job', wanted.cmd);
  checkOneLine('The identifier of a cron job', wanted.identifier ?? '');
  checkSchedule(wanted);
  return (tab) => {
    const old = tab.jobs.find((job) => isSameJob(job, wanted));
    const times = old && !isSpecial(old) ? old.schedule : [];
    const schedule = wanted.schedule.map((field, index) => resolveField(field, index, times[index]));
    const job = writtenJob({ ...wanted, schedule, comment: wanted.comment ?? old?.comment ?? null });
    const meaning = (of: Job): string =>
      JSON.stringify([of.schedule, of.cmd, of.identifier, of.comment ?? '', of.commented]);
    if (old && meaning(old) === meaning(job)) return 'present';
    tab.jobs = [...tab.jobs.filter((other) => other !== old), job];
    return old ? 'updated' : 'new';
  };
}

/** `schedule` says which kind of job is meant; its fields that are `undefined` match any. */
export function removeJob(wanted: Identity, schedule: (string | undefined)[]): TabEdit {
  const fits = (field: string, asked: string | undefined): boolean =>
    asked === undefined || asked === field || (asked === 'random' && field !== '*');
  const isMeant = (job: Job): boolean =>
    isSameJob(job, wanted) &&
    job.schedule.length === schedule.length &&
    job.schedule.every((field, index) => fits(field, schedule[index]));
  return (tab) => {
    if (!tab.jobs.some(isMeant)) return 'absent';
    tab.jobs = tab.jobs.filter((job) => !isMeant(job));
    return 'removed';
  };
}

export function setVariable(wanted: Variable): TabEdit {
  if (!/^[^\s#@=][^\s=]*$/.test(wanted.name))
    throw new ArgumentError(`'${wanted.name}' cannot be the name of a variable`);
  checkOneLine('The value of a cron variable', wanted.value);
  const variable = writtenVariable(wanted);
  return (tab) => {
    // Of two settings, cron goes by the last.
    const old = tab.env.findLast(({ name }) => name === wanted.name);
    if (old?.value === variable.value) return 'present';
    tab.env = [...tab.env.filter(({ name }) => name !== wanted.name), variable];
    return old ? 'updated' : 'new';
  };
}

export function removeVariable(unwanted: string): TabEdit {
  return (tab) => {
    if (!tab.env.some(({ name }) => name === unwanted)) return 'absent';
    tab.env = tab.env.filter(({ name }) => name !== unwanted);
    return 'removed';
  };
}
