import { describe, expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { lacksVault, ROOT_TOKEN, startVault } from '../support/vault.ts';

const PILLAR = {
  'pillar/top.sls': 'base: {"*": [roles]}',
  'pillar/roles.sls': 'roles: [{{ grains.role }}]\nshared: {{ salt.vault.read_secret("secret/all", "value") }}',
};

async function vaultWithSecrets() {
  const vault = await startVault();
  for (const name of ['all', 'roles/web', 'roles/db', 'minions/web1']) {
    await vault.api('POST', `secret/data/${name}`, { data: { value: `hidden-${name}` } });
  }
  await vault.allow('saltstack/minions', 'secret/data/all');
  for (const role of ['web', 'db']) await vault.allow(`role/${role}`, `secret/data/roles/${role}`);
  return vault;
}

function expectNoCredentialLogged(fleet: Fleet, own: string) {
  const logs = fleet.master.stderr + fleet.minions.web1.stderr;
  expect(logs).toMatch(/TRACE.*vault\.issue/);
  expect(logs).not.toContain(own);
  // Tokens, wrapping ones among them, and the form of a secret ID.
  expect(logs).not.toMatch(/hvs\.|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/);
}

describe.skipIf(lacksVault)('Vault (needs .ci/vault)', () => {
  test('a minion gets tokens for its approved grains, and no pillar while Vault is down', async () => {
    const vault = await vaultWithSecrets();
    const assign = ['saltstack/minions', 'role/{pillar[roles]}', 'role/{grains[role]}'];
    const fleet = await Fleet.start({
      master: {
        // The old layout.
        vault: { url: vault.url, auth: { token: ROOT_TOKEN }, policies: assign, client: { max_retries: 0 } },
        ext_pillar: [
          { vault: { path: 'secret/roles/{pillar[roles]}', nesting_key: 'own' } },
          { vault: 'path=secret/roles/db' },
        ],
        pillar_opts: true,
        log_level: 'trace',
      },
      minions: { web1: { grains: { role: 'web' }, log_level: 'trace' } },
      files: {
        ...PILLAR,
        'states/show.sls':
          'a: {test.nop: []}\nb: {test.fail_without_changes: [comment: {{ salt.vault.read_secret("secret/roles/web", "value") }}]}',
      },
    });
    const { web1: pillar } = await fleet.salt('web1', 'pillar.items');
    expect(pillar).toMatchObject({ shared: 'hidden-all', own: { value: 'hidden-roles/web' } });
    expect(JSON.stringify(pillar)).not.toMatch(/roles\/db|root-token/);
    const shown = JSON.stringify(await fleet.salt('web1', 'state.apply', 'show'));
    expect(shown).toContain('fail_without_changes');
    expect(shown).not.toContain('hidden-');

    fleet.configureMinion('web1', { grains: { role: 'db' } });
    await fleet.runner('vault.clear_cache');
    const read = (name) => fleet.call('web1', 'vault.read_secret', `secret/roles/${name}`, 'value');
    const lied = await read('db');
    expect(lied.stdout + lied.stderr).toContain('VaultPermissionDeniedError');
    expect((await read('web')).stdout).toContain('hidden-roles/web');
    expect(await fleet.runner('vault.show_policies', 'web1')).toEqual(['saltstack/minions', 'role/web']);

    await vault.stop();
    const down = await fleet.run('salt', 'web1', 'pillar.items');
    expect(down.stdout).toContain('failed to render');
    const masked = await fleet.run('salt', 'web1', 'vault.read_secret', 'secret/all', 'default=none');
    expect(masked.stdout).toContain('Cannot reach Vault');
    expectNoCredentialLogged(fleet, ROOT_TOKEN);
  });

  test("a master with an AppRole issues AppRoles, whose entities fill in Vault's own templates", async () => {
    const vault = await vaultWithSecrets();
    for (const mount of ['approle', 'salt-minions']) await vault.api('POST', `sys/auth/${mount}`, { type: 'approle' });
    await vault.allow('master', '*', ['create', 'read', 'update', 'sudo']);
    await vault.allow('by-id', 'secret/data/minions/{{identity.entity.metadata.minion-id}}');
    const role = 'auth/approle/role/salt-master';
    await vault.api('POST', role, { token_policies: ['master'], token_num_uses: 3 });
    const { role_id } = (await vault.api('GET', `${role}/role-id`)).data;
    const { secret_id } = (await vault.api('POST', `${role}/secret-id`, {})).data;
    const fleet = await Fleet.start({
      master: {
        vault: {
          server: { url: vault.url },
          auth: { method: 'approle', role_id, secret_id },
          issue: { type: 'approle' },
          policies: { assign: ['by-id'] },
        },
        log_level: 'trace',
      },
      minions: { web1: { store: { driver: 'vault' }, log_level: 'trace' }, web2: { store: { driver: 'vault' } } },
    });
    expect(await fleet.salt('*', 'sdb.get', 'sdb://store/secret/minions/web1/value')).toEqual({
      web1: 'hidden-minions/web1',
      web2: expect.stringContaining('VaultPermissionDeniedError'),
    });
    expectNoCredentialLogged(fleet, secret_id);

    // To Vault, this is the AppRole and the entity of web1.
    fleet.configureMinion('WEB1', { store: { driver: 'vault' } });
    const namesake = await fleet.call('WEB1', 'sdb.get', 'sdb://store/secret/minions/web1/value');
    expect(namesake.stdout + namesake.stderr).toContain('cannot tell the minions WEB1 and web1 apart');
  });

  test('without a master: KV 1 and 2, sdb and policies', async () => {
    const vault = await startVault();
    await vault.api('POST', 'sys/mounts/old', { type: 'kv' });
    const calls = [
      ...['secret', 'old'].flatMap((mount) => [
        `vault.write_secret("${mount}/app", a="one", b="two") and 0`,
        `vault.patch_secret("${mount}/app", b=None, c=3) and 0`,
        `sdb.set("sdb://store/${mount}/app/d", "four")`,
        `sdb.get("sdb://store/${mount}/app") == {"a": "one", "c": 3, "d": "four"}`,
        `vault.list_secrets("${mount}", keys_only=True)[0]`,
        `vault.delete_secret("${mount}/app")`,
        `vault.read_secret("${mount}/app", default="gone")`,
      ]),
      'vault.restore_secret("secret/app")',
      'vault.read_secret("secret/app", "b", version=1) == "two"',
      'vault.destroy_secret("secret/app", 1)',
      'vault.read_secret_meta("secret/app").versions["1"].destroyed',
      'vault.wipe_secret("secret/app")',
      'vault.read_secret_meta("secret/app")',
    ];
    const fleet = await Fleet.create({
      files: {
        'calls.j2': `{{ [${calls.map((call) => `salt.${call}`)}] | json }}`,
        'states/policy.sls':
          'ops: {vault.policy_present: [rules: \'path "a" { capabilities = ["read"] }\']}\nold: {vault.policy_absent: []}',
      },
    });
    fleet.configureMinion('solo', {
      file_client: 'local',
      file_roots: { base: [fleet.path('states')] },
      vault: { server: { url: vault.url }, auth: { token: ROOT_TOKEN } },
      store: { driver: 'vault' },
    });
    const call = async (...args) => (await fleet.json('salt-call', '-c', fleet.path('solo'), ...args)).local;
    const each = [0, 0, true, true, 'app', true, 'gone'];
    expect(await call('slsutil.renderer', fleet.path('calls.j2'))).toEqual([
      ...each,
      ...each,
      ...Array(5).fill(true),
      false,
    ]);

    await vault.allow('old', 'a');
    const apply = async (...args) =>
      Object.values(await call('state.apply', 'policy', ...args)).map(({ comment }) => comment);
    expect(await apply('test=True')).toEqual(['Policy would be created', 'Policy would be deleted']);
    expect(await apply()).toEqual(['Policy has been created', 'Policy has been deleted']);
    expect(await apply()).toEqual(['Policy exists, and has the correct content', 'Policy is already absent']);

    await vault.api('POST', 'auth/token/revoke-self', {});
    const revoked = await fleet.call('solo', 'vault.read_secret', 'secret/ready', 'default=none');
    expect(revoked.stdout + revoked.stderr).toContain('Failed to read secret');
    expect(revoked.code).not.toBe(0);
  });
});
