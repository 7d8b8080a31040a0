import { readlinkSync } from 'node:fs';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { isFile, lstatOf } from '../shared/fs/paths.ts';
import { editLines, editText, readBytes, readLines } from '../shared/fs/text.ts';
import { putSymlink } from '../shared/fs/transfer.ts';
import { systemdIsRunning } from '../shared/os/boot.ts';

const LOCALTIME = '/etc/localtime';
const ADJTIME = '/etc/adjtime';
const NAME_FILE = '/etc/timezone';
const CLOCK_FILE = '/etc/sysconfig/clock';

export type HardwareClock = 'UTC' | 'localtime';

async function readZone(zone: string): Promise<{ path: string; rules: Buffer }> {
  const path = `/usr/share/zoneinfo/${zone}`;
  const rules = /^[\w+-]+(\/[\w+-]+)*$/.test(zone) && isFile(path) ? await readBytes(path) : undefined;
  if (rules?.toString('latin1', 0, 4) === 'TZif') return { path, rules };
  throw new ExecutionError(
    `Can't find a local timezone "${zone}" in /usr/share/zoneinfo. Check the name, and that tzdata is installed.`,
  );
}

export async function currentZone(): Promise<string> {
  const stats = lstatOf(LOCALTIME);
  // See localtime(5).
  if (!stats) return 'UTC';
  const linked = stats.isSymbolicLink() ? /zoneinfo\/(?:posix\/)?(.+)/.exec(readlinkSync(LOCALTIME))?.[1] : undefined;
  const zone =
    linked ??
    (await readLines(NAME_FILE))[0]?.trim() ??
    /^(?:TIME)?ZONE="?([^"\n]+)/m.exec((await readLines(CLOCK_FILE)).join('\n'))?.[1];
  if (zone) return zone;
  throw new ExecutionError(`Unable to get timezone: ${LOCALTIME} is not a link to a zone, and ${NAME_FILE} names none`);
}

/** By its rules, so `UTC` is the same as `Etc/UTC`. */
export async function isCurrentZone(zone: string): Promise<boolean> {
  const { rules } = await readZone(zone);
  return (await readBytes(LOCALTIME))?.equals(rules) ?? false;
}

export async function setZone(context: Context, zone: string): Promise<void> {
  const { path } = await readZone(zone);
  if (systemdIsRunning()) await runChecked(context, ['timedatectl', 'set-timezone', zone]);
  else await putSymlink(context, LOCALTIME, path);
  if (isFile(NAME_FILE) || context.grains.get('os_family') === 'Debian')
    await editText(context, NAME_FILE, () => `${zone}\n`);
  await editText(context, CLOCK_FILE, (text) => text.replace(/^((?:TIME)?ZONE)=.*/m, `$1="${zone}"`));
}

export const hardwareClock = async (): Promise<HardwareClock> =>
  (await readLines(ADJTIME))[2]?.trim() === 'LOCAL' ? 'localtime' : 'UTC';

export async function setHardwareClock(context: Context, clock: HardwareClock): Promise<void> {
  if (clock === (await hardwareClock())) return;
  if (systemdIsRunning()) await runChecked(context, ['timedatectl', 'set-local-rtc', `${clock !== 'UTC'}`]);
  else {
    const mode = clock === 'UTC' ? 'UTC' : 'LOCAL';
    await editLines(context, ADJTIME, ([drift = '0.0 0 0.0', calibrated = '0']) => [drift, calibrated, mode]);
  }
}
