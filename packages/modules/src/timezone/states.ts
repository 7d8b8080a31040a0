import { defineState, param, type StateModule } from '@brine/sdk';
import { planSteps, type Step } from '../os/steps.ts';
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
        const steps: Step[] = [];
        if (!(await isCurrentZone(name))) {
          const act = (): Promise<void> => setZone(context, name);
          steps.push({
            expected: `Timezone ${name} needs to be set`,
            done: `Set timezone ${name}`,
            changes: { timezone: name },
            act,
          });
        }
        if (utc && (await hardwareClock()) !== 'UTC') {
          const act = (): Promise<void> => setHardwareClock(context, 'UTC');
          steps.push({ expected: 'UTC needs to be set to True', done: 'Set UTC to True', changes: { utc }, act });
        }
        if (steps.length === 0)
          steps.push(`Timezone ${name} already set`, ...(utc ? [`UTC already set to ${name}`] : []));
        return planSteps(steps, ', ');
      },
    }),
  },
};
