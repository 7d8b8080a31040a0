import { createInterface } from 'node:readline';
import type { Printer } from '@brine/command';

/** Asks as Salt does. The end of the input is a no, whatever the default. */
export async function confirm(defaultsToYes: boolean, printer: Printer): Promise<boolean> {
  printer.say(defaultsToYes ? 'Proceed? [n/Y] ' : 'Proceed? [N/y] ');
  for await (const line of createInterface({ input: process.stdin })) {
    return line.trim() === '' ? defaultsToYes : /^y/i.test(line.trim());
  }
  printer.say('\n');
  return false;
}
