import { type AutomationEntries, type AutomationRequest, type Context, ExecutionError } from '@brine/sdk';
import { Dict, type PlainRecord, type Value } from '@brine/value';
import { withLock } from '../os/lock.ts';

/** Reads or changes the minion's schedule or beacons. */
export async function askAutomation(context: Context, request: AutomationRequest): Promise<AutomationEntries> {
  const { automation } = context.agent;
  if (!automation) throw new ExecutionError(`Only a minion has ${request.section} to read or change`);
  if (!request.changes && !request.save) return automation(request);
  // A job learns the pillar's secrets when it first reads the pillar.
  await context.pillar();
  // Without a daemon to put them in order, two `salt-call`s would write the same file.
  return withLock(context, request.section, () => automation({ ...request, secrets: context.secrets.list() }));
}

export const allOf = ({ own, pillar }: AutomationEntries): Dict => new Dict([...pillar, ...own]);

export const only = (name: string, value: Value): Dict => new Dict([[name, value]]);

/** A change would last only until the next refresh. */
export function refuseIfFromPillar({ own, pillar }: AutomationEntries, name: string): void {
  if (pillar.has(name) && !own.has(name)) throw new ExecutionError(`${name} is configured in pillar. Change it there.`);
}

/** What a function or a state would do to the schedule or the beacons. Without `apply`, there is nothing to do. */
export interface EntryEdit {
  /** The comment of a dry run, or the reason why there is nothing to do. */
  expected: string;
  changes?: PlainRecord;
  apply?(): Promise<string>;
}
