"""Which branches of a model the samples have taken."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from graphlift import ir, ops
from graphlift.api.graph import Graph, cut_for_feeds, cut_of
from graphlift.ir import Node
from graphlift.ops.control.control_flow import COND
from graphlift.validation.engines.observing import observed_run

_WATCHED = 32  # samples, since watching one costs a further run


class Branches:
    """They are watched in graphlift's import of the model, since engines do not say which way they went."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._imported = attempt if isinstance(attempt := cut_of(graph).attempt, ir.Graph) else ir.Graph({}, {})
        self._entered: set[ir.Graph] = set()
        self._samples = 0

    def add(self, feeds: Mapping[str, Any]) -> None:
        self._samples += 1
        if self._samples <= _WATCHED:
            self._entered |= self._entered_on(feeds)

    def would_grow(self, feeds: Mapping[str, Any]) -> bool:
        return not self._entered_on(feeds) <= self._entered

    def untaken(self) -> list[str]:
        found = (branch for node in self._imported.nodes for branch in self._untaken_in(node))
        return list(dict.fromkeys(found))

    def warning(self) -> str:
        if not (untaken := self.untaken()):
            return ""
        samples = "no sample" if self._samples <= _WATCHED else f"none of the first {_WATCHED} samples"
        more = f" (and {len(untaken) - 3} more)" if len(untaken) > 3 else ""
        return f"{samples} took {', or '.join(untaken[:3])}{more}"

    def _untaken_in(self, node: Node) -> Iterator[str]:
        for side, part in zip(("then", "else"), node.subgraphs):
            if node.op is not COND or part in self._entered:
                yield from (branch for inner in part.nodes for branch in self._untaken_in(inner))
            elif not _is_guard(node):
                yield f"the {side} branch of {node}"

    def _entered_on(self, feeds: Mapping[str, Any]) -> set[ir.Graph]:
        entered: set[ir.Graph] = set()
        if pending := [node for node in self._imported.nodes if any(self._untaken_in(node))]:
            needed = ir.Graph(self._imported.inputs, {}, pending)
            observed_run(needed, cut_for_feeds(self._graph, feeds)[1], entered=entered)
        return entered


def _is_guard(node: Node) -> bool:
    """Whether one of its branches does nothing but stop the run."""
    branches = [{inner.op for inner in part.nodes} for part in node.subgraphs]
    return not node.outputs or any(used and used <= {ops.fail, ops.assertion} for used in branches)
