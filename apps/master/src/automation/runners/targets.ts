import { type Args, param } from '@brine/sdk';
import type { Roster } from '../../fleet/roster.ts';
import type { RunnerContext } from './define.ts';

export const targetParams = {
  tgt: param.value('The minions to look at.').default('*'),
  tgt_type: param.text('The kind of target.').default('glob'),
};

export type TargetArgs = Args<typeof targetParams>;

/** Gives the call that finds the ids of a runner's target, within the limits of whoever asked. */
export const targetResolver =
  (roster: Pick<Roster, 'resolve'>) =>
  ({ tgt, tgt_type }: TargetArgs, { limits }: RunnerContext): string[] =>
    roster.resolve({ target: tgt, targetType: tgt_type }, limits.byPillar).matched;
