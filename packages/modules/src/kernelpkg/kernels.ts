import { type Context, ExecutionError, param, runChecked } from '@brine/sdk';
import { type Dict, str } from '@brine/value';
import type { Target } from '../pkg/manager.ts';
import { changesOf, freshlyOffered, install, removable, remove } from '../pkg/operations.ts';
import { managerOf, withoutManager } from '../pkg/provider.ts';
import { refreshIfDue } from '../pkg/refresh.ts';
import { splitArchitecture } from '../pkg/rpm.ts';

const IMAGE = 'linux-image-';

export const at_time = param.int('The minutes to wait before the reboot.').optional();

export const unavailable = (context: Context): string | undefined =>
  withoutManager(context) ??
  (['apt', 'dnf'].includes(managerOf(context).kind) ? undefined : 'Kernels are managed with apt and dnf only.');

const isDebian = (context: Context): boolean => managerOf(context).kind === 'apt';
/** Such as `cloud-amd64` of `6.1.0-18-cloud-amd64`. */
const flavourOf = (release: string): string => release.replace(/^\d[^-]*(-\d+)*-/, '');

export const activeKernel = ({ grains }: Context): string =>
  splitArchitecture(str(grains.get('kernelrelease') ?? ''))[0];

/** The releases of the running kernel's flavour, oldest first. */
export async function installedKernels(context: Context): Promise<string[]> {
  const manager = managerOf(context);
  const { installed } = await manager.inventory(context);
  if (!isDebian(context)) return installed.get('kernel-core') ?? installed.get('kernel') ?? [];
  const releases = [...installed.keys()]
    .filter((name) => name.startsWith(IMAGE))
    .map((name) => name.slice(IMAGE.length));
  const flavour = flavourOf(activeKernel(context));
  return releases.filter((release) => /^\d/.test(release) && flavourOf(release) === flavour).sort(manager.scheme);
}

export const latestInstalled = async (context: Context): Promise<string | null> =>
  (await installedKernels(context)).at(-1) ?? null;

/** With apt, the one that the flavour's metapackage depends on. */
export async function latestAvailable(context: Context): Promise<string> {
  const releases = [...(await installedKernels(context))];
  if (isDebian(context)) {
    await refreshIfDue(context, {});
    const needs = await runChecked(context, ['apt-cache', 'depends', '--', IMAGE + flavourOf(activeKernel(context))]);
    releases.push(...(needs.match(/(?<=Depends: linux-image-)\d\S+/) ?? []));
  } else releases.push(...(await freshlyOffered(context, ['kernel'], {})).values());
  const latest = releases.sort(managerOf(context).scheme).at(-1);
  if (!latest) throw new ExecutionError('No kernel package is installed or on offer');
  return latest;
}

export async function needsReboot(context: Context): Promise<boolean> {
  const latest = await latestInstalled(context);
  return latest !== null && managerOf(context).scheme(activeKernel(context), latest) < 0;
}

export async function installKernel(context: Context, release: string): Promise<Dict> {
  const target = isDebian(context) ? { name: IMAGE + release } : { name: 'kernel', version: release };
  return changesOf(await install(context, [target], {}));
}

/** Gives Salt's name for what was removed. */
export async function removeKernel(context: Context, release: string): Promise<string> {
  if (release === activeKernel(context)) throw new ExecutionError('Active kernel cannot be removed');
  if (!(await installedKernels(context)).includes(release))
    throw new ExecutionError(`Kernel release '${release}' is not installed`);
  const parts: Target[] = isDebian(context)
    ? [{ name: IMAGE + release }]
    : ['kernel', 'kernel-core'].map((name) => ({ name, version: release }));
  changesOf(await remove(context, await removable(context, parts, true, {}), true, {}));
  return `${isDebian(context) ? IMAGE : 'kernel-'}${release}`;
}

export const reboot = (context: Context, minutes: number | undefined): Promise<unknown> =>
  context.call('system.reboot', [minutes ?? null]);
