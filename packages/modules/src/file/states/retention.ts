import { ArgumentError, blocked, change, defineState, param, settled } from '@brine/sdk';
import { compareText, type Dict, didYouMean, str } from '@brine/value';
import { compileRegex, escapeRegex } from '@brine/value/regex';
import { SHORT_MONTHS } from '@brine/value/strftime';
import { absolutePath, childPath, isFolder, lstatOf, namesIn, removePath } from '../../shared/fs/paths.ts';
import { DAY_MS } from '../../shared/fs/prune.ts';

/** `time` is a wall clock, held in a Date's UTC fields. */
interface Dated {
  name: string;
  time: Date;
}

const FIELDS: Record<string, string> = {
  Y: '\\d{4}',
  y: '\\d\\d',
  m: '1[0-2]|0?[1-9]',
  b: SHORT_MONTHS.join('|'),
  d: '3[01]|[12]\\d|0?[1-9]',
  H: '2[0-3]|[01]?\\d',
  M: '[0-5]?\\d',
  S: '[0-5]?\\d',
  f: '\\d{1,6}',
  a: 'Mon|Tue|Wed|Thu|Fri|Sat|Sun',
};

function timeInName(format: string): (name: string) => Date | undefined {
  const pattern = format.replace(/%(.?)|[^%]+/g, (piece, letter?: string) => {
    if (letter === undefined || letter === '%') return escapeRegex(letter ?? piece);
    if (FIELDS[letter]) return `(?P<${letter}>${FIELDS[letter]})`;
    throw new ArgumentError(`strptime_format may use %${Object.keys(FIELDS).join(', %')}, but not ${piece}`);
  });
  return (name) => {
    const named = compileRegex(pattern).fullMatch(name)?.named;
    if (!named) return undefined;
    const field = (letter: string, otherwise = 0): number => Number(named.get(letter) ?? otherwise);
    const year = field('Y', named.has('y') ? field('y') + (field('y') < 69 ? 2000 : 1900) : 1900);
    const month = field('m', SHORT_MONTHS.indexOf(named.get('b') ?? 'Jan') + 1) - 1;
    const milliseconds = Number(`0.${named.get('f') ?? 0}`) * 1000;
    const time = new Date(Date.UTC(year, month, field('d', 1), field('H'), field('M'), field('S'), milliseconds));
    return time.getUTCMonth() === month ? time : undefined;
  };
}

function timeOfChange(path: string): Date | undefined {
  const time = lstatOf(path)?.mtime;
  return time && new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
}

/** For each rule, the period that a file falls in. */
const PERIODS = new Map<string, (file: Dated) => number | string>([
  ['most_recent', ({ name }) => name],
  ['first_of_hour', ({ time }) => time.toISOString().slice(0, 13)],
  ['first_of_day', ({ time }) => time.toISOString().slice(0, 10)],
  // 1970 began on a Thursday, three days into its week.
  ['first_of_week', ({ time }) => Math.floor((time.getTime() / DAY_MS + 3) / 7)],
  ['first_of_month', ({ time }) => time.toISOString().slice(0, 7)],
  ['first_of_year', ({ time }) => time.getUTCFullYear()],
]);

function retainedOf(files: Dated[], retain: Dict): Set<string> {
  const newestFirst = files.toSorted((a, b) => b.time.getTime() - a.time.getTime() || compareText(b.name, a.name));
  const retained = Array.from(retain, ([key, amount]) => {
    const rule = str(key);
    const periodOf = PERIODS.get(rule);
    if (!periodOf) throw new ArgumentError(`retain has no rule '${rule}'.${didYouMean(rule, PERIODS.keys())}`);
    if (!/^(all|\d+)$/.test(str(amount))) throw new ArgumentError(`retain's ${rule} must be a count or 'all'`);
    // Salt keeps one week more than it is asked to, and people's schedules count on it.
    const count = amount === 'all' ? Infinity : Number(str(amount)) + (rule === 'first_of_week' ? 1 : 0);
    return [...new Map(newestFirst.map((file) => [periodOf(file), file.name])).values()].slice(0, count);
  });
  return new Set(retained.flat());
}

export const retentionSchedule = defineState({
  doc: 'Thins out a directory of backups, keeping the newest, and the first of recent hours, days, weeks, months and years.',
  params: {
    name: param.text('The directory.'),
    retain: param.dict(`How many to keep, or \`all\`, by rule: ${[...PERIODS.keys()].join(', ')}.`),
    strptime_format: param
      .text("Read each file's time from its name, and ignore other names. Default: its mtime.")
      .optional(),
    timezone: param.unsupported("times are in the minion's own zone"),
  },
  async plan({ name, retain, strptime_format }, context) {
    const folder = await absolutePath(context, name);
    if (!isFolder(folder)) return blocked(`${folder} does not exist or is not a directory`);
    const timeOf = strptime_format
      ? timeInName(strptime_format)
      : (file: string) => timeOfChange(childPath(folder, file));
    const all = namesIn(folder)
      .reverse()
      .map((file) => ({ name: file, time: timeOf(file) }));
    const dated = all.filter((file): file is Dated => file.time !== undefined);
    const kept = retainedOf(dated, retain);
    const names = dated.map((file) => file.name);
    const deleted = names.filter((file) => !kept.has(file));
    if (deleted.length === 0) return settled(`0 backups were removed from ${folder}.`);
    const undated = all.filter(({ time }) => !time).map((file) => file.name);
    const ignored = [...undated, '..', '.'].sort((a, b) => compareText(b, a));
    return change(
      `${deleted.length} backups would have been removed from ${folder}.`,
      `${deleted.length} backups were removed from ${folder}.`,
      { retained: names.filter((file) => kept.has(file)), deleted, ignored },
      () => deleted.map((file) => removePath(childPath(folder, file))),
    );
  },
});
