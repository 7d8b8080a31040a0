import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const SLS = `
{{ opts.root_dir }}/tls.key:
  x509.private_key_managed: [algo: ec]
{{ opts.root_dir }}/tls.crt:
  x509.certificate_managed:
    - ca_server: ca
    - signing_policy: www
    - private_key: {{ opts.root_dir }}/tls.key
    - CN: {{ grains.id }}
    - basicConstraints: CA:true
    - not_after: '2099-01-01 00:00:00'
    - days_remaining: 7
`;

test('a CA minion signs under its policy, for the minions that the policy names', async () => {
  const fleet = await Fleet.create({
    master: { peer: { '.*': ['x509.sign_remote_certificate'] } },
    files: { 'states/tls.sls': SLS },
  });
  const openssl = (line) =>
    execFileSync('openssl', line.split(' '), { cwd: fleet.root, encoding: 'utf8', stdio: 'pipe' });
  openssl('req -x509 -newkey ed25519 -nodes -subj /CN=CA -keyout ca.key -out ca.crt');
  const www = {
    minions: 'web*',
    signing_private_key: fleet.path('ca.key'),
    signing_cert: fleet.path('ca.crt'),
    basicConstraints: 'critical, CA:false',
    days_valid: 30,
  };
  await fleet.startMaster();
  fleet.startMinion('ca', { x509_signing_policies: { www } });
  fleet.startMinion('web1');
  fleet.configureMinion('db1');
  await fleet.waitForUp(['ca', 'web1']);

  const apply = async () =>
    Object.values((await fleet.salt('web1', 'state.apply', 'tls')).web1).map(({ comment }) => comment);
  expect(await apply()).toEqual(['The private key has been created', 'The certificate has been created']);
  expect(await apply()).toEqual(['The private key is in the correct state', 'The certificate is in the correct state']);
  expect(openssl('verify -CAfile ca.crt web1/tls.crt')).toContain('OK');
  const issued = new X509Certificate(fleet.read('web1/tls.crt'));
  expect(issued.ca).toBe(false);
  expect(Date.parse(issued.validTo) - Date.now()).toBeLessThan(31 * 86_400_000);

  const policy = await fleet.salt('web1', 'x509.get_signing_policy', 'www', 'ca_server=ca');
  expect(Object.keys(policy.web1).sort()).toEqual(['basicConstraints', 'days_valid', 'signing_cert']);
  const posing = await fleet.call(
    'db1',
    'publish.publish',
    'ca',
    'x509.sign_remote_certificate',
    'arg=[www, {}, __pub_id=web1]',
    'timeout=60',
  );
  expect(posing.stdout).toContain('minion not permitted');
});
