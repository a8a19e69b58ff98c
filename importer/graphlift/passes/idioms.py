"""Recognising an op that a model spells out, where the op's own kernel is more accurate than its steps."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ops.definition import Op
from graphlift.passes.rewriting import rewrite


def recognize(graph: Graph) -> Graph:
    """`graph` with each `s - log(sum(exp(s)))`, where `s = x - max(x)`, as one `log_softmax`."""
    axes = {node: axis for node in graph.walk() if (axis := _log_softmax_axis(node)) is not None}

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        return ops.log_softmax(inputs[0], axis=axes[node]) if node in axes else None

    return rewrite(graph, visit) if axes else graph


def _operands(value: Value | None, op: Op[Any]) -> list[Value | None]:
    """The inputs of the node that made `value`, if that is an `op`, padded with None."""
    return [*(value.node.inputs if value is not None and value.node and value.node.op is op else ()), None, None]


def _reduced(value: Value | None, op: Op[Any]) -> tuple[Value | None, int | None]:
    """What `op` made `value` of, if it reduced one known axis and kept it."""
    x, axes, *_ = _operands(value, op)
    if value is None or not value.node or axes is None or axes.static is None or axes.static.size != 1:
        return None, None
    return (x, axes.static.item()) if value.node.attrs["keepdims"] else (None, None)


def _log_softmax_axis(node: Node) -> int | None:
    if node.op is not ops.subtract:
        return None
    shifted, logarithm = node.inputs
    x, peak, *_ = _operands(shifted, ops.subtract)
    weights, axis = _reduced(_operands(logarithm, ops.log)[0], ops.reduce_sum)
    fits = _operands(weights, ops.exp)[0] is shifted and _reduced(peak, ops.reduce_max) == (x, axis)
    return axis if fits else None
