import { mkdirSync, rmSync, type Stats, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hashBytes, makePrivateFolder, unlessMissingSync } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { attempt } from '../fs/errors.ts';
import { readBytes } from '../fs/text.ts';
import { replaceFile } from '../fs/write.ts';
import { openUrl, unreachable } from '../http/client.ts';
import { parseHttpUrl, redactUrl } from '../http/url.ts';
import { cacheFolder } from '../os/data-folder.ts';

/** There is no such source, as opposed to there being no way to tell. */
export class SourceMissingError extends ExecutionError {}

export interface DownloadOptions {
  saltenv?: string | undefined;
  /** Ask the server whether the cached copy is still current. */
  useEtag?: boolean | undefined;
  /** Default: true. */
  verifySsl?: boolean | undefined;
}

const statIfThere = (path: string): Stats | undefined => unlessMissingSync(() => statSync(path));

/** Where a download is kept. A query often holds a signature, so only its hash goes into the name. */
export function downloadPath(context: Context, address: string, saltenv = context.saltenv): string {
  const { host, pathname, search } = parseHttpUrl(context, address);
  // Salt drops the colon before a port, which after a digit would confuse 10.0.0.1:80 with 10.0.0.180.
  const site = host.replace(/(?<=[a-z]):(?=\d+$)/, '');
  const name = pathname.replace(/\/$/, '/index') + (search && `-${hashBytes(search).slice(0, 16)}`);
  return join(cacheFolder(context, 'extrn_files'), join('/', saltenv), join('/', site), name);
}

export function cachedDownload(context: Context, address: string, saltenv?: string): string | undefined {
  const path = downloadPath(context, address, saltenv);
  return statIfThere(path)?.isFile() ? path : undefined;
}

export function forgetDownload(path: string): void {
  for (const kept of [path, `${path}.etag`]) rmSync(kept, { force: true });
}

/** Clears the way to a file of the cache `root`: `/a` and `/a/b` can both be URLs, but not both be files. */
export function makeRoomInCache(root: string, path: string): void {
  makePrivateFolder(root);
  for (let above = dirname(path); above.length > root.length; above = dirname(above)) {
    if (statIfThere(above)?.isFile()) rmSync(above);
  }
  if (statIfThere(path)?.isDirectory()) rmSync(path, { recursive: true });
  mkdirSync(dirname(path), { recursive: true });
}

/** Fetches a URL into the cache, in flat memory. `check` throws to keep what arrived out of the cache. */
export async function download(
  context: Context,
  address: string,
  options: DownloadOptions,
  check?: (staged: string) => Promise<void>,
): Promise<string> {
  const path = downloadPath(context, address, options.saltenv);
  const revalidate = options.useEtag && cachedDownload(context, address, options.saltenv);
  const etag = revalidate ? (await readBytes(`${path}.etag`))?.toString().trim() : undefined;
  const response = await openUrl(context, address, {
    headers: etag ? { 'if-none-match': etag } : {},
    tls: { verify: options.verifySsl },
  });
  // The connection can break before the file is ready for it; reading the answer then throws the same error.
  response.on('error', () => {});
  async function* body(): AsyncGenerator<Uint8Array> {
    try {
      yield* response;
    } catch (cause) {
      throw unreachable(address, cause);
    }
  }
  try {
    const { statusCode = 0, statusMessage } = response;
    if (etag && statusCode === 304) {
      await check?.(path);
      return path;
    }
    if (statusCode !== 200) {
      const Failure = statusCode === 404 || statusCode === 410 ? SourceMissingError : ExecutionError;
      throw new Failure(`Cannot fetch ${redactUrl(address)}: the server answered HTTP ${statusCode} ${statusMessage}`);
    }
    await attempt(`Cannot write ${path}`, () => {
      makeRoomInCache(cacheFolder(context, 'extrn_files'), path);
      rmSync(`${path}.etag`, { force: true });
    });
    await replaceFile(context, path, body(), { check });
    if (options.useEtag && response.headers.etag) await replaceFile(context, `${path}.etag`, response.headers.etag);
    return path;
  } finally {
    response.destroy();
  }
}
