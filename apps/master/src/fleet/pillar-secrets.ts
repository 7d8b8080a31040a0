import { type SecretNames, Secrets } from '@brine/runtime';
import type { Dict } from '@brine/value';

/** Those that were `decrypted`, and those that a pillar holds by their keys or shapes. */
export function secretsOfPillar(data: Dict | undefined, decrypted: readonly string[], names: SecretNames): string[] {
  const secrets = new Secrets(decrypted, names);
  secrets.addNamed(data ?? null);
  return secrets.list();
}
