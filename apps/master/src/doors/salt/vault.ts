import { verify } from 'node:crypto';
import { saltPem } from '@brine/crypto';
import { Refusal } from '@brine/runtime';
import { bindArguments, type FunctionCall, param } from '@brine/sdk';
import { BrineError, Dict, dict, isDict, type Plain, str, traverse, truthy, type Value } from '@brine/value';
import type { Issuing } from '@brine/vault';
import type { PillarService } from '../../content/pillar/pillar.ts';
import type { Roster } from '../../fleet/roster.ts';

// What saltext-vault, and the Vault modules in Salt 3006 and 3007, ask of a master through `publish.runner`.
// They are answered here and not by runners, so that no credential reaches the history or the event bus.

export interface VaultParts {
  roster: Pick<Roster, 'get'>;
  pillar: Pick<PillarService, 'vault'>;
}

/** In the order of the oldest request, which alone gives them by position. */
const PARAMS = {
  minion_id: param.text('The minion.'),
  signature: param.value('Its signature on its id, in base64.'),
  impersonated_by_master: param.flag("Only Salt's master sets it.").default(false),
  ttl: param.value("The token's lifetime.").default(null),
  uses: param.value('How often it may be used.').default(null),
  upgrade_request: param.flag('`peer_run` allows only this runner, and `get_config` is meant.').default(false),
  issue_params: param.dict('What the minion would like.').optional(),
  config_only: param.flag('No token is wanted.').default(false),
};

interface Asking {
  id: string;
  /** The master's option `vault`. */
  config: Dict;
  isConfigOnly: boolean;
  issue(how: Issuing): Promise<Dict>;
}

const at = (data: Value, path: string): Value => traverse(data, path) ?? null;

/** One of Vault's answers as the minion takes it: the token that unwraps it, or its `auth` or `data`. */
function handOver(answer: Value): Dict {
  const wrapped = at(answer, 'wrap_info');
  if (!isDict(wrapped)) return dict({ auth: at(answer, 'auth') ?? undefined, data: at(answer, 'data') ?? undefined });
  return dict({ wrap_info: new Dict(['token', 'ttl', 'creation_path'].map((name) => [name, at(wrapped, name)])) });
}

async function minionConfig({ id, config, isConfigOnly, issue }: Asking): Promise<Plain> {
  const method = at(config, 'issue:type');
  const auth = dict({ method, token_lifecycle: at(config, 'auth:token_lifecycle') ?? undefined });
  const wrapped: string[] = [];
  const name = method === 'approle' ? 'role_id' : 'token';
  const issued = await issue({ only: isConfigOnly && name === 'token' ? 'nothing' : name });
  const answer = at(issued, `auth:${name}`);
  if (answer !== null) {
    const credential = handOver(answer);
    auth.set(name, credential.get('auth') ?? credential.get('data') ?? credential);
    if (credential.has('wrap_info')) wrapped.push(`auth:${name}`);
  }
  if (method === 'approle') {
    auth.set('approle_mount', at(config, 'issue:approle:mount')).set('approle_name', id);
    auth.set('secret_id', truthy(at(config, 'issue:approle:params:bind_secret_id')));
  }
  return issued
    .set('auth', auth)
    .set('cache', at(config, 'cache') ?? new Dict())
    .set('wrap_info_nested', wrapped);
}

const credential =
  (name: 'token' | 'role_id' | 'secret_id') =>
  async ({ config, issue }: Asking): Promise<Plain> => {
    const isOfType = at(config, 'issue:type') === (name === 'token' ? 'token' : 'approle');
    const issued = isOfType ? await issue({ only: name }) : null;
    const answer = at(issued, `auth:${name}`);
    // The minion then asks for its configuration again.
    if (answer === null) return { expire_cache: true, error: `The master issues no ${name}` };
    return handOver(answer).set('server', at(issued, 'server'));
  };

async function plainToken({ config, issue }: Asking): Promise<Plain> {
  const issued = await issue({ only: 'token', asPlainToken: true });
  const token = at(issued, 'auth:token:auth');
  return {
    token: at(token, 'client_token'),
    lease_duration: at(token, 'lease_duration'),
    renewable: at(token, 'renewable'),
    uses: at(token, 'num_uses'),
    issued: Math.floor(Date.now() / 1000),
    url: at(issued, 'server:url'),
    verify: at(issued, 'server:verify'),
    namespace: at(issued, 'server:namespace'),
    token_backend: at(config, 'cache:backend') ?? 'session',
  };
}

const REQUESTS = new Map([
  ['vault.get_config', minionConfig],
  ['vault.generate_new_token', credential('token')],
  ['vault.get_role_id', credential('role_id')],
  ['vault.generate_secret_id', credential('secret_id')],
  ['vault.generate_token', plainToken],
]);

export const isVaultRequest = (fun: string): boolean => REQUESTS.has(fun);

export async function answerVault(id: string, call: FunctionCall, { roster, pillar }: VaultParts): Promise<Plain> {
  try {
    const { args } = bindArguments(call.fun, PARAMS, call.args, call.kwargs);
    const minion = roster.get(id);
    const signature = Buffer.from(str(args.signature), 'base64');
    const isSigned = (hash: string): boolean =>
      minion !== undefined && verify(hash, Buffer.from(id), saltPem(minion.key), signature);
    if (args.minion_id !== id || args.impersonated_by_master || !['sha1', 'sha224'].some(isSigned))
      throw new Refusal('denied', `The request is not that of ${id}, signed with its key`);
    const vault = await pillar.vault();
    const asked = args.issue_params ?? dict({ explicit_max_ttl: args.ttl, num_uses: args.uses });
    const answer = (args.upgrade_request ? undefined : REQUESTS.get(call.fun)) ?? minionConfig;
    return await answer({
      id,
      config: vault.issuer.config,
      isConfigOnly: args.config_only,
      issue: (how) => vault.issue({ id, grains: minion?.grains ?? new Dict(), by: 'minion' }, asked, how),
    });
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    return { error: `The master gives no credentials for Vault: ${error.message}` };
  }
}
