"""Asks Brine, through a child process that runs as this user. The other side is python-bridge.ts."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import selectors
import shutil
import subprocess
import time
import weakref
from pathlib import Path
from typing import Any, Dict, Mapping

from salt import exceptions

Options = Dict[str, Any]

PROGRAM = Path(__file__).resolve().parents[4]
BUNDLE = PROGRAM / "apps/cli/dist"
MAX_IDLE = 2

_spec = importlib.util.spec_from_file_location("salt._codec", BUNDLE / "python/brine/codec.py")
assert _spec and _spec.loader
codec = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(codec)


class Refused(exceptions.SaltClientError):
    """An error that Salt has no class for. Callers tell them apart by `code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


ERRORS = {
    "denied": exceptions.AuthorizationError,
    "unauthenticated": exceptions.EauthAuthenticationError,
    "bad-request": exceptions.SaltInvocationError,
    "config": exceptions.SaltConfigurationError,
}


def end(process: subprocess.Popen[bytes], owner: int) -> None:
    # A fork leaves its parent's children alone.
    if os.getpid() == owner:
        process.terminate()
        process.communicate()


class Bridge:
    """It serves one request at a time, so threads and unfinished generators each have their own."""

    def __init__(self) -> None:
        # Brine's packages carry a Node. Cron's PATH lacks the usual place of another.
        node = shutil.which("node", path=f"{PROGRAM / 'node'}:{os.environ.get('PATH', os.defpath)}:/usr/local/bin")
        if not node:
            raise exceptions.SaltClientError("Brine's Python package needs node on the PATH")
        # In a session of its own, so that a script which catches Ctrl-C can go on.
        process = subprocess.Popen(
            [node, BUNDLE / "python-bridge.js"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert process.stdin and process.stdout
        self.process, self.input, self.output = process, process.stdin, process.stdout
        self.owner = (os.getpid(), os.geteuid())
        self.close = weakref.finalize(self, end, process, os.getpid())
        self._unread = bytearray()

    def is_usable(self) -> bool:
        return self.owner == (os.getpid(), os.geteuid()) and self.process.poll() is None

    def read_line(self, deadline: float | None) -> bytearray:
        searched = 0
        while (length := self._unread.find(b"\n", searched) + 1) == 0:
            searched = len(self._unread)
            with selectors.DefaultSelector() as selector:
                selector.register(self.output, selectors.EVENT_READ)
                if not selector.select(None if deadline is None else max(0, deadline - time.monotonic())):
                    raise exceptions.SaltClientTimeout("Brine did not answer in time")
            chunk = os.read(self.output.fileno(), 2**20)
            if not chunk:
                raise Refused("unreachable", "Brine's client process has ended")
            self._unread += chunk
        line = self._unread[:length]
        del self._unread[:length]
        return line


idle: list[Bridge] = []


def take_bridge() -> Bridge:
    with contextlib.suppress(IndexError):
        while True:
            bridge = idle.pop()
            if bridge.is_usable():
                return bridge
    return Bridge()


class Answer:
    """The items that a request gives. To drop it before the last one gives the request up."""

    def __init__(self, method: str, opts: Mapping[str, object], request: Mapping[str, object]) -> None:
        line = json.dumps(codec.encode([method, opts, request])).encode() + b"\n"
        self._bridge: Bridge | None = take_bridge()
        self._bridge.input.write(line)
        self._bridge.input.flush()

    def __iter__(self) -> Answer:
        return self

    def __next__(self) -> Any:
        return self.next_by(None)

    def next_by(self, deadline: float | None) -> Any:
        """Raises SaltClientTimeout at that time of the monotonic clock, and may be called again."""
        bridge = self._bridge
        if not bridge:
            raise StopIteration
        kind, *content = codec.decode(json.loads(bridge.read_line(deadline)))
        if kind == "item":
            return content[0]
        self._bridge = None
        if len(idle) < MAX_IDLE:
            idle.append(bridge)
        if kind == "end":
            raise StopIteration
        code, message = content
        raise ERRORS[code](message) if code in ERRORS else Refused(code, message)

    def close(self) -> None:
        if self._bridge:
            self._bridge.close()
        self._bridge = None


def ask(method: str, opts: Mapping[str, object], request: Mapping[str, object], timeout: float | None = None) -> Any:
    """For a request that gives one item."""
    with contextlib.closing(Answer(method, opts, request)) as answer:
        item = answer.next_by(None if timeout is None else time.monotonic() + timeout)
        next(answer, None)
        return item
