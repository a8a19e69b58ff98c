"""Keeping programs working that use the names which an earlier graphlift gave to inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from graphlift.formats.source import Source

Item = TypeVar("Item")


class _AlsoByFormerName(dict[str, Any]):
    former: Mapping[str, str]

    def __missing__(self, name: str) -> Any:
        if self.former.get(name) in self.keys():
            return self[self.former[name]]
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return name in self.keys() or self.former.get(str(name)) in self.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def also_by_former_names(items: dict[str, Item], source: Source) -> dict[str, Item]:
    """A mapping that lists the current names of `items`, and also accepts their former names as keys."""
    if not (former := source.former_names()):
        return items
    answering = _AlsoByFormerName(items)
    answering.former = former
    return answering
