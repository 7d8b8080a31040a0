import { ArgumentError } from '@brine/sdk';

/** One source of apt's, whichever format it is written in. See sources.list(5). */
export interface Entry {
  type: string;
  /** Under their one-line names, such as `arch` and `signed-by`, with lists parted by commas. */
  options: Map<string, string>;
  uri: string;
  dist: string;
  comps: string[];
  disabled: boolean;
  comment: string;
}

const LINE =
  /^\s*(?<off>#+\s*)?(?<type>deb|deb-src)\s+(?:\[(?<options>[^\]]*)\]\s*)?(?<uri>cdrom:\[[^\]]*\]\S*|[\w+.-]+:[^\s#]+)\s+(?<dist>[^\s#]+)(?<comps>[^#\n]*)(?:#(?<comment>.*))?$/;

export const wordsOf = (text = ''): string[] => text.match(/\S+/g) ?? [];

/** A line that is commented out is a disabled source. */
export function parseLine(line: string): Entry | undefined {
  const { off, type, options, uri = '', dist = '', comps, comment = '' } = LINE.exec(line)?.groups ?? {};
  if (!type) return undefined;
  const pairs = wordsOf(options).map((word): [string, string] => [
    word.replace(/=.*/, ''),
    word.replace(/^[^=]*=?/, ''),
  ]);
  return {
    type,
    options: new Map(pairs),
    uri,
    dist,
    comps: wordsOf(comps),
    disabled: Boolean(off),
    comment: comment.trim(),
  };
}

export function formatLine({ type, options, uri, dist, comps, disabled, comment }: Entry): string {
  // A key that a stanza holds in full has no one-line form.
  const settings = [...options].filter(([, value]) => !/\s/.test(value)).map(([key, value]) => `${key}=${value}`);
  const words = [disabled && '#', type, settings.length > 0 && `[${settings.join(' ')}]`, uri, dist, ...comps];
  return [...words, comment && `#${comment}`].filter(Boolean).join(' ');
}

/** One line that apt cannot read stops every use of apt, so none is ever written. */
export function checkedEntry(entry: Entry): Entry {
  const { type, uri, dist, comps, options } = entry;
  const line = formatLine(entry);
  const isWord = (text: string): boolean => /^[^\s#[\]]+$/.test(text);
  if (![type, dist, ...comps, ...[...options].flat()].every(isWord) || parseLine(line)?.uri !== uri) {
    throw new ArgumentError(`${JSON.stringify(line)} is not a valid source for apt`);
  }
  if (dist.endsWith('/') !== (comps.length === 0)) {
    throw new ArgumentError(`'${line}' needs either components, such as 'main', or a suite that ends in '/'`);
  }
  return entry;
}

/** Launchpad has served its archives under two names. */
const place = (uri: string): string =>
  uri.replace(/\/+$/, '').replace(/^https?:\/\/([^/]*@private-)?ppa\.launchpad(content)?\.net\//, '$1ppa:');

const sameArchive = (a: Entry, b: Entry): boolean =>
  a.type === b.type && place(a.uri) === place(b.uri) && a.dist === b.dist;

/** Whether apt would take the two as the same source, given twice. */
export const overlaps = (a: Entry, b: Entry): boolean =>
  sameArchive(a, b) && (a.comps.length === 0 || b.comps.length === 0 || a.comps.some((comp) => b.comps.includes(comp)));

export const listOption = ({ options }: Entry, key: string): string[] => options.get(key)?.split(',') ?? [];

/** Equal for entries that differ only in order, or in a final slash. */
export function essence(entry: Entry): string {
  const options = [...entry.options.keys()].sort().map((key) => [key, listOption(entry, key).sort()]);
  const { type, uri, dist, comps, disabled, comment } = entry;
  return JSON.stringify([type, options, place(uri), dist, [...new Set(comps)].sort(), disabled, comment]);
}
