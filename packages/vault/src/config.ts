import { BrineError, Dict, deepCopy, dict, isDict, mergeInto, str, traverse, type Value } from '@brine/value';

/** The option `vault` in saltext-vault's present layout, with its defaults. */
export type VaultConfig = Dict;

export const fieldOf = (data: Value, path: string): Value => traverse(data, path) ?? null;

export function textOf(data: Value, path: string): string | undefined {
  const value = fieldOf(data, path);
  return value === null || value === '' || value === false ? undefined : str(value);
}

export function mappingOf(data: Value, path: string): Dict {
  const value = fieldOf(data, path);
  return isDict(value) ? value : new Dict();
}

const UNIT_SECONDS: Record<string, number> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };

/** From a number, or a time such as `30m`. */
export function secondsOf(data: Value, path: string): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?)([smhd]?)$/.exec(textOf(data, path) ?? '0') ?? [];
  if (!count) throw new BrineError(`vault:${path} must be a number of seconds, or a time such as 30m`);
  return Number(count) * (UNIT_SECONDS[unit] ?? 1);
}

const defaults = (): Dict =>
  dict({
    auth: { method: 'token', approle_mount: 'approle' },
    client: { connect_timeout: 9.2, read_timeout: 30, max_retries: 5, backoff_factor: 0.1, backoff_max: 10 },
    issue: {
      type: 'token',
      wrap: '30s',
      token: { params: { num_uses: 1 } },
      approle: {
        mount: 'salt-minions',
        params: {
          bind_secret_id: true,
          secret_id_num_uses: 1,
          secret_id_ttl: 60,
          token_explicit_max_ttl: 60,
          token_num_uses: 10,
        },
      },
    },
    metadata: {
      entity: { 'minion-id': '{minion}' },
      secret: { 'saltstack-jid': '{jid}', 'saltstack-minion': '{minion}', 'saltstack-user': '{user}' },
    },
    policies: { assign: ['saltstack/minions', 'saltstack/{minion}'], cache_time: 60 },
  });

/** Where the settings of the old layout belong now. */
const MOVED = [
  ['url', 'server:url'],
  ['verify', 'server:verify'],
  ['namespace', 'server:namespace'],
  ['role_name', 'issue:token:role_name'],
  ['auth:ttl', 'issue:token:params:explicit_max_ttl'],
  ['auth:ttl', 'issue_params:explicit_max_ttl'],
  ['auth:uses', 'issue:token:params:num_uses'],
  ['auth:uses', 'issue_params:num_uses'],
  ['auth:token_backend', 'cache:backend'],
  ['auth:allow_minion_override', 'issue:allow_minion_override_params'],
] as const;

/** What the operator wrote, in the present layout. */
export function readOwnSettings(option: Value | undefined): Dict {
  const given = isDict(option) ? deepCopy(option) : new Dict();
  const policies = given.get('policies');
  if (Array.isArray(policies)) given.set('policies', dict({ assign: policies }));
  for (const [from, to] of MOVED) {
    const value = fieldOf(given, from);
    if (value === null) continue;
    mergeInto(given, to.split(':').reduceRight<Value>((inner, key) => new Dict([[key, inner]]), value) as Dict);
  }
  return given;
}

export const readConfig = (option: Value | undefined): VaultConfig => mergeInto(defaults(), readOwnSettings(option));
