"""What both writers do to a graph before its nodes are written."""

from __future__ import annotations

from collections.abc import Iterable

from graphlift.ir import Graph
from graphlift.passes import assign_layout, fold, fuse


def tidied(graph: Graph, channels_last: bool) -> Graph:
    """Folded and fused, and in the target's layout."""
    fused = fuse(fold(graph, for_file=True))
    laid_out = assign_layout(fused, channels_last)
    return fused if laid_out is fused else fuse(laid_out)  # transposes that cancelled may have hidden more to fuse


class FreshNames:
    """Hands out names that differ from all earlier ones."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 0)

    def __contains__(self, name: str) -> bool:
        return name in self._counts

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self._counts:
            self._counts[wish] += 1
            name = f"{wish}__{self._counts[wish]}"
        self._counts[name] = 0
        return name
