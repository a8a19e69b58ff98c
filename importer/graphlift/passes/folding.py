"""Constant folding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

from graphlift._lazy import deferred
from graphlift._limits import limits
from graphlift.errors import OpError, RunError
from graphlift.ir import Graph, Node, Type, Value
from graphlift.ops.control.control_flow import assertion
from graphlift.ops.control.provenance import stands_for
from graphlift.ops.core.evaluation import evaluate
from graphlift.passes.rewriting import emit, rewrite

# A result may be this many bytes, or so many times its inputs (half to float, say), but a large fill stays an op.
_ALWAYS_FOLDED, _GROWTH = 1 << 16, 8


def fold(graph: Graph, types: Mapping[str, Type] | None = None, for_file: bool = False) -> Graph:
    """Compute now whatever does not depend on the feeds, unless that would take much more memory.

    `for_file`, a node is also left where its result would make the file notably larger.
    """
    budget = cache(partial(deferred("graphlift.passes.file_size:FoldingBudget"), graph)) if for_file else None

    def visit(node: Node, inputs: list[Any]) -> Sequence[Value] | None:
        if node.op is assertion and inputs[0].static is not None and inputs[0].static.all():
            return []
        if node.op is stands_for:  # it computes nothing, and would hide from later passes what made its inputs
            return inputs[: len(node.outputs)]
        if node.op.rebuild or node.has_effect or node.is_random or (for_file and node.op.traits.packed):
            return None
        outputs = node.outputs if _are_known(node.outputs) else emit(node, inputs)
        if _are_known(outputs):
            return [Value.of(value.require()) for value in outputs]
        if any(x is not None and x.static is None for x in inputs) or any(value.type.nest for value in outputs):
            return outputs
        added = sum(value.type.nbytes or 0 for value in outputs)
        read = sum(x.type.nbytes for x in inputs if x is not None)
        if added > min(max(_ALWAYS_FOLDED, _GROWTH * read), limits.folded_bytes):
            return outputs
        if budget and not budget().spend(node, added):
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
