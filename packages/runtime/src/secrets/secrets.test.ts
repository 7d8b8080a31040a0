import { dict, toJs } from '@brine/value';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { namesSecret, SecretNames } from './names.ts';
import { Secrets } from './secrets.ts';
import { MASK } from './spans.ts';

test('a key names a secret by its words', () => {
  const naming = ['password', 'DB_PASSWD', 'db_pass', 'apiToken', 'client-secret', 'private_key', 'privkey'];
  expect([...naming, 'bypass', 'compass', 'key', 'public_key', 5].filter(namesSecret)).toEqual(naming);
});

test('a secret is masked whole where it holds another, and line by line', () => {
  const secrets = new Secrets(['hunter2', 'hunter2-and-more', 'the first of its lines\nthe second of its lines\n']);
  expect(secrets.mask('a hunter2-and-more b hunter2')).toBe(`a ${MASK} b ${MASK}`);
  expect(secrets.mask('key:\n  the first of its lines\n  the second of its lines')).toBe(`key:\n  ${MASK}\n  ${MASK}`);
});

test('a short secret is masked under its own key only, and the data is left as it was', () => {
  const make = () => dict({ db: { password: 'abc', tokens: [12345678] }, note: 'abc 12345678', copy: 12345678 });
  const [data, secrets] = [make(), new Secrets()];
  secrets.addNamed(data);
  expect(secrets.maskValue(data)).toEqual(
    dict({ db: { password: MASK, tokens: [MASK] }, note: `abc ${MASK}`, copy: MASK }),
  );
  expect(data).toEqual(make());
});

test("keys and bytes are searched too, and a state's id does not hide its result", () => {
  const state = { 'file_|-password_|-/a_|-managed': { comment: 'done' } };
  expect(new Secrets(['hunter2']).maskValue(dict({ ...state, hunter2: Buffer.from('a hunter2') }))).toEqual(
    dict({ ...state, [MASK]: MASK }),
  );
});

const masked = (data, opts = {}) => toJs(new Secrets([], new SecretNames(dict(opts))).maskValue(dict(data)));

test.each([
  ['api_key', 'abc'],
  ['dbpassword', 'zabbix'],
  ['aws_secret_access_key', '/K7MDENG/bPxRfiCYEXAMPLEKEY'],
  ['secret_key_base', 'abcdef'],
  ['password_root', 'xK3-9dj2l'],
  ['rootpw', 'sunshine'],
  ['deploy_key', 'q8Zr2LmX0vTb5NcY7wHs'],
  ['pin_password', 1234],
])('%s: %s is a credential', (key, value) => {
  expect(masked({ [key]: value })).toEqual({ [key]: MASK });
});

test.each([
  ['token_ttl', '768h'],
  ['password_encryption', 'scram-sha-256'],
  ['secret_backend', 'production'],
  ['secret_flavour', 'production'],
  ['password_file', '/opt/app/pw.txt'],
  ['private_key', '/etc/ssl/private/web.key'],
  ['PasswordAuthentication', 'no'],
  ['server_tokens', 'build'],
  ['num_tokens', 256],
  ['proxy_pass', 'http://127.0.0.1:8080'],
  ['gpg_key', 'D4284CDD8A3F5B6C7E1F09A2B3C4D5E6F7A8B9C0'],
  ['passwd', '1:4.13+dfsg1-1'],
  ['/etc/passwd', 'root:x:0:0'],
  ['enforce_password', true],
])('%s: %s is a setting', (key, value) => {
  expect(masked({ [key]: value })).toEqual({ [key]: value });
});

test('what is below a credential is secret, but for the settings about it', () => {
  const data = {
    passwords: { alice: 'sunshine' },
    token: { value: 'abc', ttl: 60 },
    env: [{ name: 'DB_PASS', value: 'x1' }],
  };
  expect(masked(data)).toEqual({
    passwords: { alice: MASK },
    token: { value: MASK, ttl: 60 },
    env: [{ name: 'DB_PASS', value: MASK }],
  });
});

test('options add keys and exempt keys, by name or by path', () => {
  const data = { app: { dsn: 'a', token: 'b' }, other: { dsn: 'c', token: 'd', motto: 'e' } };
  expect(masked(data, { secret_keys: ['app:dsn', 'mott*'], not_secret_keys: ['other:token'] })).toEqual({
    app: { dsn: MASK, token: MASK },
    other: { dsn: 'c', token: 'd', motto: MASK },
  });
});

