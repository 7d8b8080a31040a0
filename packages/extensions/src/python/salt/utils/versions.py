from __future__ import annotations

import functools
import logging
import operator
import re
from typing import Any, Callable

OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
STAGES = {"a": 0, "alpha": 0, "b": 1, "beta": 1, "c": 2, "rc": 2, "pre": 2, "preview": 2}
PEP_440 = re.compile(
    rf"v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?({'|'.join(sorted(STAGES, reverse=True))})[-_.]?(\d*))?"
    r"(?:-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?(?:[-_.]?dev[-_.]?(\d*))?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?"
)


class InvalidVersion(ValueError):
    pass


@functools.total_ordering
class _Ordered:
    """It compares with its own kind, and with text."""

    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        self._key = self._parse(vstring)

    def _parse(self, text: str) -> tuple[Any, ...]:
        raise NotImplementedError

    def _key_of(self, other: object) -> tuple[Any, ...]:
        return self._parse(str(other))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (str, _Ordered)) and self._key == self._key_of(other)

    def __lt__(self, other: object) -> bool:
        return self._key < self._key_of(other)

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        return self.vstring


class LooseVersion(_Ordered):
    def _parse(self, text: str) -> tuple[Any, ...]:
        parts = [part for part in re.split(r"(\d+|[a-z]+|\.)", text) if part not in ("", ".")]
        return tuple(part.zfill(20) if part.isdigit() else part for part in parts)

    @property
    def version(self) -> list[int | str]:
        return [int(part) if part.isdigit() else part for part in self._key]


class Version(_Ordered):
    """A version by PEP 440."""

    def _parse(self, text: str) -> tuple[Any, ...]:
        found = PEP_440.fullmatch(text.strip().lower())
        if not found:
            raise InvalidVersion(f"Invalid version: {text!r}")
        epoch, release, stage, number, bare_post, post, dev, local = found.groups()
        post = bare_post or post
        is_only_dev = dev is not None and post is None
        return (
            int(epoch or 0),
            tuple(map(int, re.sub(r"(\.0+)+$", "", release).split("."))),
            (STAGES[stage], int(number or 0)) if stage else (-1 if is_only_dev else len(STAGES), 0),
            -1 if post is None else int(post or 0),
            float("inf") if dev is None else int(dev or 0),
            tuple((int(part), "") if part.isdigit() else (-1, part) for part in re.findall(r"[a-z0-9]+", local or "")),
        )


StrictVersion = Version


def version_cmp(pkg1: object, pkg2: object, ignore_epoch: bool = False) -> int:
    first, second = (LooseVersion(str(one).split(":", 1)[-1] if ignore_epoch else str(one)) for one in (pkg1, pkg2))
    return (first > second) - (first < second)


def compare(
    ver1: object = "",
    oper: str = "==",
    ver2: object = "",
    cmp_func: Callable[..., int | None] | None = None,
    ignore_epoch: bool = False,
) -> bool:
    if oper not in OPERATORS:
        logging.error("There is no operator '%s' for versions", oper)
        return False
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and bool(OPERATORS[oper](order, 0))


def warn_until(version: object, message: str, *_: object, **__: object) -> None:
    """It only warns, since Brine has no release of Salt to reach."""
    logging.warning("%s", message.replace("{version}", str(version)).replace("{date}", str(version)))


warn_until_date = warn_until
