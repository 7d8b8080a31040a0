from __future__ import annotations

import json
from typing import Any


def serialize(value: object, **options: Any) -> str:
    options.setdefault("ensure_ascii", False)
    return json.dumps(value, **options)


def deserialize(source: Any, **options: Any) -> Any:
    return json.loads(source if isinstance(source, (str, bytes)) else source.read(), **options)
