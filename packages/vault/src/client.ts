import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { pause, Turns } from '@brine/runtime';
import { NotSentError, sendHttp, systemAuthorities } from '@brine/runtime/http';
import { BrineError, messageOf, type Plain, str, toValue, type Value } from '@brine/value';
import { dumpJson, parseJson } from '@brine/value/json';
import { fieldOf, secondsOf, textOf, type VaultConfig } from './config.ts';

const KINDS: Record<number, string> = {
  400: 'VaultInvocationError',
  403: 'VaultPermissionDeniedError',
  404: 'VaultNotFoundError',
  405: 'VaultUnsupportedOperationError',
  412: 'VaultPreconditionFailedError',
  429: 'VaultRateLimitExceededError',
  503: 'VaultUnavailableError',
};
/** Vault has not acted on the request. */
const TRY_AGAIN = new Set([412, 429, 503]);
const REDIRECT = 307;
/** A token that is about to end is not used for another request. */
const MARGIN_MS = 5000;

/** Without a `status`, the request itself was not answered: Vault is down, or there was no login. */
export class VaultError extends BrineError {
  readonly status: number | undefined;

  constructor(message: string, options: { status?: number; cause?: unknown } = {}) {
    super(message, options);
    this.status = options.status;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is VaultError =>
  error instanceof VaultError && statuses.includes(error.status ?? 0);

/** A path as it goes into a URL, where no part of it can lead elsewhere. */
export function pathOf(path: string): string {
  const parts = path.split('/').filter(Boolean);
  if (parts.some((part) => part === '.' || part === '..'))
    throw new VaultError(`The path ${path} may not hold . or ..`);
  return parts.map(encodeURIComponent).join('/');
}

interface Request {
  payload?: Plain | undefined;
  token?: string | undefined;
  /** For how long the answer is kept in Vault, behind a token that opens it once. */
  wrap?: string | undefined;
}

async function authoritiesOf(verify: Value): Promise<string | Buffer | undefined> {
  if (typeof verify !== 'string' || verify === 'default') return systemAuthorities();
  return verify.includes('-----BEGIN') ? verify : readFile(verify);
}

async function exchange(config: VaultConfig, url: URL, method: string, request: Request): Promise<Answer> {
  const verify = fieldOf(config, 'server:verify');
  const headers = {
    'x-vault-request': 'true',
    'x-vault-token': request.token,
    'x-vault-namespace': textOf(config, 'server:namespace'),
    'x-vault-wrap-ttl': request.wrap,
    'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
  };
  const response = await sendHttp(url, {
    method,
    headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value)),
    body: request.payload === undefined ? undefined : dumpJson(toValue(request.payload)),
    agent: false,
    connectMs: secondsOf(config, 'client:connect_timeout') * 1000,
    silenceMs: secondsOf(config, 'client:read_timeout') * 1000,
    ...(url.protocol === 'https:' && { rejectUnauthorized: verify !== false, ca: await authoritiesOf(verify) }),
  });
  return { status: response.statusCode ?? 0, location: response.headers.location, body: await text(response) };
}

interface Answer {
  status: number;
  location: string | undefined;
  body: string;
}

function resultOf({ status, body }: Answer, endpoint: string): Value {
  if (status === 204) return true;
  let data: Value = null;
  try {
    data = parseJson(body);
  } catch {
    // A proxy's page of HTML must not pass for Vault's "not found".
    throw new VaultError(`The answer to ${endpoint}, with the status ${status}, is not Vault's`);
  }
  if (status < 300) return data;
  const said = [fieldOf(data, 'errors') ?? []].flat().map((error) => str(error).replace(/\s+/g, ' ').trim());
  const message = `${KINDS[status] ?? 'VaultServerError'}: ${[endpoint, ...said].join(': ')}`;
  // A token that has ended says nothing about the path, so it must not pass for a refusal of that.
  throw new VaultError(message, said.some((one) => one.includes('invalid token')) ? {} : { status });
}

/** One request to the API. It gives True for an answer without content. */
export async function send(config: VaultConfig, method: string, endpoint: string, request: Request): Promise<Value> {
  const server = textOf(config, 'server:url');
  if (!server || !/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new VaultError('Invalid vault configuration: server:url is required, and starts with https:// or http://');
  }
  let url = new URL(`${server.replace(/\/+$/, '')}/v1/${endpoint.replace(/^\/+/, '')}`);
  const retries = Number(textOf(config, 'client:max_retries') ?? 0);
  for (let attempt = 0; ; attempt++) {
    const isLast = !(attempt < retries);
    const answer = await exchange(config, url, method, request).catch((cause: unknown) => {
      if (cause instanceof NotSentError && !isLast) return undefined;
      throw new VaultError(`Cannot reach Vault at ${url.origin}: ${messageOf(cause)}`, { cause });
    });
    // A standby server names the active one. The token never goes from HTTPS to HTTP.
    const moved = answer?.status === REDIRECT && attempt <= retries && URL.parse(answer.location ?? '');
    if (moved && (moved.protocol === 'https:' || moved.protocol === url.protocol)) url = moved;
    else if (answer && (isLast || !TRY_AGAIN.has(answer.status))) return resultOf(answer, endpoint);
    const seconds = secondsOf(config, 'client:backoff_factor') * 2 ** attempt;
    await pause(Math.min(seconds, secondsOf(config, 'client:backoff_max')) * 1000);
  }
}

/** A token, and the server that it is for. */
export interface Login {
  config: VaultConfig;
  token: string;
  /** 0 sets no limit, in both. */
  uses: number;
  seconds: number;
}

type Session = Omit<Login, 'seconds'> & { endsAt: number };

/** Logs in when it first has to, and again when its token is used up or has ended. */
export class VaultClient {
  readonly #logIn: () => Promise<Login>;
  readonly #turns = new Turns();
  #session: Session | undefined;

  constructor(logIn: () => Promise<Login>) {
    this.#logIn = logIn;
  }

  /** With `free`, Vault does not count the request as a use of the token. */
  async request(
    method: string,
    endpoint: string,
    request: Omit<Request, 'token'> & { free?: boolean } = {},
  ): Promise<Value> {
    const { config, token } = await this.#take(request.free ? 0 : 1);
    try {
      return await send(config, method, endpoint, { ...request, token });
    } catch (error) {
      // The token may have been revoked.
      if (!hasStatus(error, 404)) this.forget();
      throw error;
    }
  }

  /** None where Vault has nothing. */
  async find(method: string, endpoint: string): Promise<Value> {
    return this.request(method, endpoint).catch((error: unknown) => {
      if (hasStatus(error, 404)) return null;
      throw error;
    });
  }

  async config(): Promise<VaultConfig> {
    return (await this.#take(0)).config;
  }

  forget(): void {
    this.#session = undefined;
  }

  #take(uses: number): Promise<Session> {
    return this.#turns.take('login', async () => {
      const kept = this.#session;
      const session = kept && kept.uses > 0 && performance.now() < kept.endsAt ? kept : await this.#open();
      session.uses -= uses;
      this.#session = session;
      return session;
    });
  }

  async #open(): Promise<Session> {
    const { seconds, uses, ...login } = await this.#logIn().catch((cause: unknown) => {
      // Its status would pass for that of the request that needed the login.
      throw cause instanceof BrineError ? new VaultError(`No login to Vault: ${cause.message}`, { cause }) : cause;
    });
    const endsAt = performance.now() + (seconds || Number.POSITIVE_INFINITY) * 1000 - MARGIN_MS;
    return { ...login, uses: uses || Number.POSITIVE_INFINITY, endsAt };
  }
}
