import { distance } from 'fastest-levenshtein';
import { BrineError } from './value.ts';

/** Lines and columns count from 1. */
export interface SourcePosition {
  line: number;
  column: number;
}

const EXCERPT_WIDTH = 160;

export function positionAt(text: string, offset: number): SourcePosition {
  let line = 1;
  let lineStart = 0;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) {
    line++;
    lineStart = at + 1;
  }
  return { line, column: offset - lineStart + 1 };
}

/** The lines up to a position, numbered, with a caret under the column. */
export function excerpt(text: string, { line, column }: SourcePosition): string {
  const first = Math.max(1, line - 2);
  const left = Math.max(0, column - EXCERPT_WIDTH + 40);
  const gutter = String(line).length;
  const rows = text
    .split(/\r?\n/, line)
    .slice(first - 1)
    .map((row, index) => {
      const shown = row.slice(left, left + EXCERPT_WIDTH).replaceAll('\t', ' ');
      return `${first + index === line ? '>' : ' '} ${String(first + index).padStart(gutter)} | ${shown}`.trimEnd();
    });
  return [...rows, `  ${' '.repeat(gutter)} | ${' '.repeat(Math.max(0, column - 1 - left))}^`].join('\n');
}

/** Text that is not valid YAML or JSON. The caller knows which file it came from, and adds that. */
export class ParseError extends BrineError {
  readonly problem: string;
  readonly offset: number;
  readonly position: SourcePosition;

  constructor(problem: string, text: string, offset: number) {
    const position = positionAt(text, offset);
    super(`line ${position.line}, column ${position.column}: ${problem}`);
    this.problem = problem;
    this.offset = offset;
    this.position = position;
  }
}

/** Without the dashes of a flag and the modules or folders that both begin with, which make any two names look alike. */
function distinctParts(one: string, other: string): [string, string] {
  let start = 0;
  for (let at = 0; at < one.length && one[at] === other[at]; at++) {
    if ('./'.includes(one.charAt(at)) || (one[at] === '-' && start === at)) start = at + 1;
  }
  return [one.slice(start), other.slice(start)];
}

/** With the first two letters that are out of place exchanged. */
function swapped(typed: string, meant: string): string {
  let at = 0;
  while (at < typed.length && typed[at] === meant[at]) at++;
  return typed.slice(0, at) + typed.charAt(at + 1) + typed.charAt(at) + typed.slice(at + 2);
}

/** How many slips of the hand lead from one to the other, or Infinity if they are more likely two different words. */
function slipsBetween(typed: string, meant: string): number {
  if (typed === meant) return 0;
  const length = Math.max(typed.length, meant.length);
  const allowed = Math.min(Math.max(1, Math.floor(length / 4)), 3);
  if (typed.length < 3 || Math.abs(typed.length - meant.length) > allowed) return Number.POSITIVE_INFINITY;
  const unswapped = swapped(typed, meant);
  if (unswapped === meant) return 1;
  const slips = Math.min(distance(typed, meant), 1 + distance(unswapped, meant));
  // Short names are all near each other (`php` and `pip`), and a first letter is seldom wrong (`nftables`).
  const isPlausible = length > 3 && (typed[0] === meant[0] || (slips === 1 && length > 4));
  return slips <= allowed && isPlausible ? slips : Number.POSITIVE_INFINITY;
}

/** The candidate that `name` is most likely a slip for, if any is close. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let fewest = Number.POSITIVE_INFINITY;
  for (const candidate of candidates) {
    const slips = slipsBetween(...distinctParts(name.toLowerCase(), candidate.toLowerCase()));
    if (slips < fewest && candidate !== name) {
      best = candidate;
      fewest = slips;
    }
  }
  return best;
}

/** A sentence to append to an error message, with its leading space, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const suggestion = nearest(name, candidates);
  return suggestion === undefined ? '' : ` Did you mean '${suggestion}'?`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
