import { MASK, SecretNames, Secrets } from '@brine/runtime';
import { Dict, isDict, type Value } from '@brine/value';

/** A git remote's credentials may be part of its address, and its address may be a key. */
function withoutCredentials(value: Value): Value {
  if (typeof value === 'string') return value.replace(/(:\/\/)[^/\s]+@/g, `$1${MASK}@`);
  if (Array.isArray(value)) return value.map(withoutCredentials);
  if (!isDict(value)) return value;
  return new Dict(Array.from(value, ([key, item]) => [withoutCredentials(key), withoutCredentials(item)]));
}

export function maskOptions(opts: Dict): Value {
  const masked = withoutCredentials(new Secrets([], new SecretNames(opts)).maskValue(opts));
  const nacl = isDict(masked) ? (masked.get('nacl.config') ?? null) : null;
  if (isDict(nacl) && nacl.has('sk')) nacl.set('sk', MASK);
  return masked;
}
