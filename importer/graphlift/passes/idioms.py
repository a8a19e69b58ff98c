"""Recognising an op that a model spells out, where the op's own kernel is more accurate than its steps, or quicker."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64
from graphlift.ops.core.definition import Op
from graphlift.passes.rewriting import emit, rewrite


def recognize(graph: Graph) -> Graph:
    """`graph` with each log-softmax and layer normalisation as one node."""
    found = {node for node in graph.walk() if _match(node)}

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        if node not in found:
            return None
        (result,) = emit(node, inputs)
        build = result.node and _match(result.node)
        return build() if build else result

    return rewrite(graph, visit) if found else graph


def _match(node: Node) -> Callable[[], Value] | None:
    return _log_softmax(node) if node.op is ops.subtract else _layer_norm(node) if node.op is ops.divide else None


def _operands(value: Value | None, op: Op[Any]) -> list[Value | None]:
    """The inputs of the node that made `value`, if that is an `op`, padded with None."""
    return [*(value.node.inputs if value is not None and value.node and value.node.op is op else ()), None, None]


def _reduced(value: Value | None, op: Op[Any]) -> tuple[Value | None, int | None]:
    """What `op` made `value` of, if it reduced one known axis and kept it."""
    x, axes, *_ = _operands(value, op)
    if value is None or not value.node or axes is None or axes.static is None or axes.static.size != 1:
        return None, None
    return (x, axes.static.item()) if value.node.attrs["keepdims"] else (None, None)


def _log_softmax(node: Node) -> Callable[[], Value] | None:
    """`s - log(sum(exp(s)))`, where `s = x - max(x)`."""
    shifted, logarithm = node.inputs
    x, peak, *_ = _operands(shifted, ops.subtract)
    weights, axis = _reduced(_operands(logarithm, ops.log)[0], ops.reduce_sum)
    fits = _operands(weights, ops.exp)[0] is shifted and _reduced(peak, ops.reduce_max) == (x, axis)
    return partial(ops.log_softmax, shifted, axis=axis) if fits and axis is not None else None


def _layer_norm(node: Node) -> Callable[[], Value] | None:
    """`d / sqrt(mean(d ** 2) + epsilon)`, where `d = x - mean(x)`, along the last axis."""
    centred, deviation = node.inputs
    x, mean, *_ = _operands(centred, ops.subtract)
    variance, epsilon, *_ = _operands(_operands(deviation, ops.sqrt)[0], ops.add)
    squares, axis = _reduced(variance, ops.reduce_mean)
    if x is None or not x.shape or axis not in (-1, x.rank - 1) or _reduced(mean, ops.reduce_mean) != (x, axis):
        return None
    base, exponent, *_ = _operands(squares, ops.power)
    is_square = (base is centred and _number(exponent) == 2) or _operands(squares, ops.multiply)[:2] == [centred] * 2
    fits = is_square and _number(epsilon) is not None and x.dtype in (FLOAT32, FLOAT64)
    return partial(ops.layer_norm, x, epsilon=_number(epsilon)) if fits else None


def _number(value: Value | None) -> Any:
    return value.static.item() if value is not None and value.static is not None and not value.rank else None
