"""Values as JSON, with their types. The other side is python-codec.ts."""

from __future__ import annotations

import base64
import json
from collections import OrderedDict
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set

# Objects from these modules travel as their text.
TEXT_LIKE = {"datetime", "decimal", "ipaddress", "pathlib", "uuid"}


def encode(value: object) -> object:
    if value is None or isinstance(value, (bool, str)):
        return value
    # Ahead of the abstract classes below, whose tests take several times as long.
    if type(value) is list:
        return ["list", [encode(item) for item in value]]
    if type(value) is dict:
        return ["dict", [[encode(key), encode(item)] for key, item in value.items()]]
    if isinstance(value, int):
        return int(value) if abs(value) < 2**53 else ["int", str(int(value))]
    if isinstance(value, float):
        return ["float", json.dumps(value)]
    if isinstance(value, (bytes, bytearray)):
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, Mapping):
        pairs = [[encode(key), encode(item)] for key, item in value.items()]
        return ["ordered" if isinstance(value, OrderedDict) else "dict", pairs]
    if isinstance(value, (Sequence, Set, MappingView, Iterator)):
        return ["tuple" if isinstance(value, tuple) else "list", [encode(item) for item in value]]  # type: ignore[union-attr]
    if type(value).__module__.split(".")[0] in TEXT_LIKE:
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} is not data, and cannot leave Python")


def decode(tree: object) -> object:
    if not isinstance(tree, list):
        return tree
    tag, content = tree
    if tag == "list":
        # Most items are plain, and need no call.
        return [decode(item) if type(item) is list else item for item in content]
    if tag == "dict":
        return {
            decode(key) if type(key) is list else key: decode(item) if type(item) is list else item
            for key, item in content
        }
    if tag == "int":
        return int(content)
    if tag == "float":
        return float(content)
    if tag == "bytes":
        return base64.b64decode(content)
    if tag == "tuple":
        return tuple(decode(item) for item in content)
    return OrderedDict((decode(key), decode(item)) for key, item in content)
