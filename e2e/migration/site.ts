import type { Sandbox } from '../support/sandbox.ts';

export const PASSWORD = 'a value that only gpg knows';
export const SCRIPT = '/usr/local/bin/fleet-echo';

const MASTER = {
  interface: '127.0.0.1',
  worker_threads: 3,
  gather_job_timeout: 60,
  enable_fqdns_grains: false,
  master_sign_pubkey: true,
  peer: { '.*': ['x509.sign_remote_certificate'] },
  peer_run: { 'web.*': ['mine.get'] },
  // Salt's remote signing reads its answer from the master's job cache. It cannot store a certificate's bytes in
  // `pgjsonb` alone, and with an `ext_job_cache` the master stores no answer.
  master_job_cache: 'multi_returner',
  multi_returner: ['local_cache', 'pgjsonb'],
  'returner.pgjsonb.host': '127.0.0.1',
  'returner.pgjsonb.pass': 'for-the-job-cache',
  'auth.ldap.server': '127.0.0.1',
  'auth.ldap.basedn': 'dc=example,dc=com',
  'auth.ldap.binddn': 'uid={{ username }},ou=People,dc=example,dc=com',
  external_auth: { ldap: { 'ops%': ['test.*'] } },
};

const FILES = {
  '/srv/pillar/top.sls': "base:\n  '*': [mine]\n  'web*': [app]\n  ca: [policies]\n",
  '/srv/pillar/mine.sls':
    "mine_functions:\n  address:\n    - mine_function: test.echo\n    - {{ grains['id'] }}.example.com\n",
  '/srv/pillar/policies.sls': `x509_signing_policies:
  www:
    - minions: 'web*'
    - signing_private_key: /etc/pki/ca.key
    - signing_cert: /etc/pki/ca.crt
    - basicConstraints: critical, CA:false
    - days_valid: 30
`,
  '/srv/salt/top.sls': "base:\n  'web*': [app]\n  ca: [ca]\n  master: [base]\n",
  '/srv/salt/base.sls': 'nothing: test.nop\n',
  '/srv/salt/ca.sls': `/etc/pki/ca.key:
  x509.private_key_managed:
    - makedirs: True
/etc/pki/ca.crt:
  x509.certificate_managed:
    - signing_private_key: /etc/pki/ca.key
    - CN: Example CA
    - basicConstraints: critical, CA:true
    - keyUsage: critical, cRLSign, keyCertSign
    - days_valid: 3650
    - require:
      - x509: /etc/pki/ca.key
`,
  '/srv/salt/app/app.conf': `password {{ pillar['app']['password'] }}
authority {{ salt['publish.runner']('mine.get', ['ca', 'address'])['ca'] }}
`,
  '/srv/salt/app/init.sls': `/etc/app/app.conf:
  file.managed:
    - source: salt://app/app.conf
    - template: jinja
    - makedirs: True
/etc/app/tls.key:
  x509.private_key_managed:
    - require:
      - file: /etc/app/app.conf
/etc/app/tls.crt:
  x509.certificate_managed:
    - ca_server: ca
    - signing_policy: www
    - private_key: /etc/app/tls.key
    - CN: {{ grains['id'] }}
    - days_valid: 30
    - days_remaining: 7
    - require:
      - x509: /etc/app/tls.key
`,
  '/run/ldap/slapd.conf': `${['core', 'cosine', 'nis'].map((name) => `include /etc/ldap/schema/${name}.schema`).join('\n')}
moduleload back_mdb
database mdb
suffix dc=example,dc=com
directory /run/ldap
`,
  '/run/ldap/entries': [
    'dn: dc=example,dc=com\nobjectClass: domain\ndc: example\n',
    ...['People', 'Groups'].map((ou) => `dn: ou=${ou},dc=example,dc=com\nobjectClass: organizationalUnit\nou: ${ou}\n`),
    'dn: uid=alice,ou=People,dc=example,dc=com\nobjectClass: account\nobjectClass: simpleSecurityObject\nuid: alice\nuserPassword: hers\n',
    'dn: cn=ops,ou=Groups,dc=example,dc=com\nobjectClass: posixGroup\ncn: ops\ngidNumber: 1\nmemberUid: alice\n',
  ].join('\n'),
  '/run/tables.sql': `CREATE TABLE jids (jid varchar(255) PRIMARY KEY, load jsonb NOT NULL);
CREATE TABLE salt_returns (fun varchar(50) NOT NULL, jid varchar(255) NOT NULL, return jsonb NOT NULL,
  id varchar(255) NOT NULL, success varchar(10) NOT NULL, full_ret jsonb NOT NULL, alter_time timestamptz DEFAULT now());
CREATE TABLE salt_events (id bigserial, tag varchar(255) NOT NULL, data jsonb NOT NULL,
  alter_time timestamptz DEFAULT now(), master_id varchar(255) NOT NULL);`,
};

const CLIENT = `#!/opt/saltstack/salt/bin/python3
import json, sys
import salt.client

print(json.dumps(salt.client.LocalClient().cmd("*", "test.echo", [sys.argv[1]])))
`;

export const PSQL = `PGPASSWORD=${MASTER['returner.pgjsonb.pass']} psql -XAtq -h 127.0.0.1 -U salt salt`;

/** The trees, keys and script of the master's host, and its directory and database. As Salt's packages have it, the master is the user `salt`. */
export async function setUpMaster(host: Sandbox) {
  for (const [path, text] of Object.entries(FILES)) await host.write(path, text);
  await host.write('/etc/salt/master.d/site.conf', JSON.stringify(MASTER, null, 2));
  await host.write(SCRIPT, CLIENT, '755');
  await host.sh(`useradd --system --home-dir /opt/saltstack/salt salt
    export GNUPGHOME=/etc/salt/gpgkeys; mkdir -m 700 $GNUPGHOME
    gpg --quiet --batch --passphrase '' --quick-generate-key pillar@example.com future-default default never
    { printf '#!yaml|gpg\\napp:\\n  password: |\\n'
      printf '${PASSWORD}' | gpg --armor --encrypt --recipient pillar@example.com | sed 's/^/    /'; } >/srv/pillar/app.sls
    gpgconf --kill all
    mkdir -p /etc/salt/pki/master /var/{cache,run}/salt/master /var/log/salt; touch /var/log/salt/{master,key}
    chown -R salt: $GNUPGHOME /etc/salt/{pki/master,master.d} /var/{cache,run}/salt/master /var/log/salt/{master,key}

    slapadd -f /run/ldap/slapd.conf -l /run/ldap/entries
    systemd-run --quiet slapd -d none -f /run/ldap/slapd.conf -h ldap://127.0.0.1

    bin=$(ls -d /usr/lib/postgresql/*/bin | tail -1); install -d -o postgres /run/database; cd /
    runuser -u postgres -- $bin/initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 -D /run/database
    systemd-run --quiet --uid=postgres $bin/postgres -F -D /run/database -k /run/database -h 127.0.0.1
    until $bin/pg_isready -q -h 127.0.0.1; do sleep 0.2; done
    psql -q -h /run/database -U postgres -c "CREATE ROLE salt LOGIN PASSWORD '${MASTER['returner.pgjsonb.pass']}'" -c 'CREATE DATABASE salt OWNER salt'
    ${PSQL} -f /run/tables.sql`);
}

export function setUpMinion(host: Sandbox, id: string) {
  const options = {
    id,
    master: '127.0.0.1',
    enable_fqdns_grains: false,
    features: { x509_v2: true },
    verify_master_pubkey_sign: true,
  };
  return host.write('/etc/salt/minion', JSON.stringify(options, null, 2));
}
