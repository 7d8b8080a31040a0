import { createPublicKey, X509Certificate } from 'node:crypto';
import { userInfo } from 'node:os';
import { expect, it } from 'vitest';
import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { ROOT_TOKEN, startVault } from '../support/vault.ts';
import { newAuthority } from './authority.ts';
import { needRealSalt, RELEASES, SLOWLY, startSalt } from './real-salt.ts';

const BLOB = Buffer.from(Array.from({ length: 600_000 }, (_, at) => (at * 7) % 251));
const SLS = `
{% set out = '@ROOT@/out/' ~ grains.id %}
{{ out }}/said:
  file.managed:
    - makedirs: true
    - contents: |
        {{ salt['publish.runner']('match.compound_matches', ['L@brine', 'brine']).res }}
        {{ salt['publish.publish']('brine', 'test.echo', 'text=hello', timeout=60).brine }}
        {{ salt['publish.publish']('brine', 'cmd.run', 'true') }}
        {{ salt['vault.read_secret']('secret/all', 'value') }}
        {{ salt['vault.read_secret']('secret/all', 'value') }}
{{ out }}/tls.key:
  x509.private_key_managed: [algo: ec]
{{ out }}/tls.crt:
  x509.certificate_managed:
    - ca_server: {{ 'stock0' if grains.id == 'brine' else 'brine' }}
    - signing_policy: www
    - private_key: {{ out }}/tls.key
    - CN: {{ grains.id }}
    - subjectAltName: ['DNS:example.com']
    - days_remaining: 7
`;

it.for([
  ['zeromq', 'token'],
  ['tcp', 'approle'],
])(
  "serves all that real minions ask for over %s, with Vault's issue:type %s",
  { timeout: 1_800_000 },
  async ([transport, type], { skip }) => {
    needRealSalt(skip);
    const vault = await startVault();
    await vault.api('POST', 'secret/data/all', { data: { value: 'hidden' } });
    await vault.api('POST', 'sys/auth/salt-minions', { type: 'approle' });
    await vault.allow('saltstack/minions', 'secret/data/all');
    const publish_port = await freePort();
    const fleet = await Fleet.create({
      master: {
        ...{ salt_minions: true, publish_port, gather_job_timeout: 120, timeout: 120 },
        ...{ transport, master_sign_pubkey: true, file_recv: true },
        peer: { '.*': ['test.echo', 'x509.sign_remote_certificate'] },
        peer_run: { '.*': ['match.compound_matches', 'vault.get_config', 'vault.generate_.*'] },
        vault: { server: { url: vault.url }, auth: { token: ROOT_TOKEN }, issue: { type } },
      },
      files: { 'states/asks.sls': SLS },
    });
    fleet.write({ 'out/blob': BLOB });
    const authority = newAuthority(fleet);
    await fleet.startMaster();
    fleet.startMinion('brine', { x509_signing_policies: { www: { ...authority, minions: 'stock*' } } });
    const stock = RELEASES.map((_, at) => `stock${at}`);
    const minions = stock.map((id, at) => {
      fleet.configureMinion(id, {
        ...{ master: '127.0.0.1', master_port: fleet.port, publish_port, transport },
        ...{ user: userInfo().username, enable_fqdns_grains: false, features: { x509_v2: true } },
        ...{ verify_master_pubkey_sign: true, always_verify_signature: true, sign_pub_messages: true },
        x509_signing_policies: { www: { ...authority, minions: 'brine' } },
        // Salt 3006.16 fails without the section.
        vault: { config_location: 'master' },
      });
      fleet.write({
        [`${id}/etc/salt/pki/minion/master_sign.pub`]: fleet.read('master/etc/salt/pki/master/master_sign.pub'),
      });
      return startSalt(fleet, RELEASES[at], 'salt-minion', id).daemon;
    });
    const logs = () =>
      [fleet.master, ...minions].map(({ stderr }) => stderr.match(/^\[(WARNING|ERROR).*/gm)?.join('\n')).join('\n');
    const all = ['brine', ...stock];
    await expect
      .poll(() => minions.map(({ stderr }) => stderr.slice(-3000)), SLOWLY)
      .toEqual(stock.map(() => expect.stringContaining('Minion is ready')));
    await expect.poll(() => fleet.runner('manage.up'), SLOWLY).toEqual(all);

    for (const id of all) {
      const apply = async () => Object.values((await fleet.salt(id, 'state.apply', 'asks'))[id]);
      expect(
        (await apply()).filter(({ result }) => !result),
        `${id}\n${logs()}`,
      ).toEqual([]);
      expect(fleet.read(`out/${id}/said`)).toBe('brine\nhello\n{}\nhidden\nhidden\n');
      const issued = new X509Certificate(fleet.read(`out/${id}/tls.crt`));
      expect([issued.subject, issued.verify(createPublicKey(fleet.read('ca.crt')))]).toEqual([`CN=${id}`, true]);
      expect((await apply()).filter(({ result, changes }) => !result || Object.keys(changes).length > 0)).toEqual([]);
    }

    // The minions come back to a new run of the master by themselves.
    await fleet.master.kill();
    await fleet.startMaster();
    await expect.poll(() => fleet.runner('manage.up'), SLOWLY).toEqual(all);
    await fleet.salt('stock*', 'cp.push', fleet.path('out/blob'), 'upload_path=/kept/blob');
    for (const id of stock)
      expect(
        fleet.read(`master/var/cache/salt/master/minions/${id}/files/kept/blob`) === fleet.read('out/blob'),
        logs(),
      ).toBe(true);

    await fleet.submit('stock*', 'saltutil.revoke_auth');
    await expect
      .poll(() => fleet.master.stderr.match(/The minion chose to delete/g)?.length, SLOWLY)
      .toBe(stock.length);
    expect(fleet.master.stderr).not.toContain('does not serve');
  },
);
