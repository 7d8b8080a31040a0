import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { listenTo, MASK, pem } from '../support/secrets.ts';

const pillar = (data) => ({ 'pillar/top.sls': "base: {'*': [data]}", 'pillar/data.sls': JSON.stringify(data) });
const apply = async (fleet, ...args) => Object.values((await fleet.salt('web1', 'state.apply', ...args)).web1);

describe('a minion that comes back with other grains', () => {
  const files = {
    'pillar/top.sls': "base: {'*': [env], 'G@role:db': [db], 'G@role:hook': [hook]}",
    'pillar/env.sls': `
db_password: pw-of-{{ grains.env }}-1
url: postgres://app:the-same-1@db.{{ grains.rack }}.example.com/app
machine: {{ grains.serial }}
nonce_token: {{ salt['random.get_str'](20, punctuation=False) }}`,
    'pillar/db.sls': JSON.stringify({ api_key: 'key-of-db-1', ssl: { key: pem('db') } }),
    'pillar/hook.sls': 'address: https://chat.example.com/services/q8Zr2LmX0vTb5NcY7wHs',
  };
  const accepted = { env: 'dev', rack: 'a', serial: 'x7Kq9zP2mV4wB8nL1' };

  test('gets no new value, under an old key or a new one, and is listed until it is approved', async () => {
    const fleet = await Fleet.start({ files, minions: { web1: { grains: accepted } } });
    const claim = (grains) => {
      fleet.configureMinion('web1', { grains: { ...accepted, ...grains } });
      return fleet.call('web1', 'pillar.items');
    };
    for (const grains of [{ env: 'prod' }, { role: 'db' }, { role: 'hook' }]) {
      const { code, stdout, stderr } = await claim(grains);
      expect([code, stdout + stderr]).toEqual([1, expect.not.stringMatching(/pw-of|key-of|PRIVATE|q8Zr/)]);
      expect(stdout + stderr).toMatch(/salt-key --approve-grains web1.*trusted_grains/s);
    }
    expect((await fleet.json('salt-key', '-L')).minions_unapproved).toEqual(['web1']);
    expect((await fleet.run('salt-key', '-L')).stdout).toMatch(/Changed Grains.*\nweb1\n$/);

    expect((await claim({ rack: 'b', serial: 'M3nB7vC1xZ5lK9jH2' })).stdout).toContain('pw-of-dev-1');
    expect(await fleet.runner('manage.status')).toEqual({ up: ['web1'], down: [] });

    await fleet.minions.web1.kill();
    fleet.startMinion('web1', { grains: { ...accepted, env: 'prod' } });
    await expect.poll(() => fleet.runner('manage.status')).toEqual({ up: ['web1'], down: [], unapproved: ['web1'] });
    await fleet.run('salt-key', '-y', '--approve-grains', 'web1');
    expect(await fleet.json('salt-key', '-L')).not.toHaveProperty('minions_unapproved');
    expect((await fleet.salt('web1', 'pillar.items')).web1.db_password).toBe('pw-of-prod-1');
  });
});

test('a reactor and an orchestration act on true values, and listeners and the history get the masked view', async () => {
  const fleet = await Fleet.start({
    minions: ['web1'],
    master: { reactor: [{ join: ['salt://react.sls'] }] },
    files: {
      ...pillar({ db: { password: 'postgres' } }),
      'states/react.sls': `
note:
  local.file.write:
    - tgt: {{ data.id }}
    - arg: ['@ROOT@/out/joined', '{{ data.data.token }} {{ data.data.service }}']`,
      'states/wait.sls':
        'wait: {salt.wait_for_event: [name: join, event_id: token, id_list: [join-token-1], timeout: 100]}',
    },
  });
  const events = await listenTo(fleet);
  await fleet.salt('web1', 'event.send', 'join', 'token=abc', 'service=postgresql');
  await expect.poll(() => fleet.read('out/joined')).toBe('abc postgresql\n');

  const waiting = fleet.spawn(['salt-run', 'state.orchestrate', 'wait']);
  await expect
    .poll(() => fleet.salt('web1', 'event.send', 'join', 'token=join-token-1', 'service=a').then(() => waiting.alive))
    .toBe(false);
  expect((await waiting.done).code).toBe(0);
  await expect.poll(() => fleet.read('out/joined')).toBe('join-token-1 a\n');

  const heard = (await events.flush()).filter(({ tag }) => !tag.startsWith('salt/run/'));
  expect(heard.find(({ tag }) => tag === 'join').data.data).toEqual({ token: MASK, service: 'postgresql' });
  expect(JSON.stringify([heard, await fleet.runner('jobs.list_jobs')]) + fleet.master.stderr).not.toContain(
    'join-token',
  );
});

