import type { Platform } from './platforms.ts';

/** A log message, which may come at any time and says nothing about the command. */
const LOGGED = /^\s*%[A-Z_\d-]+-\d-/;

export interface Verdict {
  /** Devices begin refusals and notices with the same sign, and no list has all of either. */
  outcome: 'taken' | 'doubtful' | 'refused';
  notices: string[];
}

/** What the lines that a device printed say of the command before them. */
export function judge(lines: string[], { error, doubtful, notice }: Platform): Verdict {
  const said = lines.filter((line) => !LOGGED.test(line));
  const notices = said.filter((line) => notice.test(line)).map((line) => line.trim());
  const rest = said.filter((line) => !notice.test(line));
  if (error.test(rest.join('\n'))) return { outcome: 'refused', notices };
  return { outcome: rest.some((line) => doubtful.test(line)) ? 'doubtful' : 'taken', notices };
}
