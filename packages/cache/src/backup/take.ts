import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join, relative } from 'node:path';
import { unlessMissing } from '@brine/runtime';
import { checkFormat, labelsOf, sealedBy } from '../format.ts';
import { tryLock } from '../lock.ts';
import { DAEMON_LOCK_FILE, openMasterStore, STORAGE_KEY_FILE, sqlitePath } from '../open.ts';
import { MASTER_FORMAT } from '../records.ts';
import type { MasterStoreSettings } from '../settings.ts';
import { SqliteStore } from '../sqlite/store.ts';
import type { Store } from '../store.ts';
import { STORE_ID_FILE } from '../store-id.ts';
import { RESTORE_ADVICE, type Sealer } from '../table.ts';
import { BackupError, encodeBackup, type Item, type KeyFile, MAX_ITEM_BYTES } from './archive.ts';

/** The bytes of a backup of a master's keys and store, whether the master runs or not. */
export function takeBackup(settings: MasterStoreSettings, keys: { vault(): Promise<Sealer> }): AsyncIterable<Buffer> {
  return encodeBackup(items(settings, keys));
}

async function* items(settings: MasterStoreSettings, keys: { vault(): Promise<Sealer> }): AsyncGenerator<Item> {
  const { pki_dir } = settings;
  // Not `existsSync`, which says the same of a folder that this user may not enter.
  if (!(await unlessMissing(stat(join(pki_dir, STORAGE_KEY_FILE))))) {
    throw new BackupError(`There is nothing to back up: ${pki_dir} holds no master's keys`);
  }
  const store = await openForReading(settings);
  try {
    const label = await labelsOf(store).get('format');
    if (!label) throw new BackupError('There is nothing to back up: the store is empty');
    checkFormat(label, MASTER_FORMAT.kind, MASTER_FORMAT.version);
    if (!(await sealedBy(store, await keys.vault()))) {
      throw new BackupError(`The keys in ${pki_dir} cannot decrypt the store, so a backup of them would be of no use`);
    }
    yield { kind: 'heading', at: Date.now(), host: hostname(), store: label };
    yield* keyFiles(pki_dir, settings);
    for await (const { table, key, value, expiresInSeconds } of store.snapshot()) {
      yield { kind: 'put', table, key, value, expiresInSeconds };
    }
  } finally {
    await store.close();
  }
}

async function openForReading(settings: MasterStoreSettings): Promise<Store> {
  if (settings.cache !== 'sqlite') return openMasterStore(settings);
  const path = sqlitePath(settings);
  if (!existsSync(path)) throw new BackupError(`There is nothing to back up: ${path} does not exist`);
  const lock = tryLock(join(settings.data_dir, DAEMON_LOCK_FILE));
  if (!lock) return new SqliteStore(path, { advice: RESTORE_ADVICE });
  // The lock is only for the check of what a crash left. A master may start while the store is being read.
  return openMasterStore(settings).finally(() => lock.release());
}

/** A link to a file counts as that file, since keys are often kept on a mount of their own. */
async function* keyFiles(folder: string, settings: MasterStoreSettings): AsyncGenerator<KeyFile> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const isStore = path.startsWith(sqlitePath(settings)) || path === join(settings.data_dir, DAEMON_LOCK_FILE);
    if (isStore || path === settings.data_dir || entry.name === STORE_ID_FILE) continue;
    if (entry.isDirectory()) yield* keyFiles(path, settings);
    const found = await unlessMissing(stat(path));
    if (!found?.isFile()) continue;
    if (found.size >= MAX_ITEM_BYTES) throw new BackupError(`${path} is too large for a key. Move it out of pki_dir.`);
    const content = await unlessMissing(readFile(path));
    if (content) yield { kind: 'file', path: relative(settings.pki_dir, path), mode: found.mode & 0o777, content };
  }
}