test('diffs and events hide a key and a quoted password, and show all else', async () => {
  const password = 'two "quoted" words';
  const fleet = await Fleet.start({
    minions: ['web1'],
    files: {
      ...pillar({
        api_key: 'key-of-today-1',
        ssl: { key: pem('new') },
        db_password: password,
        password_encryption: 'scram-sha-256',
        secret_backend: 'production',
        dbpassword: 'zabbix',
      }),
      'out/app.conf': 'workers = 4\nupstream = key-of-yesterday\nlogin = "old \\"one\\""\n',
      'out/tls.pem': pem('old'),
      'out/pg_hba.conf': 'host all all 127.0.0.1/32 scram-sha-256\n',
      'states/app.sls': `
app:
  file.managed:
    - name: @ROOT@/out/app.conf
    - fire_event: True
    - contents: |
        workers = 8
        upstream = {{ pillar.api_key }}
        login = {{ pillar.db_password | json }}
tls:
  file.managed: [name: @ROOT@/out/tls.pem, contents: {{ pillar.ssl.key | json }}]
hba:
  file.managed: [name: @ROOT@/out/pg_hba.conf, contents: host all all 0.0.0.0/0 {{ pillar.password_encryption }}]
paths:
  file.touch: [name: @ROOT@/out/zabbix/{{ pillar.secret_backend }}.conf, makedirs: True]`,
      'states/broken.sls': 'a:\n  test.nop:\n    - name: {{ pillar.db_password | json }} : [',
    },
  });
  const events = await listenTo(fleet);
  const [app, tls, hba, paths] = await apply(fleet, 'app');
  expect(app.changes.diff).toContain(
    `-workers = 4\n-upstream = ${MASK}\n-login = "${MASK}"\n+workers = 8\n+upstream = ${MASK}\n+login = "${MASK}"\n`,
  );
  expect(tls.changes.diff).toContain(`BEGIN PRIVATE KEY-----\n-${MASK}\n-${MASK}\n+${MASK}\n+${MASK}\n`);
  expect(hba.changes.diff).toContain('+host all all 0.0.0.0/0 scram-sha-256');
  expect(paths.comment).toContain('/out/zabbix/production.conf');
  const [error] = await apply(fleet, 'broken');
  expect(error).toContain(`name: "${MASK}" : [`);

  await fleet.salt('web1', 'cmd.run', `cat ${fleet.path('out/app.conf')} ${fleet.path('out/tls.pem')}`);
  const heard = JSON.stringify(await events.flush());
  expect(heard).toContain('workers = 8');
  expect(heard).not.toMatch(new RegExp(`key-of|quoted|${pem('new').split('\n')[1].slice(0, 20)}`));
});

test('a returner gets each of two states whose IDs differ only in a secret', async () => {
  const fleet = await Fleet.start({
    minions: { web1: { 'rawfile_json.filename': '@ROOT@/out/returned' } },
    files: {
      ...pillar({ tokens: ['token-of-a-1', 'token-of-b-2'] }),
      'states/two.sls':
        '{% for one in pillar.tokens %}\ntest {{ one }} = {{ pillar.tokens[1] }}: cmd.run\n{% endfor %}',
    },
  });
  await fleet.salt('--return=rawfile_json', 'web1', 'state.apply', 'two');
  await expect.poll(() => fleet.read('out/returned')).toMatch(/\n$/);
  expect(fleet.read('out/returned')).not.toContain('token-of');
  expect(Object.values(JSON.parse(fleet.read('out/returned')).return).map(({ result }) => result)).toEqual([
    false,
    true,
  ]);
});

