import { loadavg } from 'node:os';
import { ArgumentError, type Beacon, param } from '@brine/sdk';
import { type Dict, dict, float, isDict, isNumber, messageOf, str, toNumber, type Value } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import { readMounts } from '../shared/proc/mounts.ts';
import { matchInTime, readSettings } from './settings.ts';

const PERIODS = ['1m', '5m', '15m'];

function readPercent(value: Value): number {
  if (/^\d+(\.\d+)?\s*%?$/.test(str(value))) return Number.parseFloat(str(value));
  throw new ArgumentError(`must be a share such as 80%, not '${str(value)}'`);
}

const share = param.custom('percent', 'The use from which it fires.', readPercent);
const percentIn = (usage: Value): number => Number(isDict(usage) && str(usage.get('percent') ?? null));

export const memusage: Beacon = {
  open(settings, opening) {
    const { percent } = readSettings(opening, 'the memusage beacon', { percent: share }, settings);
    return {
      async poll(context) {
        const used = percentIn(await context.call('ps.virtual_memory'));
        return used >= percent ? [{ memusage: float(used) }] : [];
      },
    };
  },
};

export const diskusage: Beacon = {
  open(settings, opening) {
    if (settings.size === 0) throw new ArgumentError('The diskusage beacon needs a mount point, such as /: 80%');
    const limits = Array.from(settings, ([key, percent]) => ({
      pattern: compileRegex(`^(?:${str(key)})$`),
      ...readSettings(opening, `the mount point ${str(key)}`, { percent: share }, dict({ percent })),
    }));
    let matched = { among: '', points: [] as { mount: string; percent: number }[] };
    return {
      async poll(context) {
        const mounts = [...new Set((await readMounts()).map(({ point }) => point))];
        if (matched.among !== mounts.join('\0')) {
          const points = matchInTime(() =>
            limits.flatMap(({ pattern, percent }) =>
              mounts.filter((mount) => pattern.search(mount)).map((mount) => ({ mount, percent })),
            ),
          );
          if (points.length === 0) context.log.warning('The diskusage beacon names nothing that is a mount point');
          matched = { among: mounts.join('\0'), points };
        }
        const events = [];
        for (const { mount, percent } of matched.points) {
          try {
            const used = percentIn(await context.call('ps.disk_usage', [mount]));
            if (used >= percent) events.push({ diskusage: float(used), mount });
          } catch (error) {
            context.log.warning(messageOf(error));
          }
        }
        return events;
      },
    };
  },
};

function readBounds(averages: Dict): { period: number; low: number; high: number }[] {
  if (averages.size === 0) throw new ArgumentError('The load beacon needs averages for 1m, 5m or 15m');
  return Array.from(averages, ([key, pair]) => {
    const [low, high, ...more] = Array.isArray(pair) && pair.every(isNumber) ? pair.map(toNumber) : [];
    const period = PERIODS.indexOf(str(key));
    if (period >= 0 && low !== undefined && high !== undefined && more.length === 0) return { period, low, high };
    throw new ArgumentError(
      'Each of the averages of the load beacon must be 1m, 5m or 15m, with a list of two numbers',
    );
  });
}

const LOAD = {
  averages: param.dict('The lowest and the highest usual load of each period.'),
  onchangeonly: param.flag('Fire only when a load leaves its bounds.').default(false),
  emitatstartup: param.flag('With that, also if it is outside them at first.').default(true),
};

export const load: Beacon = {
  open(settings, context) {
    const { averages, onchangeonly, emitatstartup } = readSettings(context, 'the load beacon', LOAD, settings);
    const bounds = readBounds(averages);
    let last: number[] | undefined;
    return {
      async poll() {
        const loads = loadavg();
        const sides = bounds.map(
          ({ period, low, high }) => Number((loads[period] ?? 0) > high) - Number((loads[period] ?? 0) < low),
        );
        const before = last ?? (emitatstartup ? [] : sides);
        last = sides;
        if (!sides.some((side, index) => side !== 0 && (!onchangeonly || side !== before[index]))) return [];
        return [Object.fromEntries(PERIODS.map((period, index) => [period, float(loads[index] ?? 0)]))];
      },
    };
  },
};
