import { link } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { makePrivateFolder } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { SHORT_MONTHS, strftime } from '@brine/value/strftime';
import { cacheFolder, dataFolder } from '../os/data-folder.ts';
import { attempt } from './errors.ts';
import { isFile, namesIn } from './paths.ts';
import { makeFolders } from './permissions.ts';
import { replaceFile } from './write.ts';

const STAMP = /^_(\w{3})_(\w{3})_(\d\d)_(\d\d:\d\d:\d\d)_(\d{6})_(\d{4})$/;

export interface Backup {
  location: string;
  copies: string[];
  time: string;
}

/** Salt's place, where people and scripts look, and the one that outlives the deletion of `cachedir`. */
const placesOf = (context: Context, name: string): string[] => [
  ...new Set([cacheFolder(context, name), dataFolder(context, name)]),
];

/** Has `write` make a backup at `path` in the folder called `name`, and gives it to both places. */
export async function keepBackup(
  context: Context,
  name: string,
  path: string,
  write: (copy: string) => Promise<void>,
): Promise<void> {
  let first: string | undefined;
  for (const place of placesOf(context, name)) {
    const copy = join(place, path);
    // The folders above the original may be all that keeps it private.
    await attempt(`Cannot write ${copy}`, () => makePrivateFolder(place));
    makeFolders(context, dirname(copy));
    // The two places may be on different file systems.
    await (first ? link(first, copy).catch(() => write(copy)) : write(copy));
    first ??= copy;
  }
}

/** Copies a file with its owner, mode and ACL, so that the copy is open to nobody else. */
export function copyAside(context: Context, path: string, copy: string): Promise<void> {
  return replaceFile(context, copy, { from: path }, { attributesFrom: path, followLinks: false });
}

/** Keeps the present content, named as Salt names it so that older backups stay usable. */
export async function backUp(context: Context, path: string): Promise<void> {
  const instant = performance.timeOrigin + performance.now();
  const micros = String(Math.floor((instant % 1000) * 1000)).padStart(6, '0');
  const stamp = strftime(new Date(instant), `%a_%b_%d_%H:%M:%S_${micros}_%Y`);
  await keepBackup(context, 'file_backup', `${path}_${stamp}`, (copy) => copyAside(context, path, copy));
}

/** The newest first. */
export function backupsOf(context: Context, path: string): Backup[] {
  const folders = placesOf(context, 'file_backup').map((place) => join(place, dirname(path)));
  const found = [...new Set(folders.flatMap(namesIn))].flatMap((name) => {
    const match = name.startsWith(basename(path)) && STAMP.exec(name.slice(basename(path).length));
    if (!match) return [];
    const [, weekday, month = '', day, clock, micros, year] = match;
    const order = [year, String(SHORT_MONTHS.indexOf(month)).padStart(2, '0'), day, clock, micros].join();
    const copies = folders.map((folder) => join(folder, name)).filter(isFile);
    return [
      { order, copies, location: copies[0] ?? '', time: `${weekday} ${month} ${day} ${year} ${clock}.${micros}` },
    ];
  });
  return found.sort((a, b) => (a.order < b.order ? 1 : -1));
}
