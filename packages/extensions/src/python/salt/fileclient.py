from __future__ import annotations

from typing import Any

from brine.dunders import functions


class Client:
    """Reads Brine's file server."""

    def __init__(self, opts: object) -> None:
        self.opts = opts

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def destroy(self) -> None:
        pass

    def cache_file(self, path: str, saltenv: str = "base", **_: object) -> Any:
        return functions["cp.cache_file"](path, saltenv)

    def cache_dir(self, path: str, saltenv: str = "base", **_: object) -> Any:
        return functions["cp.cache_dir"](path, saltenv)

    def file_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return functions["cp.list_master"](saltenv, prefix)

    def get_file(self, path: str, dest: str = "", makedirs: bool = False, saltenv: str = "base", **_: object) -> Any:
        if not dest:
            return self.cache_file(path, saltenv)
        return functions["cp.get_file"](path, dest, saltenv, makedirs)


def get_file_client(opts: object, *_: object, **__: object) -> Client:
    return Client(opts)
