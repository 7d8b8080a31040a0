import { ArgumentError } from '@brine/sdk';
import { Dict } from '@brine/value';
import { joinLines, splitLines } from '../shared/fs/text.ts';

/** An option with its continuation lines, or any other line, kept exactly as it was written. */
interface Item {
  /** All of it for another line; for an option, what comes before the value. */
  lead: string;
  option?: { key: string; value: string; padding: string };
}

interface Section {
  /** `undefined` for the options above the first heading. */
  name: string | undefined;
  heading: string[];
  items: Item[];
}

const HEADING = /^\s*\[(.+)\]\s*(?:[#;].*)?$/;

const marginOf = (line: string): string => /^[ \t]*/.exec(line)?.[0] ?? '';
const isComment = (line: string): boolean => /^\s*[#;]/.test(line);

/** An INI file in which a change touches only its own lines. A repeated section or key reads as its last. */
export class IniDocument {
  readonly #sections: Section[];
  readonly #separator: string;
  /** The separator as the file's first option spaces it. */
  #spaced: string | undefined;

  constructor(text: string, separator: string) {
    if (separator === '') throw new ArgumentError('The separator cannot be empty');
    this.#separator = separator.trim() || separator;
    let section: Section = { name: undefined, heading: [], items: [] };
    this.#sections = [section];
    for (const line of splitLines(text)) {
      const name = HEADING.exec(line)?.[1];
      const last = section.items.at(-1);
      if (name !== undefined) {
        section = { name, heading: [line], items: [] };
        this.#sections.push(section);
      } else if (
        last?.option &&
        line.trim() &&
        !isComment(line) &&
        marginOf(line).length > marginOf(last.lead).length
      ) {
        last.option.value += `\n${line}`;
      } else {
        const item = isComment(line) ? { lead: line } : this.#parse(line);
        this.#spaced ??= item.option?.value ? item.option.padding : undefined;
        section.items.push(item);
      }
    }
  }

  #parse(line: string): Item {
    const start = marginOf(line).length;
    const at = line.indexOf(this.#separator, start + 1);
    if (at === -1) return { lead: line };
    const key = line.slice(start, at).trimEnd();
    const value = line.slice(at + this.#separator.length).trimStart();
    const lead = line.slice(0, line.length - value.length);
    return { lead, option: { key, value, padding: lead.slice(start + key.length) } };
  }

  #named(name: string | undefined): Section[] {
    return this.#sections.filter((section) => section.name === name);
  }

  has(section: string): boolean {
    return this.#named(section).length > 0;
  }

  options(section: string | undefined): Map<string, string> {
    const items = this.#named(section).flatMap((found) => found.items);
    return new Map(items.flatMap(({ option }) => (option ? [[option.key, option.value.trimEnd()]] : [])));
  }

  toDict(): Dict {
    const all = new Dict(this.options(undefined));
    for (const { name } of this.#sections) if (name !== undefined) all.set(name, new Dict(this.options(name)));
    return all;
  }

  #section(name: string | undefined): Section {
    const found = this.#named(name).at(-1);
    if (found) return found;
    if (!name || /[\r\n]/.test(name)) throw new ArgumentError('The name of a section must be one line, and not empty');
    const before = this.#sections.at(-1);
    if ((before?.items.at(-1)?.lead ?? before?.heading[0])?.trim()) before?.items.push({ lead: '' });
    const section = { name, heading: [`[${name}]`], items: [] };
    this.#sections.push(section);
    return section;
  }

  addSection(name: string): void {
    this.#section(name);
  }

  /** Gives the value as it will be read back: further lines are indented, so that none can pass for an option. */
  set(sectionName: string | undefined, key: string, given: string): string {
    if (/^[\s#;[]|[\r\n]|\s$|^$/.test(key) || key.includes(this.#separator))
      throw new ArgumentError(`'${key}' cannot be the name of an option`);
    const { items } = this.#section(sectionName);
    const existing = this.#named(sectionName)
      .flatMap((found) => found.items)
      .findLast((item) => item.option?.key === key);
    const lastOption = items.findLastIndex((item) => item.option);
    const margin = marginOf((existing ?? items[lastOption])?.lead ?? '');
    const [first = '', ...more] = given.trim().split(/\r\n|\r|\n/);
    if (more.some((line) => HEADING.test(line) || isComment(line))) {
      throw new ArgumentError(`A line in the value of '${key}' would be read as a comment or as the name of a section`);
    }
    const indented = more
      .filter((line) => line.trim())
      .map((line) => (marginOf(line).length > margin.length ? line : `${margin}    ${line}`));
    const value = [first, ...indented].join('\n');
    if (existing?.option) {
      if (existing.option.value.trimEnd() === value) return value;
      if (/^\s.*\S$/.test(existing.option.padding)) existing.lead += ' ';
      existing.option.value = value;
      return value;
    }
    const padding = this.#spaced ?? (this.#separator.trim() ? ` ${this.#separator} ` : this.#separator);
    // Best beside its own commented-out example; otherwise after the options, before any comment on the next section.
    const example = items.findIndex(
      ({ lead }) => isComment(lead) && this.#parse(lead.replace(/^[\s#;]+/, '')).option?.key === key,
    );
    const after = [example, lastOption].find((index) => index !== -1) ?? items.findLastIndex(({ lead }) => lead.trim());
    items.splice(after + 1, 0, { lead: margin + key + padding, option: { key, value, padding } });
    return value;
  }

  /** Gives the value that it had. A key that stands alone on its line has an empty one. */
  remove(sectionName: string | undefined, key: string): string | undefined {
    let value = this.options(sectionName).get(key);
    for (const section of this.#named(sectionName)) {
      const kept = section.items.filter(({ lead, option }) => (option?.key ?? lead.trim()) !== key);
      if (kept.length < section.items.length) value ??= '';
      section.items = kept;
    }
    return value;
  }

  /** Comments that stand directly above the next heading belong to it, and stay. */
  removeSection(name: string): Map<string, string> | undefined {
    if (!this.has(name)) return undefined;
    const options = this.options(name);
    for (const section of this.#named(name)) {
      const index = this.#sections.indexOf(section);
      const trailing = section.items.slice(section.items.findLastIndex(({ lead }) => !isComment(lead)) + 1);
      this.#sections.splice(index, 1);
      if (index < this.#sections.length) this.#sections[index - 1]?.items.push(...trailing);
    }
    return options;
  }

  /** Takes away the spaces around every separator. */
  closeUp(): void {
    const padding = this.#separator;
    for (const item of this.#sections.flatMap(({ items }) => items)) {
      if (!item.option) continue;
      item.lead = marginOf(item.lead) + item.option.key + padding;
      item.option.padding = padding;
    }
  }

  toString(): string {
    return joinLines(
      this.#sections.flatMap(({ heading, items }) => [
        ...heading,
        ...items.map(({ lead, option }) => lead + (option?.value ?? '')),
      ]),
    );
  }
}
