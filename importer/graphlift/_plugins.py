"""What installed packages add through entry points. The built-in formats and tables arrive in the same way."""

from __future__ import annotations

from functools import cache
from typing import Any

from graphlift.errors import GraphliftError

FORMATS, MAPPINGS = "graphlift.formats", "graphlift.mappings"


@cache
def _everything() -> Any:
    from importlib.metadata import entry_points

    return entry_points()


@cache
def installed(group: str) -> list[Any]:
    """The entry points of `group`. The built-in ones go first, so that a plugin can replace what they declare."""
    return sorted(_everything().select(group=group), key=lambda entry: (not is_built_in(entry), entry.value))


def is_built_in(entry: Any) -> bool:
    return bool(entry.module.startswith(("graphlift.", "graphlift_mappings.")))


def load(entry: Any) -> Any:
    try:
        return entry.load()
    except Exception as error:
        raise GraphliftError(f"the plugin {entry.value} does not load: {type(error).__name__}: {error}") from error
