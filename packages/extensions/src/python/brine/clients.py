"""Gives an engine the clients that Brine has for scripts, since it listens and acts as a script does."""

from __future__ import annotations

import importlib
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from brine import HAS_LIBRARY


def install(config_dir: str) -> None:
    if "salt._bridge" in sys.modules:
        return
    # This file is in apps/APP/dist/python/brine.
    folder = Path(__file__).parents[5] / "packages/client/python/salt"
    os.environ["SALT_CONFIG_DIR"] = config_dir
    exceptions = vars(importlib.import_module("salt.exceptions"))
    for name, error in runpy.run_path(str(folder / "exceptions.py")).items():
        if isinstance(error, type):
            base = exceptions[error.__bases__[0].__name__] if name != "SaltException" else Exception
            exceptions.setdefault(name, type(name, (base,), {}))
    # Salt's library needs the rest of its own salt.config.
    for stem in [
        "_bridge",
        *([] if HAS_LIBRARY else ["config"]),
        "_on_master",
        "client",
        "runner",
        "wheel",
        "utils/event",
    ]:
        name = f"salt.{stem.replace('/', '.')}"
        spec = importlib.util.spec_from_file_location(name, folder / f"{stem}.py")
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
        parent, _, last = name.rpartition(".")
        setattr(importlib.import_module(parent), last, sys.modules[name])
