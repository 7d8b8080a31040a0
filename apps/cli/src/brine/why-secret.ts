import { findShapes, type SecretNames, Secrets } from '@brine/runtime';
import type { CompiledPillar } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { STAND_IN } from '../check/offline-render.ts';

/** Without `--execute` nothing is decrypted, so what would be is still in this form. */
const ENCRYPTED = new RegExp(`${STAND_IN}|-----BEGIN PGP MESSAGE-----|NACL\\[`);

/** Why each pillar key counts as a secret, by its path. A mapping that holds one has the reason of the first. */
export function secretReasons({ data, secrets }: CompiledPillar, names: SecretNames): Map<string, string> {
  const byOrigin = new Secrets(secrets);
  const reasons = new Map<string, string>();
  const note = (path: readonly Value[], reason: string): void => {
    for (let length = path.length; length > 0; length--) {
      const key = path.slice(0, length).map(str).join(':');
      if (!reasons.has(key)) reasons.set(key, reason);
    }
  };
  names.walk(data, (value, place) => {
    const text = str(value);
    const [shaped] = findShapes(text);
    if (ENCRYPTED.test(text) || byOrigin.containedIn(text).length > 0) note(place.path, 'it is decrypted, or from sdb');
    else if (shaped) note(place.path, `it holds ${shaped.shape}`);
    else if (names.isSecret(place, value))
      note(place.path, place.option ? 'secret_keys names it' : 'its key names a credential');
  });
  return reasons;
}
