import type { MasterSettings } from '@brine/config';
import { Refusal } from '@brine/runtime';
import { changeKeys, type KeyChangeParts } from '../../fleet/change-keys.ts';
import type { Sessions } from '../../fleet/sessions.ts';

export interface RevokeParts extends KeyChangeParts {
  settings: Pick<MasterSettings, 'allow_minion_key_revoke'>;
}

/** Deletes the key of the minion that asks. */
export async function revokeOwnKey(id: string, parts: RevokeParts): Promise<boolean> {
  if (!parts.settings.allow_minion_key_revoke)
    throw new Refusal('denied', `The master keeps the key of ${id}, as allow_minion_key_revoke is False`);
  const record = await parts.records.keys.get(id);
  if (record?.state !== 'accepted') return false;
  const [isDeleted] = await changeKeys('delete', [{ id, state: record.state, key: record.key }], parts, 'The minion');
  return isDeleted === true;
}

/** One of Brine's minions asks on a session, and would ask again if that closed before the answer. */
export function revokeAndAnswer(
  id: string,
  parts: RevokeParts & { sessions: Pick<Sessions, 'lastRequest'> },
): Promise<boolean> {
  return parts.sessions.lastRequest(id, () => revokeOwnKey(id, { ...parts, sessions: { keyChanged: async () => {} } }));
}
