from __future__ import annotations

import copy
import fnmatch
import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, Callable, Iterator, MutableMapping

from salt.utils import dictupdate, yaml

MISSING = object()


class CaseInsensitiveDict(MutableMapping[Any, Any]):
    """It keeps the spelling that a key was last set with."""

    def __init__(self, init: Any = None, **kwargs: object) -> None:
        self._pairs: dict[Any, tuple[Any, Any]] = {}
        self.update(init or {}, **kwargs)

    def __getitem__(self, key: object) -> Any:
        return self._pairs[to_lowercase(key)][1]

    def __setitem__(self, key: object, value: object) -> None:
        self._pairs[to_lowercase(key)] = (key, value)

    def __delitem__(self, key: object) -> None:
        del self._pairs[to_lowercase(key)]

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._pairs.values())

    def __len__(self) -> int:
        return len(self._pairs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and dict(self.items_lower()) == dict(type(self)(other).items_lower())

    def __repr__(self) -> str:
        return repr(dict(self))

    def items_lower(self) -> Iterator[tuple[Any, Any]]:
        return ((key, value) for key, (_, value) in self._pairs.items())

    def copy(self) -> CaseInsensitiveDict:
        return CaseInsensitiveDict(self)


def _map_leaves(data: Any, convert: Callable[[Any], Any], keeps_class: bool, keeps_tuples: bool) -> Any:
    def walk(value: Any) -> Any:
        if isinstance(value, Mapping):
            kind: Any = type(value) if keeps_class else dict
            return kind((_map_leaves(key, convert, False, True), walk(item)) for key, item in value.items())
        if isinstance(value, (list, tuple)):
            return (tuple if keeps_tuples and isinstance(value, tuple) else list)(map(walk, value))
        return convert(value)

    return walk(data)


def to_lowercase(data: Any, preserve_dict_class: bool = False) -> Any:
    return _map_leaves(data, lambda leaf: leaf.lower() if hasattr(leaf, "lower") else leaf, preserve_dict_class, True)


def to_uppercase(data: Any, preserve_dict_class: bool = False) -> Any:
    return _map_leaves(data, lambda leaf: leaf.upper() if hasattr(leaf, "upper") else leaf, preserve_dict_class, True)


def decode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    normalize: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
    to_str: bool = False,
) -> Any:
    def convert(leaf: Any) -> Any:
        try:
            text = leaf.decode(encoding or "utf-8", errors) if isinstance(leaf, (bytes, bytearray)) else leaf
        except UnicodeDecodeError:
            if not keep:
                raise
            return leaf
        return unicodedata.normalize("NFC", text) if normalize and isinstance(text, str) else text

    return _map_leaves(data, convert, preserve_dict_class, preserve_tuples)


def encode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
) -> Any:
    def convert(leaf: Any) -> Any:
        try:
            return leaf.encode(encoding or "utf-8", errors) if isinstance(leaf, str) else leaf
        except UnicodeEncodeError:
            if not keep:
                raise
            return leaf

    return _map_leaves(data, convert, preserve_dict_class, preserve_tuples)


decode_dict = decode_list = decode
encode_dict = encode_list = encode


def compare_dicts(old: Any = None, new: Any = None) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    changed = [key for key in {**old, **new} if old.get(key, MISSING) != new.get(key, MISSING)]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in changed}


def compare_lists(old: Any = None, new: Any = None) -> dict[str, list[Any]]:
    old, new = old or [], new or []
    sides = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in sides.items() if items}


def exactly_n(iterable: Iterable[object], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


exactly_one = exactly_n


def is_true(value: Any = None) -> bool:
    try:
        return int(value) > 0
    except (ValueError, TypeError):
        try:
            return float(value) > 0
        except (ValueError, TypeError):
            return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: object) -> bool:
    return isinstance(value, list)


def is_iter(thing: object, ignore: Any = (str,)) -> bool:
    return isinstance(thing, Iterable) and not (ignore and isinstance(thing, ignore))


def is_dictlist(data: object) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(
    data: Any,
    strict: bool = False,
    recurse: bool = False,
    key_cb: Callable[[Any], Any] | None = None,
    val_cb: Callable[[Any, Any], Any] | None = None,
) -> dict[Any, Any]:
    """A list of one-key mappings as one mapping, which is empty if the list has another shape."""
    items = yaml.safe_load(data) if isinstance(data, str) else data
    if not isinstance(items, list):
        return {}
    pairs = [{item: None} if isinstance(item, (str, int, float)) else item for item in items]
    if not is_dictlist(pairs):
        return {}
    packed = {}
    for (key, value), item in zip((next(iter(pair.items())) for pair in pairs), items):
        if recurse and is_dictlist(value):
            value = repack_dictlist(value, recurse=True)
        elif val_cb and isinstance(item, dict):
            value = val_cb(key, value)
        packed[key_cb(key) if key_cb else key] = value
    return packed


def traverse_dict(data: Any, key: str, default: object = None, delimiter: str = ":") -> Any:
    try:
        for step in key.split(delimiter):
            data = data[step]
    except (KeyError, IndexError, TypeError):
        return default
    return data


def _below(data: Any, step: Any) -> Any:
    index = int(step) if re.fullmatch(r"-?\d+", str(step)) else None
    if isinstance(data, Mapping):
        other = index if index is not None else {"true": True, "false": False}.get(str(step).lower(), step)
        return data.get(step, data.get(other, MISSING))
    if not isinstance(data, list):
        return MISSING
    key = step if index is None else index
    embedded = next((item[key] for item in data if isinstance(item, Mapping) and key in item), MISSING)
    return data[index] if embedded is MISSING and index is not None and -len(data) <= index < len(data) else embedded


