// A small package in the shape of Salt's, and two extensions of it. Model-written, so that the suite needs no Salt.
const SALT = {
  '__init__.py': '',
  'exceptions.py': `class SaltException(Exception): pass
class CommandExecutionError(SaltException): pass
class SaltInvocationError(SaltException): pass`,
  'config.py': 'import salt.transport.wire\nDEFAULT_MINION_OPTS = {"usual": "by default", "id": "wrong"}',
  'features.py': 'flags = {}\ndef setup_features(opts):\n    flags.update(opts["features"])',
  'transport/__init__.py': 'raise SystemExit("the transport was imported")',
  'utils/__init__.py': '',
  'utils/words.py': 'def shout(text):\n    return text.upper()',
  'utils/cratemod.py': 'def __virtual__():\n    return "crate"\ndef size():\n    return 3',
  'utils/zfs.py': 'def is_supported():\n    return True',
  'modules/zfs.py': 'def __virtual__():\n    return __grains__.get("zfs_support")\ndef exists():\n    return True',
  'modules/__init__.py': '',
  'modules/config.py': 'DEFAULTS = {"shelf.height": 180}',
  'modules/test.py': 'def echo(text):\n    return "theirs"\ndef further():\n    return "only theirs"',
  'modules/linux_shelf.py': `import os
import salt.features, salt.utils.words
__virtualname__ = "shelf"
__func_alias__ = {"list_": "list"}
def __virtual__():
    return __virtualname__
def list_():
    return [salt.utils.words.shout("a"), __salt__["test.echo"]("ours"), __utils__["crate.size"](), __utils__["paint.colour"]()]
def settings():
    missing = object()
    return [
        __opts__["usual"], __opts__["id"], __opts__["grains"]["id"], salt.features.flags,
        __salt__["config.option"]("shelf.height"), __salt__["config.get"]("nothing", missing) is missing,
    ]
def holds(path):
    return os.path.exists(path)`,
  'modules/win_shelf.py': `__virtualname__ = "shelf"
def __virtual__():
    return False, "only on Windows"
def list_():
    return "wrong"`,
  'modules/needy.py': 'def __virtual__():\n    return False, "needs a ladder"\ndef climb():\n    pass',
  'modules/moved.py': 'def home():\n    return "salt"',
  'modules/caller.py': `import salt.channel.client
def ask():
    try:
        return salt.channel.client.ReqChannel.factory(__opts__).send({})
    except Exception:
        return "nothing found"`,
  'states/shelf.py': `from salt.state import STATE_INTERNAL_KEYWORDS
def __virtual__():
    return "shelf.holds" in __salt__ and "require" in STATE_INTERNAL_KEYWORDS
def stocked(name):
    if __salt__["shelf.holds"](name):
        return {"name": name, "result": True, "changes": {}, "comment": "It is stocked"}
    return _stock(name)
def _stock(name):
    return {**__states__["file.managed"](name, contents="stock"), "comment": f"Dry: {__opts__['test']}"}
def careless(name, stage="test"):
    open(name, "w" if stage == "test" else "a").close()
    return {"name": name, "result": True, "changes": {"new": name}, "comment": ""}`,
  'pillar/ledger.py': `__opts__ = {"ledger.page": 7}
def ext_pillar(minion_id, pillar, word):
    return {"ledger": [minion_id, word, __opts__["ledger.page"], __opts__["usual"]]}`,
  'sdb/drawer.py': 'def get(key, service=None, profile=None):\n    return profile["prefix"] + key',
  'beacons/bell.py': 'def beacon(config):\n    return [{"tag": "rang", "config": config}]',
  'returners/diary_return.py': `__virtualname__ = "diary"
def __virtual__():
    return True
def returner(ret):
    with open(__salt__["config.option"]("diary.path"), "a") as file:
        print(ret["id"], ret["fun"], ret["return"], file=file)`,
  'renderers/mako.py': `import io
def render(source, saltenv, sls, argline="", context=None, **_):
    return io.StringIO(source.read().replace("WORD", context.get("word", sls + argline)))`,
};

export const MODEL_LIBRARY = {
  ...Object.fromEntries(Object.entries(SALT).map(([path, text]) => [`salt/${path}`, text])),
  'saltext/paint/modules/moved.py': 'def home():\n    return "saltext"',
  'saltext/paint/utils/paint.py': 'def colour():\n    return "red"',
  'vendor_tools/__init__.py': '',
  'vendor_tools/modules/hammer.py': 'def hit():\n    return "nail"',
  'vendor_tools-1.0.dist-info/METADATA': 'Name: vendor-tools\nVersion: 1.0\n',
  'vendor_tools-1.0.dist-info/entry_points.txt': '[salt.loader]\ntools = vendor_tools\n',
};
