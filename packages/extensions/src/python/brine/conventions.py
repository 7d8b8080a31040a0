"""What Salt's library counts on its engine for: default settings, feature flags and the form of a renderer's call."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import io
from types import CodeType, ModuleType
from typing import Any

from brine import dunders, library
from brine.dunders import Function

# What Salt has among its options and its grains, and Brine does not.
LATE_OPTIONS: dict[str, Function] = {
    "grains": lambda: dunders.calls[-1].data("grains"),
    "pillar": lambda: dunders.calls[-1].data("pillar"),
}
LATE_GRAINS: dict[str, Function] = {
    "zfs_support": lambda: importlib.import_module("salt.utils.zfs").is_supported(),
    "zfs_feature_flags": lambda: importlib.import_module("salt.utils.zfs").has_feature_flags(),
}


def optional(module: str, name: str, fallback: Any) -> Any:
    """Releases differ in what they have."""
    try:
        return getattr(importlib.import_module(module), name, fallback)
    except ModuleNotFoundError:
        return fallback


def default_options() -> Any:
    return optional("salt.config", "DEFAULT_MINION_OPTS", {})


@functools.lru_cache(maxsize=None)
def default_settings() -> dict[str, object]:
    return {**copy.deepcopy(default_options()), **optional("salt.modules.config", "DEFAULTS", {})}


class Completed(dict):  # type: ignore[type-arg]
    """A mapping with further keys, whose values are worked out when they are asked for."""

    def __init__(self, known: Any = (), late: dict[str, Function] | None = None) -> None:
        super().__init__(known)
        self._late = late or {}

    def __missing__(self, key: Any) -> Any:
        return self._late[key]()

    def get(self, key: object, default: object = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


def with_defaults(lookup: Function) -> Function:
    """For `config.option` and `config.get`, which end their search in Salt's own defaults."""

    def look_up(*args: Any, **keywords: Any) -> Any:
        key = args[0] if args else keywords.get("value", keywords.get("key"))
        if not isinstance(key, str) or default_settings().get(key) is None:
            return lookup(*args, **keywords)
        return lookup(*args[:1], **{**keywords, "default": default_settings()[key]})

    return look_up


def set_up(features: dict[str, object]) -> None:
    defaults = copy.deepcopy(default_options())

    def options(opts: dict[str, object]) -> Completed:
        return Completed((pair for pair in {**defaults, **opts}.items() if pair[0] not in LATE_OPTIONS), LATE_OPTIONS)

    dunders.adapters["opts"] = options
    dunders.adapters["grains"] = lambda grains: Completed(grains, LATE_GRAINS)
    dunders.adapters["config.option"] = dunders.adapters["config.get"] = with_defaults
    optional("salt.features", "setup_features", lambda _: None)({"features": features})


def heeds_dry_run(function: Any) -> bool:
    """Whether a state, or a function that it names, looks up `test` in `__opts__`. Some of Salt's do not."""
    seen: set[CodeType] = set()

    def mentions(code: CodeType, names: dict[str, Any]) -> bool:
        if code in seen:
            return False
        seen.add(code)
        nested = [(constant, names) for constant in code.co_consts if isinstance(constant, CodeType)]
        named = [inspect.unwrap(names[name]) for name in code.co_names if inspect.isfunction(names.get(name))]
        called = [(one.__code__, one.__globals__) for one in named if inspect.isfunction(one)]
        looks = "test" in code.co_consts and "__opts__" in code.co_names
        return looks or any(mentions(*below) for below in nested + called)

    body = inspect.unwrap(function)
    return mentions(body.__code__, body.__globals__)


def safe_in_dry_run(state: Function, label: str) -> Function:
    @functools.wraps(state)
    def guarded(*args: object, **keywords: object) -> object:
        if not dunders.calls[-1].data("opts").get("test"):
            return state(*args, **keywords)
        comment = f"It was not called, since {label} does not look at test=True. A real run may change something."
        return {"name": args[0] if args else keywords.get("name"), "result": None, "changes": {}, "comment": comment}

    return state if heeds_dry_run(state) else guarded


def state_functions() -> dict[str, list[str]]:
    modules = library.contents("states")
    for name in dunders.calls[-1].ask("names", "states"):
        module, _, member = name.partition(".")
        modules.setdefault(module, []).append(member)
    return {name: members for name, members in modules.items() if name.isidentifier()}


def renderer(module: ModuleType) -> Function:
    """Salt's renderers take and give text as a stream."""

    def render(data: object, saltenv: str, sls: str, argline: str, path: str, variables: dict[str, object]) -> object:
        # It would load every state module, only to learn the names.
        if module.__name__.endswith(".pyobjects") and "pyobjects_states" not in dunders.context:
            dunders.context["pyobjects_states"] = state_functions()
        source = io.StringIO(data) if isinstance(data, str) else data
        further = {"argline": argline} if argline else {}
        result = module.render(source, saltenv, sls, tmplpath=path, context=variables, **further)
        return result.read() if isinstance(result, io.IOBase) else result

    return render
