from __future__ import annotations

import grp
import os
import pwd

from salt.exceptions import CommandExecutionError


def get_user() -> str:
    return pwd.getpwuid(os.getuid()).pw_name


def get_specific_user() -> str:
    invoker = os.environ.get("SUDO_USER")
    return f"sudo_{invoker}" if invoker else get_user()


def get_uid(user: str | None = None) -> int | None:
    try:
        return os.geteuid() if user is None else pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


def get_gid(group: str | None = None) -> int | None:
    try:
        return os.getegid() if group is None else grp.getgrnam(group).gr_gid
    except KeyError:
        return None


def get_default_group(user: str) -> str:
    return grp.getgrgid(pwd.getpwnam(user).pw_gid).gr_name


def get_group_dict(user: str, include_default: bool = True) -> dict[str, int]:
    if get_uid(user) is None:
        return {}
    primary = pwd.getpwnam(user).pw_gid
    gids = [gid for gid in os.getgrouplist(user, primary) if include_default or gid != primary]
    return dict(sorted((grp.getgrgid(gid).gr_name, gid) for gid in gids))


def get_group_list(user: str, include_default: bool = True) -> list[str]:
    return list(get_group_dict(user, include_default))


def get_gid_list(user: str, include_default: bool = True) -> list[int]:
    return sorted(set(get_group_dict(user, include_default).values()))


def chugid(runas: str, group: str | None = None) -> None:
    """For `preexec_fn`: the process cannot change back."""
    account = pwd.getpwnam(runas)
    gid = account.pw_gid if group is None else get_gid(group)
    if gid is None:
        raise CommandExecutionError(f"There is no group '{group}'")
    if os.geteuid() == 0:
        os.initgroups(runas, account.pw_gid)
    os.setgid(gid)
    os.setuid(account.pw_uid)


def chugid_and_umask(runas: str | None, umask: int | None, group: str | None = None) -> None:
    if runas not in (None, get_user()) or group is not None:
        chugid(runas or get_user(), group)
    if umask is not None:
        os.umask(umask)
