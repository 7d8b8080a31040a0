import { type KeyAction, KeyRing, type ListedKey, type Records } from '@brine/cache';
import type { Logger } from '@brine/runtime';
import type { EventBus } from '../cluster/events.ts';
import type { Sessions } from './sessions.ts';

export interface KeyChangeParts {
  records: Records;
  events: Pick<EventBus, 'fire'>;
  sessions: Pick<Sessions, 'keyChanged'>;
  log: Logger;
}

/** Tells for each key whether it was changed. One that has been replaced since it was listed is left alone. */
export function changeKeys(
  action: KeyAction,
  keys: readonly ListedKey[],
  { records, events, sessions, log }: KeyChangeParts,
  who = 'An operator',
): Promise<boolean[]> {
  const ring = new KeyRing(records);
  return Promise.all(
    keys.map(async (listed) => {
      if (!(await ring.change(action, listed))) return false;
      await sessions.keyChanged(listed.id);
      log.info(`${who} chose to ${action} the ${listed.state} key of ${listed.id}`);
      events.fire('salt/key', () => ({ id: listed.id, act: action, result: true }));
      return true;
    }),
  );
}
