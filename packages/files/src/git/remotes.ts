import { unescape as decode } from 'node:querystring';
import { type Dict, didYouMean, isDict, isNumber, str, toNumber, type Value } from '@brine/value';
import { FileSourceError, insidePath } from '../source.ts';

/** A master's or a minion's settings. */
export type GitSettings = Readonly<Record<string, unknown>> & { data_dir: string; cachedir: string };

/** How a repository is reached. `url` holds no credential, so it may be shown. */
export interface Access {
  url: string;
  login: { user: string; password: string } | undefined;
  privkey: string;
  passphrase: string;
  sslVerify: boolean;
  proxy: string;
}

export interface Origin extends Access {
  refspecs: string[];
  intervalSeconds: number;
}

export type Role = 'gitfs' | 'git_pillar' | 'winrepo';

const COMMON =
  'name base root mountpoint fallback all_saltenvs refspecs update_interval ssl_verify proxy user password insecure_auth privkey pubkey passphrase';
const KNOWN = {
  gitfs: `${COMMON} saltenv saltenv_whitelist saltenv_blacklist disable_saltenv_mapping ref_types`.split(' '),
  git_pillar: `${COMMON} env`.split(' '),
  winrepo: COMMON.split(' '),
};

const withoutLogin = (text: string): string =>
  text.replace(/\b(https?:\/\/)[^/]*@|(?<=:\/\/[^/:@]*):[^/]*(?=@)/i, '$1');

/** Salt writes a mapping as a list of one-key mappings. */
export function pairsOf(value: Value, what: string): [string, Value][] {
  const parts = [value ?? []].flat();
  if (!parts.every(isDict)) throw new FileSourceError(`${what} must be a list of entries such as '- name: value'`);
  return (parts as Dict[]).flatMap((part) => Array.from(part, ([key, item]): [string, Value] => [str(key), item]));
}

/** One entry of `gitfs_remotes` or of `ext_pillar: git`. An option that it lacks is the general one. */
export class RemoteOptions {
  /** The entry as written, without credentials. */
  readonly id: string;
  /** For git_pillar and winrepo, the word before the address. */
  readonly branch: string | undefined;
  readonly #address: string;
  readonly #own: Map<string, Value>;
  readonly #role: Role;
  readonly #settings: GitSettings;

  constructor(role: Role, entry: Value, settings: GitSettings) {
    const [key, own] = (isDict(entry) ? [...entry][0] : undefined) ?? [entry, null];
    if (typeof key !== 'string' || key.trim() === '') throw new FileSourceError(`A ${role} remote has no address`);
    const [, branch, address = ''] = (role === 'gitfs' ? /^()(.*)$/s : /^(?:(\S+)\s+)?(.*)$/s).exec(key.trim()) ?? [];
    // It cannot be shown, as there is no telling which part is a password.
    if (address.includes('://') && !URL.canParse(address))
      throw new FileSourceError(
        `The address of a ${role} remote is no URL. In a password, write / # ? as %2F %23 %3F.`,
      );
    this.id = withoutLogin(key.trim());
    this.branch = branch || undefined;
    this.#address = address;
    this.#role = role;
    this.#settings = settings;
    if (isDict(entry) && entry.size > 1) throw this.fault('its options must be indented below it');
    this.#own = new Map(pairsOf(own, `The options of the ${role} remote ${this.id}`));
    for (const name of this.#own.keys()) {
      if (!KNOWN[role].includes(name))
        throw this.fault(`there is no option '${name}'.${didYouMean(name, KNOWN[role])}`);
    }
  }

  fault(problem: string): FileSourceError {
    return new FileSourceError(`The ${this.#role} remote ${this.id}: ${problem}`);
  }

  own(name: string): Value {
    return this.#own.get(name) ?? null;
  }

  general(name: string): Value {
    return (this.#settings[`${this.#role}_${name}`] as Value | undefined) ?? null;
  }

  text(name: string, value = this.#value(name)): string {
    if (value !== null && typeof value !== 'string' && !isNumber(value)) throw this.fault(`${name} must be text`);
    return str(value ?? '');
  }

  texts(name: string): string[] {
    return [this.#value(name) ?? []].flat().map((item) => this.text(name, item));
  }

  flag(name: string): boolean {
    const value = this.#value(name) ?? false;
    if (typeof value !== 'boolean') throw this.fault(`${name} must be True or False`);
    return value;
  }

  folder(name: string, value = this.#value(name)): string {
    const folder = insidePath(this.text(name, value).replace(/^salt:\/\//, ''));
    if (folder === undefined) throw this.fault(`${name} must not lead out of the tree`);
    return folder;
  }

  origin(): Origin {
    const interval = this.#value('update_interval');
    if (!isNumber(interval) || !(toNumber(interval) > 0)) throw this.fault('update_interval must be a number above 0');
    return { ...this.access(), refspecs: this.texts('refspecs'), intervalSeconds: toNumber(interval) };
  }

  access(): Access {
    return {
      url: withoutLogin(this.#address),
      login: this.#login(),
      privkey: this.text('privkey'),
      passphrase: this.text('passphrase'),
      sslVerify: this.flag('ssl_verify'),
      proxy: this.text('proxy'),
    };
  }

  #value(name: string): Value {
    return this.own(name) ?? this.general(name);
  }

  #login(): Origin['login'] {
    if (!/^https?:\/\//i.test(this.#address)) return undefined;
    // A user without a password is often a token.
    const [, user, password = ''] = /^\w+:\/\/([^:/]*)(?::([^/]*))?@/s.exec(this.#address) ?? [];
    const login =
      user === undefined
        ? { user: this.text('user'), password: this.text('password') }
        : { user: decode(user), password: decode(password) };
    if (!login.user && login.password) throw this.fault('it has a password but no user');
    if (!login.user) return undefined;
    if (/[\n\0]/.test(login.user + login.password)) throw this.fault('its user and password must be one line each');
    if (/^http:/i.test(this.#address) && !this.flag('insecure_auth'))
      throw this.fault('its password would be sent in clear. Use https://, or set insecure_auth');
    return login;
  }
}
