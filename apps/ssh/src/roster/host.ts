import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { MasterConfig } from '@brine/config';
import { BrineError, Dict, deepCopy, dict, isDict, mergeInto, repr, str, type Value } from '@brine/value';

export class RosterError extends BrineError {}

/** How to reach one host of the roster, and how to run there. */
export interface Host {
  id: string;
  address: string;
  user: string | undefined;
  port: string | undefined;
  password: string | undefined;
  key: string | undefined;
  passphrase: string | undefined;
  identitiesOnly: boolean;
  timeoutSeconds: number;
  sshOptions: string[];
  forwards: string[];
  sudo: { user: string | undefined; password: string | undefined } | undefined;
  /** Whether sudo, or a raw command, gets a terminal. */
  tty: boolean;
  umask: number | undefined;
  thinDir: string | undefined;
  path: string | undefined;
  preFlight: { script: string; args: string[] } | undefined;
  /** Its minion options. */
  config: Dict;
}

export const expandPath = (path: string): string => resolve(path.replace(/^~(?=\/|$)/, homedir()));

/** The key that Salt makes for itself, and that `--key-deploy` makes here. */
export const ownKey = ({ settings }: MasterConfig): string => join(settings.pki_dir, 'ssh/salt-ssh.rsa');

/** Reads a host's keys. A message never shows a value, which may be a password. */
class Keys {
  readonly #id: string;
  readonly #values: Dict;

  constructor(id: string, values: Dict) {
    this.#id = id;
    this.#values = values;
  }

  text(key: string, expects = 'text', form = /^[^\0\n]*$/): string | undefined {
    const value = this.#values.get(key) ?? '';
    if (value === '') return undefined;
    if (isDict(value) || Array.isArray(value) || !form.test(str(value))) this.#reject(key, expects);
    return str(value);
  }

  flag(key: string): boolean | undefined {
    const text = this.text(key, 'True or False', /^(true|false|0|1)$/i);
    return text === undefined ? undefined : /^(true|1)$/i.test(text);
  }

  list(key: string): string[] {
    return [this.#values.get(key) ?? []].flat().map(str);
  }

  /** A list, or text that has spaces between its words. */
  words(key: string): string[] {
    const value = this.#values.get(key);
    return typeof value === 'string' ? (value.match(/\S+/g) ?? []) : this.list(key);
  }

  /** Salt's manual offers both `0077` and `63`, and its YAML drops the zeros. So only a usual umask may lack quotes. */
  umask(key: string): number | undefined {
    const expects = "octal digits in quotes, such as '0027'";
    const isQuoted = typeof this.#values.get(key) === 'string';
    const text = this.text(key, expects, isQuoted ? /^(0o?)?[0-7]{1,3}$/ : /^([0267]{1,2}|18|23|63)$/);
    if (text === undefined) return undefined;
    const isDecimal = !isQuoted && ['18', '23', '63'].includes(text);
    return Number.parseInt(text.replace('o', ''), isDecimal ? 10 : 8);
  }

  mapping(key: string): Dict {
    const value = this.#values.get(key) ?? new Dict();
    return isDict(value) ? value : this.#reject(key, 'a mapping');
  }

  #reject(key: string, expects: string): never {
    throw new RosterError(`In the roster, '${key}' of ${repr(this.#id)} must be ${expects}`);
  }
}

/** The master's options that are also its hosts', where the operator has set them. */
const INHERITED = ['log_level', 'mine_functions', 'saltenv', 'pillarenv', 'pillarenv_from_saltenv'];

function minionConfig(id: string, keys: Keys, { opts, settings, explicit }: MasterConfig): Dict {
  // Formulas tell salt-ssh by these two.
  const config = dict({ __cli: 'salt-call', __master_opts__: { __cli: 'salt-ssh' } });
  for (const name of INHERITED) if (explicit.has(name)) config.set(name, deepCopy(opts.get(name) ?? null));
  const own = ['grains', 'mine_functions'].map((key): [string, Dict] => [key, keys.mapping(key)]);
  for (const layer of [
    settings.ssh_minion_opts,
    keys.mapping('minion_opts'),
    new Dict(own.filter(([, { size }]) => size > 0)),
  ])
    mergeInto(config, deepCopy(layer));
  return config.set('id', id).set('file_client', 'remote');
}

/** As in Salt, a host's own keys win over `roster_defaults`, and those over the command line and the options. */
export function readHost(id: string, entry: Value, config: MasterConfig): Host {
  const { settings } = config;
  const own = isDict(entry) ? entry : dict({ host: entry });
  const keys = new Keys(id, new Dict([...settings.roster_defaults, ...own]));
  const password = keys.text('passwd') ?? settings.ssh_passwd;
  const key = keys.text('priv') ?? settings.ssh_priv ?? [ownKey(config)].find(existsSync);
  const script = keys.text('ssh_pre_flight');
  const thinDir = keys.text('thin_dir', 'a full path other than /', /^\/[^\0\n]+$/);
  const sudo = {
    user: keys.text('sudo_user') ?? settings.ssh_sudo_user,
    password: keys.text('sudo_password') ?? password,
  };
  return {
    id,
    address: keys.text('host', 'a name or an address', /^[^\s-]\S*$/) ?? id,
    user: keys.text('user') ?? settings.ssh_user ?? (settings.roster === 'sshconfig' ? undefined : 'root'),
    port: keys.text('port', 'a number', /^\d{1,5}$/) ?? settings.ssh_port?.toString(),
    password,
    key: key === undefined || key === 'agent-forwarding' ? undefined : expandPath(key),
    passphrase: keys.text('priv_passwd') ?? settings.ssh_priv_passwd,
    identitiesOnly: keys.flag('identities_only') ?? settings.ssh_identities_only,
    timeoutSeconds: Number(keys.text('timeout', 'a number of seconds', /^[1-9]\d{0,5}$/) ?? settings.ssh_timeout),
    sshOptions: [...keys.list('ssh_options'), ...settings.ssh_options],
    forwards:
      (keys.text('remote_port_forwards') ?? str(config.opts.get('ssh_remote_port_forwards') ?? '')).match(/[^,]+/g) ??
      [],
    sudo: (keys.flag('sudo') ?? settings.ssh_sudo) ? sudo : undefined,
    tty: keys.flag('tty') ?? false,
    umask: keys.umask('cmd_umask'),
    // With a slash at its end, a link would pass the host's check as the folder that it leads to.
    thinDir: thinDir && resolve(thinDir),
    path: keys.text('set_path'),
    preFlight: script ? { script: expandPath(script), args: keys.words('ssh_pre_flight_args') } : undefined,
    config: minionConfig(id, keys, config),
  };
}
