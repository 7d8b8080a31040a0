"""Salt's clients for scripts, talking to Brine. A Salt that this Python can find takes its place."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys


def _real_salt() -> importlib.machinery.ModuleSpec | None:
    """Also one that comes later on the path than this package, or that is installed as editable."""
    on_path = importlib.machinery.PathFinder
    specs = [on_path.find_spec("salt", [folder]) for folder in sys.path]
    specs += [finder.find_spec("salt", None) for finder in sys.meta_path if hasattr(finder, "find_spec")]
    for spec in specs:
        if spec and spec.origin and os.path.exists(os.path.join(os.path.dirname(spec.origin), "minion.py")):
            return spec
    return None


_spec = _real_salt()
if _spec and _spec.loader:
    sys.modules["salt"] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["salt"])
