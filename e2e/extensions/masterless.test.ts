import { once } from 'node:events';
import { chmodSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { describeInSandbox } from '../support/sandbox.ts';

const HELPERS = `
import salt.serializers.yaml, salt.utils.decorators
from salt.utils.network import mac2eui64

@salt.utils.decorators.depends("no_such_library")
def hidden():
    pass

def all():
    with salt.utils.files.flopen(__opts__["cachedir"] + "/note", "w") as file:
        salt.utils.yaml.safe_dump({"a": [1]}, file)
    with salt.utils.files.fopen(file.name) as file:
        return [
            salt.utils.yaml.safe_load(file),
            mac2eui64("00:11:22:33:44:55", "fd00::/64"),
            salt.utils.dictupdate.update({"a": {"b": 1}}, {"a": {"c": 2}}),
            salt.utils.dictupdate.merge({"a": 1}, {"b": 2}),
            __utils__["path.which"]("sh")[-3:],
            __utils__["shared.word"](),
            "helpers.hidden" in __salt__,
        ]

def tables():
    names = ["a.b", "nodot", 5, "os.getcwd", "shared.no", "shared.word", "other.word", "renamed.word", "needy.word"]
    return [
        [name for name in names if name in __utils__],
        [__utils__.get("a.b"), __utils__.renamed.word(), "path.which" in list(__utils__), "a.b" in __proxy__],
        __serializers__["json.deserialize"](__serializers__["json.serialize"]([1])),
    ]
`;

test('salt-call starts Python only for what needs it, and leaves nothing behind', async () => {
  const fleet = await Fleet.create({
    files: {
      'tmp/.keep': '',
      'broken/python3': '#!/bin/sh\necho "no standard library" >&2\nexit 1\n',
      'states/_modules/helpers.py': `\uFEFF${HELPERS.replaceAll('\n', '\r\n')}`,
      'states/_utils/shared.py': 'def word():\n    return __grains__["id"]\n',
      'states/_utils/other.py': 'def __virtual__():\n    return "renamed"\ndef word():\n    return "w"\n',
      'states/_utils/needy.py': 'import no_such_library\ndef word():\n    pass\n',
      'states/_states/late.py': `import library
def done(name):
    return {"name": name, "result": True, "changes": {}, "comment": library.WORD}
`,
    },
  });
  chmodSync(fleet.path('broken/python3'), 0o755);
  fleet.write({
    'states/late.sls': `
early: late.done
${fleet.path('out/library.py')}: {file.managed: [contents: 'WORD = "installed"']}
later: late.done`,
  });
  fleet.configureMinion('solo', { file_client: 'local', file_roots: { base: [fleet.path('states')] } });
  const call = async (env: object, ...args: string[]) => {
    const argv = ['salt-call', '-c', fleet.path('solo'), '--local', '--out=json', ...args];
    const { stdout, stderr } = await fleet.spawn(argv, { env: { TMPDIR: fleet.path('tmp'), ...env } }).done;
    return stdout.startsWith('{') ? JSON.parse(stdout).local : stdout + stderr;
  };

  const broken = { PATH: `${fleet.path('broken')}:${process.env.PATH}:${join(REPOSITORY, 'node_modules/.bin')}` };
  expect(await call(broken, 'saltutil.sync_all')).toMatchObject({ modules: ['modules.helpers'], pillar: [] });
  expect(await call(broken, 'test.ping')).toBe(true);
  expect(await call(broken, 'helpers.all')).toMatch(/_modules\/helpers.py needs Python: .*no standard library/);

  expect(await call({}, 'helpers.tables')).toEqual([['shared.word', 'renamed.word'], [null, 'w', true, false], [1]]);
  expect(await call({}, 'helpers.all')).toEqual([
    { a: [1] },
    'fd00::211:22ff:fe33:4455/64',
    { a: { b: 1, c: 2 } },
    { a: 1, b: 2 },
    '/sh',
    'solo',
    false,
  ]);
  expect(Object.values(await call({ PYTHONPATH: fleet.path('out') }, 'state.apply', 'late'))).toMatchObject([
    { result: false, comment: expect.stringContaining("No module named 'library'") },
    { result: true },
    { result: true, comment: 'installed' },
  ]);
  await expect.poll(() => readdirSync(fleet.path('tmp'))).toEqual(['.keep']);
});

const USES = `
import io
import salt.client, salt.loader, salt.serializers.yaml, salt.utils.http, salt.utils.json
from salt._compat import ipaddress
from salt.exceptions import SaltCloudConfigError
from salt.modules import cmdmod
from salt.utils.path import which

def all(url):
    matches = salt.loader.matchers(dict(__opts__, id="db1", grains={"role": "db"}))["compound_match.match"]
    return [
        salt.utils.http.query(url, params={"name": "a b"}, header_dict={"X-Word": "w"}, decode=True)["dict"],
        [matches("db* and G@role:db"), matches("solo")],
        salt.serializers.yaml.serialize({"b": [1], "a": None}, default_flow_style=False),
        salt.utils.json.load(io.StringIO("[1]")),
        ipaddress.ip_network("10.0.0.0/30")[1],
        which("no-such-program"),
        cmdmod.run_all("echo a | b")["stdout"],
        salt.client.Caller().cmd("test.echo", "x"),
        __grains__["said"],
    ]

def absent():
    import salt.modules.zfs
`;

test('the helpers that real trees import from Salt work', async () => {
  const server = createServer(({ url, headers }, response) =>
    response.setHeader('Content-Type', 'application/json').end(JSON.stringify({ url, word: headers['x-word'] })),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const fleet = await Fleet.create({
    files: {
      'states/_modules/uses.py': USES,
      'states/_modules/test.py':
        'import salt.modules.test\ndef echo(text):\n    return salt.modules.test.echo(text) * 2\n',
      'states/_grains/said.py': `import salt.modules.cmdmod
__salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}
def said():
    return {"said": [__salt__["cmd.run"]("echo hi"), salt.utils.platform.is_linux()]}
`,
    },
  });
  fleet.configureMinion('solo', { file_client: 'local', file_roots: { base: [fleet.path('states')] } });
  await fleet.call('solo', 'saltutil.sync_all');
  const { stdout, stderr } = await fleet.call(
    'solo',
    '--out=json',
    'uses.all',
    `http://127.0.0.1:${server.address().port}/q`,
  );
  expect(JSON.parse(stdout).local, stderr).toEqual([
    { url: '/q?name=a+b', word: 'w' },
    [true, false],
    'a: null\nb:\n- 1',
    [1],
    '10.0.0.1',
    null,
    'a | b',
    'xx',
    ['hi', true],
  ]);
  const absent = await fleet.call('solo', 'uses.absent');
  expect(absent.stdout + absent.stderr).toMatch(/_modules\/uses.py, line \d+: .*No module named 'salt.modules.zfs'/);
});

describeInSandbox('a machine without Python', { programs: ['python3'] }, (box) => {
  test('runs all else, names the file that needs it, and uses it once a state has installed it', async () => {
    const python = await box.sh('readlink -f "$(command -v python3)"');
    await box.sh(`cp ${python} /run/kept; while found=$(type -P python3); do rm "$found"; hash -r; done`);
    await box.write('/srv/salt/_grains/rack.py', 'def rack():\n    return {"rack": "r7"}\n');
    await box.write(
      '/srv/salt/_states/own.py',
      'def done(name):\n    return {"name": name, "result": True, "changes": {}, "comment": "ran"}\n',
    );
    expect(
      await box.apply(`early: own.done\ninstall /run/kept /usr/bin/python3: cmd.run\nlater: own.done`, {
        replan: false,
      }),
    ).toMatchObject([
      {
        result: false,
        comment: expect.stringContaining('_states/own.py needs Python: there is no python3 on the PATH'),
      },
      { result: true },
      { result: true, comment: 'ran' },
    ]);
  });
});

test('synced extensions outlast cachedir, until a sync removes them', async () => {
  const fleet = await Fleet.create({
    files: {
      'states/_grains/role.py': 'def role():\n    return {"role": "db"}\n',
      'states/_modules/site.py': 'def word():\n    return "kept"\n',
    },
  });
  const cachedir = fleet.path('solo/cache');
  fleet.configureMinion('solo', { file_client: 'local', cachedir, file_roots: { base: [fleet.path('states')] } });
  const call = async (...args: string[]) =>
    (await fleet.run('salt-call', '-c', fleet.path('solo'), '--out=txt', ...args)).stdout.trim();
  await call('saltutil.sync_all');
  rmSync(cachedir, { recursive: true });
  expect([await call('grains.get', 'role'), await call('site.word')]).toEqual(['local: db', 'local: kept']);
  rmSync(fleet.path('states/_grains'), { recursive: true });
  await call('saltutil.sync_all');
  expect([await call('grains.get', 'role', 'none'), await call('site.word')]).toEqual(['local: none', 'local: kept']);
});
