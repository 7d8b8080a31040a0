import { defineState, param, type StateModule, type Step, steps } from '@brine/sdk';
import { hardwareClock, isCurrentZone, setHardwareClock, setZone } from './zone.ts';

export const timezoneStates: StateModule = {
  doc: "Keeps the machine's time zone.",
  functions: {
    system: defineState({
      doc: 'Makes sure that the machine is in a zone.',
      params: {
        name: param.text('The zone, such as `Europe/Paris`.'),
        utc: param.flag('Make the hardware clock keep UTC. With False it is left as it is.').default(true),
      },
      async plan({ name, utc }, context) {
        const parts: Step[] = [];
        if (!(await isCurrentZone(name))) {
          const act = (): Promise<void> => setZone(context, name);
          parts.push({
            expected: `Timezone ${name} needs to be set`,
            done: `Set timezone ${name}`,
            changes: { timezone: name },
            act,
          });
        }
        if (utc && (await hardwareClock()) !== 'UTC') {
          const act = (): Promise<void> => setHardwareClock(context, 'UTC');
          parts.push({ expected: 'UTC needs to be set to True', done: 'Set UTC to True', changes: { utc }, act });
        }
        if (parts.length === 0)
          parts.push(`Timezone ${name} already set`, ...(utc ? [`UTC already set to ${name}`] : []));
        return steps(parts, ', ');
      },
    }),
  },
};
