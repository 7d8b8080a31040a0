import { randomBytes } from 'node:crypto';
import { connectToMaster, JobWatch } from '@brine/command/master';
import type { ApiConfig } from '@brine/config';
import type { Credentials } from '@brine/protocol/admin';
import { hashBytes, invokingUser, Refusal } from '@brine/runtime';
import { str } from '@brine/value';
import { deleteCookie, setCookie } from 'hono/cookie';
import { Access, type Connection, type Listeners, SESSION_COOKIE, tokenOf } from './access.ts';
import { type App, answer, readChunks } from './http.ts';

export const LINK_MINUTES = 15;
const RECHECK_MS = 2000;

/** Secrets that expire. Only their hashes are kept, so the time of a look-up tells nothing of them. */
class Passes {
  readonly #ends = new Map<string, number>();

  issue(seconds: number): string {
    const pass = randomBytes(32).toString('base64url');
    this.#ends.set(hashBytes(pass), Date.now() + seconds * 1000);
    return pass;
  }

  holds = (pass: string): boolean => (this.#ends.get(hashBytes(pass)) ?? 0) > Date.now();
  spend = (pass: string): boolean => this.holds(pass) && this.#ends.delete(hashBytes(pass));
}

/** For `brine console`: whoever opens its link acts as the account that ran it, through that account's own socket. */
export class OperatorAccess extends Access {
  override readonly isByLink = true;
  override readonly sudoUser = process.env.SUDO_USER;
  readonly #config: ApiConfig;
  readonly #codes = new Passes();
  readonly #sessions = new Passes();

  constructor(config: ApiConfig) {
    super(config);
    this.#config = config;
  }

  newCode(): string {
    return this.#codes.issue(LINK_MINUTES * 60);
  }

  /** In the place of the endpoints that take passwords. */
  routeSessions(app: App): void {
    // A browser sends a cookie to every port of a host, and other accounts can listen on loopback. They do not know the path.
    const cookie = { path: this.#config.settings.api.root_prefix, httpOnly: true, sameSite: 'Strict' } as const;
    app.post('/login', async (c) => {
      if (!this.#codes.spend(str((await readChunks(c))[0].get('code') ?? '')))
        throw new Refusal('unauthenticated', 'This link has been used, or has expired');
      setCookie(c, SESSION_COOKIE, this.#sessions.issue(this.#config.settings.token_expire), cookie);
      return answer(c, { return: [true] });
    });
    app.post('/logout', (c) => {
      this.#sessions.spend(tokenOf(c).token);
      deleteCookie(c, SESSION_COOKIE, cookie);
      return answer(c, { return: 'Your token has been cleared' });
    });
  }

  override watchJob(): JobWatch {
    return new JobWatch(this.#config);
  }

  protected override async enter(credentials: Credentials, handlers?: Listeners): Promise<Connection> {
    if (!('token' in credentials && this.#sessions.holds(credentials.token)))
      throw new Refusal('unauthenticated', "Open a link from 'brine console'");
    const user = invokingUser();
    const client = await connectToMaster(this.#config, handlers);
    // A stream of events must end with its session.
    const recheck = setInterval(() => this.#sessions.holds(credentials.token) || client.close(), RECHECK_MS);
    void client.closed.then(() => clearInterval(recheck));
    return { ...client, session: { user } };
  }
}
