"""Keeps Salt's engine and transport out of its library, so that nothing can dial a master or pose as a minion.

Salt's plainest helpers import them on the way, so the import succeeds. It gives a stand-in, which fails when used.
"""

from __future__ import annotations

import importlib
import os
import runpy
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, Callable, Sequence

from brine import EngineNeeded

PACKAGES = ("channel", "transport", "minion", "master", "state", "runner", "wheel", "key", "daemons", "cli", "auth")
# Parts of helpers that would sign in to a master, or take Salt's empty cache for a fleet without minions.
MEMBERS = {
    "salt.crypt": ("SAuth", "AsyncAuth"),
    "salt.utils.minions": ("CkMinions", "get_minion_data", "mine_get"),
    "salt.utils.master": ("MasterPillarUtil",),
}
REQUISITES = ("require", "watch", "onchanges", "onfail", "prereq", "use", "listen")
# What the engine takes for itself from a state's arguments. States import the set to filter theirs.
STATE_KEYWORDS = frozenset(
    [f"{name}{ending}" for name in REQUISITES for ending in ("", "_in", "_any")]
    + ["onfail_all", "onlyif", "unless", "creates", "check_cmd", "retry", "order", "parallel", "failhard", "fire_event"]
    + ["reload_modules", "reload_grains", "reload_pillar", "runas", "runas_password", "saltenv", "umask"]
    + ["fun", "state", "__id__", "__sls__", "__env__"]
)


class StandIn(type):
    """A class, since importers derive from what they import, and name it in `except`."""

    def __getattr__(cls, name: str) -> StandIn:
        if name.startswith("__"):
            raise AttributeError(name)
        return stand_in(f"{cls.__name__}.{name}")

    def __call__(cls, *_: object, **__: object) -> Any:
        raise EngineNeeded(cls.__name__)


def stand_in(name: str) -> StandIn:
    return StandIn(name, (Exception,), {})


def own_helper(stem: str) -> dict[str, Any]:
    """The public names of one of Brine's versions of Salt's modules."""
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "salt", f"{stem}.py")
    return {name: member for name, member in runpy.run_path(path).items() if not name.startswith("__")}


def loaders() -> dict[str, Any]:
    """Salt's loader would load Salt's functions in the place of Brine's."""
    from brine import loading

    def giving(name: str) -> Callable[..., object]:
        return lambda *_, **__: loading.SHARED[name]

    names = {"minion_mods": "salt", "states": "states", "utils": "utils", "serializers": "serializers"}
    tables = {function: giving(f"__{name}__") for function, name in names.items()}
    return {**tables, "grains": giving("__grains__"), "matchers": own_helper("loader")["matchers"]}


# What Brine does in the engine's place.
REPLACED: dict[str, Callable[[], dict[str, Any]]] = {
    "salt.client": lambda: own_helper("client"),
    "salt.fileclient": lambda: own_helper("fileclient"),
    "salt.state": lambda: {"STATE_INTERNAL_KEYWORDS": STATE_KEYWORDS},
}


def is_engine(name: str) -> bool:
    top, _, below = name.partition(".")
    return top == "salt" and below.partition(".")[0] in (*PACKAGES, "client", "fileclient")


class Amended(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        name = module.__name__
        stand_ins = {member: stand_in(f"{name}.{member}") for member in MEMBERS.get(name, ())}
        vars(module).update(loaders() if name == "salt.loader" else stand_ins)


class Fence(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if is_engine(fullname):
            return ModuleSpec(fullname, self, is_package=True)
        spec = PathFinder.find_spec(fullname, path) if fullname in (*MEMBERS, "salt.loader") else None
        if spec and spec.origin:
            spec.loader = Amended(fullname, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> StandIn:
            if name.startswith("__"):
                raise AttributeError(name)
            return stand_in(f"{module.__name__}.{name}")

        vars(module).update(REPLACED.get(module.__name__, dict)(), __getattr__=find)


def import_on_use(package: str) -> None:
    """Salt has imported much of itself before any module runs, so many use a part without importing it."""

    def find(name: str) -> ModuleType:
        try:
            return importlib.import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            raise AttributeError(str(error)) from None

    vars(importlib.import_module(package)).setdefault("__getattr__", find)


def fence_off() -> None:
    sys.meta_path.insert(0, Fence())
    import_on_use("salt")
    import_on_use("salt.utils")
