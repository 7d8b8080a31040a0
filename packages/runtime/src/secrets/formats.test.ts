// Files and pillars as they are found on real machines, with secrets that no pillar has told of.
import { dict, toJs } from '@brine/value';
import { expect, test } from 'vitest';
import { maskDiff } from './diff.ts';
import { Secrets } from './secrets.ts';
import { MASK } from './spans.ts';

const PASSWORD = 'Xk3f9Qz7Lm';
const HEAD = '--- \n+++ \n@@ -1 +1 @@\n';
const masked = (data) => toJs(new Secrets().maskValue(dict(data)));

test.each([
  '<server><id>a</id><password>§</password><port>1</port></server>',
  '<add key="DbPassword" value="§"/>',
  '<user name="a" password="§"/>',
  "$cfg['Servers'][$i]['password'] = '§';",
  "public $password = '§';",
  'gitlab_rails[\'smtp_password\'] = "§"',
  'mysqldump -uroot -p§ db',
  'curl -s -u bob:§ https://example.com',
  'curl -H "Authorization: Bearer §" https://example.com',
  'proxy_set_header Authorization "Basic §";',
  'fastcgi_param DB_PASSWORD §;',
  'SetEnv DB_PASSWORD §',
  'machine example.com login bob password §',
  'user bob insecure-password §',
  "CREATE USER a IDENTIFIED BY '§';",
])('%s shows all but its secret', (line) => {
  expect(new Secrets().maskConfig(line.replace('§', PASSWORD))).toBe(line.replace('§', MASK));
});

test.each([
  'fastcgi_pass php7_backend;',
  'proxy_pass $upstream$request_uri;',
  'passwd: sss files',
  'smtp_sasl_password_maps = hash:/etc/postfix/sasl_passwd',
  'password_query = SELECT a FROM b WHERE c = 1',
  'find /var/lib/mysql -user bob -print',
  'Authorization token required',
  'proxy_set_header Host $host;',
])('%s holds no secret', (line) => {
  expect(new Secrets().maskConfig(line)).toBe(line);
});

test.each(['erlang_cookie', 'snmp_community', 'privpass', 'truststorepass', 'activation_key', 'password_db'])(
  '%s is a credential',
  (key) => expect(masked({ [key]: PASSWORD })).toEqual({ [key]: MASK }),
);

test.each(['{{x9!', '$(x9kq2L!'])('the password %s is no reference', (password) => {
  expect(masked({ password })).toEqual({ password: MASK });
});

test('below a credential, `db` may hold the password of the database, or its name', () => {
  expect(masked({ passwords: { db: PASSWORD } })).toEqual({ passwords: { db: MASK } });
  const credentials = { db: 'shop_2', host: 'db1.example.com', user: 'app1', shell: '/bin/bash' };
  expect(masked({ credentials })).toEqual({ credentials });
});

test('a salt, a cookie and a secret id count if they look random', () => {
  const random = 'q8Zr2LmX0vTb5NcY7wHs';
  expect(masked({ AUTH_SALT: random, secret_id: random, cookie: 'SERVERID' })).toEqual({
    AUTH_SALT: MASK,
    secret_id: MASK,
    cookie: 'SERVERID',
  });
});

test('versions and paths stay readable', () => {
  const data = {
    'base-passwd': '3.6.1',
    'node-jsonwebtoken': '9.0.0+~8.5.9-1',
    PWD: '/app/current',
    private_key: 'certs/web.key',
  };
  expect(masked(data)).toEqual(data);
});

test.each([
  ['-{"workers":4,"pin":"¶","port":80}', '+{"workers":8,"pin":"§","port":81}'],
  ['-<workers>4</workers>', '+<workers>8</workers>\n+<pin>§</pin>'],
  ["-define('WORKERS', 4);", "+define('WORKERS', 8);\n+define('PIN', '§');"],
  ["-$conf['workers'] = 4;", "+$conf['workers'] = 8;\n+$conf['pin'] = '§';"],
])('a diff shows the old setting in %s', (removed, added) => {
  const diff = `${HEAD}${removed}\n${added}`;
  expect(maskDiff(diff.replace('¶', 'old-pin').replace('§', PASSWORD), new Secrets([PASSWORD]))).toBe(
    diff.replace(/[¶§]/g, MASK),
  );
});

test('a diff hides the old secret at the start of a line', () => {
  expect(maskDiff(`${HEAD}-old-pin bob\n+${PASSWORD} bob`, new Secrets([PASSWORD]))).not.toContain('old-pin');
});

test("a diff hides the block that a file's YAML gives to a credential", () => {
  const secrets = new Secrets();
  secrets.addNamed([`db:\n  password: |\n    ${PASSWORD}\n  host: db1.example.com\n`]);
  expect(maskDiff(`${HEAD}-    ${PASSWORD}\n   host: db1.example.com`, secrets)).toBe(
    `${HEAD}-    ${MASK}\n   host: db1.example.com`,
  );
});
