"""`__salt__`, `__pillar__` and their kin. Each stands for what belongs to the call that is running."""

from __future__ import annotations

import copy
import os
from typing import Any, Callable, Iterator, Mapping, MutableMapping

from brine.channel import Channel

Function = Callable[..., Any]


class Call:
    """One request of Brine's. What it needs from the job is fetched on first use."""

    def __init__(self, channel: Channel, number: int) -> None:
        self.channel = channel
        self.number = number
        self.fetched: dict[str, dict[Any, Any]] = {}
        self.found: dict[tuple[str, str], Function] = {}

    def ask(self, method: str, *args: object) -> Any:
        return self.channel.ask(method, [self.number, *args])

    def data(self, name: str) -> dict[Any, Any]:
        if name not in self.fetched:
            sent = self.ask(name)
            if sent is not None:
                last_sent[name] = adapted(name, sent)
            self.fetched[name] = last_sent[name]
        return self.fetched[name]


calls: list[Call] = []
last_sent: dict[str, dict[Any, Any]] = {}
# The functions of each file that has loaded.
members: dict[str, dict[str, Function]] = {}
# By the name of some data or of one of Brine's functions, what makes it fit for Salt's library.
adapters: dict[str, Function] = {}


def adapted(name: str, value: object) -> Any:
    return adapters[name](value) if name in adapters else value


class Context(dict):  # type: ignore[type-arg]
    def value(self) -> Context:
        return self


context = Context()


class Sentinels:
    """An `object()` that is passed as a default crosses to Brine as a unique text, and comes back as itself."""

    def __init__(self) -> None:
        self._sent: dict[str, object] = {}

    def hide(self, value: object) -> object:
        # `_Constant` is the type of Salt's NOT_SET.
        if type(value) is not object and value is not ... and type(value).__name__ != "_Constant":
            return value
        text = f"<sentinel {os.urandom(16).hex()}>"
        self._sent[text] = value
        return text

    def restore(self, value: object) -> object:
        return self._sent.get(value, value) if isinstance(value, str) else value


class Data(MutableMapping[Any, Any]):
    def __init__(self, name: str) -> None:
        self._name = name

    def value(self) -> dict[Any, Any]:
        return calls[-1].data(self._name)

    def __getitem__(self, key: object) -> Any:
        return self.value()[key]

    def __setitem__(self, key: object, item: object) -> None:
        self.value()[key] = item

    def __delitem__(self, key: object) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def copy(self) -> dict[Any, Any]:
        return self.value().copy()

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        return copy.deepcopy(self.value(), memo)


class Module:
    """The `cmd` of `salt.cmd.run`."""

    def __init__(self, functions: Mapping[str, Function], name: str) -> None:
        self._functions = functions
        self._name = name

    def __getattr__(self, member: str) -> Function:
        try:
            return self._functions[f"{self._name}.{member}"]
        except KeyError as error:
            raise AttributeError(*error.args) from None


class Functions(Mapping[str, Function]):
    def __init__(self, table: str) -> None:
        self._table = table

    def __getitem__(self, name: str) -> Function:
        call, key = calls[-1], (self._table, name)
        if key not in call.found:
            place = call.ask("find", self._table, name)
            if isinstance(place, str):
                raise KeyError(place)
            call.found[key] = adapted(name, self._remote(name)) if place is True else members[place[0]][place[1]]
        return call.found[key]

    def _remote(self, name: str) -> Function:
        def function(*args: object, **keywords: object) -> Any:
            call = calls[-1]
            sentinels = Sentinels()
            public = {key: sentinels.hide(item) for key, item in keywords.items() if not key.startswith("__")}
            is_test = bool(call.fetched.get("opts", {}).get("test"))
            result = call.ask("call", self._table, name, list(map(sentinels.hide, args)), public, is_test)
            if name.startswith(("grains.", "saltutil.")):
                call.fetched.pop("grains", None)
            return sentinels.restore(result)

        return function

    def __getattr__(self, name: str) -> Module:
        if name.startswith("_"):
            raise AttributeError(name)
        return Module(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(calls[-1].ask("names", self._table))

    def __len__(self) -> int:
        return len(calls[-1].ask("names", self._table))

    def __bool__(self) -> bool:
        return True


functions = Functions("modules")
runners = Functions("runners")
