import { createReadStream } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { Readable } from 'node:stream';
import { errorCode } from '@brine/runtime';
import { getMimeType } from 'hono/utils/mime';
import type { Api } from './api.ts';
import type { App, Exchange } from './http.ts';

const NO_SUCH_FILE = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP'];

/** `find` gives the file's path, if it may be served. */
async function serve(c: Exchange, find: () => Promise<string | undefined>): Promise<Response> {
  try {
    const path = await find();
    const found = path === undefined ? undefined : await stat(path);
    if (path === undefined || !found?.isFile()) return c.notFound();
    const ETag = `W/"${found.size}-${found.mtimeMs}"`;
    const headers = {
      ETag,
      'Cache-Control': 'no-cache',
      'Content-Type': getMimeType(path) ?? 'application/octet-stream',
    };
    if (c.req.header('If-None-Match') === ETag) return c.body(null, 304, headers);
    if (c.req.method === 'HEAD') return c.body(null, 200, headers);
    return c.body(Readable.toWeb(createReadStream(path)) as ReadableStream, 200, headers);
  } catch (error) {
    if (NO_SUCH_FILE.includes(errorCode(error) ?? '')) return c.notFound();
    throw error;
  }
}

/** No hidden file, such as a checkout's .git, and nothing outside the folder, even through a link. */
async function inside(folder: string, name: string): Promise<string | undefined> {
  if (/(^|\/)\.|\0/.test(name)) return undefined;
  const [root, path] = await Promise.all([realpath(folder), realpath(join(folder, name))]);
  return path.startsWith(root + sep) ? path : undefined;
}

export const serveFrom = (c: Exchange, folder: string, name: string): Promise<Response> =>
  serve(c, () => inside(folder, name));

export function routeStaticFiles(app: App, { config }: Api): void {
  const { static: folder, static_path, app: page, app_path, favicon } = config.settings.api;
  if (folder) app.get(`${static_path}/:name{.+}`, (c) => serveFrom(c, folder, c.req.param('name') ?? ''));
  if (favicon) app.get('/favicon.ico', (c) => serve(c, async () => favicon));
  if (!page) return;
  app.get(`${app_path}/*`, (c) => serve(c, async () => page));
  // A browser gets the app at any address, since the app has addresses of its own.
  app.get('*', (c, next) => (c.req.header('Accept')?.startsWith('text/html') ? serve(c, async () => page) : next()));
}
