import { terminalSafe } from '@brine/output';
import type { RolloutReport } from '@brine/protocol/admin';

function headline(jid: string, { stage, wave, waves, paused, halted }: RolloutReport): string {
  if (stage === 'ended') return halted ?? 'The rollout has ended.';
  const doing = {
    running: halted ?? `Wave ${wave} of ${waves}.`,
    soaking: `Wave ${wave} of ${waves} is soaking.`,
    undoing: `${halted} It is being undone.`,
  }[stage];
  return paused ? `${doing} Paused. To go on: brine job resume ${jid}` : doing;
}

/** Where a rollout stands, in sentences. */
export function describeRollout(jid: string, rollout: RolloutReport): string[] {
  const { failures, undone, partlyUndone = [], notUndone = [], stage } = rollout;
  const lists: [string, string[]][] = [
    ['Undone on', undone],
    [`Commands and the like, which 'brine undo ${jid} --test' names, were not undone on`, partlyUndone],
    ['The change is still on', notUndone],
  ];
  return [
    ...failures.map(({ id, why }) => `${id}: ${why}`),
    headline(jid, rollout),
    ...lists
      .filter(([, ids]) => stage === 'ended' && ids.length > 0)
      .map(([head, ids]) => `${head}: ${ids.join(', ')}`),
  ].map((line) => terminalSafe(line));
}
