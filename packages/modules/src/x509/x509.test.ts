import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { which } from '@brine/runtime';
import { toJs } from '@brine/value';
import { describe, expect, test } from 'vitest';
import { runState, testContext } from '../testing/context.ts';

async function setUp(algo = 'ec', setup = {}) {
  const { context, root } = testContext(setup);
  const at = (name) => `${root}/${name}`;
  const state = (fun, name, args = {}, options = {}) =>
    runState(context, `x509.${fun}_managed`, { name: at(name), ...args }, options);
  const call = async (fun, args) => toJs(await context.call(`x509.${fun}`, [], args));
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: root, encoding: 'utf8', stdio: 'pipe' });
  await state('private_key', 'ca.key', { algo });
  await state('private_key', 'web.key', { algo });
  await state('certificate', 'ca.crt', {
    signing_private_key: at('ca.key'),
    CN: 'Our CA, Ltd',
    C: 'DE',
    basicConstraints: 'critical, CA:true',
    keyUsage: 'critical, cRLSign, keyCertSign',
    subjectKeyIdentifier: 'hash',
  });
  const ca = { signing_private_key: at('ca.key'), signing_cert: at('ca.crt') };
  return { context, at, state, call, openssl, ca, web: { ...ca, private_key: at('web.key'), CN: 'web' } };
}

