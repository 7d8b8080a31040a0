import { join } from 'node:path';
import type { Context } from '@brine/sdk';
import { attempt } from '../fs/errors.ts';
import { replaceFile } from '../fs/write.ts';
import { cacheFolder } from '../os/data-folder.ts';
import { examineSource, holds } from './content.ts';
import { downloadPath, makeRoomInCache } from './download.ts';
import { fetchSource, locate, type SourceOptions } from './sources.ts';

/** Where Salt would cache a URL. A local file is its own copy. */
export function cachePath(context: Context, url: string, saltenv?: string): string {
  const location = locate(context, url, saltenv);
  if (location.kind === 'http') return downloadPath(context, url, saltenv);
  if (location.kind === 'local') return location.path;
  return join(cacheFolder(context, 'files'), join('/', location.environment), join('/', location.path));
}

/** As `fetchSource`, but a salt:// file gets a copy of its own, which its user may change or remove. */
export async function cacheSource(context: Context, url: string, options: SourceOptions): Promise<string> {
  if (locate(context, url).kind !== 'salt') return fetchSource(context, url, options);
  const path = cachePath(context, url, options.saltenv);
  if (await holds(path, await examineSource(context, url, options))) return path;
  await attempt(`Cannot write ${path}`, () => makeRoomInCache(cacheFolder(context, 'files'), path));
  await replaceFile(context, path, { from: await fetchSource(context, url, options) }, { mode: 0o600 });
  return path;
}
