"""Turns a file of a tree into a module, as Salt's loader would."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import inspect
import logging
import os
import pkgutil
import sys
from collections import ChainMap
from types import ModuleType
from typing import Any, Iterator, Mapping

from brine import HAS_LIBRARY, clients, conventions, dunders, library
from brine.dunders import Data, Function, Functions

ROLES = {
    inspect.Parameter.POSITIONAL_ONLY: "positional",
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "named",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
    inspect.Parameter.VAR_POSITIONAL: "rest",
    inspect.Parameter.VAR_KEYWORD: "keywords",
}


class Helpers(Mapping[str, Function]):
    """`__utils__` and `__serializers__`: the functions of a tree's files, over those of one of Brine's packages."""

    def __init__(self, package: str) -> None:
        self.folders: list[str] = []
        self._package = package
        self._loaded: dict[str, dict[str, Function]] = {}
        self._found: dict[str, Function] = {}

    def _sources(self) -> list[tuple[str, str | None]]:
        """Each module's stem, with its path if it is the tree's."""
        importlib.invalidate_caches()
        own: list[tuple[str, str | None]] = []
        for folder in self.folders:
            for _, stem, is_package in pkgutil.iter_modules([folder]):
                own.append((stem, os.path.join(folder, f"{stem}/__init__.py" if is_package else f"{stem}.py")))
        built_in = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        return own + [(stem, None) for _, stem, _ in built_in]

    def _functions(self, stem: str, path: str | None) -> dict[str, Function]:
        key = path or stem
        if key not in self._loaded:
            # A file may look for helpers while it loads.
            self._loaded[key] = {}
            try:
                if path:
                    module = execute("utils", path, stem, not path.startswith(tuple(self.folders)))
                    name, members = virtual_name(module, stem)[0], public_functions(module)
                else:
                    module = importlib.import_module(f"{self._package}.{stem}")
                    aliases = vars(module).get("__func_alias__", {})
                    name = virtual_name(module, stem)[0]
                    members = {aliases.get(key, key): item for key, item in vars(module).items() if callable(item)}
            except Exception as error:
                # A later state may install what it needs.
                del self._loaded[key]
                logging.log(logging.WARNING if path else logging.DEBUG, "The helper %s did not load: %r", key, error)
                return {}
            if name:
                self._loaded[key] = {f"{name}.{member}": item for member, item in members.items() if member[0] != "_"}
        return self._loaded[key]

    def __getitem__(self, name: str) -> Function:
        wanted = str(name).partition(".")[0]
        if name in self._found:
            return self._found[name]
        # Any file of the tree may have taken the name, but the one that is called so is the likeliest.
        for stem, path in sorted(self._sources(), key=lambda source: source[0] != wanted):
            if (path or stem == wanted) and name in (functions := self._functions(stem, path)):
                return self._found.setdefault(name, functions[name])
        for source in self._in_library(wanted):
            if name in (functions := self._functions(*source)):
                return self._found.setdefault(name, functions[name])
        raise KeyError(name)

    def _in_library(self, name: str) -> list[tuple[str, str | None]]:
        """Those that take the name in `__virtual__`, as `dockermod` does `docker`, and those of Salt's extensions."""
        found = library.candidates(self._package.partition(".")[2], name) if HAS_LIBRARY else []
        return [(file.stem, None if file.label.startswith("salt/") else file.path) for file in found]

    def __getattr__(self, name: str) -> dunders.Module:
        if name.startswith("_"):
            raise AttributeError(name)
        return dunders.Module(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for source in self._sources() for name in self._functions(*source)})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True


utils = Helpers("salt.utils")

SHARED: dict[str, Any] = {
    "__salt__": dunders.functions,
    "__states__": Functions("states"),
    "__utils__": utils,
    "__serializers__": Helpers("salt.serializers"),
    # Brine's drivers are not Python, so this is empty on a proxy minion too.
    "__proxy__": {},
    "__context__": dunders.context,
    **{f"__{name}__": Data(name) for name in ("opts", "grains", "pillar", "low")},
}
# So that a file which another one imports has them too.
vars(builtins).update(SHARED)

in_progress: set[str] = set()


