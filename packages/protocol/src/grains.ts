import { Dict, str } from '@brine/value';
import { pack } from '@brine/value/codec';
import { MESSAGE_LIMITS } from './session.ts';

/** The most that a master keeps of one minion's grains. */
const MAX_GRAINS_BYTES = 8 * 2 ** 20;
/** What fits beside the other fields, in the message of a peer whose key is not known to be accepted. */
export const STRANGER_GRAINS_BYTES = MESSAGE_LIMITS.unknownPeer - 64 * 1024;
const NAMES_TOLD = { count: 20, length: 100 };

export interface FittedGrains {
  grains: Dict;
  /** The first names of those that were left out, if any were. */
  omitted?: string[] | undefined;
}

/** Leaves out the largest grains until the rest fit, so that no grain can cut a minion off. */
export function fitGrains(all: Dict, limit = MAX_GRAINS_BYTES): FittedGrains {
  let excess = pack(all).length - limit;
  if (excess <= 0) return { grains: all };
  const sizes = Array.from(all, ([name, value]) => ({ name, bytes: pack(name).length + pack(value).length }));
  const grains = new Dict(all);
  const omitted: string[] = [];
  for (const { name, bytes } of sizes.sort((a, b) => b.bytes - a.bytes)) {
    if (excess <= 0) break;
    if (name === 'id') continue;
    grains.delete(name);
    excess -= bytes;
    if (omitted.length < NAMES_TOLD.count) omitted.push(str(name).slice(0, NAMES_TOLD.length));
  }
  return { grains, omitted };
}

/** For the logs of both sides. */
export function describeOmitted(id: string, omitted: string[], limit = MAX_GRAINS_BYTES): string {
  const names = omitted.map((name) => JSON.stringify(name)).join(', ');
  return (
    `The grains of ${id} are over the limit of ${Math.ceil(limit / 2 ** 20)} MiB. ` +
    `The master has them without the largest, which targets and pillar cannot use: ${names}`
  );
}
