import { existsSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Context, runChecked } from '@brine/sdk';
import { type Mount, readMounts } from '../shared/proc/mounts.ts';

export interface MountRequest {
  name: string;
  device?: string | undefined;
  fstype: string;
  opts: string[];
  mkmnt?: boolean;
  user?: string | undefined;
}

/** A path that cannot be followed, such as that of a stale NFS mount, stands for itself. */
export const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));

/** The topmost, where several are stacked. */
export async function mountAt(name: string): Promise<Mount | undefined> {
  const point = realPath(name);
  return (await readMounts()).findLast((active) => active.point === point);
}

export async function makeMountPoint(context: Context, { name, user }: MountRequest): Promise<void> {
  if (!existsSync(name)) await context.call('file.mkdir', [name], { user });
}

/** Without a device, mount(8) looks the mount point up in fstab. */
export async function mount(context: Context, request: MountRequest): Promise<void> {
  const { name, device, fstype, opts, user } = request;
  if (request.mkmnt) await makeMountPoint(context, request);
  const passwordIn = (option: string): string | undefined => /^(?:pass|password|secret)=(.+)/.exec(option)?.[1];
  context.secrets.add(opts.flatMap((option) => passwordIn(option) ?? []));
  // mount.cifs(8) also takes it from the environment, where other accounts cannot see it.
  const PASSWD = ['cifs', 'smb3'].includes(fstype) ? opts.map(passwordIn).find(Boolean) : undefined;
  const shown = opts.filter((option) => !PASSWD || !passwordIn(option));
  const how = [...(shown.length > 0 ? ['-o', shown.join(',')] : []), ...(fstype ? ['-t', fstype] : [])];
  await runChecked(context, device ? ['mount', ...how, '--', device, name] : ['mount', '--', name], {
    user,
    env: { PASSWD },
  });
}

export async function remount(context: Context, request: MountRequest): Promise<void> {
  const opts = (await mountAt(request.name)) ? [...new Set([...request.opts, 'remount'])] : request.opts;
  await mount(context, { ...request, opts });
}

export async function unmount(context: Context, name: string, user?: string, lazy = false): Promise<void> {
  await runChecked(context, ['umount', ...(lazy ? ['--lazy'] : []), '--', name], { user });
}

export async function swapOn(context: Context, name: string, priority?: number): Promise<void> {
  await runChecked(context, ['swapon', ...(priority === undefined ? [] : ['-p', `${priority}`]), '--', name]);
}