def execute(kind: str, path: str, stem: str, from_library: bool) -> ModuleType:
    folder = os.path.dirname(path)
    if os.path.basename(path) == "__init__.py":
        folder = os.path.dirname(folder)
    # Last, so that a file which is named like a library does not hide it.
    if not from_library and folder not in sys.path:
        sys.path.append(folder)
    # Salt's `depends` needs a name of three parts.
    short = f"_salt_{kind}" if from_library else f"_{kind}"
    package = sys.modules[f"brine.{short}"] = sys.modules.setdefault(short, ModuleType(short))
    package.__path__ = [folder]
    importlib.invalidate_caches()
    spec = importlib.util.spec_from_file_location(f"brine.{short}.{stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    own = vars(module)
    own.update(SHARED, __salt__=dunders.runners if kind == "runners" else dunders.functions)
    if kind == "engines":
        own["__runners__"] = dunders.runners
        clients.install(SHARED["__opts__"]["config_dir"])
    spec.loader.exec_module(module)
    if from_library:
        # A file may have set these for itself. Its options are then defaults.
        defaults = own["__opts__"]
        own.update(SHARED)
        if isinstance(defaults, dict):
            own["__opts__"] = ChainMap(SHARED["__opts__"], defaults)
    return module


def public_functions(module: ModuleType) -> dict[str, Function]:
    """Without what it imports from libraries, and what a decorator has taken away."""
    own = vars(module)
    folder = os.path.dirname(own["__file__"])
    found = {
        own.get("__func_alias__", {}).get(name, name): member
        for name, member in own.items()
        if name in own.get("__load__", own)
        and not name.startswith("_")
        and inspect.isfunction(inspect.unwrap(member) if callable(member) and hasattr(member, "__name__") else None)
        and inspect.unwrap(member).__code__.co_filename.startswith(folder)
    }
    if not HAS_LIBRARY:
        return found
    # Salt's `depends` only takes notes, for the loader to act on.
    _, kind, stem = module.__name__.rsplit(".", 2)
    named = {f"{stem}.{name}": member for name, member in found.items()}
    if depends := conventions.optional("salt.utils.decorators", "Depends", None):
        depends.enforce_dependencies(named, kind, stem)
    return {name.partition(".")[2]: member for name, member in named.items()}


def virtual_name(module: ModuleType, stem: str) -> tuple[Any, list[object]]:
    """The name that a module takes, which is false if it declines to load, and the reasons that it gives."""
    own = vars(module)
    verdict = own["__virtual__"]() if "__virtual__" in own else stem
    name, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
    return (name if not name or isinstance(name, str) else own.get("__virtualname__", stem)), reasons


def describe(parameter: inspect.Parameter) -> list[object]:
    default = parameter.default
    fallback = [default] if default is None or type(default) in (bool, int, float, str) else []
    return [parameter.name, ROLES[parameter.kind], None if default is parameter.empty else fallback]


def load(label: str, kind: str, path: str, stem: str, file: str, wanted: str | None) -> object:
    """The module's name, text and signatures, or the reason why it declines to load.

    `wanted` is set for a file of Salt's library: it is the name that was asked for.
    """
    if file in in_progress:
        return f"{label} is still loading."
    in_progress.add(file)
    try:
        module = execute(kind, path, stem, wanted is not None)
        own = vars(module)
        if "__init__" in own:
            own["__init__"](dunders.calls[-1].data("opts"))
        name, reasons = virtual_name(module, stem)
    finally:
        in_progress.remove(file)
    if not name:
        return ": ".join([f"__virtual__ in {label} returned {name}", *map(str, reasons)])
    if wanted in own.get("__virtual_aliases__", ()):
        name = wanted
    found = {"render": conventions.renderer(module)} if kind == "renderers" else public_functions(module)
    if wanted and kind == "states":
        found = {member: conventions.safe_in_dry_run(function, label) for member, function in found.items()}
    dunders.members[file] = found
    signatures = [
        [
            member,
            inspect.getdoc(function) or "",
            [describe(parameter) for parameter in inspect.signature(function).parameters.values()],
            own.get("__outputter__", {}).get(member),
            own.get("__declarations__", {}).get(member, {}),
        ]
        for member, function in found.items()
    ]
    return [name, own["__doc__"] or "", signatures]
