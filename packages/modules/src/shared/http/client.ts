import type { IncomingMessage } from 'node:http';
import { errorCode, SALT_VERSION } from '@brine/runtime';
import { sendHttp } from '@brine/runtime/http';
import { type Context, ExecutionError } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { routeTo, type Tls } from './route.ts';
import { parseHttpUrl, redactUrl } from './url.ts';

const MAX_REDIRECTS = 10;
const SILENCE_SECONDS = 120;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** No answer came: the name did not resolve, the connection failed, or the server fell silent. */
export class HttpError extends ExecutionError {}

export interface HttpRequest {
  method?: string | undefined;
  /** Names are in lower case. */
  headers?: Record<string, string> | undefined;
  body?: Uint8Array | string | undefined;
  tls?: Tls | undefined;
  /** False takes a redirect for the answer. */
  redirects?: boolean | undefined;
  /** The longest that the server may stay silent. */
  timeoutSeconds?: number | undefined;
}

async function send(context: Context, url: URL, request: HttpRequest): Promise<IncomingMessage> {
  const seconds = request.timeoutSeconds ?? SILENCE_SECONDS;
  const headers = { 'user-agent': `Salt/${SALT_VERSION} http.query()`, ...request.headers };
  const route = await routeTo(context, url, request.tls);
  return sendHttp(url, {
    method: request.method,
    signal: context.signal,
    silenceMs: seconds * 1000,
    ...route,
    headers: { ...headers, ...route.headers },
    body: request.body,
  });
}

/** The request that follows a redirect. Credentials go to the origin that they were given for, and no other. */
function redirected(request: HttpRequest, status: number, sameOrigin: boolean): HttpRequest {
  const dropsBody = status === 303 ? request.method !== 'HEAD' : status < 303 && request.method === 'POST';
  const kept = Object.entries(request.headers ?? {}).filter(
    ([name]) =>
      (sameOrigin || /^(accept.*|user-agent|if-none-match|content-type)$/.test(name)) &&
      !(dropsBody && name.startsWith('content-')),
  );
  return { ...request, headers: Object.fromEntries(kept), ...(dropsBody && { method: 'GET', body: undefined }) };
}

export function unreachable(address: string, cause: unknown): HttpError {
  const reason = cause instanceof AggregateError ? cause.errors.map(messageOf).join('; ') : messageOf(cause);
  // Scripts look for Python's words.
  const kind = /CERT|LEAF_SIGNATURE/.test(errorCode(cause) ?? '') ? '[SSL: CERTIFICATE_VERIFY_FAILED] ' : '';
  return new HttpError(`Cannot fetch ${redactUrl(address)}: ${kind}${reason}`, { cause });
}

/** Sends a request and follows redirects. The caller reads or destroys the answer, whatever its status. */
export async function openUrl(context: Context, address: string, first: HttpRequest = {}): Promise<IncomingMessage> {
  let url = parseHttpUrl(context, address);
  let request = first;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const response = await send(context, url, request).catch((cause: unknown) => {
      context.signal.throwIfAborted();
      throw unreachable(address, cause);
    });
    const { statusCode = 0, headers } = response;
    if (request.redirects === false) return response;
    if (!REDIRECTS.has(statusCode) || !headers.location || !URL.canParse(headers.location, url.href)) return response;
    response.destroy();
    const next = parseHttpUrl(context, new URL(headers.location, url).href);
    request = redirected(request, statusCode, next.origin === url.origin);
    url = next;
  }
  throw unreachable(address, new HttpError(`it redirects more than ${MAX_REDIRECTS} times`));
}
