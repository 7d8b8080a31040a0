import { isRefusal } from '@brine/runtime';
import { complain } from '../main.ts';
import type { Printer } from '../printer.ts';

const EXIT_NO_MATCH = 2;

/** Salt's output and exit code for a target that matches nothing. Any other error is thrown on. */
export function reportNoMatch(error: unknown, printer: Printer): number {
  if (!isRefusal(error, 'no-match')) throw error;
  printer.say(`${error.message}\n`);
  complain('ERROR: No return received');
  return EXIT_NO_MATCH;
}
