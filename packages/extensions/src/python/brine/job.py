"""Answers the requests of one job."""

from __future__ import annotations

import builtins
import inspect
import io
import logging
import os
import socket
import sys
import traceback
from typing import Any

from brine import HAS_LIBRARY, EngineNeeded, conventions, dunders, library, loading
from brine.channel import Channel, Encoded, Refusal
from brine.codec import encode
from salt.exceptions import SaltException, SaltInvocationError

TRACE = 5
IMMUTABLE = {str, int, float, bool, bytes, type(None)}
LEVELS = {50: "critical", 40: "error", 30: "warning", 20: "info", 10: "debug"}


def log(level: str, message: str) -> None:
    for call in dunders.calls[-1:]:
        call.channel.tell("log", [call.number, level, message])


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = self.format(record)
        except (TypeError, ValueError):
            message = f"{record.msg} {record.args}"
        log(next((name for least, name in LEVELS.items() if record.levelno >= least), "trace"), message)


class Printed(io.RawIOBase):
    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        log("info", bytes(content).decode(errors="replace").rstrip("\n"))
        return len(content)


def start(environment: dict[str, str], utils: list[str], modules: list[str], features: dict[str, object]) -> int:
    os.environ.clear()
    os.environ.update(environment)
    sys.path.extend(utils + modules)
    loading.utils.folders = utils
    sys.stdout = sys.stderr = io.TextIOWrapper(io.BufferedWriter(Printed()), "utf-8", "replace", line_buffering=True)
    logging.basicConfig(level=TRACE, handlers=[LogHandler()], format="%(message)s", force=True)
    logging.Logger.trace = lambda self, *args, **keywords: self.log(TRACE, *args, **keywords)  # type: ignore[attr-defined]
    if HAS_LIBRARY:
        conventions.set_up(features)
    return os.getpid()


def call_member(
    label: str, kind: str, file: str, member: str, args: list[object], keywords: dict[str, object]
) -> object:
    function = dunders.members[file][member]
    if kind == "states":
        parameters = inspect.signature(function).parameters
        # Only by name: states pass their `**kwargs` on to libraries that refuse what they do not know.
        for key in {"__id__", "__sls__", "__env__"} & parameters.keys():
            keywords[key] = dunders.calls[-1].data("low").get(key, keywords.get(key))
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            keywords = {key: item for key, item in keywords.items() if key in parameters}
    can_change = not IMMUTABLE.issuperset(map(type, [*args, *keywords.values()]))
    before = can_change and encode([args, keywords])
    value = function(*args, **keywords)
    is_changed = can_change and encode([args, keywords]) != before
    return [value, int(dunders.context.pop("retcode", 0)), [args, keywords] if is_changed else None]


def render(label: str, text: str, variables: dict[str, object]) -> object:
    own: dict[str, Any] = {"__name__": "template", "__file__": label, "salt": dunders.functions}
    for name in ("opts", "grains", "pillar"):
        own[name] = own[f"__{name}__"] = dunders.calls[-1].data(name)
    own.update(variables, __sls__=variables.get("sls", ""), saltenv=vars(builtins)["__env__"])
    exec(compile(text.lstrip("\ufeff"), label, "exec"), own)
    if not callable(own.get("run")):
        raise SaltException(f"{label} has no function run()")
    return own["run"]()


def refusal_for(error: BaseException, label: str, path: str) -> Refusal:
    log("debug", traceback.format_exc())
    if isinstance(error, EngineNeeded):
        return Refusal("failed", f"{label}: {error}")
    if isinstance(error, SaltException):
        return Refusal("argument" if isinstance(error, SaltInvocationError) else "failed", str(error))
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
    problem = str(error)
    if isinstance(error, SyntaxError) and error.filename == path and error.lineno:
        lines, problem = [error.lineno], error.msg
    place = f"{label}, line {lines[-1]}" if lines else label
    return Refusal("failed", f"{place}: {type(error).__name__}: {problem}")


HANDLERS: dict[str, dunders.Function] = {
    "load": loading.load,
    "call": call_member,
    "render": render,
    "candidates": lambda label, kind, name: library.candidates(kind, name),
    "contents": lambda label, kind: library.contents(kind),
}


def serve(connection: socket.socket) -> None:
    paths: dict[str, str] = {}

    def dispatch(method: str, params: dict[str, Any]) -> Encoded:
        if method == "start":
            return Encoded(start(**params))
        label = params["label"]
        if "path" in params:
            paths[label] = params["path"]
        dunders.calls.append(dunders.Call(channel, params.pop("call")))
        outer = vars(builtins).get("__env__")
        vars(builtins)["__env__"] = params.pop("saltenv")
        try:
            # A result may be lazy, or no data at all, and either has to show while the call still lasts.
            return Encoded(HANDLERS[method](**params))
        except BaseException as error:
            raise refusal_for(error, label, paths.get(label, label)) from None
        finally:
            vars(builtins)["__env__"] = outer
            dunders.calls.pop()

    channel = Channel(connection, dispatch)
    channel.wait_for(0)
