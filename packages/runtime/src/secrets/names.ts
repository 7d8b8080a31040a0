import { type Dict, isDict, isNumber, LruCache, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { BRINE_VERSION } from '../version.ts';
import { canBeSecret, randomParts } from './texts.ts';

const wordSet = (words: string): Set<string> => new Set(words.split(/\s+/));

/** Matches the end of a word too, as in `dbpassword` and `rootpw`. */
const CREDENTIAL =
  /(pass(word|wd|phrase|code)|secret|token|credential|(api|priv|private|secret|access|auth|license|shared|master|activation)key)s?$|^((db|root|admin|user|bind|auth|priv|require|(key|trust)?store|key|(my)?sql|pg|repl|ldap|redis|mail|ftp|smtp|ssh)?(pass|pwd?)|psk|masterauth|creds|r[ow]community)$/;
const CREDENTIAL_PHRASE = /\b(erlang cookie|snmp community)$/;
/** These hold a key in some programs, and a setting in others. */
const KEY_PHRASE = /\b(cookie|salt|pepper|seed|encrypt|jwt|bearer|secret id)$/;
/** Before `key`. */
const KINDS_OF_SECRET_KEY = wordSet(`api secret private priv access encryption encrypt signing auth license licence
  shared preshared session app application account client consumer hmac crypto cipher master unseal recovery activation`);
/** Before `key`, however random it looks. */
const KINDS_OF_OPEN_KEY = wordSet('public pub gpg pgp host ssh apt repo cache partition primary sort idempotency');
/** After a credential, these name a form of it. */
const FORMS = wordSet(
  'hash hashed value base b base64 hex plain plaintext clear enc encrypted old new data pem content contents',
);
/** After a credential, or below one, these name a setting about it. */
const SETTINGS = wordSet(`ttl expire expires expiry expiration lifetime timeout age days interval duration length len
  size bits min max count limit history complexity strength policy policies rotation encryption algorithm algo method
  mechanism scheme cipher format type kind mode provider engine driver store storage source file files path dir
  directory location url uri endpoint port name names id username owner group role scope scopes regex pattern query maps
  header prefix suffix field attribute attr param env pillar command cmd script prompt label description comment
  authentication enabled enable disabled required override reset change changed validation check issuer audience version
  mount namespace region package pkg pkgs runas target hashers shell home uid gid state`);
/** After a credential, or below one, these name a setting about it, or whose it is. */
const HOLDERS = wordSet('db database user login host server service backend auth email cache');
/** Before a credential, these make a setting of the whole. */
const SETTING_LEADS = wordSet('max min num use no has allow permit require enforce prohibit ask');
/** A web server's directives. Those that end in `pass` may be passwords elsewhere. */
const DIRECTIVES = /^(server tokens|proxy pass( reverse| match)?|nopasswd)$/;
const UPSTREAMS = /^(fastcgi|uwsgi|scgi|grpc|memcached) pass$/;

/**
 * - `credential`: what it holds is secret.
 * - `possible`: as `password_root`. It is secret unless it reads as a setting's value.
 * - `key`: as `deploy_key`. It is secret if it looks random.
 * - `holder`: as `password_db`, or `db` below `passwords`. It is secret unless it reads as a name.
 * - `setting`: it holds no secret, even below a credential.
 */
export type KeyKind = 'credential' | 'possible' | 'key' | 'holder' | 'setting' | 'other';

function readKind(key: string): KeyKind {
  // A path, a command, or the key of a state's result, says nothing about what it holds.
  if (/[/|]/.test(key)) return 'other';
  const words = (key.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? []).map((word) => word.toLowerCase());
  const phrase = words.join(' ');
  if (CREDENTIAL_PHRASE.test(phrase)) return 'credential';
  if (KEY_PHRASE.test(phrase)) return 'key';
  if (UPSTREAMS.test(phrase)) return 'setting';
  const isKey = (word: string | undefined): boolean => word === 'key' || word === 'keys';
  const at = words.findLastIndex(
    (word, index) => CREDENTIAL.test(word) || (isKey(word) && KINDS_OF_SECRET_KEY.has(words[index - 1] ?? '')),
  );
  const after = words.slice(at + 1).filter((word) => !FORMS.has(word));
  const last = after.at(-1) ?? '';
  if (at === -1) {
    if (isKey(last)) return KINDS_OF_OPEN_KEY.has(after.at(-2) ?? '') ? 'setting' : 'key';
    return SETTINGS.has(last) || HOLDERS.has(last) ? 'setting' : 'other';
  }
  if (DIRECTIVES.test(phrase) || (at > 0 && SETTING_LEADS.has(words[0] ?? ''))) return 'possible';
  if (after.length === 0) return 'credential';
  if (HOLDERS.has(last)) return 'holder';
  return SETTINGS.has(last) ? 'setting' : 'possible';
}

const MAX_KEY_LENGTH = 100;
const MAX_REMEMBERED_KEYS = 10_000;
const kinds = new LruCache<string, KeyKind>(MAX_REMEMBERED_KEYS);

export function kindOfKey(key: Value): KeyKind {
  if (typeof key !== 'string' || key.length > MAX_KEY_LENGTH) return 'other';
  return kinds.remember(key, () => readKind(key));
}

/** Whether a mapping key or an argument's name is that of a credential, and not of a setting about one. */
export const namesSecret = (key: Value): boolean => kindOfKey(key) === 'credential';

/** Words, a number or an address. */
const SETTING_VALUE =
  /^([A-Za-z][a-z]*([ _.,-]+[A-Za-z][a-z]*)*|[A-Z_]+|\d{1,7}\w?|\w+:\/\/.*|[\w.-]+:\d+|(\$\w+)+);?$/;
/** Of an account, a host or a database, or an address. */
const NAME_VALUE = /^([A-Z]?[a-z\d_.@:/-]+|[A-Z\d_.-]+|[A-Za-z\\ ]+|\w+:\/\/.*)$/;

/** Whether `text`, under a key of this kind, is a secret. */
export function isSecretUnder(kind: KeyKind, text: string): boolean {
  if (kind === 'setting' || kind === 'other' || !canBeSecret(text)) return false;
  if (kind === 'key') return !/^AAAA|\s/.test(text) && text.length >= 20 && randomParts(text).length > 0;
  if (kind === 'holder') return !NAME_VALUE.test(text) || (!text.includes('.') && randomParts(text).length > 0);
  return kind === 'credential' || text.length > 200 || !SETTING_VALUE.test(text);
}

/** Where a value stands in its data. */
export interface Place {
  readonly path: readonly Value[];
  readonly kind: KeyKind;
  /** The option that has decided, in the place of the names. */
  readonly option?: 'secret_keys' | 'not_secret_keys' | undefined;
}

export const TOP: Place = { path: [], kind: 'other' };

/** Tells secrets by the keys that they stand under. */
export class SecretNames {
  readonly #options: [name: NonNullable<Place['option']>, globs: string[]][];

  /** `opts` are a daemon's options, which may add keys and exempt keys. */
  constructor(opts?: Dict) {
    this.#options = (['not_secret_keys', 'secret_keys'] as const)
      .map((name): [typeof name, string[]] => [name, [opts?.get(name) ?? []].flat().map(str)])
      .filter(([, globs]) => globs.length > 0);
  }

  /** The same for two that tell the same secrets. */
  get rules(): string {
    return JSON.stringify([BRINE_VERSION, this.#options]);
  }

  /** The place of `key` in the mapping at `parent`. */
  below(parent: Place, key: Value, mapping?: Dict): Place {
    const path = [...parent.path, key];
    const option = this.#optionFor(path) ?? parent.option;
    if (option) return { path, option, kind: option === 'secret_keys' ? 'credential' : 'setting' };
    // As in {name: DB_PASSWORD, value: ...}.
    const kind = kindOfKey(key === 'value' ? (mapping?.get('name') ?? mapping?.get('key') ?? key) : key);
    if (parent.kind !== 'credential' && parent.kind !== 'holder') return { path, kind };
    if (kind !== 'setting') return { path, kind: 'credential' };
    return { path, kind: HOLDERS.has(str(key).toLowerCase()) ? 'holder' : 'setting' };
  }

  isExempt(path: readonly Value[]): boolean {
    return path.reduce<Place>((place, key) => this.below(place, key), TOP).option === 'not_secret_keys';
  }

  /** Whether a single value at this place is a secret. */
  isSecret({ kind, option }: Place, value: Value): boolean {
    if (value instanceof Uint8Array) return kind === 'credential' || kind === 'key';
    if (typeof value !== 'string' && !isNumber(value)) return false;
    return option === 'secret_keys' ? value !== '' : isSecretUnder(kind, str(value));
  }

  /** Calls `visit` for each single value in `data`. */
  walk(data: Value, visit: (value: Value, place: Place) => void, place = TOP): void {
    if (Array.isArray(data)) for (const item of data) this.walk(item, visit, place);
    else if (isDict(data)) for (const [key, item] of data) this.walk(item, visit, this.below(place, key, data));
    else visit(data, place);
  }

  /** A glob matches the end of a path, so that it holds wherever the data is shown. */
  #optionFor(path: readonly Value[]): Place['option'] {
    if (this.#options.length === 0) return undefined;
    const names = path.map(str);
    const matches = (glob: string): boolean => matchesGlob(names.slice(-glob.split(':').length).join(':'), glob);
    return this.#options.find(([, globs]) => globs.some(matches))?.[0];
  }
}
