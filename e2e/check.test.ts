import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { dict } from '@brine/value';
import { dumpMsgpack } from '@brine/value/msgpack';
import { expect, onTestFinished, test } from 'vitest';
import { run, scratchFolder, writeFiles } from './support/commands.ts';

const MINIONS = JSON.stringify({ web1: { role: 'web' }, web2: { role: 'web' }, db1: { role: 'db' } });
const MASTER = 'root_dir: @ROOT@\nfile_roots: {base: [@ROOT@/states]}\npillar_roots: {base: [@ROOT@/pillar]}\n';

function site(files) {
  const root = scratchFolder();
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  writeFiles(root, { 'minions.json': MINIONS, 'etc/master': MASTER, ...files });
  const brine = (...words) => run(['brine', ...words], { cwd: root });
  async function check(...words) {
    const { code, stdout, stderr } = await brine('check', '--out=json', ...words);
    expect(stderr).toBe('');
    const report = JSON.parse(stdout);
    const lines = report.findings.map(({ file, line, severity, message }) => `${file}:${line} ${severity} ${message}`);
    return { ...report, code, lines };
  }
  return { root, brine, check };
}

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const FLEET = ['etc', '--minions', 'minions.json'];

test('the example tree is sound', async () => {
  const example = join(import.meta.dirname, '../apps/cli/example');
  const { check } = site({ 'grains.yml': 'demo_folder: /tmp/demo' });
  const report = await check(
    `${example}/states`,
    '--pillar-root',
    `${example}/pillar`,
    ...FLEET.slice(1),
    '--grains',
    'grains.yml',
  );
  expect(report).toMatchObject({ code: 0, lines: [], minions: ['web1', 'web2', 'db1'], unrendered: [] });
});

test('each kind of fault is found in one run, with its place, once for all minions', async () => {
  const { check, brine } = site({
    'states/top.sls':
      "base:\n  '*':\n    - a\n    - absent\n  'role:db':\n    - match: grain\n    - broken\n    - mako\n",
    'states/a.sls': `include:
  - nowhere
conf:
  file.managed:
    - name: /etc/{{ grains.id }}
    - source: salt://hosts/{{ grains.id }}
    - mdoe: 644
    - require:
      - pkg: ghost
vim:
  pkg.instaled: []
one:
  test.nop:
    - require: [two]
two:
  test.nop:
    - require: [one]
page:
  file.managed:
    - name: /page
    - source: [salt://none, salt://page.j2]
    - template: jinja
    - context: {title: x}
old:
  file.managed:
    - name: /old
    - template: cheetah
link:
  file.symlink: [name: /link]
call:
  module.run:
    - zfs.list: []
`,
    'states/page.j2': "{{ title }} {{ name }}\n{{ salt['boto.region']() }}\n",
    'states/broken.sls': 'a: b\n{% if %}\n',
    'states/mako.sls': '#!mako|yaml\n',
    'states/unused.sls': "{{ pillar['nobody'] }}\n\n{% endfor %}\n",
  });
  const { code, lines, findings, unrendered } = await check(...FLEET);
  expect(lines).toEqual(
    like(
      /^states\/a.sls:2 error Unknown include.*base: nowhere /,
      /^states\/a.sls:6 error There is no salt:\/\/hosts\/web1/,
      /^states\/a.sls:7 error .*'mdoe'.*Did you mean 'mode'/,
      /^states\/a.sls:8 error .*pkg: ghost/,
      /^states\/a.sls:8 unchecked .*pkg: ghost.*did not render/,
      /^states\/a.sls:11 error .*Did you mean 'pkg.installed'/,
      /^states\/a.sls:14 error Recursive requisites/,
      /^states\/a.sls:27 error .*no template engine 'cheetah'/,
      /^states\/a.sls:29 error .*needs the argument 'target'/,
      /^states\/a.sls:32 error .*'zfs.list' is not available/,
      /^states\/broken.sls:2 error /,
      /^states\/mako.sls:1 error .*no renderer 'mako'/,
      /^states\/page.j2:2 error .*'boto.region' is not available/,
      /^states\/top.sls:4 error .*'absent'/,
      /^states\/unused.sls:3 error /,
    ),
  );
  expect([code, findings[1].minions, findings[10].minions, unrendered]).toEqual([
    1,
    ['web1', 'web2', 'db1'],
    ['db1'],
    ['base:unused'],
  ]);
  expect((await brine('check', ...FLEET)).stdout).toMatch(/^states\/a.sls:7: error: .* \[web1, web2, db1\]$/m);
});

