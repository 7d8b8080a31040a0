"""The options, as Brine reads them. What a script changes in them counts for the clients that it hands them to."""

from __future__ import annotations

import os

from salt._bridge import Options, ask


def _read(role: str, path: str | os.PathLike[str] | None, env_var: str, defaults: Options | None) -> Options:
    # As in Salt, the environment counts only if the script names the usual file.
    if not path or str(path) == f"/etc/salt/{role}":
        path = os.environ.get(env_var)
    opts: Options = ask("config", {"conf_file": os.path.abspath(path) if path else ""}, {"role": role})
    return {**(defaults or {}), **opts}


def master_config(
    path: str | None,
    env_var: str = "SALT_MASTER_CONFIG",
    defaults: Options | None = None,
    exit_on_config_errors: bool = False,
) -> Options:
    return _read("master", path, env_var, defaults)


def client_config(path: str | None, env_var: str = "SALT_CLIENT_CONFIG", defaults: Options | None = None) -> Options:
    return master_config(path, defaults=defaults)


def minion_config(
    path: str | None,
    env_var: str = "SALT_MINION_CONFIG",
    defaults: Options | None = None,
    cache_minion_id: bool = False,
    ignore_config_errors: bool = True,
    minion_id: str | None = None,
    role: str = "minion",
) -> Options:
    return _read("minion", path, env_var, defaults)
