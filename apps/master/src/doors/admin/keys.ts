import { KeyRing } from '@brine/cache';
import { changeKeys, type KeyChangeParts } from '../../fleet/change-keys.ts';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { HandlersFor } from './connection.ts';

interface KeyHandlerParts extends KeyChangeParts {
  roster: Pick<Roster, 'get'>;
  approval: Pick<GrainApproval, 'approve' | 'changes'>;
}

/** What `salt-key` asks. */
export function keyHandlers(parts: KeyHandlerParts): HandlersFor<'keys' | 'grains'> {
  const { records, roster, approval } = parts;
  const ring = new KeyRing(records);
  return {
    'keys.list': () => ring.list(),
    'keys.offer': ({ id, key }) => ring.offer(id, key),
    'keys.invite': ({ seconds }) => ring.invite(seconds),
    'keys.change': ({ action, keys }) => changeKeys(action, keys, parts),
    async 'grains.review'({ id, approve }) {
      if (approve) await approval.approve(id, approve);
      return approval.changes(id, roster.get(id)?.grains);
    },
  };
}
