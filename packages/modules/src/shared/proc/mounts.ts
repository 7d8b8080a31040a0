import { readKernelFile, readKernelTable } from '@brine/grains/kernel';
import { isWithin } from '../fs/paths.ts';

export interface Mount {
  id: string;
  parentId: string;
  /** `major:minor`. */
  deviceNumber: string;
  root: string;
  point: string;
  opts: string[];
  fstype: string;
  device: string;
  superopts: string[];
}

/** The kernel's tables and fstab write white space in a field as an octal escape. */
export const unescapeField = (field: string): string =>
  field.replace(/\\([0-3][0-7]{2})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
export const escapeField = (field: string): string =>
  field.replace(/[ \t\r\n\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`);

export async function readMounts(): Promise<Mount[]> {
  const lines = (await readKernelFile('/proc/self/mountinfo')).split('\n').filter(Boolean);
  return lines.map((line) => {
    const fields = line.split(' ').map(unescapeField);
    const [id = '', parentId = '', deviceNumber = '', root = '', point = '', opts = ''] = fields;
    const [fstype = '', device = '', superopts = ''] = fields.slice(fields.indexOf('-', 6) + 1);
    return {
      id,
      parentId,
      deviceNumber,
      root,
      point,
      opts: opts.split(','),
      fstype,
      device,
      superopts: superopts.split(','),
    };
  });
}

/** As /proc/mounts lists them: the mount's own and then its file system's, where either can make it read-only. */
export function allOptions({ opts, superopts }: Mount): string[] {
  const all = [...opts, ...superopts];
  return [all.includes('ro') ? 'ro' : 'rw', ...all.filter((option) => option !== 'ro' && option !== 'rw')];
}

export const mountHolding = (mounts: Mount[], path: string): Mount | undefined =>
  mounts
    .filter(({ point }) => isWithin(point, path))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1);

export type Swap = Record<'type' | 'size' | 'used' | 'priority', string | undefined>;

export async function readSwaps(): Promise<Map<string, Swap>> {
  const rows = (await readKernelTable('/proc/swaps')).slice(1);
  return new Map(
    rows.map(([name, type, size, used, priority]) => [unescapeField(name), { type, size, used, priority }]),
  );
}
