"""Writing each expression once. Export rows work on one node at a time, so they repeat each other's helpers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from graphlift.ir import Graph, Node, Value
from graphlift.ir.tracing import current_scope
from graphlift.mapping.export import FOREIGN
from graphlift.passes import emit, rewrite
from graphlift.passes.simplifying import identity


def without_repeats(graph: Graph) -> Graph:
    """`graph`, which is lowered already, with one node for all that have the same op, inputs and attributes."""
    built: dict[Hashable, Sequence[Value]] = {}

    def visit(node: Node, inputs: list[Any]) -> Sequence[Value] | None:
        if node.op is not FOREIGN or node.attrs["random"] or any(value.type.nest for value in node.outputs):
            return None
        parts = (*inputs, *node.attrs["attrs"].items())
        key = (current_scope.get(), node.attrs["op"], tuple(y.dtype for y in node.outputs), identity(parts))
        if key not in built:
            built[key] = emit(node, inputs)
        return built[key]

    return rewrite(graph, visit)
