"""The master's events, with their secrets masked. On a minion, events can be sent and not heard."""

from __future__ import annotations

import contextlib
import fnmatch
import re
import time
from collections import deque
from typing import Any, Callable, Iterator, Mapping

from salt._bridge import Answer, Options, Refused, ask
from salt.exceptions import SaltClientError, SaltClientTimeout

RECONNECT_SECONDS = 0.5
MATCHERS: dict[str, Callable[[str, str], object]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "find": str.__contains__,
    "regex": lambda tag, pattern: re.match(pattern, tag),
    "fnmatch": fnmatch.fnmatch,
}


class SaltEvent:
    def __init__(
        self,
        node: str,
        sock_dir: str | None = None,
        opts: Options | None = None,
        listen: bool = True,
        io_loop: object = None,
        keep_loop: bool = False,
        raise_errors: bool = False,
        transport: object = None,
    ) -> None:
        if io_loop:
            raise SaltClientError("Brine's events take no io_loop. Read them with get_event, in a thread.")
        self.opts = {**(opts or {}), **({"sock_dir": sock_dir} if sock_dir else {})}
        self._node = node
        self._raise_errors = raise_errors
        self._events: Answer | None = None
        self._subscriptions: list[tuple[str, str | None]] = []
        self._pending: deque[dict[str, Any]] = deque()
        if listen and node == "master":
            self.connect_pub()

    def __enter__(self) -> SaltEvent:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def connect_pub(self, timeout: float | None = None) -> bool:
        """False if the master is not running."""
        if self._node != "master":
            raise SaltClientError("A minion of Brine's has no event bus to listen to. Listen on the master.")
        if not self._events:
            events = Answer("events", self.opts, {})
            with self._while_reachable():
                next(events)
                self._events = events
        return self._events is not None

    def close_pub(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    destroy = close_pub

    def subscribe(self, tag: str | None = None, match_type: str | None = None) -> None:
        """Keeps the events with this tag that come while `get_event` waits for another."""
        if tag is not None:
            self._subscriptions.append((tag, match_type))

    def unsubscribe(self, tag: str, match_type: str | None = None) -> None:
        with contextlib.suppress(ValueError):
            self._subscriptions.remove((tag, match_type))
        self._pending = deque(filter(self._is_subscribed, self._pending))

    def get_event(
        self,
        wait: float | None = 5,
        tag: str = "",
        full: bool = False,
        match_type: str | None = None,
        no_block: bool = False,
        auto_reconnect: bool = False,
    ) -> Any:
        """With a `wait` of 0, it waits for good."""
        deadline = time.monotonic() if no_block else time.monotonic() + wait if wait else None
        event = next((event for event in self._pending if self._matches(event, tag, match_type)), None)
        if event:
            self._pending.remove(event)
        while not event:
            heard = self._next(deadline)
            if heard and self._matches(heard, tag, match_type):
                event = heard
            elif heard and self._is_subscribed(heard):
                self._pending.append(heard)
            # What has arrived is read to its end, but a stream of other events must not outlast the wait.
            if not event and deadline is not None and time.monotonic() >= deadline and not (heard and no_block):
                return None
        return event if full else event["data"]

    def get_event_noblock(self) -> Any:
        return self.get_event(full=True, no_block=True)

    def get_event_block(self) -> Any:
        return self.get_event(wait=0, full=True)

    def iter_events(
        self, tag: str = "", full: bool = False, match_type: str | None = None, auto_reconnect: bool = False
    ) -> Iterator[Any]:
        while True:
            yield self.get_event(0, tag, full, match_type)

    def fire_event(self, data: Mapping[str, Any], tag: str, timeout: float = 1000) -> bool:
        if self._node == "master":
            return bool(ask("runner", self.opts, {"fun": "event.send", "kwarg": {"tag": tag, "data": data}})["value"])
        if tag != "fire_master":
            raise SaltClientError("A minion of Brine's has no event bus of its own. Use fire_master.")
        return self.fire_master(data["data"], data["tag"])

    def fire_master(self, data: Mapping[str, Any], tag: str, timeout: float = 1000) -> bool:
        return bool(ask("call", self.opts, {"fun": "event.fire_master", "arg": [data, tag], "kwarg": {}}))

    def _matches(self, event: dict[str, Any], tag: str, match_type: str | None) -> bool:
        return bool(MATCHERS[match_type or self.opts.get("event_match_type") or "startswith"](event["tag"], tag))

    def _is_subscribed(self, event: dict[str, Any]) -> bool:
        return any(self._matches(event, *subscription) for subscription in self._subscriptions)

    def _next(self, deadline: float | None) -> Any:
        if self.connect_pub() and self._events:
            with contextlib.suppress(SaltClientTimeout), self._while_reachable():
                return self._events.next_by(deadline)
        else:
            time.sleep(
                RECONNECT_SECONDS if deadline is None else max(0, min(RECONNECT_SECONDS, deadline - time.monotonic()))
            )
        return None

    @contextlib.contextmanager
    def _while_reachable(self) -> Iterator[None]:
        """A listener outlasts a restart of the master."""
        try:
            yield
        except Refused as refusal:
            self.close_pub()
            if refusal.code != "unreachable" or self._raise_errors:
                raise


class MasterEvent(SaltEvent):
    def __init__(self, sock_dir: str, opts: Options | None = None, listen: bool = True, **kwargs: Any) -> None:
        super().__init__("master", sock_dir, opts, listen, **kwargs)


get_event = SaltEvent


def get_master_event(opts: Options, sock_dir: str, listen: bool = True, **kwargs: Any) -> MasterEvent:
    return MasterEvent(sock_dir, opts, listen, **kwargs)


def tagify(suffix: object = "", prefix: str = "", base: str = "salt") -> str:
    parts = [base, prefix, *(suffix if isinstance(suffix, list) else [suffix])]
    return "/".join(filter(None, map(str, parts)))
