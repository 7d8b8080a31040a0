import { ArgumentError, type Context } from '@brine/sdk';
import { Dict, truthy, type Value } from '@brine/value';
import { hasStatus } from '@brine/vault';
import { vault } from './session.ts';

/** `PATH/KEY`, or the older `PATH?KEY`. */
function split(address: string): [path: string, key: string] {
  const at = address.lastIndexOf(address.includes('?') ? '?' : '/');
  if (at < 0) throw new ArgumentError(`The key '${address}' must have the form PATH/KEY`);
  return [address.slice(0, at), address.slice(at + 1)];
}

function unlessMissing<T>(asked: Promise<T>): Promise<T | null> {
  return asked.catch((error: unknown) => {
    if (hasStatus(error, 404)) return null;
    throw error;
  });
}

/** One value of a secret, or else the whole secret at that address. */
export async function getFromVault(context: Context, address: string): Promise<Value> {
  const { kv } = vault.get(context);
  const [path, key] = split(address);
  const secret = path.includes('/') ? await unlessMissing(kv.read(path)) : null;
  return secret ? (secret.get(key) ?? null) : unlessMissing(kv.read(address));
}

/** The secret keeps its other keys, unless the profile says `patch: false`. */
export async function setInVault(context: Context, address: string, value: Value, profile: Dict): Promise<Value> {
  const { kv } = vault.get(context);
  const [path, key] = split(address);
  const data = new Dict([[key, value]]);
  const patched = truthy(profile.get('patch') ?? true) ? await unlessMissing(kv.patch(path, data)) : null;
  if (patched === null) await kv.write(path, data);
  return true;
}