test('the history shows the values of pillar= that are no secrets, and options move the line', async () => {
  const fleet = await Fleet.start({
    minions: ['web1'],
    master: { secret_keys: ['dsn'], not_secret_keys: ['app:token', 'motd'] },
    files: {
      ...pillar({
        dsn: 'dsn-of-app-1',
        app: { token: 'a-parser-word-1' },
        motd: 'Welcome to number 1',
        ssl: { key: pem('a') },
      }),
      'out/motd': 'Hello\n',
      'states/app.sls': `
motd: {file.managed: [name: @ROOT@/out/motd, contents_pillar: motd]}
echo {{ pillar.dsn }} {{ pillar.app.token }}: cmd.run`,
    },
  });
  const [motd, echo] = await apply(fleet, 'app', 'pillar={version: 1.4.2-rc1, dsn: abc, deploy_token: def}');
  expect(motd.changes.diff).toContain('-Hello\n+Welcome to number 1');
  expect(echo.comment).toContain(' a-parser-word-1');
  expect((await apply(fleet, 'app'))[1].comment).toBe(`Command "echo ${MASK} a-parser-word-1" run`);
  const listed = Object.values(await fleet.runner('jobs.list_jobs')).find(({ Arguments }) => Arguments.length > 1);
  expect(listed.Arguments[1].pillar).toEqual({ version: '1.4.2-rc1', dsn: MASK, deploy_token: MASK });

  const { keys } = JSON.parse((await fleet.run('brine', 'why', 'web1', '--out=json')).stdout);
  expect(Object.fromEntries(keys.map(({ key, secret }) => [key, secret]))).toEqual({
    dsn: 'secret_keys names it',
    'app:token': undefined,
    motd: undefined,
    'ssl:key': 'it holds a private key',
  });
});

test.each([
  [
    'safe.ts',
    `import { defineFunction, param } from 'brine';
export const open = defineFunction({
  doc: '', returnsSecret: true, params: { door: param.text(''), pin: param.text('').secret() }, run: () => 'the-jewels-1',
});`,
  ],
  [
    'safe.py',
    `__declarations__ = {"open": {"secret_arguments": ["pin"], "returns_secret": True}}
def open(door, pin):
    return "the-jewels-1"`,
  ],
])('the master masks what the extension %s declares', async (name, text) => {
  const fleet = await Fleet.start({ minions: ['web1'], files: { [`states/_modules/${name}`]: text } });
  await fleet.salt('web1', 'saltutil.sync_modules');
  const events = await listenTo(fleet);
  expect(await fleet.salt('web1', 'safe.open', 'front', 'x4711')).toEqual({ web1: 'the-jewels-1' });
  const views = JSON.stringify([await events.flush(), await fleet.runner('jobs.list_jobs')]);
  expect(views).toContain(`["front","${MASK}"]`);
  expect(views).not.toMatch(/x4711|jewels/);
});

test('a killed cmd.script leaves no rendered text behind', async () => {
  const fleet = await Fleet.start({ files: { ...pillar({ db_password: 'hunter2-in-a-script' }), 'tmp/.keep': '' } });
  fleet.write({ 'states/run.sh': `#!/bin/sh\n# {{ pillar.db_password }}\n${fleet.gate('script')}\n` });
  fleet.configureMinion('web1');
  fleet.spawn(['salt-minion', '-c', 'web1'], { env: { TMPDIR: fleet.path('tmp') } });
  await fleet.waitForUp(['web1']);
  const holding = () =>
    readdirSync(fleet.path('tmp'), { recursive: true, withFileTypes: true }).filter(
      (entry) => entry.isFile() && readFileSync(`${entry.parentPath}/${entry.name}`, 'utf8').includes('hunter2'),
    );
  const jid = await fleet.submit('web1', 'cmd.script', 'salt://run.sh', 'template=jinja');
  await fleet.waitForStart('script');
  expect(holding()).toHaveLength(1);
  await fleet.run('brine', 'job', 'kill', jid);
  await expect.poll(() => fleet.states(jid)).toEqual({ web1: 'returned' });
  expect(holding()).toEqual([]);
});

test('the programs that a built-in module runs are logged, without their secrets', async () => {
  const fleet = await Fleet.start({ minions: { web1: { log_level: 'debug' } } });
  await fleet.salt('web1', 'git.ls_remote', `remote=${fleet.path('none')}?token=hunter2-in-an-address`);
  expect(fleet.minions.web1.stderr).toMatch(/Executing command 'git'.*\n.*arguments: .*ls-remote.*token=\*{10}/);
  expect(fleet.minions.web1.stderr).not.toContain('hunter2');
});
