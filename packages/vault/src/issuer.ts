import { BrineError, Dict, dict, equals, LruCache, str, truthy, type Value } from '@brine/value';
import { pathOf, VaultClient } from './client.ts';
import { fieldOf, mappingOf, readConfig, secondsOf, textOf, type VaultConfig } from './config.ts';
import { localLogin } from './login.ts';
import { expandTemplate } from './templates.ts';

const REMEMBERED_MINIONS = 20_000;
const PARAMETERS = {
  token: ['ttl', 'period', 'explicit_max_ttl', 'num_uses', 'no_default_policy', 'renewable'],
  approle: [
    ...['bind_secret_id', 'secret_id_bound_cidrs', 'secret_id_num_uses', 'secret_id_ttl', 'token_ttl', 'token_max_ttl'],
    ...['token_explicit_max_ttl', 'token_num_uses', 'token_no_default_policy', 'token_period', 'token_bound_cidrs'],
  ],
};

/** A minion, as far as the master can vouch for it. Nothing in it may rest on the minion's own word. */
export interface Subject {
  id: string;
  grains: Dict;
  /** Another accepted minion, whose id differs only in case. */
  namesake?: string | undefined;
  /** Missing while that very pillar is being rendered, so that it gets only the policies that do not depend on it. */
  pillar?: (() => Promise<Dict>) | undefined;
}

/** For a stock minion, which asks for one credential at a time. */
export interface Issuing {
  only?: 'token' | 'role_id' | 'secret_id' | 'nothing';
  /** Whatever `issue:type` and `issue:wrap` say. Salt 3006 knows nothing else. */
  asPlainToken?: boolean;
}

interface Grant {
  policies: string[];
  /** For tokens and secret IDs, and for the minion's entity. */
  secret: Dict;
  entity: Dict;
}

/** A list gives its members joined, and each under `KEY__0` and so on, for Vault's templated policies. */
function metadataOf(templates: Dict, values: Dict): Dict {
  const metadata = new Dict();
  for (const [key, template] of templates) {
    const texts = expandTemplate(str(template), values).sort();
    metadata.set(key, texts.join(','));
    const [, name] = /\{(pillar[^}]*)\}/.exec(str(template)) ?? [];
    const source = name && fieldOf(values, name.replaceAll('[', ':').replaceAll(']', ''));
    if (source && typeof source === 'object')
      for (const [at, text] of texts.entries()) metadata.set(`${key}__${at}`, text);
  }
  return metadata;
}

/** Makes each minion a token or an AppRole of its own, with the master's credentials, which stay on the master. */
export class CredentialIssuer {
  readonly config: VaultConfig;
  readonly client: VaultClient;
  readonly #grants = new LruCache<string, { grains: Dict; until: number; grant: Grant }>(REMEMBERED_MINIONS);
  /** The parameters with which a grant's AppRole was last written. */
  readonly #written = new WeakMap<Grant, Dict>();

  constructor(opts: Dict) {
    this.config = readConfig(opts.get('vault'));
    this.client = new VaultClient(() => localLogin(this.config, opts));
  }

  get roles(): string {
    return `auth/${pathOf(textOf(this.config, 'issue:approle:mount') ?? '')}/role`;
  }

