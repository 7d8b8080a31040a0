"""Requests in both directions over a job's socket, in the envelopes of Brine's `Peer`."""

from __future__ import annotations

import itertools
import json
import os
import socket
import threading
from typing import Any, Callable

from brine.codec import decode, encode
from salt.exceptions import CommandExecutionError, SaltInvocationError

REQUEST, REPLY, REFUSAL, NOTICE = range(4)


class Refusal(Exception):
    """Its arguments, a code and a message, answer a request."""


class Encoded:
    """An answer that has been through `encode` already."""

    def __init__(self, value: object) -> None:
        self.tree = encode(value)


class Channel:
    def __init__(self, connection: socket.socket, dispatch: Callable[[str, Any], Encoded]) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._dispatch = dispatch
        self._ids = itertools.count(1)
        self._answers: dict[int, list[Any]] = {}
        self._reading = threading.Lock()
        self._writing = threading.RLock()
        self._pid = os.getpid()

    def tell(self, method: str, params: list[object]) -> None:
        if os.getpid() == self._pid:
            self._send([NOTICE, 0, method, params])

    def ask(self, method: str, params: list[object]) -> Any:
        if os.getpid() != self._pid:
            raise CommandExecutionError("A process that an extension forks cannot call Brine. Use a thread.")
        number = next(self._ids)
        self._send([REQUEST, number, method, params])
        kind, _, *content = self.wait_for(number)
        if kind == REPLY:
            return content[0]
        raise (SaltInvocationError if content[0] == "argument" else CommandExecutionError)(content[1])

    def wait_for(self, number: int) -> list[Any]:
        """Serves requests meanwhile, since what was asked for may itself need Python."""
        while True:
            with self._reading:
                if number in self._answers:
                    return self._answers.pop(number)
                line = self._lines.readline()
                if not line:
                    os._exit(0)
                envelope: Any = decode(json.loads(line.decode()))
                if envelope[0] != REQUEST:
                    self._answers[envelope[1]] = envelope
                    continue
            self._serve(*envelope[1:])

    def _serve(self, number: int, method: str, params: object) -> None:
        try:
            self._write(["list", [REPLY, number, self._dispatch(method, params).tree]])
        except Refusal as refusal:
            self._send([REFUSAL, number, *refusal.args])

    def _send(self, envelope: list[object]) -> None:
        self._write(encode(envelope))

    def _write(self, tree: object) -> None:
        line = json.dumps(tree).encode() + b"\n"
        with self._writing:
            self._connection.sendall(line)
