import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { hashBytes, unlessMissing, writeDurably } from '@brine/runtime';
import type { MasterStoreSettings } from './settings.ts';

// A minion hands a result only to the store that its job came from. So pki_dir remembers the store's id, and a store
// that is found empty gets it again.

export const STORE_ID_FILE = 'brine_store.id';
const LABEL = 'brine-store-1';

/** Masters that were given copies of one pki_dir, and have stores of their own, must not share an id. */
function placeOf(settings: MasterStoreSettings): string {
  const places = {
    sqlite: [hostname(), settings.data_dir],
    redis: (['host', 'port', 'unix_socket_path', 'sentinels', 'db', 'prefix'] as const).map(
      (name) => settings[`cache.redis.${name}`],
    ),
    etcd: [settings['etcd.host'], settings['etcd.port'], settings['etcd.path_prefix']],
  };
  const place = JSON.stringify(places[settings.cache]);
  const isLocal = /localhost|127\.\d|::1/.test(place);
  return hashBytes(isLocal ? hostname() + place : place);
}

export async function recallStoreId(settings: MasterStoreSettings): Promise<string | undefined> {
  const text = await unlessMissing(readFile(join(settings.pki_dir, STORE_ID_FILE), 'utf8'));
  const [label, place, id] = text?.trim().split(' ') ?? [];
  return label === LABEL && place === placeOf(settings) ? id : undefined;
}

export function rememberStoreId(settings: MasterStoreSettings, id: string): Promise<void> {
  return writeDurably(join(settings.pki_dir, STORE_ID_FILE), `${LABEL} ${placeOf(settings)} ${id}\n`);
}
