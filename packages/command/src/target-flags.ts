import type { Submission } from '@brine/protocol/admin';
import { type Given, UsageError } from './flags.ts';

export const TARGET_FLAGS = {
  pcre: { names: '-E --pcre', doc: 'The target is a regular expression.' },
  list: { names: '-L --list', doc: 'The target is a list of ids.' },
  grain: { names: '-G --grain', doc: 'The target is grain:glob.' },
  grain_pcre: { names: '-P --grain-pcre', doc: 'The target is grain:regex.' },
  pillar: { names: '-I --pillar', doc: 'The target is pillar-key:glob.' },
  pillar_pcre: { names: '-J --pillar-pcre', doc: 'The target is pillar-key:regex.' },
  ipcidr: { names: '-S --ipcidr', doc: 'The target is an address or a subnet.' },
  nodegroup: { names: '-N --nodegroup', doc: "The target is one of the master's nodegroups." },
  delimiter: { names: '--delimiter TEXT', doc: 'What separates the keys of a grain or pillar target.' },
  range: { names: '-R --range', doc: '', refused: 'there is no client for a range server' },
} as const;

/** Apart, since `-C` means something else to `salt-cp`. */
export const COMPOUND_FLAG = {
  compound: { names: '-C --compound', doc: 'The target is a compound expression.' },
} as const;

const TYPES = [
  'pcre',
  'list',
  'grain',
  'grain_pcre',
  'pillar',
  'pillar_pcre',
  'ipcidr',
  'nodegroup',
  'compound',
] as const;

export type TargetChoice = Pick<Submission, 'target' | 'targetType' | 'delimiter'>;

export function readTarget(
  text: string | undefined,
  given: Given<typeof TARGET_FLAGS & typeof COMPOUND_FLAG>,
): TargetChoice {
  if (text === undefined) throw new UsageError('Name a target');
  const [targetType = 'glob', second] = TYPES.filter((type) => given[type]);
  if (second) throw new UsageError(`A target has one type, and both ${targetType} and ${second} were given`);
  const target =
    targetType === 'list'
      ? text
          .split(text.includes(',') ? ',' : /\s+/)
          .map((id) => id.trim())
          .filter(Boolean)
      : text;
  return { target, targetType, delimiter: given.delimiter };
}
