from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Iterable, Iterator


class DictDiffer:
    """Compares the top-level keys."""

    def __init__(self, current_dict: Any, past_dict: Any) -> None:
        self.current_dict = current_dict
        self.past_dict = past_dict

    def added(self) -> set[Any]:
        return set(self.current_dict) - set(self.past_dict)

    def removed(self) -> set[Any]:
        return set(self.past_dict) - set(self.current_dict)

    def changed(self) -> set[Any]:
        return (set(self.past_dict) & set(self.current_dict)) - self.unchanged()

    def unchanged(self) -> set[Any]:
        return {
            key for key, item in self.past_dict.items() if key in self.current_dict and self.current_dict[key] == item
        }


diff = DictDiffer


def _both_mappings(old: object, new: object) -> bool:
    return isinstance(old, Mapping) and isinstance(new, Mapping)


def deep_diff(old: Any, new: Any, ignore: Iterable[object] | None = None) -> dict[str, Any]:
    """What is left of each side without what they share. `ignore` holds keys, of any depth."""
    ignored = list(ignore or ())

    def rest(own: Any, other: Any) -> dict[Any, Any]:
        return {
            key: rest(item, other[key]) if _both_mappings(item, other.get(key)) else item
            for key, item in own.items()
            if key not in ignored and (key not in other or other[key] != item)
        }

    sides = {"old": rest(old, new), "new": rest(new, old)}
    return {side: left for side, left in sides.items() if left}


class _Change(dict):  # type: ignore[type-arg]
    """Tells a change from a mapping that happens to have the keys `old` and `new`."""


class RecursiveDictDiffer:
    NONE_VALUE = "<_null_>"

    def __init__(self, past_dict: Any, current_dict: Any, ignore_missing_keys: bool = True) -> None:
        self.past_dict = past_dict
        self.current_dict = current_dict
        self._ignores_missing = ignore_missing_keys
        self.diffs = self._between(past_dict, current_dict)

    def _between(self, past: Any, current: Any) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        for key in current if self._ignores_missing else {**current, **past}:
            old, new = past.get(key, self.NONE_VALUE), current.get(key, self.NONE_VALUE)
            if not _both_mappings(old, new):
                if old != new:
                    found[key] = _Change(new=new, old=old)
            elif below := self._between(old, new):
                found[key] = below
        return found

    def _changes(self, diffs: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], _Change]]:
        for key, item in diffs.items():
            if isinstance(item, _Change):
                yield (*path, str(key)), item
            else:
                yield from self._changes(item, (*path, str(key)))

    def _lacking(self, side: str, other: str, include_nested: bool, separator: str) -> list[str]:
        def paths(path: tuple[str, ...], value: object) -> Iterator[str]:
            yield separator.join(path)
            for key, item in value.items() if include_nested and isinstance(value, Mapping) else ():
                yield from paths((*path, str(key)), item)

        lacking = [(path, change) for path, change in self._changes(self.diffs) if change[side] == self.NONE_VALUE]
        return sorted(found for path, change in lacking for found in paths(path, change[other]))

    def added(self, include_nested: bool = False, separator: str = ".") -> list[str]:
        return self._lacking("old", "new", include_nested, separator)

    def removed(self, include_nested: bool = False, separator: str = ".") -> list[str]:
        return self._lacking("new", "old", include_nested, separator)

    def changed(self, separator: str = ".") -> list[str]:
        changes = self._changes(self.diffs)
        return sorted(separator.join(path) for path, change in changes if self.NONE_VALUE not in change.values())

    def unchanged(self, separator: str = ".") -> list[str]:
        def paths(current: Any, diffs: Any, prefix: str) -> Iterator[str]:
            for key, item in current.items():
                if key not in diffs:
                    yield f"{prefix}{key}"
                elif not isinstance(diffs[key], _Change):
                    yield from paths(item, diffs[key], f"{prefix}{key}{separator}")

        return sorted(paths(self.current_dict, self.diffs, ""))

    def _side(self, diffs: Any, side: str) -> dict[Any, Any]:
        return {key: item[side] if isinstance(item, _Change) else self._side(item, side) for key, item in diffs.items()}

    @property
    def new_values(self) -> dict[Any, Any]:
        return self._side(self.diffs, "new")

    @property
    def old_values(self) -> dict[Any, Any]:
        return self._side(self.diffs, "old")

    def _shown(self, value: object) -> str:
        if value == self.NONE_VALUE:
            return "nothing"
        if isinstance(value, list):
            return f"'{', '.join(map(str, value))}'"
        return f"'{value}'" if isinstance(value, str) else str(value)

    def _lines(self, diffs: Any) -> Iterator[str]:
        for key, item in sorted(diffs.items()):
            if isinstance(item, _Change):
                yield f"{key} from {self._shown(item['old'])} to {self._shown(item['new'])}"
            else:
                yield f"{key}:"
                yield from (f"  {line}" for line in self._lines(item))

    @property
    def changes_str(self) -> str:
        return "\n".join(self._lines(self.diffs))


recursive_diff = RecursiveDictDiffer
