"""What every writer does to a graph before its nodes are written."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

from graphlift._lazy import deferred
from graphlift.formats.casting import Kernels, with_runnable_dtypes
from graphlift.formats.merging import without_repeats
from graphlift.ir import Graph
from graphlift.ops.control.control_flow import assertion
from graphlift.passes import assign_layout, fold, fuse, inline, move_codes, rewrite
from graphlift.passes.file_size import stored_once


def tidied(graph: Graph, channels_last: bool) -> Graph:
    """Folded and fused, in the target's layout, and with each weight held once."""
    if any(node.op.name == "pack_ragged" for node in graph.walk()):
        graph = deferred("graphlift.passes.ragged_lists:without_packed_rows")(graph)
    fused = fuse(fold(graph, for_file=True))
    laid_out = assign_layout(fused, channels_last)
    if laid_out is not fused:  # transposes that cancelled may have hidden more to fuse
        fused = fuse(laid_out)
    return stored_once(move_codes(fused), transposes=True)


def without_assertions(graph: Graph, target: str) -> Graph:
    """For a target that cannot stop a run. Warns of those that might have failed."""
    graph = inline(graph, lambda node: node.has_effect)
    checks = [node for node in graph.walk() if node.op is assertion]
    live = [node for node in checks if (known := node.operands[0].static) is None or not known.all()]
    if live:
        others = f" and {len(live) - 1} more" if len(live) > 1 else ""
        warnings.warn(f"{target} has no assertions: dropped {live[0]}{others}", stacklevel=2)
    return rewrite(graph, lambda node, _: [] if node.op is assertion else None) if checks else graph


def runnable(lowered: Graph, kernels: Kernels) -> Graph:
    """A lowered graph with casts around the kernels that the engine lacks, and with equal nodes merged."""
    return without_repeats(stored_once(with_runnable_dtypes(lowered, kernels), transposes=False))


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
