from __future__ import annotations

import functools
import importlib.util
from typing import Callable


def memoize(function: Callable[..., object]) -> Callable[..., object]:
    results: dict[str, object] = {}

    @functools.wraps(function)
    def remembering(*args: object, **keywords: object) -> object:
        key = repr((args, sorted(keywords.items())))
        if key not in results:
            results[key] = function(*args, **keywords)
        return results[key]

    return remembering


def depends(*needs: str | bool, fallback_function: object = None) -> Callable[[object], object]:
    """Takes the function away unless each need is true, or names a module that can be imported."""
    is_met = all(importlib.util.find_spec(need) if isinstance(need, str) else need for need in needs)
    return lambda function: function if is_met else fallback_function


def __getattr__(name: str) -> object:
    if name != "path":
        raise AttributeError(f"Brine has no {__name__}.{name}")
    return importlib.import_module(f"{__name__}.path")
