from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any, Callable

from salt.exceptions import SaltInvocationError


def namespaced_function(function: Any, global_dict: dict[str, Any], *_: object, **__: object) -> FunctionType:
    """A copy that looks up its global names in another module, which is given those that it lacks."""
    for name, value in function.__globals__.items():
        if not name.startswith("__"):
            global_dict.setdefault(name, value)
    copy = FunctionType(function.__code__, global_dict, function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    return copy


def alias_function(fun: Any, name: str, doc: str | None = None) -> FunctionType:
    alias = namespaced_function(fun, fun.__globals__)
    alias.__name__ = name
    alias.__doc__ = doc or f"Another name for {fun.__name__}.\n\n{fun.__doc__ or ''}"
    return alias


def call_function(salt_function: Callable[..., object], *args: object, **kwargs: object) -> object:
    """A mapping among `args` holds named arguments, as in a state file."""
    positional = [arg for arg in args if not isinstance(arg, dict)]
    named = {key: item for arg in args if isinstance(arg, dict) for key, item in arg.items()}
    named.update(kwargs)
    try:
        inspect.signature(salt_function).bind(*positional, **named)
    except TypeError as error:
        raise SaltInvocationError(str(error)) from None
    return salt_function(*positional, **named)
