import { normalize } from 'node:path';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { isFile } from '../shared/fs/paths.ts';
import { editLines, readLines } from '../shared/fs/text.ts';
import { withLock } from '../shared/os/lock.ts';
import { escapeField, unescapeField } from '../shared/proc/mounts.ts';

const FIELDS = ['device', 'name', 'fstype', 'opts', 'dump', 'pass_num'] as const;
type Field = (typeof FIELDS)[number];
export type Entry = Record<Field, string>;

/** Types of which one device name may be mounted in many places. */
const SHARED_DEVICE = new Set(
  `none tmpfs ramfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup cgroup2 hugetlbfs overlay nfs nfs4 cifs glusterfs
  btrfs ceph`.split(/\s+/),
);

function parseEntry(line: string): Entry | undefined {
  const words = line.replace(/(^|\s)#.*/, '').match(/\S+/g) ?? [];
  const [device, name, fstype, opts = 'defaults', dump = '0', pass_num = '0'] = words.map(unescapeField);
  return device && name && fstype ? { device, name, fstype, opts, dump, pass_num } : undefined;
}

function formatEntry(entry: Entry): string {
  const empty = FIELDS.find((field) => !entry[field]);
  if (empty) throw new ArgumentError(`The field '${empty}' of an fstab entry cannot be empty`);
  const [device, name, fstype, opts, dump, pass] = FIELDS.map((field) => escapeField(entry[field]));
  return `${device}\t\t${name}\t${fstype}\t${opts}\t${dump} ${pass}`;
}

export const trimPoint = (name: string): string => normalize(name).replace(/(?<=.)\/$/, '');

function agree(a: Entry, b: Entry, field: Field): boolean {
  if (field === 'name') return trimPoint(a.name) === trimPoint(b.name);
  if (field === 'opts') return `${a.opts.split(',').sort()}` === `${b.opts.split(',').sort()}`;
  return a[field] === b[field];
}

export const readFstab = async (path: string): Promise<Entry[]> =>
  (await readLines(path)).flatMap((line) => parseEntry(line) ?? []);

export interface EntryRequest {
  config: string;
  entry: Entry;
  match_on: string[];
  not_change?: boolean;
}

/** Tells which entries the wanted one stands for. */
function matcher({ entry, match_on }: EntryRequest, entries: Entry[]): (other: Entry) => boolean {
  if (`${match_on}` === 'auto') {
    // A second line for one mount point would leave the old device to be mounted at boot.
    const pointTaken = entry.name.startsWith('/') && entries.some((other) => agree(other, entry, 'name'));
    const shared = SHARED_DEVICE.has(entry.fstype) || /(^|,)r?bind(,|$)/.test(entry.opts);
    return (other) => agree(other, entry, pointTaken || shared ? 'name' : 'device');
  }
  const fields = FIELDS.filter((field) => match_on.includes(field));
  if (fields.length === 0 || fields.length < new Set(match_on).size) {
    throw new ArgumentError(`match_on must be 'auto' or among ${FIELDS.join(', ')}, not '${match_on.join(', ')}'`);
  }
  return (other) => fields.every((field) => agree(other, entry, field));
}

export type Verdict = 'present' | 'change' | 'new';

function withEntry(lines: string[], request: EntryRequest): { verdict: Verdict; lines: string[] } {
  const entries = lines.map(parseEntry);
  const matches = matcher(
    request,
    entries.filter((other) => other !== undefined),
  );
  const own = entries.map((other) => other !== undefined && matches(other));
  const line = formatEntry(request.entry);
  if (!own.includes(true)) return { verdict: 'new', lines: [...lines, line] };
  const isRight = (other?: Entry): boolean => !!other && FIELDS.every((field) => agree(other, request.entry, field));
  if (request.not_change || entries.some(isRight)) return { verdict: 'present', lines };
  return { verdict: 'change', lines: lines.with(own.indexOf(true), line) };
}

export async function judgeEntry(request: EntryRequest): Promise<Verdict> {
  if (!isFile(request.config)) throw new ExecutionError(`Bad config file "${request.config}": there is no such file`);
  return withEntry(await readLines(request.config), request).verdict;
}

const editFstab = (context: Context, path: string, edit: (lines: string[]) => string[]): Promise<boolean> =>
  withLock(context, 'fstab', () => editLines(context, path, edit));

export async function setEntry(context: Context, request: EntryRequest): Promise<Verdict> {
  const verdict = await judgeEntry(request);
  if (verdict !== 'present') await editFstab(context, request.config, (lines) => withEntry(lines, request).lines);
  return verdict;
}

export const isEntryFor = (entry: Entry | undefined, name: string, device?: string): boolean =>
  !!entry && trimPoint(entry.name) === trimPoint(name) && (device === undefined || entry.device === device);

export const removeEntry = (context: Context, config: string, name: string, device?: string): Promise<boolean> =>
  editFstab(context, config, (lines) => lines.filter((line) => !isEntryFor(parseEntry(line), name, device)));