test('nothing acts unless --execute is given, and what was held back is not passed', async () => {
  const { root, check } = site({
    'states/top.sls': "base: {'*': [cmd, write, inner, state, py, own]}",
    'states/cmd.sls': "\n{% do salt['cmd.run']('touch @ROOT@/ran') %}",
    'states/write.sls': "{% do salt.file.write('@ROOT@/wrote', 'x') %}",
    'states/inner.sls': `{% do salt.slsutil.renderer(string="{{ salt.file.touch('@ROOT@/inner') }}") %}`,
    'states/state.sls': 'touch @ROOT@/applied:\n  cmd.run:\n    - unless: touch @ROOT@/asked\nx:\n  site.present: []\n',
    'states/py.sls': "#!py\nopen('@ROOT@/py', 'w')\n",
    'states/own.sls': "{{ salt['site.name']() }}",
    'states/_modules/other.py':
      "open('@ROOT@/loaded', 'w')\n__virtualname__ = 'site'\ndef __virtual__():\n  return __virtualname__\ndef name():\n  return 'y: test.nop'\n",
    'var/cache/salt/master/extmods/modules/pillar.py': "open('@ROOT@/synced', 'w')\n",
    'pillar/top.sls': "{{ salt['pillar.get']('x') }}",
    'states/_states/site.py': 'def present(name):\n  pass\n',
  });
  const before = readdirSync(root, { recursive: true });
  const { code, lines } = await check(...FLEET);
  expect(lines).toEqual(
    like(
      /^states\/cmd.sls:2 unchecked cmd.run/,
      /^states\/inner.sls:1 unchecked .*file.touch/,
      /^states\/own.sls:1 unchecked site.name/,
      /^states\/py.sls:1 unchecked/,
      /^states\/state.sls:5 unchecked site.present/,
      /^states\/write.sls:1 unchecked file.write/,
    ),
  );
  expect([code, readdirSync(root, { recursive: true })]).toEqual([2, before]);
  expect((await check(...FLEET, '--execute')).lines.filter((line) => /unchecked|site/.test(line))).toEqual([]);
  expect(['ran', 'loaded', 'applied', 'asked'].map((name) => existsSync(join(root, name)))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

test("every option is judged, and the minions are those in Salt's cache", async () => {
  const { root, check } = site({
    'etc/master': `${MASTER}key_pass: secret\nret_port: many\nworker_threads: 9\nauto_acept: True\n`,
    'etc/master.d/more.conf': "fips_mode: True\next_pillar: [{cmd_yaml: 'touch @ROOT@/ran'}]\n",
    'etc/salt/pki/master/minions/web1': '',
    'etc/salt/pki/master/minions/silent': '',
    'etc/salt/pki/master/minions/.key_cache': '',
    'var/cache/salt/master/minions/silent/data.p': Buffer.of(0x82),
    // Salt writes a date as an extension type.
    'var/cache/salt/master/minions/web1/data.p': Buffer.concat([
      Buffer.of(0x82),
      dumpMsgpack(dict({ grains: { role: 'web' } })).subarray(1),
      dumpMsgpack('pillar'),
      Buffer.of(0xc7, 24, 78),
      Buffer.from('20240229T13:05:00.000001'),
    ]),
    'states/top.sls': "base: {'*': [a]}",
    'states/a.sls': '{{ grains.role }}: {{ pillar.fun }}',
    'given.yml': 'fun: test.nop',
  });
  const { lines, minions } = await check('etc');
  expect(lines).toEqual(
    like(
      /unchecked The grains of this minion are not known/,
      /unchecked ext_pillar cmd_yaml/,
      /unchecked The states were not rendered/,
      /^etc\/master:4 error .*key_pass/,
      /^etc\/master:5 error ret_port must be/,
      /^etc\/master:6 warning .*worker_threads/,
      /^etc\/master:7 warning .*'auto_accept'/,
      /^etc\/master.d\/more.conf:1 error .*fips_mode/,
    ),
  );
  expect([minions, existsSync(join(root, 'ran'))]).toEqual([['web1'], false]);
  expect((await check('etc', '--pillar', 'given.yml')).lines.filter((line) => /states/.test(line))).toEqual([]);
});

test('without grains every file is tried, and what only lacks data or company is no error', async () => {
  const { check } = site({
    'states/a.sls': 'a:\n  test.nop:\n    - require: [b]\n',
    'states/b.sls': 'b: test.nop\n',
    'states/c.sls': "{{ pillar['app']['port'] }}",
    'empty/.keep': '',
  });
  const report = await check('states');
  expect(report).toMatchObject({ code: 2, guessedGrains: true });
  expect(report.lines).toEqual(like(/^states\/a.sls:3 warning .*Another SLS has it/, /^states\/c.sls:1 unchecked/));
  expect((await check('empty')).code).toBe(2);
});

test('why names the top entries and the file of each key, and no value', async () => {
  const { brine } = site({
    'states/top.sls': "base:\n  'I@app:port:8080':\n    - app\n  'db*':\n    - db\n",
    'pillar/top.sls': "base:\n  '*':\n    - common\n  'G@role:web':\n    - web\n",
    'pillar/common.sls': 'app:\n  port: 80\n  password: hunter2-hunter2\n  tokens: {s3cr3t-t0k3n: ann}\n',
    'pillar/web.sls': 'include:\n  - tls: {key: "app:tls"}\napp:\n  port: 8080\n',
    'pillar/tls.sls': '{# first #}\ncert: plain-value\n',
  });
  const words = ['why', 'web1', '-c', 'etc', '--minions', 'minions.json'];
  const { code, stdout } = await brine(...words);
  expect([code, stdout]).toEqual([
    0,
    `Top entries for states:
  matches   states/top.sls:2  base: 'I@app:port:8080' -> app
  no match  states/top.sls:4  base: 'db*' -> db
Top entries for pillar:
  matches   pillar/top.sls:2  base: '*' -> common
  matches   pillar/top.sls:4  base: 'G@role:web' -> web
Pillar keys:
  app:port  pillar/web.sls:4, over pillar/common.sls:2
  app:password  pillar/common.sls:3  [secret: its key names a credential]
  app:tokens  pillar/common.sls:4  [secret: its key names a credential]
  app:tls:cert  pillar/tls.sls:2
`,
  ]);
  const { keys } = JSON.parse((await brine(...words, 'app:tls', '--out=json')).stdout);
  expect(keys).toEqual([{ key: 'app:tls:cert', setBy: [{ file: 'pillar/tls.sls', line: 2 }], overrides: [] }]);
});

test('git remotes are fetched under --execute alone, and not into the folders of a daemon', async () => {
  const { root, check, brine } = site({
    'etc/master': `${MASTER}fileserver_backend: [gitfs]\ngitfs_remotes: ['file://@ROOT@/repo']\next_pillar:\n  - git: ['master file://@ROOT@/repo']\n`,
    'repo/top.sls': "base: {'*': [a]}",
    'repo/a.sls': 'vim:\n  pkg.instaled: []\n',
  });
  const commit = 'git init -qb master; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one';
  expect((await run(['sh', '-ec', commit], { cwd: join(root, 'repo') })).code).toBe(0);
  const before = readdirSync(root);
  expect(await check(...FLEET)).toMatchObject({ code: 2, lines: like(/unchecked .*gitfs was not fetched/) });
  expect((await check(...FLEET, '--execute')).lines).toEqual(like(/^git:a.sls:2 error /));
  expect((await brine('why', 'web1', '-c', ...FLEET, '--execute')).stdout).toContain('vim:pkg.instaled  git:a.sls:2');
  expect(readdirSync(root)).toEqual(before);
});

test('states from master_tops, and code that Brine does not load, are not passed in silence', async () => {
  const { check, brine } = site({
    'etc/master': `${MASTER}master_tops: {ext_nodes: /bin/true}\n`,
    'states/top.sls': "base: {'*': [a]}",
    'states/a.sls': 'a: test.nop',
    'states/_matchers/old.py': '',
    'states/_proxy/switch.py': '',
    'states/_proxy/router.ts': '',
  });
  expect(await check(...FLEET)).toMatchObject({
    code: 1,
    lines: like(/unchecked .*master_tops/),
    lacks: [
      { name: '_matchers', blocks: true },
      { name: '_proxy', places: [{ file: 'states/_proxy/switch.py' }] },
    ],
  });
  expect(await brine('why', 'web1', '-c', ...FLEET)).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/unchecked: .*master_tops/),
  });
});

