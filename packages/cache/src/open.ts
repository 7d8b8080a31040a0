import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { labelsOf } from './format.ts';
import { Records } from './records.ts';
import type { MasterStoreSettings, StoreSettings } from './settings.ts';
import { SqliteStore } from './sqlite/store.ts';
import type { Store } from './store.ts';
import { recallStoreId, rememberStoreId } from './store-id.ts';
import { RESTORE_ADVICE, type Sealer, Table } from './table.ts';

/** In `data_dir`. Held by the daemon, or by a command while it works on the store in a master's absence. */
export const DAEMON_LOCK_FILE = 'daemon.lock';
export const STORAGE_KEY_FILE = 'brine_storage.key';
const RESERVE_BYTES = 16 * 2 ** 20;

export const sqlitePath = ({ data_dir }: StoreSettings): string => join(data_dir, 'store.sqlite');

/** The store that `cache` names, for the holder of the lock. The log is told of what puts its records at risk. */
export async function openMasterStore(settings: StoreSettings, log?: Logger): Promise<Store> {
  if (settings.cache === 'sqlite') {
    return new SqliteStore(sqlitePath(settings), { reserveBytes: RESERVE_BYTES, log, advice: RESTORE_ADVICE });
  }
  if (settings.cache === 'etcd') return (await import('./etcd/store.ts')).EtcdStore.open(settings, log);
  const store = new (await import('./redis/store.ts')).RedisStore(settings);
  if (log) await store.checkDurability(log);
  return store;
}

/**
 * Opens a master's records, and logs an error if its keys have outlived their store. A command that finds that out
 * passes no log, and the next master to start says it.
 */
export async function openRecords(
  settings: MasterStoreSettings,
  keys: { vault(): Promise<Sealer> },
  log?: Logger,
): Promise<{ records: Records; storeId: string }> {
  const store = await openMasterStore(settings, log);
  try {
    const notes = new Table<true>(store, 'meta');
    const isNew = !(await labelsOf(store).get('format'));
    if (isNew && existsSync(join(settings.pki_dir, STORAGE_KEY_FILE))) await store.commit([notes.put('lost', true)]);
    const remembered = await recallStoreId(settings);
    const opened = await Records.open(store, await keys.vault(), remembered);
    if (opened.storeId !== remembered) {
      await rememberStoreId(settings, opened.storeId).catch((error) =>
        log?.info(`The store's id cannot be kept in pki_dir: ${messageOf(error)}`),
      );
    }
    if (log && (await notes.get('lost'))) {
      const place = settings.cache === 'sqlite' ? sqlitePath(settings) : `in ${settings.cache}`;
      log.error(
        `This master has its keys in ${settings.pki_dir}, but found its store (${place}) empty or new: accepted keys, ` +
          `job history and the mine are gone. If that was not meant, check the options cache and data_dir. ${RESTORE_ADVICE}`,
      );
      await store.commit([notes.delete('lost')]);
    }
    return opened;
  } catch (error) {
    await store.close();
    throw error;
  }
}