  get #templates(): string[] {
    return [fieldOf(this.config, 'policies:assign') ?? []].flat().map(str);
  }

  async policies(subject: Subject): Promise<string[]> {
    return (await this.#grant(subject)).policies;
  }

  /** Without an id, those of every minion. */
  forget(id?: string): void {
    if (id === undefined) this.#grants.clear();
    else this.#grants.delete(id);
  }

  /** A configuration with which the minion can log in. `asked` is its `issue_params`. */
  async issue(subject: Subject, asked: Dict, how: Issuing = {}): Promise<Dict> {
    const type = how.asPlainToken ? 'token' : textOf(this.config, 'issue:type');
    if (type !== 'token' && type !== 'approle') throw new BrineError('vault:issue:type must be token or approle');
    const isById = type === 'approle' || this.#templates.some((template) => template.includes('{minion}'));
    if (isById && subject.namesake !== undefined) {
      throw new BrineError(
        `Vault ignores case in the names of policies and AppRoles, so it cannot tell the minions ${subject.id} and ${subject.namesake} apart. Delete the key of one.`,
      );
    }
    const grant = await this.#grant(subject);
    // Vault would give a token without policies all those of the master.
    if (grant.policies.length === 0) throw new BrineError(`vault:policies:assign gives ${subject.id} no policy`);
    const parameters = this.#parameters(type, asked);
    // An AppRole is shared by all of a minion's logins, so the narrow ones for rendering its pillar do not rewrite it.
    const auth =
      type === 'token'
        ? await this.#token(grant, parameters, how)
        : await this.#appRole(subject, grant, parameters, how);
    return dict({ auth, server: mappingOf(this.config, 'server'), client: mappingOf(this.config, 'client') });
  }

  async #grant({ id, grains, pillar }: Subject): Promise<Grant> {
    const kept = pillar && this.#grants.get(id);
    if (kept && performance.now() < kept.until && equals(kept.grains, grains)) return kept.grant;
    const templates = this.#templates;
    const [secret, entity] = [mappingOf(this.config, 'metadata:secret'), mappingOf(this.config, 'metadata:entity')];
    const usesPillar = [...templates, ...secret.values(), ...entity.values()].some((one) =>
      str(one).includes('{pillar'),
    );
    const values = dict({
      minion: id,
      grains,
      pillar: usesPillar ? await pillar?.() : undefined,
      jid: '<no jid set>',
      user: '<no user set>',
    });
    const policies = templates
      .flatMap((template) => expandTemplate(template, values))
      .map((name) => name.toLowerCase());
    const unsafe = policies.find((name) => name.trim() === 'root' || name.includes(','));
    if (unsafe) throw new BrineError(`The policy '${unsafe}' cannot be given to ${id}`);
    const grant = {
      policies: [...new Set(policies)].filter((name) => name.trim()),
      secret: metadataOf(secret, values),
      entity: metadataOf(entity, values),
    };
    const until = performance.now() + secondsOf(this.config, 'policies:cache_time') * 1000;
    if (pillar) this.#grants.set(id, { grains, until, grant });
    return grant;
  }

  #parameters(type: keyof typeof PARAMETERS, asked: Dict): Dict {
    const mayOverride = truthy(fieldOf(this.config, 'issue:allow_minion_override_params'));
    const parameters = new Dict();
    for (const name of PARAMETERS[type]) {
      const own = mayOverride && name !== 'bind_secret_id' ? asked.get(name) : null;
      const value = own ?? fieldOf(this.config, `issue:${type}:params:${name}`);
      // The token API takes its times only as text.
      if (value !== null) parameters.set(name, type === 'token' && /ttl|period/.test(name) ? str(value) : value);
    }
    return parameters;
  }

  #fetch(method: string, endpoint: string, payload?: Dict): Promise<Value> {
    return this.client.request(method, endpoint, { payload, wrap: textOf(this.config, 'issue:wrap') });
  }

  async #token({ policies, secret }: Grant, parameters: Dict, { only, asPlainToken }: Issuing): Promise<Dict> {
    if (only === 'nothing') return dict({ method: 'token' });
    const endpoint = pathOf(`auth/token/create/${textOf(this.config, 'issue:token:role_name') ?? ''}`);
    const payload = parameters.set('policies', policies).set('meta', secret);
    const token = await (asPlainToken
      ? this.client.request('POST', endpoint, { payload })
      : this.#fetch('POST', endpoint, payload));
    return dict({ method: 'token', token });
  }

  async #appRole({ id, pillar }: Subject, grant: Grant, parameters: Dict, { only }: Issuing): Promise<Dict> {
    if (!/^\w([\w.-]*\w)?$/.test(id)) throw new BrineError(`Vault cannot name an AppRole after the minion '${id}'`);
    const role = `${this.roles}/${id}`;
    const isWritten = pillar
      ? equals(this.#written.get(grant) ?? null, parameters)
      : (await this.client.find('GET', role)) !== null;
    if (!isWritten) {
      await this.client.request('POST', role, { payload: parameters.copy().set('token_policies', grant.policies) });
      await this.#writeEntity(id, textOf(await this.client.request('GET', `${role}/role-id`), 'data:role_id'), grant);
      this.#written.set(grant, parameters);
    }
    const metadata = JSON.stringify(Object.fromEntries(grant.secret));
    const needsSecret = only !== 'role_id' && truthy(parameters.get('bind_secret_id'));
    return dict({
      method: 'approle',
      approle_mount: fieldOf(this.config, 'issue:approle:mount'),
      role_id: only === 'secret_id' ? null : await this.#fetch('GET', `${role}/role-id`),
      secret_id: needsSecret ? await this.#fetch('POST', `${role}/secret-id`, dict({ metadata })) : null,
    });
  }

  /** Its metadata is what Vault's own templated policies see of a minion. */
  async #writeEntity(id: string, roleId: string | undefined, { entity }: Grant): Promise<void> {
    const endpoint = `identity/entity/name/salt_minion_${id}`;
    await this.client.request('POST', endpoint, { payload: { metadata: entity } });
    const stored = await this.client.request('GET', endpoint);
    const aliases = [fieldOf(stored, 'data:aliases')].flat();
    if (aliases.some((alias) => textOf(alias, 'name') === roleId)) return;
    const mount = await this.client.request('GET', `sys/${this.roles.replace(/\/role$/, '')}`);
    const accessor = textOf(mount, 'data:accessor');
    // An entity has one alias on a mount, so that of an AppRole which was made anew is renamed.
    const stale = aliases.find((alias) => textOf(alias, 'mount_accessor') === accessor) ?? null;
    const payload = {
      id: textOf(stale, 'id'),
      name: roleId,
      canonical_id: textOf(stored, 'data:id'),
      mount_accessor: accessor,
    };
    await this.client.request('POST', 'identity/entity-alias', { payload });
  }
}