const rowsOf = ({ lacks }) => lacks.map((row) => `${row.kind} ${row.name} ${row.places.length} ${row.standing}`);

test('the table needs no pillar and no top entry, and the verdict keeps old errors apart', async () => {
  const files = {
    'minions.json': JSON.stringify({ web1: { kernel: 'Linux', os_family: 'Debian' }, pc1: { kernel: 'Windows' } }),
    'states/top.sls': "base: {'*': [a]}",
    'states/a.sls': 'a:\n  file.managed: [source: salt://absent]\n',
  };
  const sound = site(files);
  expect(await sound.check(...FLEET)).toMatchObject({
    code: 1,
    verdict: 'go',
    lacks: [{ kind: 'minion', name: 'Windows', blocks: false }],
    findings: [{ severity: 'error', blocks: false, minions: ['web1'] }],
  });
  expect(await sound.brine('check', ...FLEET)).toMatchObject({
    stdout: expect.stringMatching(/Already wrong under Salt:\nstates\/a.sls:2: .*\nVerdict: go\. /s),
  });
  expect((await sound.brine('check', ...FLEET, '--blockers')).code).toBe(0);

  const { check, brine } = site({
    ...files,
    'etc/master': `${MASTER}ext_pillar: [{hiera: /etc/hiera.yaml}]\nevent_return: [kafka]\n`,
    'pillar/top.sls': "base: {'*': [private]}",
    'pillar/watch.sls': 'beacons:\n  adb: []\n  load: []\n',
    'states/spare.sls': `{% for name in pillar.names %}
{{ name }}:
  boto_vpc.present:
    - cidr_block: {{ salt['boto_vpc.get_id'](name) }}
    - vpc_name: {{ salt.boto_vpc.get_id(name) }} {{ salt.site.name() }}
{% endfor %}
vim: pkg.instaled
iis: win_iis.deployed
vm: qvm.vm
`,
    'states/_modules/site.py': 'import salt.utils.path\nimport salt.utils.boto3mod\ndef name(): pass\n',
    'states/orch/up.sls': '#!wempy|yaml\ncloud.map_run: salt.runner\nmanage.up: salt.runner\n',
  });
  const report = await check(...FLEET);
  expect(rowsOf(report)).toEqual([
    'runner cloud.map_run 1 lacking',
    'beacon adb 1 coverable',
    'ext_pillar hiera 1 coverable',
    'function boto_vpc.get_id 2 coverable',
    'import salt.utils.boto3mod 1 coverable',
    'renderer wempy 1 coverable',
    'returner kafka 1 coverable',
    'state boto_vpc.present 1 coverable',
    'state qvm.vm 1 foreign',
    'state pkg.instaled 1 misspelt',
    'minion Windows 1 stays',
    'state win_iis.deployed 1 stays',
  ]);
  expect(report).toMatchObject({ code: 1, verdict: 'no-go', blockers: 8 });
  const { stdout } = await brine('check', ...FLEET);
  expect(stdout).toMatch(
    /^What the site names.*\nKIND .*\nrunner +cloud.map_run +1 +no +blocks +states\/orch\/up.sls:2\n/,
  );
});

