import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { makePrivateFolder, unlessMissing, writeDurably } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { cacheFolder, dataFolder } from '../os/data-folder.ts';
import { attempt } from './errors.ts';

export interface KeptFile {
  path: string;
  read(): Promise<Buffer | undefined>;
  /** As `read`, but takes nothing over. */
  peek(): Promise<Buffer | undefined>;
  takeOver(): Promise<void>;
  write(content: string | Uint8Array): Promise<void>;
}

/** A small file of the minion's own in `data_dir`. One that is found in `cachedir`, as `cachedName`, is taken over. */
export function keptFile(context: Context, name: string, cachedName: string): KeptFile {
  const path = dataFolder(context, name);
  const readAt = (place: string): Promise<Buffer | undefined> =>
    attempt(`Cannot read ${place}`, () => unlessMissing(readFile(place)));
  const write = (content: string | Uint8Array): Promise<void> =>
    attempt(`Cannot write ${path}`, () => {
      makePrivateFolder(dirname(path));
      return writeDurably(path, content);
    });
  async function read(): Promise<Buffer | undefined> {
    const own = await readAt(path);
    const cached = own ? undefined : await readAt(cacheFolder(context, cachedName));
    if (cached) await write(cached);
    return own ?? cached;
  }
  return {
    path,
    read,
    write,
    peek: async () => (await readAt(path)) ?? readAt(cacheFolder(context, cachedName)),
    async takeOver() {
      await read();
    },
  };
}
