import { readFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { PAGE_BYTES } from '@brine/grains/kernel';
import { unlessMissingSync } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { type Dict, str } from '@brine/value';
import { deviceNumbers } from '../shared/fs/nodes.ts';
import { statOf } from '../shared/fs/paths.ts';
import { groups, users } from '../shared/os/accounts.ts';
import { readTags } from '../shared/os/blkid.ts';
import { allOptions, type Mount } from '../shared/proc/mounts.ts';
import { trimPoint } from './fstab.ts';
import { type MountRequest, realPath } from './operations.ts';

/** Options for mount(8) and its helpers, which the kernel never shows. */
const UNSHOWN = new Set(
  `_netdev actimeo auto backup-volfile-servers bg bind comment credentials defaults delay_connect direct-io-mode fg group
  intr loop noauto nobootwait nofail nointr nonempty nouser offset owner pass password port private rbind reconnect remount
  retry rprivate rshared rslave secret secretfile shared slave soft sw transform_symlinks user users`.split(/\s+/),
);
/** Options that hold as long as the kernel does not show their opposite. */
const OPPOSITES = new Map(
  Object.entries({
    exec: 'noexec',
    suid: 'nosuid',
    dev: 'nodev',
    async: 'sync',
    atime: 'noatime',
    diratime: 'nodiratime',
    strictatime: 'relatime',
    norelatime: 'relatime',
  }),
);
const SPELLINGS = new Map(Object.entries({ tcp: 'proto=tcp', udp: 'proto=udp' }));
const WITHOUT_DEVICE = 'tmpfs ramfs hugetlbfs devtmpfs devpts proc sysfs debugfs mqueue'.split(' ');
const TMPFS_DEFAULTS = ['mode=1777', 'uid=0', 'gid=0', 'size=50%'];

export interface OptionRules {
  hidden_opts: string[];
  extra_mount_invisible_options: string[];
  extra_mount_invisible_keys: string[];
  extra_mount_ignore_fs_keys: Dict | undefined;
  extra_mount_translate_options: Dict | undefined;
}

function pagesOf(size: string): number {
  const [, digits, unit = ''] = /^(\d+)([kmgt%]?)$/i.exec(size) ?? [];
  const bytes = unit === '%' ? totalmem() / 100 : 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase());
  return Math.ceil((Number(digits) * bytes) / PAGE_BYTES);
}

async function sameValue(context: Context, key: string, wanted: string, shown: string): Promise<boolean> {
  if (wanted === shown) return true;
  if (key === 'size') return Math.abs(pagesOf(wanted) - pagesOf(shown)) <= 1;
  if (/mode$|mask$/.test(key)) return Number(wanted) === Number(shown);
  if (key === 'vers') return shown.startsWith(`${wanted}.`);
  if (key === 'uid') return `${(await users.find(context, wanted))?.uid}` === shown;
  return key === 'gid' && `${(await groups.find(context, wanted))?.gid}` === shown;
}

/** Holds without being asked for, so nothing changes when it is no longer asked for. */
export const isDefault = (option: string): boolean =>
  ['rw', 'exec', 'suid', 'dev', 'async', 'atime', 'diratime', 'relatime'].includes(option);

const keyOf = (option: string): string => option.replace(/=.*/s, '');
const valueIn = (option: string): string => option.slice(keyOf(option).length + 1);

/** `undefined` where the kernel does not tell. */
export async function isInEffect(
  context: Context,
  given: string,
  active: Mount,
  rules: OptionRules,
): Promise<boolean | undefined> {
  const spelled = str(rules.extra_mount_translate_options?.get(given) ?? SPELLINGS.get(given) ?? given);
  const option = spelled.replace(/^nfsvers=/, 'vers=').replace(/^user=/, active.fstype === 'cifs' ? 'username=' : '$&');
  const key = keyOf(option);
  const ignored = [
    ...rules.hidden_opts,
    ...rules.extra_mount_invisible_options,
    ...rules.extra_mount_invisible_keys,
    ...[rules.extra_mount_ignore_fs_keys?.get(active.fstype) ?? []].flat(),
    ...(active.fstype === 'ramfs' ? ['size'] : []),
  ];
  if (UNSHOWN.has(key) || /^x-/i.test(key) || ignored.includes(key) || ignored.includes(option)) return undefined;
  const shown = allOptions(active);
  const opposite = OPPOSITES.get(option);
  if (opposite) return !shown.includes(opposite);
  const current = [...shown, ...(active.fstype === 'tmpfs' ? TMPFS_DEFAULTS : [])].find(
    (other) => keyOf(other) === key,
  );
  return current !== undefined && sameValue(context, key, valueIn(option), valueIn(current));
}

/** The path of a device that may be given by a tag. Throws if it is local and missing. */
async function locate(context: Context, device: string): Promise<string> {
  const [, tag, value] = /^(UUID|LABEL|PARTUUID|PARTLABEL)="?(.*?)"?$/i.exec(device) ?? [];
  const [path] = tag ? (await readTags(context, ['-l', '-t', `${tag.toUpperCase()}="${value}"`])).keys() : [device];
  if (path && (!/^\/[^/]/.test(path) || statOf(path))) return path;
  throw new ExecutionError(`Unable to find the device ${device}, so what is mounted there stays`);
}

export async function isSameDevice(
  context: Context,
  wanted: MountRequest & { device: string },
  active: Mount,
): Promise<boolean> {
  if (wanted.opts.includes('bind') || wanted.opts.includes('rbind')) {
    const source = statOf(await locate(context, wanted.device));
    const target = statOf(active.point);
    return source?.dev === target?.dev && source?.ino === target?.ino;
  }
  // Its device is only a label, and to unmount it would lose its files.
  if (wanted.fstype === active.fstype && WITHOUT_DEVICE.includes(active.fstype)) return true;
  const given = wanted.device.replace(/^\w+#/, '');
  if (trimPoint(given) === trimPoint(active.device)) return true;
  const path = await locate(context, given);
  const stats = path.startsWith('/') ? statOf(path) : undefined;
  if (!stats) return false;
  if (stats.isBlockDevice() && deviceNumbers(stats).join(':') === active.deviceNumber) return true;
  const image = unlessMissingSync(() =>
    readFileSync(`/sys/dev/block/${active.deviceNumber}/loop/backing_file`, 'utf8'),
  );
  return realPath(path) === realPath(image?.trimEnd() ?? active.device);
}
