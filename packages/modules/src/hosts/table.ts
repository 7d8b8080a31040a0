import { isIP } from 'node:net';
import { ArgumentError, type Context } from '@brine/sdk';
import { editLines, readLines } from '../shared/fs/text.ts';
import { withLock } from '../shared/os/lock.ts';
import { configuredPath } from './setting.ts';

export interface Entry {
  ip: string;
  names: string[];
  comment: string;
}

export type HostsEdit = (lines: string[]) => string[];

/** `undefined` for a comment or an empty line. */
export function parseEntry(line: string): Entry | undefined {
  const [content = '', ...comment] = line.split('#');
  const [ip, ...names] = content.match(/\S+/g) ?? [];
  return ip === undefined ? undefined : { ip, names, comment: comment.join('#').trim() };
}

const entriesOf = (lines: string[]): Entry[] => lines.flatMap((line) => parseEntry(line) ?? []);
export const namesAt = (entries: Entry[], ip: string): string[] =>
  entries.flatMap((entry) => (entry.ip === ip ? entry.names : []));
export const commentAt = (entries: Entry[], ip: string): string =>
  entries.findLast((entry) => entry.ip === ip && entry.comment)?.comment ?? '';

const formatEntry = ({ ip, names, comment }: Entry): string =>
  `${ip}\t\t${names.join(' ')}${comment && `\t\t# ${comment}`}`;

function checkEntry({ ip, names, comment }: Entry): void {
  if (!isIP(ip)) throw new ArgumentError(`Invalid IP Address for ${names.join(' ')} (${ip})`);
  const wrong = names.find((name) => !/^[^\s#]+$/.test(name));
  if (wrong !== undefined) throw new ArgumentError(`'${wrong}' cannot be a host's name`);
  if (/[\n\r]/.test(comment)) throw new ArgumentError('A comment in the hosts file cannot contain a line break');
}

/**
 * Adds names to an address's last line, and sets its comment if one is given. The whole file gets the layout that Salt
 * gives it, but lines stay apart: the first name on each is a canonical name, which joining them would change.
 */
export function addNames(addition: Entry): HostsEdit {
  checkEntry(addition);
  return (lines) => {
    const items = lines.flatMap((line) => (line.trim() ? [parseEntry(line) ?? line.trim()] : []));
    const entries = items.filter((item) => typeof item !== 'string');
    const known = namesAt(entries, addition.ip);
    const fresh = addition.names.filter((name) => !known.includes(name));
    const last = entries.findLast(({ ip }) => ip === addition.ip);
    if (last) Object.assign(last, { names: [...last.names, ...fresh], comment: addition.comment || last.comment });
    else items.push(addition);
    return items.map((item) => (typeof item === 'string' ? item : formatEntry(item)));
  };
}

export function removeNames(ip: string, unwanted: string[]): HostsEdit {
  return (lines) =>
    lines.flatMap((line) => {
      const entry = parseEntry(line);
      if (entry?.ip !== ip || !entry.names.some((name) => unwanted.includes(name))) return [line];
      const names = entry.names.filter((name) => !unwanted.includes(name));
      // The space after the last name is Salt's.
      return names.length === 0 ? [] : [`${ip}\t\t${names.join(' ')} ${entry.comment && `# ${entry.comment}`}`];
    });
}

/** Leaves an address one line, where its first was; with no names, none. */
export function replaceNames(entry: Entry): HostsEdit {
  checkEntry(entry);
  return (lines) => {
    const isOwn = (line: string): boolean => parseEntry(line)?.ip === entry.ip;
    const first = lines.findIndex(isOwn);
    const others = lines.filter((line) => !isOwn(line));
    return entry.names.length === 0
      ? others
      : others.toSpliced(first < 0 ? others.length : first, 0, formatEntry(entry));
  };
}

/** One text may hold several names, between spaces. */
export const splitNames = (texts: string[]): string[] =>
  texts.flatMap((text) => text.trim().split(/[ \t]+/)).filter(Boolean);

const hostsPath = (context: Context): Promise<string> => configuredPath(context, 'hosts.file', '/etc/hosts');

export const readHostLines = async (context: Context): Promise<string[]> => readLines(await hostsPath(context));
export const readHosts = async (context: Context): Promise<Entry[]> => entriesOf(await readHostLines(context));

export async function editHosts(context: Context, ...edits: HostsEdit[]): Promise<true> {
  const path = await hostsPath(context);
  await withLock(context, 'hosts', () =>
    editLines(context, path, (lines) => edits.reduce((edited, edit) => edit(edited), lines)),
  );
  return true;
}
