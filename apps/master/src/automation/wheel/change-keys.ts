import { type KeyAction, KeyRing, type ListedKey } from '@brine/cache';
import type { Services } from '../../services.ts';

/** Tells for each key whether it was changed. One that has been replaced since it was listed is left alone. */
export function changeKeys(
  action: KeyAction,
  keys: readonly ListedKey[],
  { records, events, keyChanged, log }: Services,
): Promise<boolean[]> {
  const ring = new KeyRing(records);
  return Promise.all(
    keys.map(async (listed) => {
      if (!(await ring.change(action, listed))) return false;
      await keyChanged(listed.id);
      log.info(`An operator chose to ${action} the ${listed.state} key of ${listed.id}`);
      events.fire('salt/key', () => ({ id: listed.id, act: action, result: true }));
      return true;
    }),
  );
}
