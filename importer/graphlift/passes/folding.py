"""Constant folding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphlift._limits import limits
from graphlift.errors import OpError, RunError
from graphlift.ir import Graph, Node, Type, Value
from graphlift.ops.control.control_flow import assertion
from graphlift.ops.core.evaluation import evaluate
from graphlift.passes.rewriting import emit, rewrite

# A result may be this many bytes, or several times its inputs (half to float, say), but a large fill stays an op.
_ALWAYS_FOLDED = 1 << 16


def fold(graph: Graph, types: Mapping[str, Type] | None = None, for_file: bool = False) -> Graph:
    """Compute now whatever does not depend on the feeds, unless that would bloat the graph or, `for_file`, its file."""
    growth = 2 if for_file else 8

    def visit(node: Node, inputs: list[Any]) -> Sequence[Value] | None:
        if node.op is assertion and inputs[0].static is not None and inputs[0].static.all():
            return []
        if node.op.rebuild or node.has_effect or node.is_random or (for_file and node.op.traits.packed):
            return None
        outputs = node.outputs if _are_known(node.outputs) else emit(node, inputs)
        if _are_known(outputs):
            return [Value.of(value.require()) for value in outputs]
        if any(x is not None and x.static is None for x in inputs) or any(value.type.nest for value in outputs):
            return outputs
        read = sum(x.type.nbytes for x in inputs if x is not None)
        if sum(value.type.nbytes or 0 for value in outputs) > min(
            max(_ALWAYS_FOLDED, growth * read), limits.folded_bytes
        ):
            return outputs
        assert outputs[0].node
        try:
            return [
                Value.of(array) for array in evaluate(outputs[0].node, [x if x is None else x.static for x in inputs])
            ]
        except (OpError, RunError):
            return outputs  # it will fail again if it is ever reached

    return rewrite(graph, visit, types)


def _are_known(values: Sequence[Value]) -> bool:
    return all(value.static is not None for value in values)
