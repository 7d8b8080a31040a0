from __future__ import annotations

import functools
from typing import Callable, Iterable

import salt.utils.path
from salt.exceptions import CommandNotFoundError

Function = Callable[..., object]


def _needing(programs: list[str], complaint: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checking(*args: object, **keywords: object) -> object:
            if not salt.utils.path.which_bin(programs):
                raise CommandNotFoundError(complaint)
            return function(*args, **keywords)

        return checking

    return decorate


def which(exe: str) -> Callable[[Function], Function]:
    return _needing([exe], f"The program '{exe}' is not on the PATH")


def which_bin(exes: Iterable[str]) -> Callable[[Function], Function]:
    programs = list(exes)
    return _needing(programs, f"None of these programs is on the PATH: {', '.join(programs)}")
