import { compareText, isDict, type Pieces, str, type Value } from '@brine/value';
import { nested } from './nested.ts';
import type { OutputOptions } from './options.ts';
import { type Color, Style } from './style.ts';
import { sortedKeys } from './text.ts';

const SECTIONS = new Map<Value, { title: string; titleColor: Color; color: Color }>([
  ['local', { title: 'Local Keys:', titleColor: 'lightMagenta', color: 'magenta' }],
  ['minions', { title: 'Accepted Keys:', titleColor: 'lightGreen', color: 'green' }],
  ['minions_denied', { title: 'Denied Keys:', titleColor: 'lightMagenta', color: 'magenta' }],
  ['minions_pre', { title: 'Unaccepted Keys:', titleColor: 'lightRed', color: 'red' }],
  ['minions_rejected', { title: 'Rejected Keys:', titleColor: 'lightBlue', color: 'blue' }],
  ['minions_unapproved', { title: 'Changed Grains (see --approve-grains):', titleColor: 'lightRed', color: 'red' }],
]);

/** The listings of `salt-key`: for each state of a key, a list of ids, or a dict from id to key or fingerprint. */
export function key(data: Value, options: OutputOptions): Pieces {
  if (!isDict(data)) return nested(data, options);
  const style = new Style(options);
  const lines: string[] = [];
  for (const name of sortedKeys(data)) {
    const section = SECTIONS.get(name);
    const keys = data.get(name);
    if (!section || !(isDict(keys) || Array.isArray(keys))) return nested(data, options);
    const rows = isDict(keys)
      ? sortedKeys(keys).map((id) => `${str(id)}:  ${str(keys.get(id) as Value)}`)
      : keys.map(str).sort(compareText);
    lines.push(style.paint(section.titleColor, section.title));
    for (const row of rows) lines.push(style.paintStripped(section.color, row));
  }
  return [lines.join('\n')];
}
