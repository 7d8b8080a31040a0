import { JobWatch, logIn, type MasterClient } from '@brine/command/master';
import type { ApiConfig } from '@brine/config';
import type { Credentials, LoginSession } from '@brine/protocol/admin';
import { Refusal } from '@brine/runtime';
import { type Dict, isDict, str } from '@brine/value';
import { getCookie } from 'hono/cookie';
import { LoginThrottle } from '../auth/login-throttle.ts';
import { addressOf, type Exchange } from './http.ts';

export const SESSION_COOKIE = 'session_id';
const FAILURES_PER_ADDRESS = 10;

export type Connection = MasterClient & { session: Pick<LoginSession, 'user'> };
export type Listeners = Parameters<typeof logIn>[2];
export type Token = { token: string };

export function credentialsIn(chunk: Dict): Credentials {
  const [token, eauth, username, password] = ['token', 'eauth', 'username', 'password'].map((name) => {
    const value = chunk.get(name) ?? null;
    return value === null ? undefined : str(value);
  });
  if (eauth !== undefined && username !== undefined && password !== undefined) return { eauth, username, password };
  if (token) return { token };
  throw new Refusal('unauthenticated', 'Give username, password and eauth');
}

export function tokenOf(c: Exchange): Token {
  const token = c.req.header('X-Auth-Token') || getCookie(c, SESSION_COOKIE);
  if (token) return { token };
  throw new Refusal('unauthenticated', 'Log in, and send the token as X-Auth-Token');
}

/** Hands credentials to the master, which alone judges them, and adds the rules that go by the client's address. */
export class Access {
  /** Whether a session begins with a link, and not with a password. */
  readonly isByLink: boolean = false;
  /** The person behind `sudo`, for the history. */
  readonly sudoUser: string | undefined;
  readonly #config: ApiConfig;
  readonly #throttle = new LoginThrottle(FAILURES_PER_ADDRESS);

  constructor(config: ApiConfig) {
    this.#config = config;
  }

  /** The caller closes the connection. */
  async connect(c: Exchange, credentials: Credentials, handlers?: Listeners): Promise<Connection> {
    const enter = async (): Promise<Connection> => {
      if ('username' in credentials) this.#checkAddress(c, credentials.username);
      return this.enter(credentials, handlers);
    };
    const connection = await ('token' in credentials ? enter() : this.#throttle.make(addressOf(c), enter));
    try {
      this.#checkAddress(c, connection.session.user);
    } catch (error) {
      connection.close();
      throw error;
    }
    c.set('user', connection.session.user);
    return connection;
  }

  async use<T>(c: Exchange, credentials: Credentials, work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = await this.connect(c, credentials);
    return work(connection).finally(() => connection.close());
  }

  async check(c: Exchange, credentials: Credentials = tokenOf(c)): Promise<void> {
    (await this.connect(c, credentials)).close();
  }

  /** A new token for the password in `chunk`. */
  mint(c: Exchange, chunk: Dict): Promise<LoginSession & Token> {
    const wanted = Number(str(chunk.get('token_expire') ?? null));
    const seconds = Number.isSafeInteger(wanted) && wanted > 0 && wanted < 2 ** 31 ? wanted : undefined;
    return this.use(c, credentialsIn(chunk), ({ auth }) => auth.ask('auth.mint', { seconds }));
  }

  /** For a token that has been checked. */
  watchJob(token: Token): JobWatch {
    return new JobWatch(this.#config, token);
  }

  protected enter(credentials: Credentials, handlers?: Listeners): Promise<Connection> {
    return logIn(this.#config, credentials, handlers);
  }

  #checkAddress(c: Exchange, user: string): void {
    const { api_acl } = this.#config.settings.api;
    if (api_acl.size === 0) return;
    const users = api_acl.get('users') ?? null;
    const addresses = isDict(users) ? [users.get(user) ?? users.get('*')].flat() : [];
    if (addresses.includes('*') || addresses.includes(addressOf(c))) return;
    throw new Refusal('unauthenticated', 'api_acl does not admit this user from this address');
  }
}
