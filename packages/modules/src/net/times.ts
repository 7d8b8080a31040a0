import { ArgumentError, type Param, param } from '@brine/sdk';
import { str } from '@brine/value';

const SECONDS_IN = { h: 3600, m: 60, s: 1 };

/** In seconds. As in Salt, a bare number counts minutes. */
export const delayParam = (doc: string): Param<number | undefined> =>
  param
    .custom('time span', doc, (value) => {
      const text = str(value).replaceAll(' ', '');
      const parts = /^(\d+[hms])*\d+[hms]?$/.test(text) ? [...text.matchAll(/(\d+)([hms]?)/g)] : [];
      const seconds = parts.reduce((sum, [, count, unit]) => sum + Number(count) * SECONDS_IN[(unit || 'm') as 'm'], 0);
      if (seconds > 0) return seconds;
      throw new ArgumentError(`must be a time such as 90s, 5m or 1h30m, not '${str(value)}'`);
    })
    .optional();

function readMoment(text: string): number {
  if (/^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(text)) return Date.parse(text.replace(' ', 'T'));
  const [, hour, minute, second = 0, half] = /^(\d\d?)(?::([0-5]\d)(?::([0-5]\d))?)? ?([ap]m)?$/i.exec(text) ?? [];
  if (!(minute || half) || Number(hour) > (half ? 12 : 23)) return Number.NaN;
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : Number(hour);
  const moment = new Date();
  moment.setHours(hours, Number(minute ?? 0), Number(second), 0);
  return moment.getTime() > Date.now() ? moment.getTime() : moment.setDate(moment.getDate() + 1);
}

/** In milliseconds since the epoch. A time of day is its next occurrence, by the proxy's clock. */
export const momentParam = (doc: string): Param<number | undefined> =>
  param
    .custom('time', doc, (value) => {
      const moment = readMoment(str(value));
      if (moment > Date.now()) return moment;
      throw new ArgumentError(
        `must be a time in the future, such as '13:20' (in quotes), 1:20pm or 2030-05-17T13:20, not '${str(value)}'`,
      );
    })
    .optional();
