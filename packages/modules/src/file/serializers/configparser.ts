import { ArgumentError } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { splitLines } from '../../shared/fs/text.ts';
import { optionReader, type Serializer, textOf } from './serializer.ts';

const OPTIONS = [
  ...['defaults', 'allow_no_value', 'delimiters', 'comment_prefixes', 'inline_comment_prefixes', 'strict'],
  ...['empty_lines_in_values', 'default_section', 'interpolation'],
];
const MAX_REFERENCE_DEPTH = 10;

/** An option that stands alone on its line has the value None. */
type Section = Map<string, string | null>;

interface Dialect {
  defaults: Section;
  defaultSection: string;
  allowsBare: boolean;
  delimiters: string[];
  comments: string[];
  inlineComments: string[];
  keepsEmptyLines: boolean;
  interpolates: boolean;
}

const sectionOf = (options: Dict): Section =>
  new Map(Array.from(options, ([key, value]) => [str(key).toLowerCase(), value === null ? null : str(value)]));

function dialectOf(options: Dict): Dialect {
  const read = optionReader('configparser', options, OPTIONS);
  return {
    defaults: sectionOf(read.dict('defaults') ?? new Dict()),
    defaultSection: read.text('default_section') ?? 'DEFAULT',
    allowsBare: read.flag('allow_no_value') ?? false,
    delimiters: read.texts('delimiters') ?? ['=', ':'],
    comments: read.texts('comment_prefixes') ?? ['#', ';'],
    inlineComments: read.texts('inline_comment_prefixes') ?? [],
    keepsEmptyLines: read.flag('empty_lines_in_values') ?? true,
    interpolates: !options.has('interpolation'),
  };
}

function withoutComment(line: string, { comments, inlineComments }: Dialect): string {
  if (comments.some((mark) => line.trimStart().startsWith(mark))) return '';
  const spaced = ` ${line.replaceAll('\t', ' ')}`;
  const starts = inlineComments.map((mark) => spaced.indexOf(` ${mark}`)).filter((at) => at !== -1);
  return line.slice(0, Math.min(line.length, ...starts));
}

function splitOption(text: string, { delimiters }: Dialect): [key: string, value: string | null] {
  const found = delimiters.filter((mark) => text.includes(mark));
  const [first] = found.sort((a, b) => text.indexOf(a) - text.indexOf(b));
  if (first === undefined) return [text.toLowerCase(), null];
  const at = text.indexOf(first);
  return [text.slice(0, at).trim().toLowerCase(), text.slice(at + first.length).trim()];
}

function readSections(text: string, dialect: Dialect): Map<string, Section> {
  const sections = new Map([[dialect.defaultSection, dialect.defaults]]);
  let section: Section | undefined;
  let open: { key: string; margin: number } | undefined;
  for (const [index, line] of splitLines(text).entries()) {
    const content = withoutComment(line, dialect).trim();
    const margin = line.search(/\S/);
    if (content === '' && !dialect.keepsEmptyLines) open = undefined;
    if (content === '' && (margin !== -1 || !open)) continue;
    if (open && (content === '' || margin > open.margin)) {
      section?.set(open.key, `${section.get(open.key)}\n${content}`);
      continue;
    }
    open = undefined;
    const name = /^\[(.+)\]/.exec(content)?.[1];
    if (name !== undefined) {
      section = sections.get(name) ?? new Map();
      sections.set(name, section);
      continue;
    }
    const [key, value] = splitOption(content, dialect);
    if (!section) throw new ArgumentError(`File contains no section headers: line ${index + 1} stands above the first`);
    if (value === null && !dialect.allowsBare) {
      throw new ArgumentError(`Line ${index + 1} is an option without a value. Set the option allow_no_value.`);
    }
    section.set(key, value);
    if (value !== null) open = { key, margin };
  }
  return sections;
}

/** Fills in each `%(name)s`. Any other percent sign stays as it is, and so is written back unchanged. */
function interpolated(value: string, section: Section, depth = 0): string {
  if (depth > MAX_REFERENCE_DEPTH) throw new ArgumentError('Options of the file refer to each other in a circle');
  return value.replace(/%%|%\(([^)]+)\)s/g, (reference, name: string | undefined) => {
    const found = name && section.get(name.toLowerCase());
    return typeof found === 'string' ? interpolated(found.trimEnd(), section, depth + 1) : reference;
  });
}

function sectionText(name: string, section: Section, { allowsBare, delimiters }: Dialect): string {
  const lines = Array.from(section, ([key, value]) =>
    value === null && allowsBare ? `${key}\n` : `${key} ${delimiters[0]} ${str(value).replaceAll('\n', '\n\t')}\n`,
  );
  return `[${name}]\n${lines.join('')}\n`;
}

export const serializer: Serializer = {
  serialize(value, options) {
    const dialect = dialectOf(options);
    if (!isDict(value)) throw new ArgumentError('configparser can only serialize dictionaries: a mapping of sections');
    const sections = new Map([[dialect.defaultSection, dialect.defaults]]);
    for (const [key, content] of value) {
      const name = str(key);
      if (!isDict(content)) throw new ArgumentError(`configparser needs a mapping for the section '${name}'`);
      sections.set(name, new Map([...(sections.get(name) ?? []), ...sectionOf(content)]));
    }
    if (sections.get(dialect.defaultSection)?.size === 0) sections.delete(dialect.defaultSection);
    return Array.from(sections, ([name, section]) => sectionText(name, section, dialect)).join('');
  },
  /** As in Salt, each section gets the defaults, which are no section of their own. */
  deserialize(content, options) {
    const dialect = dialectOf(options);
    const sections = readSections(textOf(content), dialect);
    sections.delete(dialect.defaultSection);
    const withDefaults = (own: Section): Dict => {
      const section = new Map([...dialect.defaults, ...own]);
      const read = (value: string | null): Value =>
        dialect.interpolates ? interpolated((value ?? '').trimEnd(), section) : (value?.trimEnd() ?? null);
      return new Dict(Array.from(section, ([key, value]) => [key, read(value)]));
    };
    return new Dict(Array.from(sections, ([name, own]) => [name, withDefaults(own)]));
  },
};