describe.skipIf(!process.env.CI && !(await which('openssl')))('x509, as openssl sees it (needs openssl)', () => {
  test.each(['rsa', 'ec', 'ed25519', 'ed448'])('a chain of %s keys verifies, until it is revoked', async (algo) => {
    const { at, state, call, openssl, ca, web } = await setUp(algo);
    await state('csr', 'web.csr', { private_key: at('web.key'), CN: 'web', subjectAltName: 'DNS:web.example' });
    openssl('req -in web.csr -verify -noout');
    await state('certificate', 'web.crt', { ...web, private_key: null, csr: at('web.csr') });
    expect(openssl('verify -CAfile ca.crt -verify_hostname web.example web.crt')).toBe('web.crt: OK\n');
    expect(statSync(at('web.key')).mode & 0o777).toBe(0o400);

    const extensions = { cRLNumber: 'auto' };
    await state('crl', 'ca.crl', { ...ca, revoked: [], extensions });
    const check = 'verify -CAfile ca.crt -CRLfile ca.crl -crl_check web.crt';
    expect(openssl(check)).toBe('web.crt: OK\n');
    const revoked = [{ certificate: at('web.crt'), extensions: { CRLReason: 'keyCompromise' } }];
    await state('crl', 'ca.crl', { ...ca, revoked, extensions });
    expect(() => openssl(check)).toThrow('certificate revoked');
    expect((await call('read_crl', { crl: at('ca.crl') })).extensions.cRLNumber.value).toBe(2);
  });

  test('every extension reads as it was asked for', async () => {
    const { state, openssl, web } = await setUp();
    await state('certificate', 'web.crt', {
      ...web,
      not_after: '2060-01-02 03:04:05',
      serial_number: '80:01',
      extendedKeyUsage: ['critical', 'serverAuth'],
      subjectAltName: ['DNS:*.bücher.example', { IP: '2001:db8::1' }, 'IP:10.0.0.1', 'email:a@example.com'],
      authorityKeyIdentifier: 'keyid:always, issuer:always',
      authorityInfoAccess: 'OCSP;URI:http://ocsp.example:8080/a',
      crlDistributionPoints: [{ fullname: 'URI:http://example.com/a.crl', reasons: ['keyCompromise'] }],
      certificatePolicies: { '1.2.3': ['https://example.com/cps', { text: 'Read me' }] },
      nameConstraints: 'permitted;IP:192.168.0.0/16, excluded;DNS:.example.org',
      policyConstraints: 'requireExplicitPolicy:3',
      inhibitAnyPolicy: 2,
      noCheck: true,
      tlsfeature: 'status_request',
    });
    const text = openssl('x509 -in web.crt -noout -text');
    for (const part of [
      'Not After : Jan  2 03:04:05 2060 GMT',
      '32769 (0x8001)',
      'Extended Key Usage: critical',
      'DNS:*.xn--bcher-kva.example, IP Address:2001:DB8:0:0:0:0:0:1, IP Address:10.0.0.1, email:a@example.com',
      'DirName:/C=DE/CN=Our CA, Ltd',
      'OCSP - URI:http://ocsp.example:8080/a',
      'Key Compromise',
      'CPS: https://example.com/cps',
      'Explicit Text: Read me',
      'IP:192.168.0.0/255.255.0.0',
      'Require Explicit Policy:3',
      'OCSP No Check',
      'status_request',
    ])
      expect(text).toContain(part);
  });

  test('a certificate is renewed by days_remaining, and a dry run writes nothing', async () => {
    const { at, state, web } = await setUp();
    const wanted = { ...web, days_valid: 30, days_remaining: 7 };
    expect(await state('certificate', 'web.crt', wanted, { test: true })).toMatchObject({ result: null });
    expect(existsSync(at('web.crt'))).toBe(false);
    await state('certificate', 'web.crt', { ...wanted, days_valid: 5, days_remaining: 0 });
    expect((await state('certificate', 'web.crt', wanted)).changes).toEqual({ expiration: true });
  });

  test.each([false, true])('PKCS#12 goes both ways, with compat %s', async (compat) => {
    const { at, state, call, openssl, web } = await setUp();
    const bundle = { encoding: 'pkcs12', pkcs12_passphrase: 'hunter2', pkcs12_encryption_compat: compat };
    await state('certificate', 'web.p12', {
      ...web,
      ...bundle,
      append_certs: at('ca.crt'),
      pkcs12_friendlyname: 'web',
    });
    expect(statSync(at('web.p12')).mode & 0o777).toBe(0o600);
    const text = openssl('pkcs12 -in web.p12 -passin pass:hunter2 -nodes');
    expect(text).toContain(readFileSync(at('web.key'), 'utf8'));
    expect(text).toContain(readFileSync(at('ca.crt'), 'utf8'));
    const old = compat ? ' -certpbe PBE-SHA1-3DES -keypbe PBE-SHA1-3DES -macalg sha1' : '';
    openssl(`pkcs12 -export -in ca.crt -inkey ca.key -out ca.p12 -passout pass:hunter2${old}`);
    const asked = { private_key: at('ca.p12'), public_key: at('ca.crt'), passphrase: 'hunter2' };
    expect(await call('verify_private_key', asked)).toBe(true);
  });

  test("openssl's own keys and certificates are kept", async () => {
    const { at, state, call, openssl } = await setUp();
    openssl('genrsa -traditional -aes128 -passout pass:hunter2 -out old.key 2048');
    openssl('req -x509 -key old.key -passin pass:hunter2 -subj /CN=old -days 400 -out old.crt');
    expect((await state('private_key', 'old.key', { passphrase: 'hunter2', mode: '0600' })).changes).toEqual({});
    expect((await call('read_certificate', { certificate: at('old.crt') })).subject).toEqual({ CN: 'old' });
    expect(await call('verify_signature', { certificate: at('old.crt') })).toBe(true);
    expect(await call('verify_signature', { certificate: at('old.crt'), signing_pub_key: at('ca.crt') })).toBe(false);
  });

  test('a key is never lost to a wrong passphrase or a change of encoding', async () => {
    const { at, state, call } = await setUp();
    const before = await call('get_public_key', { key: at('web.key') });
    await state('private_key', 'web.key', { algo: 'ec', encoding: 'der', passphrase: 'hunter2' });
    await expect(state('private_key', 'web.key', { algo: 'ec', passphrase: 'wrong' })).rejects.toThrow('overwrite');
    expect(await call('get_public_key', { key: at('web.key'), passphrase: 'hunter2' })).toBe(before);
    writeFileSync(at('notes'), 'notes');
    await expect(state('private_key', 'notes')).rejects.toThrow('does not seem to be a private key');
  });

  test('a slip in an extension is an error, and a new key is a secret', async () => {
    const { context, call, web } = await setUp();
    await expect(call('create_certificate', { ...web, keyUsage: 'keyCertSing' })).rejects.toThrow('Invalid keyUsage');
    await expect(call('create_certificate', { ...web, subjectAltName: 'web.example' })).rejects.toThrow('DNS:');
    const key = await call('create_private_key', { algo: 'ec', encoding: 'der' });
    expect(context.secrets.mask(key)).not.toContain(key);
    const other = testContext().context;
    await other.call('x509.create_csr', [], { private_key: key, private_key_passphrase: 'hunter2-x' });
    await other.call('x509.create_csr', [], { private_key: web.private_key });
    expect([key, 'hunter2-x', web.private_key].map((text) => other.secrets.mask(text) === text)).toEqual([
      false,
      false,
      true,
    ]);
  });
});
