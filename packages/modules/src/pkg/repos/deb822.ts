import { type Entry, wordsOf } from './entry.ts';

const AXES = [
  ['Types', 'type'],
  ['URIs', 'uri'],
  ['Suites', 'dist'],
] as const;
const NOT_OPTIONS = /^(types|uris|suites|components|enabled|description|x-.*)$/;
const FIELD_NAMES = new Map([
  ['arch', 'architectures'],
  ['lang', 'languages'],
  ['target', 'targets'],
]);
const OPTION_NAMES = new Map(Array.from(FIELD_NAMES, ([option, field]) => [field, option]));

/** A field with the lines that continue it, and the comments among those. */
const FIELD = /^([^\s#:]+):(.*(?:(?:\n#.*)*\n[ \t].*)*)\n?/gm;

function fieldsOf(stanza: string): Map<string, string> {
  const fields = Array.from(stanza.matchAll(FIELD), ([, name = '', value = '']): [string, string] => [
    name.toLowerCase(),
    value.replace(/\n#.*/g, '').trim(),
  ]);
  return new Map(fields);
}

/** Leaves the rest of the stanza as it is. An empty value removes the field. */
function withField(stanza: string, name: string, value: string): string {
  const line = value && `${name}: ${value}\n`;
  if (!fieldsOf(stanza).has(name.toLowerCase())) return stanza + line;
  return stanza.replace(FIELD, (whole, found: string) => (found.toLowerCase() === name.toLowerCase() ? line : whole));
}

function optionOf(field: string): string {
  const [, base = field, change] = /^(.*)-(add|remove)$/.exec(field) ?? [];
  return (OPTION_NAMES.get(base) ?? base) + (change ? { add: '+', remove: '-' }[change] : '');
}

function fieldOf(option: string): string {
  const [, base = option, sign] = /^(.*)([+-])$/.exec(option) ?? [];
  const field = (FIELD_NAMES.get(base) ?? base) + (sign ? { '+': '-add', '-': '-remove' }[sign] : '');
  return field.replace(/\b[a-z]/g, (letter) => letter.toUpperCase());
}

/** A stanza stands for every combination of its types, URIs and suites. */
export function parseStanza(stanza: string): Entry[] {
  const fields = fieldsOf(stanza);
  const options = [...fields]
    .filter(([field]) => !NOT_OPTIONS.test(field))
    .map(
      ([field, value]) => [optionOf(field), value.includes('BEGIN PGP') ? value : wordsOf(value).join(',')] as const,
    );
  const shared = {
    options: new Map(options),
    comps: wordsOf(fields.get('components')),
    disabled: /^(no|false|off|without|disable|0)$/i.test(fields.get('enabled') ?? ''),
    comment: '',
  };
  const [types = [], uris = [], suites = []] = AXES.map(([field]) => wordsOf(fields.get(field.toLowerCase())));
  return types.flatMap((type) => uris.flatMap((uri) => suites.map((dist) => ({ ...shared, type, uri, dist }))));
}

/** Writes `entry` into a stanza that stands for it alone, or into an empty one. */
export function formatStanza(entry: Entry, stanza = entry.comment && `# ${entry.comment}\n`): string {
  const [before] = parseStanza(stanza);
  const options = [...new Set([...entry.options.keys(), ...(before?.options.keys() ?? [])])]
    .filter((key) => entry.options.get(key) !== before?.options.get(key))
    .map((key) => [fieldOf(key), entry.options.get(key)?.replaceAll(',', ' ') ?? '']);
  const fields = [
    ...AXES.map(([field, key]) => [field, entry[key]]),
    ['Components', entry.comps.join(' ')],
    ...options,
    ...(entry.disabled === (before?.disabled ?? false) ? [] : [['Enabled', entry.disabled ? 'no' : 'yes']]),
  ];
  return fields.reduce((text, [field = '', value = '']) => withField(text, field, value), stanza);
}

/** Parts a stanza into one for `entry` alone, and as few as can stand for its other entries. */
export function isolate(stanza: string, entry: Entry): { own: string; others: string[] } {
  const others: string[] = [];
  let own = stanza;
  for (const [field, key] of AXES) {
    const rest = wordsOf(fieldsOf(own).get(field.toLowerCase())).filter((word) => word !== entry[key]);
    if (rest.length > 0) others.push(withField(own, field, rest.join(' ')));
    own = withField(own, field, entry[key]);
  }
  return { own, others };
}
