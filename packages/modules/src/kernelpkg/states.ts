import { type Context, change, defineState, type Plan, param, pending, type StateModule, settled } from '@brine/sdk';
import {
  activeKernel,
  at_time,
  installKernel,
  latestAvailable,
  latestInstalled,
  needsReboot,
  reboot,
  unavailable,
} from './kernels.ts';

const name = param.text('Not used.');

async function planReboot(args: { at_time: number | undefined }, context: Context): Promise<Plan> {
  const kernel = { old: activeKernel(context), new: await latestInstalled(context) };
  if (!(await needsReboot(context))) return settled(`The latest installed kernel package is active: ${kernel.old}`);
  const comment = `The system will be booted to activate kernel: ${kernel.new}`;
  return change(comment, comment, { kernel }, () => reboot(context, args.at_time));
}

export const kernelpkgStates: StateModule = {
  doc: "The kernel's packages, through apt or dnf.",
  unavailable,
  functions: {
    latest_installed: defineState({
      doc: 'Makes sure that the newest kernel is installed. It does not reboot.',
      params: { name },
      async plan(_, context) {
        const release = await latestAvailable(context);
        if (release === (await latestInstalled(context)))
          return settled(`The latest kernel package is already installed: ${release}`);
        return pending(`The latest kernel package will be installed: ${release}`, {}, async () => ({
          comment: 'The latest kernel package has been installed, but not activated.',
          changes: await installKernel(context, release),
        }));
      },
    }),
    latest_active: defineState({
      doc: 'Reboots if a newer kernel is installed than is running.',
      params: { name, at_time },
      plan: planReboot,
      onWatch: planReboot,
    }),
    latest_wait: defineState({
      doc: 'As `latest_active`, but only when a state that it watches or listens to has changed.',
      params: { name, at_time },
      plan: () => settled(''),
      onWatch: planReboot,
    }),
  },
};
