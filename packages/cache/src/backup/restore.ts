import { existsSync } from 'node:fs';
import { mkdir, readFile, rename } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { makePrivateFolder, syncFolder, unlessMissing, writeDurably } from '@brine/runtime';
import { checkFormat } from '../format.ts';
import { tryLock } from '../lock.ts';
import { awaitQuiet, fillStore } from '../migrate.ts';
import { DAEMON_LOCK_FILE, openMasterStore, sqlitePath } from '../open.ts';
import { MASTER_FORMAT } from '../records.ts';
import type { MasterStoreSettings } from '../settings.ts';
import { asideOf, removeDatabase, setAside } from '../sqlite/database.ts';
import { SqliteStore } from '../sqlite/store.ts';
import { mebibytes, type Put } from '../store.ts';
import { BackupError, type BackupFile, type Heading, type KeyFile } from './archive.ts';

/** The masters that held these have stopped, and a token or an invitation may have been revoked or used since. */
const LEFT_OUT = ['leases', 'mail', 'tokens', 'invites'];

export interface Restored {
  heading: Heading;
  /** Where what was replaced has been moved. */
  setAside: string[];
}

interface Survey {
  heading: Heading;
  bytes: number;
  /** The files in `pki_dir` that differ from the backup's. */
  replaced: string[];
}

/** Brings back a master's keys and store. Every reason to refuse is looked for before anything is changed. */
export async function restoreBackup(
  settings: MasterStoreSettings,
  backup: BackupFile,
  force: boolean,
): Promise<Restored> {
  await backup.verify();
  const lock = tryLock(join(settings.data_dir, DAEMON_LOCK_FILE));
  if (!lock)
    throw new BackupError('The master is running. Stop it first: minions keep their results until it is back.');
  try {
    const survey = await surveyOf(settings, backup);
    const consent = (store: string | undefined): void => {
      const replaced = [...(store ? [store] : []), ...survey.replaced];
      if (force || replaced.length === 0) return;
      const more = replaced.length > 4 ? ` and ${replaced.length - 4} more files` : '';
      throw new BackupError(`This would replace ${replaced.slice(0, 4).join(', ')}${more}. Add --force to do so.`);
    };
    const restore = settings.cache === 'sqlite' ? restoreToFile : restoreToServer;
    return { heading: survey.heading, setAside: await restore(settings, backup, survey, consent) };
  } finally {
    lock.release();
  }
}

async function surveyOf({ pki_dir }: MasterStoreSettings, backup: BackupFile): Promise<Survey> {
  let heading: Heading | undefined;
  let bytes = 0;
  const replaced: string[] = [];
  for await (const item of backup.items()) {
    if (item.kind === 'heading') heading = item;
    else if (item.kind === 'put') bytes += item.value.length;
    else if ((await compare(pki_dir, item)) === 'other') replaced.push(placeOf(pki_dir, item));
  }
  if (!heading) throw new BackupError(`${backup.name} holds no store`);
  checkFormat(heading.store, MASTER_FORMAT.kind, MASTER_FORMAT.version);
  return { heading, bytes, replaced };
}

/** The new file is whole before it takes the old one's place. */
async function restoreToFile(
  settings: MasterStoreSettings,
  backup: BackupFile,
  { heading }: Survey,
  consent: (store: string | undefined) => void,
): Promise<string[]> {
  const path = sqlitePath(settings);
  const exists = existsSync(path) || existsSync(`${path}-wal`);
  consent(exists ? path : undefined);
  const draft = `${path}-restoring`;
  removeDatabase(draft);
  try {
    const store = new SqliteStore(draft);
    await fillStore(store, heading.store, recordsOf(backup, heading)).finally(() => store.close());
    if (existsSync(`${draft}-wal`))
      throw new BackupError(`${draft} could not be written completely. Is its disk full?`);
    const moved = await restoreKeys(settings, backup);
    if (exists) moved.push(setAside(path));
    await rename(draft, path);
    await syncFolder(dirname(path));
    return moved;
  } finally {
    removeDatabase(draft);
  }
}

async function restoreToServer(
  settings: MasterStoreSettings,
  backup: BackupFile,
  { heading, bytes }: Survey,
  consent: (store: string | undefined) => void,
): Promise<string[]> {
  const store = await openMasterStore(settings);
  try {
    const label = await store.get('meta', 'format');
    consent(label && `the store in ${settings.cache}`);
    const { capacity } = await store.space();
    if (capacity && bytes > capacity) {
      throw new BackupError(
        `The backup holds ${mebibytes(bytes)}, and the server's limit leaves room for ${mebibytes(capacity)}`,
      );
    }
    await awaitQuiet(store, ['masters'], 'A master is using the store. Stop every master that shares it first.');
    const moved = await restoreKeys(settings, backup);
    const unchanged = { table: 'meta', key: 'format', revision: label?.revision ?? 0 };
    await fillStore(store, heading.store, recordsOf(backup, heading), unchanged);
    return moved;
  } finally {
    await store.close();
  }
}

async function* recordsOf(backup: BackupFile, { at }: Heading): AsyncGenerator<Put> {
  const ageSeconds = Math.max(0, Date.now() - at) / 1000;
  for await (const item of backup.items()) {
    if (item.kind !== 'put' || LEFT_OUT.includes(item.table)) continue;
    if (typeof item.expiresInSeconds !== 'number') yield item;
    else if (item.expiresInSeconds > ageSeconds)
      yield { ...item, expiresInSeconds: item.expiresInSeconds - ageSeconds };
  }
}

async function restoreKeys({ pki_dir }: MasterStoreSettings, backup: BackupFile): Promise<string[]> {
  const moved: string[] = [];
  makePrivateFolder(pki_dir);
  for await (const item of backup.items()) {
    if (item.kind === 'put') break;
    if (item.kind !== 'file') continue;
    const path = placeOf(pki_dir, item);
    const found = await compare(pki_dir, item);
    if (found === 'same') continue;
    if (found === 'other') {
      const aside = asideOf(path);
      await rename(path, aside);
      moved.push(aside);
    }
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeDurably(path, item.content, item.mode & 0o755);
  }
  return moved;
}

function placeOf(folder: string, { path }: KeyFile): string {
  const place = resolve(folder, path);
  if (place.startsWith(resolve(folder) + sep)) return place;
  throw new BackupError(`The backup has a file outside pki_dir: ${path}`);
}

async function compare(folder: string, file: KeyFile): Promise<'missing' | 'same' | 'other'> {
  const present = await unlessMissing(readFile(placeOf(folder, file)));
  if (!present) return 'missing';
  return present.equals(file.content) ? 'same' : 'other';
}
