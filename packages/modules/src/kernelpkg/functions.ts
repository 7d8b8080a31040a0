import {
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  withTraits,
} from '@brine/sdk';
import type { Plain } from '@brine/value';
import {
  activeKernel,
  at_time,
  installedKernels,
  installKernel,
  latestAvailable,
  latestInstalled,
  needsReboot,
  reboot,
  removeKernel,
  unavailable,
} from './kernels.ts';

const query = (doc: string, read: (context: Context) => Plain | Promise<Plain>): ExecutionFunction =>
  defineFunction({ doc, params: {}, run: (_, context) => read(context) });

const changes: Record<string, ExecutionFunction> = {
  upgrade: defineFunction({
    doc: 'Installs the newest kernel.',
    params: { reboot: param.flag('Reboot if another kernel is running.').default(false), at_time },
    async run(args, context) {
      const release = await latestAvailable(context);
      const upgrades = release === (await latestInstalled(context)) ? {} : await installKernel(context, release);
      const reboot_required = await needsReboot(context);
      if (args.reboot && reboot_required) await reboot(context, args.at_time);
      return {
        upgrades,
        active: activeKernel(context),
        latest_installed: release,
        reboot_requested: args.reboot,
        reboot_required,
      };
    },
  }),
  remove: defineFunction({
    doc: 'Removes a kernel that is not running.',
    params: { release: param.text('As `kernelpkg.list_installed` gives it.') },
    run: async ({ release }, context) => ({ removed: [await removeKernel(context, release)] }),
  }),
  cleanup: defineFunction({
    doc: 'Removes the kernels that are not running.',
    params: {
      keep_latest: param
        .flag('Keep the newest too. It is always kept if the running one is not installed.')
        .default(true),
    },
    async run({ keep_latest }, context) {
      const all = await installedKernels(context);
      const active = activeKernel(context);
      const spare = keep_latest || !all.includes(active) ? all.slice(0, -1) : all;
      const removed = [];
      for (const release of spare) if (release !== active) removed.push(await removeKernel(context, release));
      return { removed };
    },
  }),
};

export const kernelpkgFunctions: ExecutionModule = {
  doc: "The kernel's packages, through apt or dnf.",
  unavailable,
  functions: {
    active: query('The release that is running.', activeKernel),
    list_installed: query('The releases that are installed, oldest first.', installedKernels),
    latest_installed: query('The newest release that is installed, or None.', latestInstalled),
    latest_available: query('The newest release that is installed or on offer.', latestAvailable),
    needs_reboot: query('Whether a newer kernel is installed than is running.', needsReboot),
    upgrade_available: query(
      'Whether a newer kernel is on offer than is installed.',
      async (context) => (await latestAvailable(context)) !== (await latestInstalled(context)),
    ),
    ...withTraits({ changesPackages: true }, changes),
  },
};
