"""Finds the files of Salt's library and of its extensions. It reads them, and runs none."""

from __future__ import annotations

import functools
import importlib
import logging
import os
import pkgutil
import re
import sys
from typing import Any, Iterator, NamedTuple

# What an entry point of the older style is called.
OLDER_ENTRY_POINTS = {"modules": "module_dirs", "returners": "returner_dirs", "renderers": "render_dirs"}
NAMING = re.compile(r"\n[ \t]*__virtual(?:name|_aliases)__ *=.*|\ndef __virtual__\b.*(?:\n(?:[ \t#].*)?$)*", re.M)
NAMES = re.compile(r"""(?:^\s*__virtual\w+ *=|\breturn\b) *[(\[]?((?:["'][\w-]+["'],? *)+)""", re.M)
MEMBERS = re.compile(r"^(?:def ([a-zA-Z]\w*)| *([a-z]\w*) = (?:[\w.]*(?:alias|namespaced)\w*\(|[a-z]\w*$))", re.M)
ALIASES = re.compile(r"^__func_alias__ *= *\{([^}]*)", re.M)


class File(NamedTuple):
    path: str
    # What messages call it, such as `salt/modules/xml.py`.
    label: str
    stem: str


def stamp(folders: list[str]) -> tuple[int, ...]:
    """Changes when a package is installed in one of them, as an earlier state may do."""
    return tuple(os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder))


def entry_points() -> list[Any]:
    # It is slow to import, and a tree's own code never needs it.
    from importlib import metadata

    # `entry_points()` fails once Salt has imported an older backport of this library.
    points = [point for package in metadata.distributions() for point in package.entry_points]
    return [point for point in points if point.group == "salt.loader"]


def folders_from(point: Any, kind: str) -> list[str]:
    target = point.load()
    if not callable(target):
        return [os.path.join(folder, kind) for folder in target.__path__]
    given = target()
    if isinstance(given, dict):
        return list(given.get(kind, []))
    return list(given) if point.name == OLDER_ENTRY_POINTS.get(kind, f"{kind}_dirs") else []


def extension_folders(kind: str) -> Iterator[str]:
    for point in entry_points():
        try:
            yield from folders_from(point, kind)
        except Exception as error:
            logging.warning("The Salt extension %s did not load: %r", point.value, error)
    for namespace in (os.path.join(folder, "saltext") for folder in sys.path):
        if os.path.isdir(namespace):
            yield from (os.path.join(namespace, package, kind) for package in sorted(os.listdir(namespace)))


@functools.lru_cache(maxsize=32)
def folders(kind: str, _stamp: object) -> list[str]:
    """An extension comes first, as it is the newer home of what has left Salt."""
    importlib.invalidate_caches()
    own = [os.path.join(folder, kind) for folder in importlib.import_module("salt").__path__]
    return [folder for folder in dict.fromkeys(map(str, [*extension_folders(kind), *own])) if os.path.isdir(folder)]


def read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def virtual_names(text: str) -> list[str]:
    literals = NAMES.findall("".join(NAMING.findall(f"\n{text}")))
    return re.findall(r"[\w-]+", " ".join(literals))


def files_in(folder: str) -> Iterator[File]:
    for _, stem, is_package in pkgutil.iter_modules([folder]):
        path = os.path.join(folder, f"{stem}/__init__.py" if is_package else f"{stem}.py")
        if not stem.startswith("_") and os.path.isfile(path):
            yield File(path, re.sub(r".*/(?=salt/\w+/|saltext/)", "", path), stem)


@functools.lru_cache(maxsize=None)
def names_in(folder: str, _stamp: object) -> list[tuple[File, list[str]]]:
    return [(file, virtual_names(read(file.path))) for file in files_in(folder)]


def indexed(kind: str) -> list[tuple[File, list[str]]]:
    """Each file, with the names that it may take other than its own."""
    return [entry for folder in folders(kind, stamp(sys.path)) for entry in names_in(folder, stamp([folder]))]


def candidates(kind: str, name: str) -> list[File]:
    return [file for file, names in indexed(kind) if name == file.stem or name in names]


def contents(kind: str) -> dict[str, list[str]]:
    """The functions of each module, as far as its text tells, whether or not it would load on this machine."""
    modules: dict[str, set[str]] = {}
    for file, names in indexed(kind):
        text = read(file.path)
        words = re.findall(r"\w+", "".join(ALIASES.findall(text)))
        aliases = dict(zip(words[::2], words[1::2]))
        members = [found[1] or found[2] for found in MEMBERS.finditer(text) if found[1] or found[0][0] != " "]
        for name in names or [file.stem]:
            modules.setdefault(name, set()).update(aliases.get(member, member) for member in members)
    return {name: sorted(members) for name, members in sorted(modules.items())}
