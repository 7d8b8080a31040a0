import { existsSync } from 'node:fs';
import { type Beacon, type Context, param } from '@brine/sdk';
import { messageOf, type PlainRecord, str, truthy, type Value } from '@brine/value';
import { readSettings } from './settings.ts';

const SERVICE = {
  onchangeonly: param.flag('Fire only when it starts or stops.').default(false),
  onlyifrunning: param.flag('Fire only while it runs or, with False, only while it does not.').optional(),
  emitatstartup: param.flag('With `onchangeonly`, also at the first look.').default(true),
  delay: param.number('With that, the seconds for which a change must last.').default(0),
  uncleanshutdown: param.text('A file, such as its PID file, that a clean stop removes.').optional(),
  oncleanshutdown: param.ignored('Salt does not read it.'),
};

function watchService(opening: Context, name: string, settings: Value): (context: Context) => Promise<PlainRecord[]> {
  const { onchangeonly, onlyifrunning, emitatstartup, delay, uncleanshutdown } = readSettings(
    opening,
    `the service ${name}`,
    SERVICE,
    settings,
  );
  let last: boolean | undefined;
  let reportAt = Number.POSITIVE_INFINITY;
  return async (context) => {
    const running = truthy(await context.call('service.status', [name]));
    if (running !== last && (last !== undefined || emitatstartup)) reportAt = performance.now() + 1000 * delay;
    last = running;
    if (onchangeonly && performance.now() < reportAt) return [];
    reportAt = Number.POSITIVE_INFINITY;
    if (running !== (onlyifrunning ?? running)) return [];
    const unclean = !running && uncleanshutdown !== undefined && { uncleanshutdown: existsSync(uncleanshutdown) };
    return [{ [name]: { running, ...unclean }, service_name: name, tag: name }];
  };
}

export const service: Beacon = {
  open(settings, opening) {
    const { services } = readSettings(
      opening,
      'the service beacon',
      { services: param.dict('Each with its settings.') },
      settings,
    );
    const looks = Array.from(services, ([name, own]) => watchService(opening, str(name), own));
    return {
      async poll(context) {
        const events: PlainRecord[] = [];
        // One that cannot be read must not cost the others their changes.
        for (const look of looks) {
          events.push(...(await look(context).catch((error) => [{ error: messageOf(error) }])));
        }
        return events;
      },
    };
  },
};
