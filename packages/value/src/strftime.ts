const DAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
const MONTHS = 'January February March April May June July August September October November December'.split(' ');
export const SHORT_MONTHS = MONTHS.map((name) => name.slice(0, 3));
const DAY_MS = 86_400_000;

const calendarDay = (date: Date): number => Date.UTC(date.getFullYear(), date.getMonth(), date.getDate()) / DAY_MS;
const daysIntoYear = (date: Date): number => calendarDay(date) - Date.UTC(date.getFullYear(), 0, 1) / DAY_MS;
const daysSinceMonday = (date: Date): number => (date.getDay() + 6) % 7;
/** An ISO week belongs to the year that its Thursday is in. */
const thursdayOf = (date: Date): Date =>
  new Date(date.getFullYear(), date.getMonth(), date.getDate() + 3 - daysSinceMonday(date));

const SHORTHANDS: Record<string, string> = {
  c: '%a %b %e %H:%M:%S %Y',
  D: '%m/%d/%y',
  F: '%Y-%m-%d',
  h: '%b',
  r: '%I:%M:%S %p',
  R: '%H:%M',
  T: '%H:%M:%S',
  x: '%m/%d/%y',
  X: '%H:%M:%S',
};

const WORDS: Record<string, (date: Date) => string | undefined> = {
  a: (date) => DAYS[date.getDay()]?.slice(0, 3),
  A: (date) => DAYS[date.getDay()],
  b: (date) => SHORT_MONTHS[date.getMonth()],
  B: (date) => MONTHS[date.getMonth()],
  p: (date) => (date.getHours() < 12 ? 'AM' : 'PM'),
  P: (date) => (date.getHours() < 12 ? 'am' : 'pm'),
  n: () => '\n',
  t: () => '\t',
  '%': () => '%',
  // Salt's dates carry no time zone.
  z: () => '',
  Z: () => '',
};

const NUMBERS: Record<string, [read: (date: Date) => number, width: number, padding?: string]> = {
  C: [(date) => Math.floor(date.getFullYear() / 100), 2],
  d: [(date) => date.getDate(), 2],
  e: [(date) => date.getDate(), 2, ' '],
  f: [(date) => date.getMilliseconds() * 1000, 6],
  g: [(date) => thursdayOf(date).getFullYear() % 100, 2],
  G: [(date) => thursdayOf(date).getFullYear(), 1],
  H: [(date) => date.getHours(), 2],
  I: [(date) => date.getHours() % 12 || 12, 2],
  j: [(date) => daysIntoYear(date) + 1, 3],
  k: [(date) => date.getHours(), 2, ' '],
  l: [(date) => date.getHours() % 12 || 12, 2, ' '],
  m: [(date) => date.getMonth() + 1, 2],
  M: [(date) => date.getMinutes(), 2],
  s: [(date) => Math.floor(date.getTime() / 1000), 1],
  S: [(date) => date.getSeconds(), 2],
  u: [(date) => daysSinceMonday(date) + 1, 1],
  U: [(date) => Math.floor((daysIntoYear(date) + 7 - date.getDay()) / 7), 2],
  V: [(date) => Math.floor(daysIntoYear(thursdayOf(date)) / 7) + 1, 2],
  w: [(date) => date.getDay(), 1],
  W: [(date) => Math.floor((daysIntoYear(date) + 7 - daysSinceMonday(date)) / 7), 2],
  y: [(date) => date.getFullYear() % 100, 2],
  Y: [(date) => date.getFullYear(), 1],
};

const PADDINGS: Record<string, string> = { '-': '', _: ' ', 0: '0' };

/** Python's `datetime.strftime` on Linux, in local time and the C locale. An unknown directive stays as it is. */
export function strftime(date: Date, format: string): string {
  return format.replace(/%([-_0^]?)(.)/g, (whole, flag: string, letter: string) => {
    const [read, width = 0, padding = '0'] = NUMBERS[letter] ?? [];
    if (read) return String(read(date)).padStart(width, PADDINGS[flag] ?? padding);
    const shorthand = SHORTHANDS[letter];
    const text = shorthand ? strftime(date, shorthand) : WORDS[letter]?.(date);
    return (flag === '^' ? text?.toUpperCase() : text) ?? whole;
  });
}
