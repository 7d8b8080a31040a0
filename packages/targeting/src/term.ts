import { BrineError, Dict, type Value } from '@brine/value';
import { compileGlob } from '@brine/value/glob';
import { parseAddress, parseNetwork } from '@brine/value/ip';
import { compileRegex } from '@brine/value/regex';

export class TargetError extends BrineError {}

/** The keys of one mapping that a target may look at, besides any that are not text. */
export interface Wanted {
  step: string;
  /** Only whether it is there. */
  rest: string;
  /** What is wanted of the value of `step`, if that is a mapping. Without it, all. */
  below?: Wanted | undefined;
}

/** Data that takes time to read whole. */
export interface PartlyReadable {
  /** At least what is wanted, or all. The caller does not change it. */
  along(wanted: Wanted | undefined): Dict;
}

export const readAlong = (data: Dict | PartlyReadable, wanted: Wanted | undefined): Dict =>
  data instanceof Dict ? data : data.along(wanted);

/** Leave out `grains` or `pillar` when they are not known. That is not the same as empty. */
export interface Minion {
  id: string;
  grains?: Dict | PartlyReadable | undefined;
  pillar?: Dict | PartlyReadable | undefined;
}

/** `undefined` means that the answer depends on data that is not known. */
export type Test = (minion: Minion) => boolean | undefined;

export interface Term {
  test: Test;
  reads?: 'grains' | 'pillar';
  isRegex?: boolean;
  ids?: string[];
}

export function globTerm(pattern: string): Term {
  const matches = compileGlob(pattern);
  return { test: ({ id }) => matches(id) };
}

export function listTerm(names: string[]): Term {
  const ids = new Set(names);
  ids.delete('');
  return { test: ({ id }) => ids.has(id), ids: [...ids] };
}

export function regexTerm(pattern: string): Term {
  const regex = compileRegex(pattern);
  return { test: ({ id }) => regex.match(id) !== undefined, isRegex: true };
}

export function subnetTerm(text: string): Term {
  const network = parseNetwork(text);
  if (!network) {
    const enclosing = parseNetwork(text, { strict: false });
    throw new TargetError(
      enclosing
        ? `'${text}' has host bits set; its network is ${enclosing}`
        : `'${text}' is not an IP address or network`,
    );
  }
  const grain = `ipv${network.version}`;
  const wanted = { step: grain, rest: grain };
  const isInside = (item: Value | undefined): boolean => {
    const address = typeof item === 'string' ? parseAddress(item) : undefined;
    return address !== undefined && network.contains(address);
  };
  return {
    reads: 'grains',
    test: ({ grains }) => {
      if (!grains) return undefined;
      const addresses = readAlong(grains, wanted).get(grain);
      return Array.isArray(addresses) ? addresses.some(isInside) : isInside(addresses);
    },
  };
}
