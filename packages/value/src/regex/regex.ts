import { LruCache } from '../lru-cache.ts';
import type { Alphabet } from './characters.ts';
import { parseRegex } from './parse.ts';
import { type ParsedRegex, RegexError, type RegexFlags } from './syntax.ts';
import { parseTemplate } from './template.ts';
import { type Translation, translate } from './translate.ts';

export interface Match {
  /** Offsets in UTF-16 units, fit for `slice`. */
  start: number;
  end: number;
  text: string;
  /** As Python's `groups()`: the first item is group 1. A group that took no part is `undefined`. */
  groups: (string | undefined)[];
  named: ReadonlyMap<string, string | undefined>;
}

const MODES = {
  search: { suffix: '', flag: 'g' },
  match: { suffix: '', flag: 'y' },
  fullMatch: { suffix: '$', flag: 'y' },
  // JavaScript backtracks out of an optional group that matched nothing, so this finds a longer match if any exists.
  nonEmpty: { suffix: '?', flag: 'y' },
};
type Mode = keyof typeof MODES;

const NO_NAMES: Match['named'] = new Map();

const alphabetOf = (text: string): Alphabet => (/[^\0-\x7f]/.test(text) ? 'unicode' : 'ascii');
const isInsidePair = (text: string, at: number): boolean => (text.codePointAt(at - 1) ?? 0) > 0xffff;

/** A compiled pattern with the behaviour of Python's `re.Pattern`. */
export class Regex {
  readonly #parsed: ParsedRegex;
  readonly #ascii: Translation;
  readonly #programs: Record<Alphabet, Partial<Record<Mode, RegExp>>> = { ascii: {}, unicode: {} };

  constructor(pattern: string, flags: RegexFlags) {
    this.#parsed = parseRegex(pattern, flags);
    this.#ascii = translate(this.#parsed, 'ascii');
  }

  get groupCount(): number {
    return this.#parsed.groupCount;
  }

  search(text: string): Match | undefined {
    return this.#find('search', text, 0, alphabetOf(text));
  }

  match(text: string): Match | undefined {
    return this.#find('match', text, 0, alphabetOf(text));
  }

  fullMatch(text: string): Match | undefined {
    return this.#find('fullMatch', text, 0, alphabetOf(text));
  }

  /** As `finditer`. A `limit` of 0 means none. */
  findAll(text: string, limit = 0): Match[] {
    return Array.from(this.#matches(text, limit));
  }

  /** As `subn`. A `count` of 0 means every match. */
  substitute(
    text: string,
    replacement: string | ((match: Match) => string),
    count = 0,
  ): { text: string; count: number } {
    const replace = typeof replacement === 'string' ? this.expander(replacement) : replacement;
    const result = { text: '', count: 0 };
    let copied = 0;
    for (const match of this.#matches(text, count)) {
      result.text += text.slice(copied, match.start) + replace(match);
      result.count++;
      copied = match.end;
    }
    result.text += text.slice(copied);
    return result;
  }

  /** As `Match.expand`: fills `\1` and `\g<name>` in a template. */
  expander(template: string): (match: Match) => string {
    const pieces = parseTemplate(template, this.#parsed);
    const fill = (group: number, match: Match): string => (group === 0 ? match.text : (match.groups[group - 1] ?? ''));
    return (match) => pieces.map((piece) => (typeof piece === 'string' ? piece : fill(piece, match))).join('');
  }

  /** The pieces between matches, with each match's groups among them. A group that took no part is `null`. */
  split(text: string, max = 0): (string | null)[] {
    const pieces: (string | null)[] = [];
    let copied = 0;
    for (const match of this.#matches(text, max)) {
      pieces.push(text.slice(copied, match.start), ...match.groups.map((group) => group ?? null));
      copied = match.end;
    }
    pieces.push(text.slice(copied));
    return pieces;
  }

  *#matches(text: string, limit: number): Generator<Match> {
    const alphabet = alphabetOf(text);
    let previous: Match | undefined;
    for (let count = 0; limit === 0 || count < limit; count++) {
      const from = previous?.end ?? 0;
      if (previous?.text === '') {
        const longer = this.#find('nonEmpty', text, from, alphabet);
        const next = from + (isInsidePair(text, from + 1) ? 2 : 1);
        previous = longer?.text ? longer : this.#find('search', text, next, alphabet);
      } else previous = this.#find('search', text, from, alphabet);
      if (!previous) return;
      yield previous;
    }
  }

  #program(mode: Mode, alphabet: Alphabet): RegExp {
    const programs = this.#programs[alphabet];
    if (programs[mode]) return programs[mode];
    const { source } = alphabet === 'ascii' ? this.#ascii : translate(this.#parsed, alphabet);
    const { suffix, flag } = MODES[mode];
    programs[mode] = new RegExp(source + suffix, `${flag}${this.#parsed.foldsThroughout ? 'i' : ''}u`);
    return programs[mode];
  }

  #execute(mode: Mode, text: string, from: number, alphabet: Alphabet): RegExpExecArray | null {
    try {
      const program = this.#program(mode, alphabet);
      program.lastIndex = from;
      return program.exec(text);
    } catch (cause) {
      if (!(cause instanceof RangeError || cause instanceof SyntaxError)) throw cause;
      const problem = `too large or complex to run on a text of ${text.length} characters`;
      throw new RegexError(problem, this.#parsed.pattern, { cause });
    }
  }

  #find(mode: Mode, text: string, from: number, alphabet: Alphabet): Match | undefined {
    let found = this.#execute(mode, text, from, alphabet);
    // V8 lets a pattern of assertions alone match between the halves of a surrogate pair.
    while (found && isInsidePair(text, found.index)) found = this.#execute(mode, text, found.index + 1, alphabet);
    if (!found) return undefined;
    const groups = this.#ascii.slots.map((slot) => found[slot]);
    const { groupNames } = this.#parsed;
    const named =
      groupNames.size === 0 ? NO_NAMES : new Map(Array.from(groupNames, ([name, group]) => [name, groups[group - 1]]));
    return { start: found.index, end: found.index + found[0].length, text: found[0], groups, named };
  }
}

const REMEMBERED_PATTERNS = 1024;
const compiled = new LruCache<string, Regex>(REMEMBERED_PATTERNS);

/** Compiles a pattern in Python's syntax. Throws RegexError. */
export function compileRegex(pattern: string, flags: RegexFlags = {}): Regex {
  const { ignoreCase, multiline, dotAll, verbose, ascii } = flags;
  const key = [ignoreCase, multiline, dotAll, verbose, ascii].map((flag) => (flag ? '1' : '0')).join('');
  return compiled.remember(key + pattern, () => new Regex(pattern, flags));
}

/** As Python's `re.escape`. */
export function escapeRegex(text: string): string {
  return text.replace(/[()[\]{}?*+\-|^$\\.&~# \t-\r]/g, '\\$&');
}