test('what a master would refuse or could not serve blocks the move, and tuning does not', async () => {
  const { root, check } = site({
    'etc/master': `${MASTER}zmq_backlog: 1000
order_masters: True
external_auth: {django: {ann: [.*]}, pam: {ann: [.*]}}
fileserver_backend: [roots, s3fs]
require_minion_sign_messages: True
rest_cherrypy: {port: 8000}
reactor: [{'salt/auth': [@ROOT@/gone.sls, @ROOT@/start.sls]}]
`,
    'start.sls': 'make:\n  runner.cloud.create: []\n',
    'states/a.sls': 'a: test.nop',
  });
  const { findings, verdict, lacks } = await check(...FLEET);
  expect(findings.map(({ line, blocks, message }) => `${line} ${blocks} ${message}`)).toEqual(
    like(
      /^null false The states were not checked, as a fileserver_backend/,
      /^4 false .*zmq_backlog/,
      /^5 true .*order_masters, so minions below a syndic/,
      /^6 true .*external_auth django\./,
      /^7 true .*fileserver_backend s3fs\./,
      /^8 false /,
      /^8 true .*require_minion_sign_messages/,
      /^9 true rest_cherrypy needs ssl_crt/,
      /^10 true .*gone.sls, for 'salt\/auth'/,
    ),
  );
  expect([verdict, lacks.at(-1).name]).toEqual(['no-go', 'cloud.create']);

  // The master says the same, in the same words.
  writeFiles(root, { 'etc/master.d/stock.conf': 'salt_minions: True\ninterface: 127.0.0.1\n' });
  const master = await run(['salt-master', '-c', 'etc', '-l', 'warning'], { cwd: root, timeout: 50_000 });
  for (const { message } of findings.slice(2, 7)) expect(master.stderr).toContain(message);
});

