// A client of Docker's Engine API.
import { request as httpRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { errorCode } from '@brine/runtime';
import { type Context, defineMemo, ExecutionError, PrerequisiteError, param } from '@brine/sdk';
import { BrineError, messageOf, str } from '@brine/value';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

/** The newest version that the requests here are written for. */
const API_MINOR = 44;

export const clientTimeout = param.number('Seconds that Docker may stay silent.').default(60);

class NotFoundError extends ExecutionError {}

export interface Request {
  query?: Record<string, string | number | boolean | undefined>;
  body?: object;
  /** A tar archive, instead of `body`. */
  upload?: AsyncIterable<Uint8Array>;
  headers?: Record<string, string>;
  /** Seconds of silence. 0 waits for as long as the job lasts. */
  timeout?: number;
}

/** A tag for paths, so that a name stays one part of the path. */
export const path = (parts: TemplateStringsArray, ...names: string[]): string =>
  String.raw(parts, ...names.map(encodeURIComponent));

function addressOf(url: string): RequestOptions {
  const socket = /^(?:http\+)?unix:\/+(.+)/.exec(url)?.[1];
  if (socket) return { socketPath: `/${socket}` };
  const parsed = URL.parse(url.replace(/^tcp:/, 'http:'));
  if (parsed?.protocol !== 'http:') throw new ExecutionError(`docker.url must be unix://, tcp:// or http://: ${url}`);
  return { host: parsed.hostname.replace(/^\[|\]$/g, ''), port: parsed.port || 80 };
}

function send(context: Context, url: string, method: string, target: string, given: Request): Promise<IncomingMessage> {
  const { query = {}, body, upload, headers, timeout = 60 } = given;
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) if (value !== undefined) search.set(key, String(value));
  return new Promise((resolve, reject) => {
    const request = httpRequest({
      ...addressOf(url),
      method,
      path: `${target}?${search}`,
      headers: { 'content-type': upload ? 'application/x-tar' : 'application/json', ...headers },
      agent: false,
      signal: context.signal,
      timeout: timeout * 1000,
    });
    request.on('timeout', () => request.destroy(new Error(`it was silent for ${timeout} s`)));
    request.on('error', reject).on('response', resolve);
    if (upload) pipeline(upload, request).catch(reject);
    else request.end(body && JSON.stringify(body));
  });
}

async function exchange<T>(
  context: Context,
  url: string,
  [method, target, given]: [string, string, Request],
  read: (response: IncomingMessage) => Promise<T>,
): Promise<T> {
  try {
    const response = await send(context, url, method, target, given);
    const { statusCode = 0 } = response;
    // 304 says that a container is already started or stopped.
    if (statusCode < 300 || statusCode === 304) return await read(response);
    const isJson = response.headers['content-type']?.includes('json');
    const said = isJson ? ((await json(response)) as { message: string }).message : await text(response);
    throw new (statusCode === 404 ? NotFoundError : ExecutionError)(`Error ${statusCode}: ${said.trim()}`);
  } catch (cause) {
    if (cause instanceof BrineError) throw cause;
    const isDown = ['ENOENT', 'ECONNREFUSED'].includes(errorCode(cause) ?? '');
    if (isDown) throw new PrerequisiteError(`Docker is not running at ${url}`, { cause });
    throw new ExecutionError(`The request to Docker at ${url} failed: ${messageOf(cause)}`, { cause });
  }
}

async function readJson<T>(response: IncomingMessage): Promise<T> {
  return JSON.parse((await text(response)) || 'null');
}

const connection = defineMemo((): { known?: { url: string; prefix: string } } => ({}));

async function connect(context: Context): Promise<{ url: string; prefix: string }> {
  const option = async (name: string): Promise<string> => str((await context.call('config.option', [name])) || '');
  const url = (await option('docker.url')) || process.env.DOCKER_HOST || 'unix:///var/run/docker.sock';
  const version = await option('docker.version');
  if (version && version !== 'auto') return { url, prefix: `/v${version}` };
  const range = await exchange(context, url, ['GET', '/version', {}], readJson<Record<string, string>>);
  const minor = (name: string): number => Number(range[name]?.split('.')[1] ?? 0);
  return { url, prefix: `/v1.${Math.max(minor('MinAPIVersion'), Math.min(minor('ApiVersion'), API_MINOR))}` };
}

/** For an answer that is not one JSON value. */
export async function stream<T>(
  context: Context,
  method: string,
  target: string,
  given: Request,
  read: (response: IncomingMessage) => Promise<T>,
): Promise<T> {
  // Only a success is kept, as a later state may start Docker.
  const memo = connection.get(context);
  memo.known ??= await connect(context);
  return exchange(context, memo.known.url, [method, memo.known.prefix + target, given], read);
}

export const get = <T = JsonObject>(context: Context, target: string, query: Request['query'] = {}): Promise<T> =>
  stream(context, 'GET', target, { query }, readJson<T>);

export const post = <T = JsonObject>(context: Context, target: string, given: Request = {}): Promise<T> =>
  stream(context, 'POST', target, given, readJson<T>);

export const remove = <T = null>(context: Context, target: string, query: Request['query'] = {}): Promise<T> =>
  stream(context, 'DELETE', target, { query, timeout: 0 }, readJson<T>);

export function unlessNotFound<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error) => {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  });
}
