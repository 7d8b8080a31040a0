import { type Args, param } from '@brine/sdk';
import { type Dict, str, typeName, type Value } from '@brine/value';
import { withoutLeading } from './comment.ts';
import { linesOf, type Rewrite, terminated } from './edit.ts';

export const keyValueParams = {
  separator: param.text('What stands between a key and its value.').default('='),
  append_if_not_found: param.flag('Add missing keys at the end.').default(false),
  prepend_if_not_found: param.flag('Add missing keys at the start.').default(false),
  count: param.int('How many lines a key may have; further ones are removed. -1 is any number.').default(1),
  uncomment: param.text('Characters to strip from the start of a line in which a key is commented out.').optional(),
  key_ignore_case: param.flag('Compare keys without regard to letter case.').default(false),
  prune: param.flag('Remove every line that holds none of the keys.').default(false),
  value_ignore_case: param.flag('Compare values without regard to letter case.').default(false),
};

interface KeyValueRewrite extends Rewrite {
  /** After `apply`: one entry for each line that changed. Salt does not use a unified diff here. */
  changes: string[];
}

interface Setting {
  key: string;
  value: Value;
  seen: number;
}

export function settingKeys(values: Dict, args: Args<typeof keyValueParams>): KeyValueRewrite {
  const { separator, count } = args;
  const foldKey = (key: string): string => (args.key_ignore_case ? key.toLowerCase() : key);
  const foldValue = (value: string): string => (args.value_ignore_case ? value.toLowerCase() : value).trim();
  const settings = new Map(
    Array.from(values, ([key, value]) => [foldKey(str(key).trim()), { key: str(key), value, seen: 0 }]),
  );
  const changes: string[] = [];
  // White space may stand around the separator. One that is white space itself stands for any run of it.
  const mark = separator.trim();

  function split(bare: string): { key: string; padding: string; value: string } | undefined {
    const line = bare.replace(/\n$/, '');
    const exact = line.indexOf(separator);
    const loose = mark ? line.indexOf(mark) : line.search(/[ \t]/);
    const at = [exact, loose].find((at) => at > 0 && settings.has(foldKey(line.slice(0, at).trimEnd())));
    if (at === undefined) return undefined;
    const key = line.slice(0, at).trimEnd();
    const value = line.slice(at + (at === exact ? separator : mark).length).trimStart();
    const asGiven = at === exact && key.length === at;
    return { key, padding: asGiven ? separator : line.slice(key.length, line.length - value.length), value };
  }

  function dropped(line: string): string {
    changes.push(`- ${line}`);
    return '';
  }

  function rewriteLine(line: string): string {
    const bare = args.uncomment === undefined ? line.trimStart() : withoutLeading(line, args.uncomment);
    const found = split(bare);
    const setting = found && settings.get(foldKey(found.key));
    if (!setting) return args.prune ? dropped(line) : line;
    const commented = bare !== line;
    const surplus = count >= 0 && setting.seen >= count;
    // With no limit, as past the limit, a comment stays a comment.
    if (commented && (surplus || count < 0)) return line;
    setting.seen++;
    if (surplus) return dropped(line);
    if (!commented && foldValue(found.value) === foldValue(str(setting.value))) return line;
    const written = found.key + found.padding + str(setting.value);
    const note = typeof setting.value === 'string' ? '' : ` (from ${typeName(setting.value)} type)`;
    changes.push(`- ${line}+ ${written}${note}\n`);
    return `${written}\n`;
  }

  const lineFor = ({ key, value }: Setting): string => `${key}${separator}${str(value)}\n`;
  return {
    changes,
    inPlace: true,
    apply(text) {
      changes.length = 0;
      for (const setting of settings.values()) setting.seen = 0;
      const kept = linesOf(text).map(rewriteLine).join('');
      const added = [...settings.values()].filter(({ seen }) => seen < (count < 0 ? 1 : count)).map(lineFor);
      if (added.length === 0) return kept;
      if (args.append_if_not_found) {
        changes.push(
          ...added.map(
            (line, index) =>
              `${index === 0 ? '- <EOF>\n' : ''}+ ${line}${index === added.length - 1 ? '+ <EOF>\n' : ''}`,
          ),
        );
        return terminated(kept) + added.join('');
      }
      if (!args.prepend_if_not_found) return kept;
      added.reverse();
      changes.unshift(...added.map((line, index) => `${index === 0 ? '  <SOF>\n' : ''}+ ${line}`));
      return added.join('') + kept;
    },
  };
}
