import { type Args, param } from '@brine/sdk';
import { MAX_DIFF_BYTES } from '../shared/fs/secret-lines.ts';
import { decodeText } from '../shared/fs/text.ts';
import { readForDiff, type Wanted } from '../shared/sources/content.ts';

export const cosmeticParams = {
  ignore_ordering: param
    .flag('Lines that only move, and empty lines, are written but trigger no `watch`, `onchanges` or `prereq`.')
    .default(false),
  ignore_whitespace: param.flag('As `ignore_ordering`, and also for space at the ends of a line.').default(false),
  ignore_comment_characters: param
    .texts('As `ignore_ordering`, and also for the rest of a line from one of these marks on.')
    .default([]),
};
export type Cosmetics = Args<typeof cosmeticParams>;

function substanceOf(bytes: Uint8Array, rules: Cosmetics): string {
  const marks = rules.ignore_comment_characters.filter(Boolean);
  return decodeText(bytes)
    .split('\n')
    .map((line) => marks.reduce((rest, mark) => rest.split(mark, 1).join(''), line))
    .map((line) => (rules.ignore_whitespace ? line.trim() : line))
    .filter(Boolean)
    .sort()
    .join('\n');
}

/** Whether a file differs from what it should hold only in ways that the state's author has said do not matter. */
export async function isCosmetic(path: string, wanted: Wanted, rules: Cosmetics): Promise<boolean> {
  if (!rules.ignore_ordering && !rules.ignore_whitespace && rules.ignore_comment_characters.length === 0) return false;
  const before = await readForDiff(path);
  const after = 'bytes' in wanted ? wanted.bytes : await readForDiff(await wanted.fetch());
  if (Math.max(before.length, after.length) > MAX_DIFF_BYTES) return false;
  return substanceOf(before, rules) === substanceOf(after, rules);
}
