import { type Dict, deepCopy, dict, isDict, mergeInto, type Value } from '@brine/value';
import { type Login, pathOf, send, VaultError } from './client.ts';
import { fieldOf, mappingOf, readOwnSettings, secondsOf, textOf, type VaultConfig } from './config.ts';

/** A configured token is looked at again this often, to renew it in time. */
const RECHECK_SECONDS = 60;

/** Vault's answer that `wrapped` stands for. */
const unwrap = (config: VaultConfig, wrapped: Value): Promise<Value> =>
  send(config, 'POST', 'sys/wrapping/unwrap', { token: textOf(wrapped, 'wrap_info:token') });

function loginFrom(config: VaultConfig, answer: Value): Login {
  const token = textOf(answer, 'auth:client_token');
  if (!token) throw new VaultError('Vault gave no token');
  const [uses = 0, seconds = 0] = ['num_uses', 'lease_duration'].map((name) =>
    Number(textOf(answer, `auth:${name}`) ?? 0),
  );
  return { config, token, uses, seconds };
}

/** A credential is text, or one of Vault's answers that holds it, which may be wrapped. */
async function credential(config: VaultConfig, name: string): Promise<Value> {
  const given = fieldOf(config, `auth:${name}`);
  return isDict(given) && given.get('wrap_info') ? unwrap(config, given) : given;
}

async function configuredToken(config: VaultConfig, token: string): Promise<Login> {
  const minimum = secondsOf(config, 'auth:token_lifecycle:minimum_ttl');
  if (minimum === 0) return { config, token, uses: 0, seconds: 0 };
  const about = await send(config, 'GET', 'auth/token/lookup-self', { token });
  const increment = fieldOf(config, 'auth:token_lifecycle:renew_increment');
  if (fieldOf(about, 'data:renewable') && secondsOf(about, 'data:ttl') < minimum && increment !== false) {
    await send(config, 'POST', 'auth/token/renew-self', { token, payload: { increment: increment ?? undefined } });
  }
  return { config, token, uses: 0, seconds: Math.min(minimum, RECHECK_SECONDS) };
}

/** With the credentials under `auth`. */
export async function logIn(config: VaultConfig): Promise<Login> {
  const method = textOf(config, 'auth:method');
  const missing = (name: string): VaultError =>
    new VaultError(`Invalid vault configuration: auth:${name} is required for ${method} auth`);
  if (method === 'approle') {
    const payload: Record<string, string | undefined> = {};
    for (const name of ['role_id', 'secret_id']) {
      const given = await credential(config, name);
      payload[name] = isDict(given) ? textOf(given, `data:${name}`) : textOf(config, `auth:${name}`);
    }
    if (!payload.role_id) throw missing('role_id');
    const endpoint = `auth/${pathOf(textOf(config, 'auth:approle_mount') ?? 'approle')}/login`;
    return loginFrom(config, await send(config, 'POST', endpoint, { payload }));
  }
  if (method !== 'token' && method !== 'wrapped_token') {
    throw new VaultError(`Invalid vault configuration: auth:method is token, wrapped_token or approle, not ${method}`);
  }
  const given = await credential(config, 'token');
  if (isDict(given)) return loginFrom(config, given);
  const token = textOf(config, 'auth:token');
  if (!token) throw missing('token');
  if (method === 'token') return configuredToken(config, token);
  return loginFrom(config, await unwrap(config, dict({ wrap_info: { token } })));
}

/** As `logIn`, for the configuration of this machine. There a credential may be the address of an sdb `env` profile. */
export function localLogin(config: VaultConfig, opts: Dict): Promise<Login> {
  const resolved = deepCopy(config);
  const auth = mappingOf(resolved, 'auth');
  for (const [name, value] of auth) {
    if (typeof value !== 'string' || !value.startsWith('sdb://')) continue;
    const [, profile, variable = ''] = /^sdb:\/\/([^/]+)\/(\w+)$/.exec(value) ?? [];
    const found = textOf(opts.get(profile ?? null) ?? null, 'driver') === 'env' ? process.env[variable] : undefined;
    if (!found) return Promise.reject(new VaultError(`${value} must name a variable that is set, in an env profile`));
    auth.set(name, found);
  }
  return logIn(resolved);
}

/** A minion has a say in whom it trusts and how long it waits, and in the server only among the master's `url_alts`. */
export function withOwnSettings(issued: VaultConfig, option: Value | undefined): VaultConfig {
  const own = readOwnSettings(option);
  const url = textOf(own, 'server:url');
  const isAllowed = [fieldOf(issued, 'server:url_alts')].flat().includes(url ?? '');
  const server = { verify: fieldOf(own, 'server:verify') ?? undefined, url: isAllowed ? url : undefined };
  return mergeInto(issued, dict({ server, client: mappingOf(own, 'client') }));
}