test.each([
  ['postgres://app:s3cret@db:5432/x', `postgres://app:${MASK}@db:5432/x`],
  ['https://db:5432/a@b', 'https://db:5432/a@b'],
  ['root:$6$salt$0123456789abcdefghijklmn:19000:', `root:${MASK}:19000:`],
  [
    '-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\nAwEHoUQD\n-----END EC PRIVATE KEY-----',
    `-----BEGIN EC PRIVATE KEY-----\n${MASK}\n${MASK}\n-----END EC PRIVATE KEY-----`,
  ],
  ['mysql --password=abc --user=bob', `mysql --password=${MASK} --user=bob`],
  ['mysql --password="$PASSWORD" --password-file=a', 'mysql --password="$PASSWORD" --password-file=a'],
  ['{"token": "a b", "ttl": 5}', `{"token": "${MASK}", "ttl": 5}`],
  ["ALTER ROLE a PASSWORD 'b c'; x --token d --user e", `ALTER ROLE a PASSWORD '${MASK}'; x --token ${MASK} --user e`],
  ['Invalid token: expected a name', 'Invalid token: expected a name'],
])('%j needs no known secret', (text, shown) => {
  expect(new Secrets().mask(text)).toBe(shown);
});

test('an ordinary word is masked only where it stands as a password', () => {
  const secrets = new Secrets(['postgres']);
  const open =
    'User postgres is present, /etc/postgres/a.conf, postgres.conf, postgres-15, key postgresql, user=postgres';
  expect(secrets.mask(open)).toBe(open);
  expect(secrets.mask("PASSWORD 'postgres'; mysql -ppostgres; db:5432:app:postgres")).toBe(
    `PASSWORD '${MASK}'; mysql -p${MASK}; db:5432:app:${MASK}`,
  );
});

test('another word is masked where it stands alone, unless it is seen to be a name', () => {
  const secrets = new Secrets(['gadget', 'swordfish']);
  secrets.addNamed(dict({ gadget: { port: 80 }, name: 'echo swordfish' }));
  expect(secrets.mask('echo swordfish gadget /srv/swordfish swordfishes auth gadget')).toBe(
    `echo ${MASK} gadget /srv/swordfish swordfishes auth ${MASK}`,
  );
});

const ENCODINGS = {
  json: (text) => JSON.stringify(text),
  ascii: (text) =>
    JSON.stringify(text).replace(/[^ -~]|[<>&']/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`),
  yaml: (text) => `'${text.replaceAll("'", "''")}'`,
  shell: (text) => `'${text.replaceAll("'", `'"'"'`)}'`,
  backslashes: (text) => text.replace(/[^\w\u0080-\uffff]/g, '\\$&'),
  url: (text) => encodeURIComponent(text),
  form: (text) => new URLSearchParams({ a: text }).toString(),
  xml: (text) => text.replace(/[&<>"']/g, (one) => `&#${one.charCodeAt(0)};`),
};
const base64 = (text) => Buffer.from(text).toString('base64');

test('a secret is hidden in each encoding, and within quoting or base64', () => {
  const odd = fc.string({ unit: fc.constantFrom(...'"\'\\ $&<%+/=é€:@#x1'), maxLength: 4 });
  const secret = fc.tuple(odd, odd, odd).map(([a, b, c]) => `${a}Zq7k${b}Wm3z${c}`);
  const outer = [(text) => text, ENCODINGS.json, ENCODINGS.shell, ENCODINGS.yaml];
  fc.assert(
    fc.property(
      secret,
      fc.constantFrom(...Object.values(ENCODINGS)),
      fc.constantFrom(...outer),
      fc.string({ maxLength: 3 }),
      (text, encode, quote, lead) => {
        const secrets = new Secrets([text]);
        expect(secrets.mask(`before ${quote(encode(text))} after`)).toMatch(/^before [^ZW]*\*{10}[^ZW]* after$/);
        expect(secrets.mask(`before ${base64(lead + encode(text))} after`)).toBe(`before ${MASK} after`);
      },
    ),
    { seed: 14, numRuns: 1000 },
  );
});

test('keys that differ only in a secret stay apart', () => {
  const secrets = new Secrets(['hunter2-a', 'hunter2-b']);
  const result = dict({ 'cmd_|-hunter2-a_|-x_|-run': 1, 'cmd_|-hunter2-b_|-x_|-run': 2 });
  expect([...secrets.maskValue(result)]).toEqual([
    [`cmd_|-${MASK}_|-x_|-run`, 1],
    [`cmd_|-${MASK}#2_|-x_|-run`, 2],
  ]);
});

test('the cost grows with the text and with the secrets, and not with their product', () => {
  const count = 5000;
  const secrets = new Secrets(Array.from({ length: count * 5 }, (_, at) => `secret-of-minion-${at}.`));
  const target = Array.from({ length: count }, (_, at) => `secret-of-minion-${at}!`).join(',');
  const lookUps = vi.spyOn(Map.prototype, 'get');
  const shown = secrets.mask(`${target},secret-of-minion-7.`);
  const made = lookUps.mock.calls.length;
  lookUps.mockRestore();
  expect(shown).toBe(`${target},${MASK}`);
  expect(made).toBeGreaterThan(0);
  expect(made).toBeLessThan(3 * (target.length + count * 5));
});
