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
  const { failures, undone, stage } = rollout;
  return [
    ...failures.map(({ id, why }) => `${id}: ${why}`),
    headline(jid, rollout),
    ...(stage === 'ended' && undone.length > 0 ? [`Undone on: ${undone.join(', ')}`] : []),
  ].map((line) => terminalSafe(line));
}
