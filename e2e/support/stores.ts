import { openMasterStore } from '@brine/cache';
import { MASTER_OPTIONS } from '@brine/config';
import { onTestFinished } from 'vitest';

export { STORE_PROGRAMS, type StoreKind, StoreServer } from './store-server.ts';

/** The store that a master with these options would use, until the test ends. */
export async function openStore(options: Record<string, unknown>, dataFolder = '', log?) {
  const settings = Object.entries(MASTER_OPTIONS).map(([name, option]) => [
    name,
    name in options ? option.read(options[name]) : option.default,
  ]);
  const store = await openMasterStore({ ...Object.fromEntries(settings), data_dir: dataFolder }, log);
  onTestFinished(() => store.close());
  return store;
}