test('an encrypted value, a runner in pillar and the template of a database are no errors', async () => {
  const armored = '-----BEGIN PGP MESSAGE-----\n\n  hQEMA: x\n  -----END PGP MESSAGE-----';
  const { check } = site({
    'pillar/top.sls': "base: {'web*': [secret], 'db*': [peers]}",
    'pillar/secret.sls': `#!yaml|gpg\npassword: |\n  ${armored}\n`,
    'pillar/peers.sls': "peers: {{ salt.saltutil.runner('mine.get', tgt='*', fun='ip') }}",
    'states/top.sls': "base: {'*': [a]}",
    'states/a.sls':
      'app:\n  postgres_user.present:\n    - password: {{ pillar.password }}\n  postgres_database.present:\n    - template: template0\n',
  });
  expect((await check(...FLEET)).lines).toEqual(
    like(/unchecked The states were not/, /^pillar\/peers.sls:1 unchecked/, /^pillar\/secret.sls:1 unchecked .*gpg/),
  );
  expect(await check(...FLEET, '--id', 'db1', '--execute')).toMatchObject({ errors: 0, verdict: 'undecided' });
});

test("a pillar that cannot be rendered here is taken from Salt's cache, and none of it is shown", async () => {
  const { check } = site({
    'etc/master': `${MASTER}ext_pillar: [{cmd_yaml: 'true'}]\n`,
    'etc/salt/pki/master/minions/web1': '',
    'var/cache/salt/master/minions/web1/data.p': dumpMsgpack(dict({ grains: { a: 1 }, pillar: { x: 'Zq7-was-gpg' } })),
    'states/top.sls': "base: {'*': [a]}",
    'states/a.sls': '/a:\n  file.managed: [source: salt://{{ pillar.x }}]\n',
  });
  const { lines } = await check('etc');
  expect(lines).toEqual(
    like(/unchecked ext_pillar/, /warning .*in its cache/, /^states\/a.sls:2 error There is no salt:/),
  );
  expect(lines.join()).not.toContain('Zq7');
});

test("the roots are found in a repository's top folder", async () => {
  const { check } = site({
    'repo/srv/salt/top.sls': "base: {'*': [web]}",
    'repo/srv/salt/web/init.sls': '{{ pillar.name }}:\n  file.managed: [source: salt://web/page]\n',
    'repo/srv/salt/web/page': '',
    'repo/srv/pillar/top.sls': "base: {'*': [web]}",
    'repo/srv/pillar/web.sls': 'name: /page',
    'two/salt/top.sls': "base: {'*': [a]}",
    'two/salt/a.sls': 'a: test.nop',
    'two/pillar/dev/top.sls': '',
    'two/pillar/prod/top.sls': '',
  });
  expect(await check('repo')).toMatchObject({ code: 0, verdict: 'go', notes: like(/repo\/srv\/salt/, /srv\/pillar/) });
  expect((await check('two')).notes[1]).toMatch(/two\/pillar\/dev and two\/pillar\/prod.*--pillar-root/);
});

test("a module in module_dirs is the site's own, and no error", async () => {
  const { check } = site({
    'alone/minion': 'root_dir: @ROOT@\nfile_roots: {base: [@ROOT@/states]}\nmodule_dirs: [@ROOT@/code]\n',
    'code/rack.py': 'def name():\n  return "a"\n',
    'states/top.sls': "base: {'*': [a]}",
    'states/a.sls': '{{ salt.rack.name() }}: test.nop',
  });
  expect(await check('alone')).toMatchObject({ lacks: [], lines: like(/unchecked rack.name .*own code/) });
});

test('what may work under Salt is not called an old error', async () => {
  const { brine } = site({
    'states/a.sls': 'include: [formula.install]\na:\n  vault.policy_present: [rules: {a: b}]\n',
  });
  const { code, stdout } = await brine('check', 'states', '--blockers');
  expect([code, stdout]).toEqual([2, expect.stringMatching(/Verdict: undecided.* 2 errors may not be Salt's too/)]);
});

test("a state that installs Salt's packages blocks the move, unless it is kept for Salt's minions", async () => {
  const { check } = site({
    'states/top.sls': "base: {'*': [computed, guarded, other]}",
    'states/computed.sls': "a:\n  pkg.installed:\n    - name: salt-{{ 'master' }}\n",
    'states/guarded.sls': "{% if 'brineversion' not in grains %}\nsalt-api:\n  pkg.latest\n{% endif %}\n",
    'states/other.sls': 'salt:\n  pkg.installed:\n    - pkgs: [salt-pepper]\n',
    'states/unreached.sls': 'b:\n  pkg.installed:\n    - pkgs:\n      - vim\n      - salt-minion: 3007.8\n',
  });
  expect(await check(...FLEET)).toMatchObject({
    verdict: 'no-go',
    blockers: 2,
    lacks: [{ kind: 'package', name: 'salt-minion', places: [{ file: 'states/unreached.sls', line: 5 }] }],
    lines: like(/^states\/computed.sls:3 error Installing 'salt-master' would remove Brine/),
  });
});
