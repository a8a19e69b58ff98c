"""What installed packages add through entry points. The built-in formats and tables arrive in the same way."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator
from functools import cache, reduce
from typing import Any, NamedTuple

from graphlift.errors import GraphliftError

FORMATS, MAPPINGS = "graphlift.formats", "graphlift.mappings"


class EntryPoint(NamedTuple):
    group: str
    name: str
    value: str  # "module" or "module:member"


@cache
def _everything() -> list[EntryPoint]:
    """Importing `importlib.metadata` and its scan take a tenth of a first answer, so plain folders are read here."""
    if any(map(os.path.isfile, sys.path)):  # a zip file
        from importlib.metadata import entry_points

        groups = (entry_points(group=group) for group in (FORMATS, MAPPINGS))
        return [EntryPoint(entry.group, entry.name, entry.value) for group in groups for entry in group]
    packages: dict[str, str] = {}  # of two with one name, the first on the path counts
    for folder in filter(os.path.isdir, (folder or "." for folder in sys.path)):
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            if name.endswith((".dist-info", ".egg-info")):
                package = name.rpartition(".")[0].partition("-")[0].replace(".", "_").lower()
                packages.setdefault(package, os.path.join(folder, name, "entry_points.txt"))
    return [entry for path in packages.values() if os.access(path, os.R_OK) for entry in _declared(path)]


def _declared(path: str) -> Iterator[EntryPoint]:
    with open(path, encoding="utf-8") as file:
        text = file.read()
    group = ""
    for line in map(str.strip, text.splitlines() if "graphlift." in text else ()):
        name, _, value = line.partition("=")
        if line.startswith("["):
            group = line.strip("[]")
        elif value and not line.startswith(("#", ";")):
            yield EntryPoint(group, name.strip(), value.strip())


@cache
def installed(group: str) -> list[EntryPoint]:
    """The entry points of `group`. The built-in ones go first, so that a plugin can replace what they declare."""
    entries = (entry for entry in _everything() if entry.group == group)
    return sorted(entries, key=lambda entry: (not is_built_in(entry), entry.value))


def is_built_in(entry: EntryPoint) -> bool:
    return entry.value.startswith(("graphlift.", "graphlift_mappings."))


def load(entry: EntryPoint) -> Any:
    module, _, member = entry.value.partition("[")[0].partition(":")  # without the extras that it may name
    try:
        return reduce(getattr, member.replace(".", " ").split(), importlib.import_module(module.strip()))
    except Exception as error:
        raise GraphliftError(f"the plugin {entry.value} does not load: {type(error).__name__}: {error}") from error
