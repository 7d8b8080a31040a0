import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const SITE = `"""The site's helpers."""
import json, logging, os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from os.path import join
import salt.utils.files
from salt.exceptions import CommandExecutionError
import helper
from .helper import double as _double

__func_alias__ = {"list_": "list"}

def echo(first, second=2, *rest, **more):
    """Gives its arguments back."""
    return [first, second, list(rest), more]

def list_():
    return [helper.double(2), _double(3), __salt__["helper.double"](4), __salt__["pillar.get"]("word")]

def kinds():
    sent = [1, 1.0, -0.0, float("inf"), 2**70, b"\\xff", (1, [2]), {2: "a", "1": None, (1,): True}, "é\\u2028\\n"]
    return [repr(sent), repr(__salt__["test.arg"](sent)["args"][0])]

def noisy():
    print("printed", __pillar__["db_password"])
    os.write(1, b"raw\\n")
    subprocess.call(["echo", "child"])
    logging.getLogger(__name__).warning("logged %s", 1)
    return True

def count():
    __context__["count"] = __context__.get("count", 0) + 1
    return __context__["count"]

def threads():
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(__salt__["test.echo"], "abcdef"))

def fill(mapping):
    mapping["inner"]["added"] = True

def refuse():
    raise CommandExecutionError("not today")

def crash():
    return {}["absent"]

def half():
    __context__["retcode"] = 3
    return "half"

def leave():
    sys.exit(4)

def die():
    os._exit(1)

def no_data():
    return object()

def hang(marker):
    with salt.utils.files.fopen(marker, "w") as file:
        file.write(str(os.getpid()))
    while True:
        subprocess.call(["sleep", "60"])

def parent():
    return os.getppid()
`;

const NOTE = `
import os

def present(name, text="usual", __id__=None, **kwargs):
    assert not [key for key in kwargs if key.startswith("__")], kwargs
    ret = {"name": name, "changes": {}, "result": True, "comment": [__env__, __id__]}
    if os.path.exists(name):
        return ret
    ret["changes"] = {"text": text}
    if __opts__["test"]:
        return dict(ret, result=None)
    with open(name, "w") as file:
        file.write(text)
    return ret

def wrapped(name):
    return __states__["file.managed"](name=name, contents=__grains__["id"])

def wrong(name):
    return True

def mod_watch(name, sfun=None, signal=None):
    return {"name": name, "changes": {"reacted": [sfun, signal]}, "result": True, "comment": ""}
`;

const isAlive = (pid: number) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

const byId = (results) => Object.fromEntries(Object.values(results).map((state) => [state.__id__, state]));

test('Python modules run unchanged, and whatever one does fails its own job only', async () => {
  const fleet = await Fleet.start({
    minions: ['web'],
    files: {
      'pillar/top.sls': "base: {'*': [site]}",
      'pillar/site.sls': '{word: hello, db_password: correct-horse}',
      'states/_modules/site.py': SITE,
      'states/_modules/helper.py': 'def double(x):\n    return 2 * x\n',
      'states/_modules/needy.py': 'import os\nimport no_such_library\n',
      'states/_modules/typo.py': '\ndef broken(:\n',
      'states/_modules/shy.py': 'def __virtual__():\n    return False, "no widget here"\n',
      'states/_modules/mine_echo.py': `__virtualname__ = "hashutil"
def __virtual__():
    return __virtualname__ if "hashutil.md5_digest" in __salt__ else False
def md5_digest(text):
    return "replaced"
`,
    },
  });
  const run = async (...args: string[]) => (await fleet.salt('web', ...args)).web;
  const names = ['helper', 'mine_echo', 'needy', 'shy', 'site', 'typo'].map((name) => `modules.${name}`);
  expect(await run('saltutil.sync_all')).toMatchObject({ modules: names, states: [], returners: [] });
  expect(await run('saltutil.sync_modules')).toEqual([]);

  expect(await run('site.echo', '1')).toEqual([1, 2, [], {}]);
  expect(await run('site.echo', '1', 'b', 'c', 'd=[4]')).toEqual([1, 'b', ['c'], { d: [4] }]);
  expect(await run('site.echo')).toContain("site.echo needs the argument 'first'");
  expect(await run('site.list')).toEqual([4, 6, 8, 'hello']);
  expect(await run('site.join')).toContain('is not available');
  expect((await fleet.run('salt', '-d', 'web', 'site.echo')).stdout).toMatch(
    /^site\.echo:\n.*Gives its arguments back\./s,
  );
  const [sent, returned] = await run('site.kinds');
  expect(returned).toBe(sent);
  expect(await run('site.threads')).toEqual([...'abcdef']);
  expect(await run('hashutil.md5_digest', 'x')).toBe('replaced');
  expect(await run('hashutil.base64_b64encode', 'x')).toBe('eA==');

  expect(await run('site.noisy')).toBe(true);
  await expect.poll(() => fleet.minions.web.stderr).toMatch(/printed.*\n.*logged 1/);
  expect(fleet.minions.web.stderr).not.toContain('correct-horse');

  const template = '{% set m = {"inner": {}} %}{% set i = m.inner %}{% do salt.site.fill(m) %}';
  const text = `${template}{{ [i.added, salt.site.count(), salt.site.count()] }}`;
  for (const _ of [1, 2]) expect(await run('slsutil.renderer', `string=${JSON.stringify(text)}`)).toEqual([true, 1, 2]);

  const parent = await run('site.parent');
  for (const [fun, message] of Object.entries({
    'site.refuse': /^ERROR: not today$/,
    'site.crash': /_modules\/site.py, line \d+: KeyError: 'absent'/,
    'site.leave': /_modules\/site.py, line \d+: SystemExit: 4/,
    'site.die': /_modules\/site.py: its Python process exited/,
    'site.no_data': /type object is not data/,
    'needy.any': /_modules\/needy.py, line 2: ModuleNotFoundError: No module named 'no_such_library'/,
    'typo.any': /_modules\/typo.py, line 2: SyntaxError/,
    'shy.any': /no widget here/,
  })) {
    expect(await run(fun)).toMatch(message);
  }
  expect(await fleet.call('web', '--retcode-passthrough', 'site.half')).toMatchObject({ code: 3 });

  const jid = await fleet.submit('web', 'site.hang', fleet.path('out/pid'));
  await expect.poll(() => fleet.read('out/pid')).toMatch(/\d/);
  expect(await run('site.count')).toBe(1);
  await run('saltutil.kill_job', jid);
  await expect.poll(() => isAlive(Number(fleet.read('out/pid')))).toBe(false);
  expect(await run('site.parent')).toBe(parent);

  process.kill(parent, 'SIGTERM');
  await expect.poll(() => isAlive(parent)).toBe(false);
  fleet.write({ 'states/_modules/helper.py': 'def double(x):\n    return 3 * x\n' });
  expect(await run('saltutil.sync_modules', 'extmod_blacklist=[shy]')).toEqual(['modules.helper']);
  expect(await run('site.list')).toEqual([6, 9, 12, 'hello']);
  expect(await run('shy.any')).toContain("There is no module 'shy'");
});

