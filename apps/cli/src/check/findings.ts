import { relative } from 'node:path';
import { compareText } from '@brine/value';
import { HELD_BACK } from './blocked-functions.ts';

/** `unchecked` is what the check could not judge. */
export type Severity = 'error' | 'warning' | 'unchecked';

export interface Place {
  file: string | null;
  line: number | null;
}

export interface Finding extends Place {
  severity: Severity;
  /** It is an error that Salt would not make, or an option that Brine cannot serve. */
  blocks: boolean;
  message: string;
  /** Empty where it holds for any minion. */
  minions: string[];
}

const PLACE = /(?<=^|\(|: |\n)([^():\n]+), line (\d+)/;
const LEAD = /^(Rendering SLS '[^']*' failed: |Unable to read the top file.*\n)/;
const PLACE_IN_FRONT = /^[^():\n]+, line \d+(, column \d+| of the rendered text)?: /;
const PLACE_BEHIND = / See SLS '[^']*'( \([^)]*\))?\.$/;
const PLACE_WITHIN = /,? (in|for) SLS '[^']*'( \([^)]*\))?/g;

/** Brine's messages give their place as "FILE, line N". This parts it from what they say. */
export function partMessage(full: string): Place & { message: string } {
  const text = full.replace(LEAD, '').replace(/, included by '[^']*'/g, '');
  // What follows the first line is an excerpt, which may quote a secret, or the steps of a cycle.
  const told = text.startsWith('Recursive requisites') ? text : text.replace(/\n.*/s, '');
  const [, file = null, line] = PLACE.exec(told) ?? /^([^():\s]+\.\w+): /.exec(told) ?? [];
  let message = told.replace(line ? PLACE_IN_FRONT : `${file}: `, '').replace(PLACE_BEHIND, '');
  if (line && message.match(PLACE_WITHIN)?.length === 1) message = message.replace(PLACE_WITHIN, '');
  return { file, line: line ? Number(line) : file ? 1 : null, message };
}

/** A path as short as it can be for someone in the working folder. */
export function shownPath(path: string): string {
  const near = relative('.', path);
  return path.startsWith('/') && !near.startsWith('..') && process.cwd() !== '/' ? near : path;
}

const MAX_NAMED = 3;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export function describeMinions(minions: string[]): string {
  const more = minions.length > MAX_NAMED ? ` and ${minions.length - MAX_NAMED} more` : '';
  return minions.length === 0 ? '' : ` [${minions.slice(0, MAX_NAMED).join(', ')}${more}]`;
}

export const describePlace = ({ file, line }: Place): string => [file, line].filter(Boolean).join(':');

export function describeFinding(finding: Finding): string {
  const { severity, message, minions } = finding;
  return [describePlace(finding), severity, message + describeMinions(minions)].filter(Boolean).join(': ');
}

export const ANOTHER_ROOT = 'Its top folder is missing too, and may be in another root.';

export const REMOVES_BRINE = 'would remove Brine';

/** How Brine's messages say that something is Salt's, and not here. */
const LACKING =
  /Salt has (it and|it as|a module)|Some releases of Salt have it|is not supported by Brine|Brine (does not|has no)\b/;

/** Holds each finding once, with the minions that it is true of. */
export class Findings {
  readonly #byKey = new Map<string, Omit<Finding, 'minions'> & { minions: Set<string> }>();

  block(found: Place & { message: string }): void {
    this.#add('error', true, found);
  }

  add(given: Severity, found: Place & { message: string }, minion?: string): void {
    const severity = found.message.includes(HELD_BACK) ? 'unchecked' : given;
    const isNew = LACKING.test(found.message) || found.message.includes(REMOVES_BRINE);
    this.#add(severity, severity === 'error' && isNew, found, minion);
  }

  #add(
    severity: Severity,
    blocks: boolean,
    { file, line, message }: Place & { message: string },
    minion?: string,
  ): void {
    // A message that differs by the minion's id alone is the same finding.
    const keys = [message, minion ? message.replaceAll(minion, '\0') : message].map((text) =>
      [severity, file, line, text].join('\n'),
    );
    const known = keys.map((key) => this.#byKey.get(key)).find(Boolean);
    const finding = known ?? {
      severity,
      blocks,
      file: file && shownPath(file),
      line,
      message,
      minions: new Set<string>(),
    };
    if (minion) finding.minions.add(minion);
    for (const key of keys) this.#byKey.set(key, finding);
  }

  list(): Finding[] {
    return Array.from(new Set(this.#byKey.values()), (finding) => ({ ...finding, minions: [...finding.minions] })).sort(
      (a, b) => compareText(a.file ?? '', b.file ?? '') || (a.line ?? 0) - (b.line ?? 0),
    );
  }
}
