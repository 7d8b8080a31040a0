import { LruCache } from '@brine/value';

const IDLE_MS = 60_000;

/** As `LruCache.remember`, and emptied once no console has asked for a minute. */
export function memory<Value extends object>(size: number): (key: string, make: () => Value) => Value {
  const cache = new LruCache<string, Value>(size);
  const idle = setTimeout(() => cache.clear(), IDLE_MS).unref();
  return (key, make) => {
    idle.refresh();
    return cache.remember(key, make);
  };
}
