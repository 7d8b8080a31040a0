import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { logIn } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';
import { dict } from '@brine/value';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { checkLdap } from '../../apps/master/src/doors/auth/ldap/login.ts';
import { freePort, Running, run, scratchFolder, writeFiles } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { describeNeeding } from '../support/sandbox.ts';

const BASE = 'dc=example,dc=com';
const ODD = 'o(d)d*, "one"+\\';
const TEXT = 'EQUALITY caseIgnoreMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.15';

// With the names that Active Directory uses, and as lenient as it is with a bind that has no password.
const SLAPD_CONF = `${['core', 'cosine', 'nis', 'inetorgperson'].map((name) => `include /etc/ldap/schema/${name}.schema`).join('\n')}
attributetype ( 1.2.840.113556.1.4.221 NAME 'sAMAccountName' ${TEXT} )
objectclass ( 1.2.840.113556.1.5.8 NAME 'group' STRUCTURAL MUST cn MAY member )
objectclass ( 1.2.840.113556.1.3.30 NAME 'computer' STRUCTURAL MUST cn )
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile @ROOT@/cert.pem
TLSCertificateKeyFile @ROOT@/key.pem
database mdb
suffix ${BASE}
directory @ROOT@
`;

const entry = (dn: string, ...lines: string[]) => `dn: ${dn},${BASE}\n${lines.join('\n')}\n`;
const person = (uid: string, rdn = uid) =>
  entry(
    `uid=${rdn},ou=People`,
    'objectClass: inetOrgPerson',
    'objectClass: extensibleObject',
    `uid: ${uid}`,
    `sAMAccountName: ${uid}`,
    `cn: ${uid}`,
    'sn: same',
    `userPassword: pw-${uid[0]}`,
  );
