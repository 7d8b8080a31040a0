import { param } from '@brine/sdk';
import { Dict, str } from '@brine/value';
import type { PillarService } from '../../content/pillar/pillar.ts';
import type { Roster } from '../../fleet/roster.ts';
import { defineActingRunner, defineRunner, type Runners } from './define.ts';

interface VaultRunnerParts {
  roster: Pick<Roster, 'get'>;
  pillar: Pick<PillarService, 'vault'>;
}

const noCache = param.ignored('The policies are worked out anew.');

export function vaultRunners({ roster, pillar }: VaultRunnerParts): Runners {
  return {
    'vault.show_policies': defineRunner({
      doc: "The policies that a minion's credentials for Vault get.",
      params: { minion_id: param.text('The minion.'), refresh_pillar: noCache, expire: noCache },
      async run({ minion_id: id }) {
        const vault = await pillar.vault();
        vault.issuer.forget(id);
        return vault.issuer.policies(
          await vault.subject({ id, grains: roster.get(id)?.grains ?? new Dict(), by: 'pillar' }),
        );
      },
    }),
    'vault.clear_cache': defineActingRunner({
      doc: 'Has this master log in to Vault again, and work out all policies anew.',
      params: {},
      async run() {
        const { issuer } = await pillar.vault();
        issuer.forget();
        issuer.client.forget();
        return true;
      },
    }),
    'vault.unseal': defineActingRunner({
      doc: 'Unseals Vault with the keys in `vault:keys`, and tells whether they were enough.',
      params: {},
      async run() {
        const { fieldOf, send } = await import('@brine/vault');
        const { config } = (await pillar.vault()).issuer;
        for (const key of [fieldOf(config, 'keys') ?? []].flat().map(str)) {
          if (fieldOf(await send(config, 'PUT', 'sys/unseal', { payload: { key } }), 'sealed') === false) return true;
        }
        return false;
      },
    }),
  };
}
