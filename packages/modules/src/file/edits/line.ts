import { type Args, ArgumentError, ExecutionError, param } from '@brine/sdk';
import { str } from '@brine/value';
import { compileRegex, type Regex, RegexError } from '@brine/value/regex';
import { strftime } from '@brine/value/strftime';
import { splitLines } from '../../shared/fs/text.ts';
import { showChangesParam } from '../../shared/sources/params.ts';
import type { Rewrite } from './edit.ts';

const MODES = ['ensure', 'replace', 'delete', 'insert'];

export const lineParams = {
  content: param.text('The line.').optional(),
  match: param
    .text('Text, or a regular expression, that finds the line to replace or delete. Default: `content`.')
    .optional(),
  mode: param.custom(MODES.join(' | '), 'What to do.', (value) => {
    if (MODES.includes(str(value).toLowerCase())) return str(value).toLowerCase();
    throw new ArgumentError(`must be one of ${MODES.join(', ')}, not '${str(value)}'`);
  }),
  location: param.custom('start | end', 'Where in the file to insert.', (value) => str(value).toLowerCase()).optional(),
  before: param.text('Text, or a regular expression, that finds the line which is to follow.').optional(),
  after: param.text('Text, or a regular expression, that finds the line which is to come first.').optional(),
  show_changes: showChangesParam,
  backup: param.flag('Keep the old content beside the file, with the time as a suffix.').default(false),
  quiet: param.flag('For the function, a missing file is no error.').default(false),
  indent: param.flag('Indent the line like its neighbour.').default(true),
};
type LineArgs = Args<typeof lineParams>;

export const timeSuffix = (): string => strftime(new Date(), '.%Y-%m-%d-%H-%M-%S');

function regexIfValid(pattern: string): Regex | undefined {
  try {
    return compileRegex(pattern, { dotAll: true });
  } catch (error) {
    if (error instanceof RegexError) return undefined;
    throw error;
  }
}

/** The indices of the lines that hold `wanted`, as text or as a pattern. */
function find(lines: string[], wanted: string | undefined): number[] {
  if (!wanted) return [];
  const regex = regexIfValid(wanted);
  return lines.flatMap((line, index) => (`${line}\n`.includes(wanted) || regex?.search(`${line}\n`) ? [index] : []));
}

function anchor(lines: string[], args: LineArgs, side: 'before' | 'after'): number | undefined {
  const found = find(lines, args[side]);
  if (found.length > 1)
    throw new ExecutionError(
      `Found more than expected occurrences in "${side}" expression: ${found.length} lines match`,
    );
  return found[0];
}

/** The file's lines, and the new line ready to go among them. */
class Placement {
  readonly lines: string[];
  readonly #content: string;
  readonly #indent: boolean;

  constructor(lines: string[], content: string, indent: boolean) {
    this.lines = lines;
    this.#content = content.endsWith('\n') ? content.slice(0, -1) : content.trimEnd();
    this.#indent = indent;
  }

  get length(): number {
    return this.#content.split('\n').length;
  }

  isAt(index: number): boolean {
    const there = this.lines.slice(index, index + this.length).join('\n');
    return index >= 0 && index < this.lines.length && there.trim() === this.#content.trim();
  }

  /** Puts it at `index` in the place of `replaced` lines, indented like the line `model`. */
  put(index: number, model: number | undefined, replaced = 0): string[] {
    const margin = model === undefined || !this.#indent ? undefined : /^[ \t]*/.exec(this.lines[model] ?? '')?.[0];
    return this.lines.toSpliced(
      index,
      replaced,
      margin === undefined ? this.#content : margin + this.#content.trimStart(),
    );
  }

  putAfter(index: number): string[] {
    return this.isAt(index + 1) ? this.lines : this.put(index + 1, index);
  }

  putBefore(index: number, model: number | undefined): string[] {
    return this.isAt(index - this.length) ? this.lines : this.put(index, model);
  }
}

function ensureBetween(place: Placement, after: number, before: number): string[] {
  const between = before - after - 1;
  if (between === 0 || between === 1) return place.put(after + 1, after, between);
  if (place.lines.some((_, index) => index > after && index < before && place.isAt(index))) return place.lines;
  throw new ExecutionError('Found more than one line between boundaries "before" and "after".');
}

function add(place: Placement, args: LineArgs): string[] {
  const { lines } = place;
  const inserting = args.mode === 'insert';
  if (inserting && args.location === 'start') return place.isAt(0) ? lines : place.put(0, undefined);
  if (inserting && args.location === 'end') return place.putBefore(lines.length, lines.length);
  if (!args.before && !args.after) {
    throw new ArgumentError(
      inserting
        ? 'On insert either "location" or "before/after" conditions are required. The location is start or end.'
        : "Wrong conditions? The mode ensure needs 'before' or 'after'",
    );
  }
  const before = anchor(lines, args, 'before');
  const after = anchor(lines, args, 'after');
  if (!inserting && before !== undefined && after !== undefined) return ensureBetween(place, after, before);
  if (before !== undefined) return place.putBefore(before, inserting ? before : before - 1);
  if (after !== undefined) return place.putAfter(after);
  throw new ExecutionError(
    "Wrong conditions? No line matches 'before' or 'after', so there is nowhere to put the line",
  );
}

function rewriteLines(lines: string[], args: LineArgs): string[] {
  const place = new Placement(lines, args.content ?? '', args.indent);
  if (args.mode === 'insert' || args.mode === 'ensure') return add(place, args);
  const [first] = find(lines, args.match || ((args.before ?? args.after) === undefined ? args.content : undefined));
  if (first === undefined) return lines;
  if (args.mode === 'delete') return lines.filter((line) => line !== lines[first]);
  return place.length > 1 && place.isAt(first) ? lines : place.put(first, first, 1);
}

export function settingLine(args: LineArgs): Rewrite {
  if (args.content === undefined && args.mode !== 'delete')
    throw new ArgumentError('Content can only be empty if mode is delete');
  return {
    apply(text) {
      const lines = rewriteLines(splitLines(text), args);
      return lines.join('\n') + (lines.length > 0 && (text === '' || text.endsWith('\n')) ? '\n' : '');
    },
  };
}
