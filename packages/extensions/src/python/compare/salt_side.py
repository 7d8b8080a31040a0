"""Salt's half of `brine compare`: a caller that keeps its files in a scratch folder, and returns no job.

It runs on Salt's own Python, and has a folder to itself so that Brine's `salt` package is not on its path.
Each line on descriptor 3 is a request or an answer, in msgpack and then base64.
"""

from __future__ import annotations

import base64
import hashlib
import os
import socket
from importlib import import_module
from pathlib import Path
from typing import Any

CHANNEL = 3


class SaltSide:
    def __init__(self) -> None:
        self.opts: Any = None
        self.minion: Any = None
        self.client: Any = None
        self.contents: dict[str, bytes] = {}

    def configure(self, config_file: str, overrides: dict[str, Any]) -> dict[str, Any]:
        self.opts = import_module("salt.config").minion_config(config_file, cache_minion_id=False)
        self.opts.update(overrides)
        return {"id": self.opts["id"], "version": import_module("salt.version").__version__}

    def start(self) -> Any:
        """Gives the pillar."""
        self.watch_states()
        caller = import_module("salt.minion").SMinion
        self.minion = caller(self.opts)
        if self.opts["autoload_dynamic_modules"] and any(
            self.call("saltutil.sync_all", [], {"refresh": False}).values()
        ):
            self.minion = caller(self.opts)
        self.client = import_module("salt.fileclient").get_file_client(self.minion.opts)
        return self.minion.opts["pillar"]

    def watch_states(self) -> None:
        state = import_module("salt.state").State
        call = state.call

        def watched(engine: Any, *args: Any, **kwargs: Any) -> Any:
            # A run loads its modules anew whenever it sees fit.
            self.watch_contents(engine.functions["file.check_file_meta"].func.__globals__)
            return call(engine, *args, **kwargs)

        state.call = watched
        # An event could set off the master's reactor.
        state.event = lambda *_, **__: None

    def watch_contents(self, module: dict[str, Any]) -> None:
        """A dry run says only that a file is new, and not what would be in it."""
        compare = module["check_file_meta"]
        if hasattr(compare, "watched"):
            return

        def watched(*args: Any, **kwargs: Any) -> Any:
            name, rendered = args[:2]
            contents = args[9] if len(args) > 9 else kwargs.get("contents")
            if contents is not None:
                self.contents[name] = contents if isinstance(contents, bytes) else str(contents).encode()
            elif rendered and rendered.startswith(os.environ["TMPDIR"]):
                self.contents[name] = Path(rendered).read_bytes()
            return compare(*args, **kwargs)

        vars(watched)["watched"] = True
        module["check_file_meta"] = watched

    def call(self, fun: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return self.minion.functions[fun](*args, **kwargs)

    def rendered(self) -> dict[str, bytes]:
        return self.contents

    def master_options(self) -> dict[str, Any]:
        """Those that the master's operator has set."""
        usual = import_module("salt.config").DEFAULT_MASTER_OPTS
        sent = self.client.master_opts()
        return {name: value for name, value in sent.items() if value != usual.get(name) and name != "file_roots"}

    def tops(self) -> Any:
        return self.client.master_tops()

    def environments(self) -> Any:
        return self.client.envs()

    def listing(self, saltenv: str, folder: str) -> list[Any]:
        lists = (self.client.file_list, self.client.dir_list, self.client.symlink_list)
        return [ask(saltenv, folder) for ask in lists]

    def fetch(self, saltenv: str, path: str) -> Any:
        return self.client.cache_file(import_module("salt.utils.url").create(path), saltenv) or None

    def stat(self, saltenv: str, path: str) -> list[Any] | None:
        """The SHA-256, size and mode. A file is fetched only if the master does not tell the first two."""
        digest, stats = self.client.hash_and_stat_file(import_module("salt.utils.url").create(path), saltenv)
        if not digest:
            return None
        mode = stats[0] & 0o7777 if stats else 0o644
        if digest["hash_type"] == "sha256" and len(stats or []) > 6:
            return [digest["hsum"], stats[6], mode]
        content = Path(self.fetch(saltenv, path)).read_bytes()
        return [hashlib.sha256(content).hexdigest(), len(content), mode]


def plain(value: object) -> object:
    return list(value) if isinstance(value, (set, frozenset)) else str(value)


def main() -> None:
    msgpack = import_module("msgpack")
    side = SaltSide()
    os.set_inheritable(CHANNEL, False)
    channel = socket.socket(fileno=CHANNEL)
    channel.setblocking(True)
    for line in channel.makefile("rb"):
        method, args = msgpack.unpackb(base64.b64decode(line), raw=False, strict_map_key=False)
        try:
            answer = [True, getattr(side, method)(*args)]
        except (Exception, SystemExit) as error:
            answer = [False, f"{type(error).__name__}: {error}"]
        channel.sendall(base64.b64encode(msgpack.packb(answer, default=plain, use_bin_type=True)) + b"\n")


if __name__ == "__main__":
    main()
