import type { StatusReport } from '@brine/protocol/admin';

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
  ['s', 1],
] as const;

function moment(time: number): string {
  const seconds = Math.abs(Date.now() - time) / 1000;
  const [unit, size] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  const span = `${Math.round(seconds / size)} ${unit}`;
  return `${new Date(time).toISOString().replace(/\.\d+/, '')} (${time > Date.now() ? `in ${span}` : `${span} ago`})`;
}

/** Salt's words for a minion without a result, which scripts look for. */
export function saltsWords({ state, inDoubt }: StatusReport): string {
  if (state === 'expired') return 'Minion did not return. [Not started]';
  const neverReached = state === 'queued' || (state === 'offline' && !inDoubt);
  return `Minion did not return. [${neverReached ? 'Not connected' : 'No response'}]`;
}

/** Why there is no result. */
export function explain({ state, detail, lastSeen, heldUntil }: StatusReport): string {
  const seen = lastSeen === undefined ? 'Brine has never seen it online.' : `It was last seen ${moment(lastSeen)}.`;
  const parts = [
    state === 'queued' ? 'offline.' : `${state}.`,
    (state === 'offline' || state === 'queued') && seen,
    heldUntil !== undefined && `The job is queued for it until ${moment(heldUntil)}.`,
    detail,
  ];
  return parts.filter(Boolean).join(' ');
}