def traverse_dict_and_list(data: Any, key: Any, default: object = None, delimiter: str = ":") -> Any:
    steps = key.split(delimiter) if isinstance(key, str) else key if isinstance(key, list) else [key]
    for step in steps:
        data = _below(data, step)
    return default if data is MISSING else data


def subdict_match(
    data: Any, expr: str, delimiter: str = ":", regex_match: bool = False, exact_match: bool = False
) -> bool:
    def fits(value: object, pattern: str) -> bool:
        text, wanted = str(value).lower(), pattern.lower()
        if regex_match:
            return bool(re.match(wanted, text))
        return text == wanted if exact_match else fnmatch.fnmatch(text, wanted)

    def matches(value: Any, pattern: str) -> bool:
        if isinstance(value, (list, tuple)):
            return any(matches(item, pattern) for item in value)
        if not isinstance(value, Mapping):
            return fits(value, pattern)
        is_key = bool(value) and (pattern == "*" or pattern in value)
        return is_key or subdict_match(value, pattern, delimiter, regex_match, exact_match)

    steps = expr.split(delimiter)
    for at in range(1, len(steps)):
        found = list(data.values()) if steps[:at] == ["*"] else traverse_dict_and_list(data, steps[:at], MISSING)
        if found is not MISSING and matches(found, delimiter.join(steps[at:])):
            return True
    return False


def filter_by(
    lookup_dict: Any, lookup: str, traverse: Any, merge: Any = None, default: str = "default", base: Any = None
) -> Any:
    found = traverse_dict_and_list(traverse, lookup, [])
    values = found if isinstance(found, list) else [found]
    keys = (key for value in values for key in lookup_dict if fnmatch.fnmatchcase(str(value), str(key)))
    chosen = lookup_dict.get(next(keys, default))
    layers = [layer for layer in (lookup_dict.get(base), chosen, merge or None) if layer is not None]
    return functools.reduce(dictupdate.update, copy.deepcopy(layers)) if layers else None


def substr_in_list(string_to_search_for: str, list_to_search: Iterable[str]) -> bool:
    return any(string_to_search_for in item for item in list_to_search)


def sorted_ignorecase(to_sort: Iterable[str]) -> list[str]:
    return sorted(to_sort, key=str.lower)


def stringify(data: Iterable[object]) -> list[str]:
    return [str(item) for item in data]


def simple_types_filter(data: Any) -> Any:
    def simple(leaf: object) -> object:
        return leaf if leaf is None or isinstance(leaf, (str, int, float)) else repr(leaf)

    return _map_leaves(data, simple, False, False)


def flatten(data: Iterable[Any], levels: int | None = None, preserve_nulls: bool = False) -> list[Any]:
    flat: list[Any] = []
    for item in data:
        if is_iter(item) and not isinstance(item, Mapping) and levels != 0:
            flat.extend(flatten(item, levels and levels - 1, preserve_nulls))
        elif preserve_nulls or item not in (None, "None", "null"):
            flat.append(item)
    return flat


def filter_falsey(data: Any, recurse_depth: int | None = None, ignore_types: Iterable[type] = ()) -> Any:
    def below(item: object) -> object:
        return filter_falsey(item, recurse_depth - 1, ignore_types) if recurse_depth else item

    def is_kept(item: object) -> bool:
        return bool(item) or isinstance(item, bool) or type(item) in ignore_types

    kind: Any = type(data)
    if isinstance(data, dict):
        return kind((key, item) for key, item in zip(data, map(below, data.values())) if is_kept(item))
    return kind(filter(is_kept, map(below, data))) if is_iter(data) else data


def recursive_diff(
    old: Any, new: Any, ignore_keys: Any = None, ignore_order: bool = False, ignore_missing_keys: bool = False
) -> dict[str, Any]:
    """The parts of each side that differ, as `old` and `new`, or nothing."""

    def between(first: object, second: object) -> dict[str, Any]:
        return recursive_diff(first, second, ignore_keys, ignore_order, ignore_missing_keys)

    sides: dict[str, Any]
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        sides = {"old": {}, "new": {}}
        for key in {**old, **new}:
            if key in (ignore_keys or ()) or (ignore_missing_keys and key not in new):
                continue
            alone = {"old": old[key]} if key not in new else {"new": new[key]}
            for side, item in (between(old[key], new[key]) if key in old and key in new else alone).items():
                sides[side][key] = item
    elif isinstance(old, set) and isinstance(new, set):
        sides = {"old": old - new, "new": new - old}
    elif is_iter(old) and is_iter(new):
        olds, news = list(old), list(new)
        if ignore_order:
            for item in old:
                twin = next((at for at, other in enumerate(news) if not between(item, other)), None)
                if twin is not None:
                    olds.remove(item)
                    del news[twin]
        else:
            shared = min(len(olds), len(news))
            differences = list(filter(None, map(between, olds, news)))
            olds = [one["old"] for one in differences] + olds[shared:]
            news = [one["new"] for one in differences] + news[shared:]
        sides = {"old": type(old)(olds), "new": type(new)(news)}
    else:
        return {} if old == new else {"old": old, "new": new}
    return sides if any(sides.values()) else {}
