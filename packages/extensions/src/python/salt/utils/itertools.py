from __future__ import annotations

import fnmatch
import re
from typing import Any, Iterable, Iterator


def split(orig: str, sep: str | None = None) -> Iterator[str]:
    """Unlike `str.split`, it gives no empty last piece."""
    pieces = re.split(re.escape(sep), orig) if sep is not None else orig.split()
    return iter(pieces[:-1] if pieces and not pieces[-1] else pieces)


def read_file(fh_: Any, chunk_size: int = 1048576) -> Iterator[Any]:
    with fh_ if hasattr(fh_, "read") else open(fh_, "rb") as file:
        while chunk := file.read(chunk_size):
            yield chunk


def fnmatch_multiple(candidates: Iterable[object] | None, pattern: str) -> str | None:
    return next((one for one in candidates or () if isinstance(one, str) and fnmatch.fnmatch(one, pattern)), None)