test('a highstate syncs by itself, and uses Python states, grains, SLS files and templates', async () => {
  const fleet = await Fleet.create({
    files: {
      'states/top.sls': "base: {'*': [notes], 'G@rack:r7': [generated]}",
      'states/_states/note.py': NOTE,
      'states/_grains/rack.py': `def a_broken():
    raise ValueError("no label")
def rack(grains):
    return {"rack": "r7", "seen": grains["id"], "fixed": "own", "kernel": "own"}
`,
      'states/notes.sls': `
first: {note.present: [name: {{ grains.out }}/first, text: one]}
second: {note.present: [name: {{ grains.out }}, signal: HUP, watch: [first]]}
third: {note.wrapped: [name: {{ grains.out }}/third]}
fourth: note.wrong
`,
      'states/generated/init.sls': `#!py
def run():
    args = [{"name": grains["out"] + "/made"}, {"source": f"salt://{tpldir}/made.py"}, {"template": "py"}]
    return {__sls__: {"file.managed": args + [{"context": {"port": salt["test.echo"]("80")}}]}}
`,
      'states/generated/made.py': "def run():\n    return f\"{__grains__['rack']}:{port}:{context['port']}\"\n",
    },
  });
  await fleet.startMaster();
  fleet.startMinion('web', { grains: { out: fleet.path('out'), fixed: 'configured' } });
  await fleet.waitForUp(['web']);
  const run = async (...args: string[]) => (await fleet.salt('web', ...args)).web;

  expect(byId(await run('state.apply', 'test=True'))).toMatchObject({
    first: { result: null, changes: { text: 'one' }, comment: 'base\nfirst' },
    third: { result: null },
    fourth: { result: false, comment: expect.stringContaining('wrong in _states/note.py must return a dict') },
    generated: { result: null },
  });
  expect(['first', 'third', 'made'].map((name) => fleet.read(`out/${name}`))).toEqual(Array(3).fill(undefined));
  expect(byId(await run('state.apply'))).toMatchObject({
    first: { result: true, changes: { text: 'one' } },
    second: { result: true, changes: { reacted: ['present', 'HUP'] } },
  });
  expect(['first', 'third', 'made'].map((name) => fleet.read(`out/${name}`))).toEqual(['one', 'web\n', 'r7:80:80']);

  const grains = { rack: 'r7', seen: 'web', fixed: 'configured', kernel: 'own' };
  expect(await run('grains.item', ...Object.keys(grains))).toEqual(grains);
  expect(fleet.minions.web.stderr).toContain('_grains/rack.py, line 2: ValueError: no label');
  expect(await fleet.salt('-G', 'rack:r7', 'test.ping')).toEqual({ web: true });
  expect((await fleet.call('web', 'grains.get', 'rack')).stdout).toContain('r7');
});
