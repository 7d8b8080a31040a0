import { randomBytes } from 'node:crypto';
import type { Login, Records } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import type { Credentials } from '@brine/protocol/admin';
import { hashBytes, isRefusal, type Logger, pause, Refusal } from '@brine/runtime';
import { isDict, repr } from '@brine/value';
import { LoginThrottle } from './login-throttle.ts';
import { checkPam, systemGroups } from './pam.ts';
import { checkPasswordFile } from './password-file.ts';
import { type Identity, lifetimeOf, rulesOf } from './rules.ts';

/** More than salt-api allows one address, so that one address cannot lock a user out. */
const FAILURES_PER_NAME = 30;
/** A failure takes at least this long, so that its time does not tell whether the user exists. */
const FAILURE_MS = 500;
const MAX_PASSWORD_BYTES = 511;

export interface AuthenticatorParts {
  settings: MasterSettings;
  records: Records;
  log: Logger;
}

type Password = Exclude<Credentials, { token: string }>;

/** Checks passwords and keeps tokens. The store holds only a token's hash. */
export class Authenticator {
  readonly #parts: AuthenticatorParts;
  readonly #throttle = new LoginThrottle(FAILURES_PER_NAME);

  constructor(parts: AuthenticatorParts) {
    this.#parts = parts;
  }

  async verify(credentials: Credentials): Promise<Login> {
    if (!('token' in credentials)) return this.#begin(await this.#identify(credentials));
    const login = await this.#parts.records.tokens.get(hashBytes(credentials.token));
    if (login && login.expire > Date.now() && this.#hasRules(login)) return login;
    throw new Refusal('unauthenticated', 'The token is unknown or has expired');
  }

  async mint(identity: Identity, seconds: number | undefined): Promise<Login & { token: string }> {
    const { tokens, store } = this.#parts.records;
    const login = this.#begin(identity, seconds);
    const token = randomBytes(32).toString('hex');
    await store.commit([tokens.put(hashBytes(token), login, Math.ceil((login.expire - login.start) / 1000) + 1)]);
    return { ...login, token };
  }

  async revoke(token: string): Promise<void> {
    const { tokens, store } = this.#parts.records;
    await store.commit([tokens.delete(hashBytes(token))]);
  }

  #begin({ eauth, user, groups, computers }: Identity, seconds?: number): Login {
    const start = Date.now();
    const lifetime = lifetimeOf({ eauth, user, groups }, seconds, this.#parts.settings);
    return { eauth, user, groups, computers, start, expire: start + lifetime * 1000 };
  }

  #hasRules(identity: Identity): boolean {
    return rulesOf(identity, this.#parts.settings).length > 0;
  }

  #identify(given: Password): Promise<Identity> {
    const { log } = this.#parts;
    const { eauth, username: user } = given;
    // What was typed as a name may be a password, so it is logged only if it has proved to be a name.
    return this.#throttle.make(eauth === 'ldap' ? user.toLowerCase() : user, async () => {
      const slowly = pause(FAILURE_MS);
      const identity = await this.#checkPassword(given);
      if (identity) {
        if (this.#hasRules(identity)) {
          log.info(`${user} (${eauth}) logged in`);
          return identity;
        }
        log.warning(`${user} (${eauth}) gave the right password, and has no rules in external_auth`);
      } else log.warning(`A login through ${repr(eauth.slice(0, 40))} failed`);
      await slowly;
      throw new Refusal('unauthenticated', 'Could not authenticate using provided credentials');
    });
  }

  /** `undefined` if it is wrong. */
  async #checkPassword({ eauth, username, password }: Password): Promise<Identity | undefined> {
    const { settings, log } = this.#parts;
    const section = settings.external_auth.get(eauth) ?? null;
    // A line break in a password would answer a second question of PAM's.
    const wellFormed = /^\P{Cc}{1,256}$/u.test(username) && /^[^\0\r\n]+$/.test(password);
    if (!isDict(section) || !wellFormed || Buffer.byteLength(password) > MAX_PASSWORD_BYTES) return undefined;
    const identity = { eauth, user: username, groups: [] };
    try {
      if (eauth === 'pam') {
        const fits = await checkPam(settings['auth.pam.service'], username, password);
        return fits ? { ...identity, groups: await systemGroups(username) } : undefined;
      }
      if (eauth === 'ldap') return await (await import('./ldap/login.ts')).checkLdap(username, password, settings, log);
      if (eauth === 'file') return (await checkPasswordFile(section, username, password)) ? identity : undefined;
      throw new Refusal('unavailable', `external_auth has pam, ldap and file, and no ${eauth}`);
    } catch (cause) {
      if (!isRefusal(cause, 'unavailable')) throw cause;
      log.error(cause.message);
      throw new Refusal('unavailable', `The master cannot check ${eauth} passwords. Its log says why.`, { cause });
    }
  }
}