const ENTRIES = [
  `dn: ${BASE}\nobjectClass: domain\ndc: example\n`,
  ...['People', 'Groups', 'Web'].map((ou) => entry(`ou=${ou}`, 'objectClass: organizationalUnit', `ou: ${ou}`)),
  ...['alice', 'bob', 'searcher'].map((uid) => person(uid)),
  person(ODD, ODD.replace(/[,"+\\]/g, '\\$&')),
  entry(
    'cn=ops,ou=Groups',
    'objectClass: posixGroup',
    'cn: ops',
    'gidNumber: 1',
    'memberUid: alice',
    `memberUid: ${ODD}`,
  ),
  entry('cn=Web Admins,ou=Groups', 'objectClass: group', 'cn: Web Admins', `member: uid=bob,ou=People,${BASE}`),
  entry('cn=WEB1.example.com,ou=Web', 'objectClass: computer', 'cn: WEB1.example.com'),
].join('\n');

const DIRECT = { binddn: `uid={{ username }},ou=People,${BASE}` };
const SEARCH = { binddn: `uid=searcher,ou=People,${BASE}`, bindpw: 'pw-s', filter: 'uid={{ username }}' };
const AD = { ...SEARCH, activedirectory: true, accountattributename: 'sAMAccountName', groupclass: 'group' };

describeNeeding('logins through LDAP', { programs: ['slapd', 'slapadd', 'openssl'] }, () => {
  let folder: string;
  let slapd: Running;
  let ports: number[];

  const optionsOf = (options) => {
    const all = { server: '127.0.0.1', port: ports[0], basedn: BASE, ...options };
    return Object.fromEntries(Object.entries(all).map(([name, value]) => [`auth.ldap.${name}`, value]));
  };
  async function check(options, user = 'alice', password = `pw-${user[0]}`) {
    const { settings } = await loadMasterConfig({ configDir: folder, overrides: dict(optionsOf(options)) });
    return (await checkLdap(user, password, settings, { error() {} }))?.groups;
  }

  beforeAll(async () => {
    folder = scratchFolder();
    ports = [await freePort(), await freePort(), await freePort()];
    writeFiles(folder, { 'slapd.conf': SLAPD_CONF, master: '' });
    const certificate =
      '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=ldap';
    await run(['openssl', 'req', ...certificate.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd: folder });
    const added = await run(['slapadd', '-f', 'slapd.conf'], { cwd: folder, input: ENTRIES });
    expect(added.code, added.stderr).toBe(0);
    const urls = `ldap://127.0.0.1:${ports[0]} ldaps://127.0.0.1:${ports[1]}`;
    slapd = new Running(['slapd', '-d', 'none', '-f', join(folder, 'slapd.conf'), '-h', urls]);
    await vi.waitFor(() => expect(slapd.stderr).toContain('slapd starting'), 60_000);
  });
  afterAll(async () => {
    await slapd?.kill();
    rmSync(folder, { recursive: true, force: true });
  });

  test.each([
    ['a DN', DIRECT],
    ['a search', SEARCH],
    [
      'an anonymous search',
      { filter: '(uid={{ username|lower }})', anonymous: true, auth_by_group_membership_only: true },
    ],
  ])('through %s, a name stays text and only its own password fits', async (_, options) => {
    expect(await check(options)).toEqual(['ops']);
    expect(await check(options, 'bob')).toEqual([]);
    expect(await check(options, ODD)).toEqual(['ops']);
    expect(await check(options, 'alice', 'pw-b')).toBeUndefined();
    for (const name of [
      'a*',
      'alice)(uid=alice',
      'al\\69ce',
      'alice ',
      'a\u00adlice',
      'aｌice',
      "{{ 'alice' }}",
      'nobody',
    ])
      expect(await check(options, name, 'pw-a'), name).toBeUndefined();
  });

  test('takes no name that finds two entries, and says what is wrong with the options', async () => {
    expect(await check({ ...SEARCH, filter: '(sn={{ username }})' }, 'same', 'pw-a')).toBeUndefined();
    expect(await check({ ...SEARCH, scope: 1 })).toBeUndefined();
    await expect(check({ ...SEARCH, bindpw: 'stale' })).rejects.toThrow('binddn cannot log in');
    await expect(check({ binddn: SEARCH.binddn }, 'alice', 'pw-s')).rejects.toThrow('needs {{ username }}');
  });

  test("finds groups in Active Directory's and FreeIPA's ways", async () => {
    const group_filter = `(member=uid={{ username }},ou=People,${BASE})`;
    const ipa = {
      ...SEARCH,
      freeipa: true,
      group_basedn: `ou=Groups,${BASE}`,
      group_filter,
      accountattributename: 'member',
    };
    for (const options of [AD, ipa]) {
      expect(await check(options, 'bob')).toEqual(['Web Admins']);
      expect(await check(options)).toEqual([]);
    }
  });

  test('checks the certificate, and goes on to the next server', async () => {
    for (const tls of [{ starttls: true }, { tls: true, port: ports[1] }]) {
      await expect(check({ ...DIRECT, ...tls })).rejects.toThrow('self-signed certificate');
      expect(await check({ ...DIRECT, ...tls, cacert: join(folder, 'cert.pem') })).toEqual(['ops']);
      expect(await check({ ...DIRECT, ...tls, no_verify: true })).toEqual(['ops']);
      await expect(check({ ...DIRECT, ...tls, cacert: join(folder, 'cert.pem'), server: 'localhost' })).rejects.toThrow(
        'does not match',
      );
    }
    const uri = [ports[2], ports[0]].map((port) => `ldap://127.0.0.1:${port}`).join(' ');
    expect(await check({ ...DIRECT, uri })).toEqual(['ops']);
  });

  test('salt -a ldap applies the rules, and -T keeps a token', async () => {
    const ldap = { 'Web Admins%': [{ [`ldap(ou=Web,${BASE})`]: ['test.ping'] }], Alice: ['test.echo'] };
    const master = { external_auth: { ldap }, ...optionsOf({ ...AD, minion_stripdomains: ['.example.com'] }) };
    const fleet = await Fleet.start({ minions: ['web1', 'db1'], master });
    const config = await loadMasterConfig({ configDir: fleet.path('etc') });
    await expect(logIn(config, { eauth: 'ldap', username: 'alice', password: '' })).rejects.toThrow(
      'Could not authenticate',
    );
    const { session, close } = await logIn(config, { eauth: 'ldap', username: 'ALICE', password: 'pw-a' });
    close();
    expect(session).toMatchObject({ user: 'alice', rules: ['test.echo'] });

    const login = ['-a', 'ldap', '--username=bob', '--password=pw-b'];
    expect(await fleet.salt('-T', ...login, 'web1', 'test.ping')).toEqual({ web1: true });
    expect(statSync(fleet.path('.salt_token')).mode & 0o777).toBe(0o600);
    expect(await fleet.salt('-a', 'ldap', 'web1', 'test.ping')).toEqual({ web1: true });
    expect((await fleet.run('salt', '-a', 'ldap', '*', 'test.ping')).stderr).toContain(
      'does not let bob run test.ping',
    );
  });
});
