import { readFile } from 'node:fs/promises';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { messageOf } from '@brine/value';
import { errorCode, unlessMissing } from './fs.ts';

interface Server {
  protocol: 'http:' | 'https:';
  host: string;
  port: number;
}

export interface HttpOptions extends Omit<RequestOptions, 'timeout'> {
  body?: Uint8Array | string | undefined;
  /** The longest wait for a new connection. */
  connectMs?: number;
  /** The longest wait for the head of the answer. */
  answerMs?: number;
  /** The longest that the server may stay silent, also while the answer is read. */
  silenceMs?: number;
  /** Sends it again if the server closed an idle connection just as it was used anew. */
  repeatable?: boolean;
}

/** With `connectMs`: the request was never sent, so another server can be asked without its taking effect twice. */
export class NotSentError extends Error {}

export const noAnswerIn = (ms: number): Error => new Error(`no answer in ${ms / 1000} s`);

/** Loads Node's module on first use, since TLS takes milliseconds. */
export const httpModule = (secure: boolean): typeof import('node:http') | typeof import('node:https') =>
  secure ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http');

/** Node has its own list of authorities, which lacks those that an operator has added to the machine. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
];

export async function systemAuthorities(): Promise<Buffer | undefined> {
  let bundle: Buffer | undefined;
  for (const path of SYSTEM_BUNDLES) bundle ??= await unlessMissing(readFile(path));
  return bundle;
}

/** Gives a test of whether the request still waits for its connection. */
function limitConnecting(
  request: ClientRequest,
  secure: boolean,
  ms: number,
  fail: (error: Error) => void,
): () => boolean {
  let connecting = false;
  request.once('socket', (socket) => {
    connecting = socket.connecting;
    if (!connecting) return;
    setTimeout(() => connecting && fail(noAnswerIn(ms)), ms).unref();
    socket.once(secure ? 'secureConnect' : 'connect', () => {
      connecting = false;
    });
  });
  return () => connecting;
}

/** Sends one request, and follows no redirect. The caller reads or destroys the answer, whatever its status. */
export function sendHttp(to: URL | Server, options: HttpOptions = {}): Promise<IncomingMessage> {
  const { body, connectMs, answerMs, silenceMs, repeatable, ...forNode } = options;
  const secure = to.protocol === 'https:';
  return new Promise((resolve, reject) => {
    const request = httpModule(secure).request({
      ...(to instanceof URL ? urlToHttpOptions(to) : to),
      ...forNode,
      ...(silenceMs !== undefined && { timeout: silenceMs }),
    });
    const deadline = answerMs === undefined ? undefined : setTimeout(() => fail(noAnswerIn(answerMs)), answerMs);
    const isConnecting = connectMs === undefined ? undefined : limitConnecting(request, secure, connectMs, fail);
    let answer: IncomingMessage | undefined;

    function fail(cause: Error): void {
      // From then on, whoever reads the answer is told.
      if (answer) return;
      clearTimeout(deadline);
      const wasStale = request.reusedSocket && errorCode(cause) === 'ECONNRESET';
      if (repeatable && wasStale) resolve(sendHttp(to, options));
      else reject(isConnecting?.() ? new NotSentError(messageOf(cause), { cause }) : cause);
      request.destroy();
    }

    if (silenceMs !== undefined)
      request.on('timeout', () => (answer ?? request).destroy(new Error(`no answer for ${silenceMs / 1000} s`)));
    request.once('response', (response) => {
      clearTimeout(deadline);
      answer = response;
      resolve(response);
    });
    request.on('error', fail).end(body);
  });
}
