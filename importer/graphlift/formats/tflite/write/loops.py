"""Loops in the form that LiteRT's WHILE runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.tables import to_tflite
from graphlift.ir import Graph, Node, Value
from graphlift.ops.control.control_flow import WHILE
from graphlift.passes import replay, rewrite


def with_runnable_loops(graph: Graph) -> Graph:
    """WHILE takes a first dimension that goes from 0 to 1, or back, for a fixed one, and then fails.

    So such a variable is carried with a further axis in front. `graph` is lowered already.
    """

    def visit(node: Node, inputs: list[Any]) -> Any:
        if not _needs_change(node):
            return None
        count, wrapped = len(node.outputs), _changing(node)

        def wrap(state: Sequence[Value]) -> list[Value]:
            return [_with_front_axis(x) if position in wrapped else x for position, x in enumerate(state)]

        def unwrap(state: Sequence[Value]) -> list[Value]:
            return [_without_front_axis(x) if position in wrapped else x for position, x in enumerate(state)]

        def goes_on(*state: Value) -> Value:
            (flag,) = replay(node.attrs["condition"], [*unwrap(state), *inputs[count:]], visit)
            return to_tflite.node("RESHAPE", flag, np.ones(1, np.int32), like=flag.type.with_shape([1]))

        def step(*state: Value) -> list[Value]:
            return wrap(replay(node.attrs["body"], [*unwrap(state), *inputs[count:]], visit))

        return unwrap(ops.while_loop(goes_on, step, wrap(inputs[:count])))

    return rewrite(graph, visit) if any(map(_needs_change, graph.walk())) else graph


def _needs_change(node: Node) -> bool:
    """WHILE also wants its condition as a scalar or a vector."""
    if node.op is not WHILE:
        return False
    (flag,) = node.attrs["condition"].outputs.values()
    return flag.shape not in ((), (1,)) or bool(_changing(node))


def _changing(loop: Node) -> set[int]:
    pairs = enumerate(zip(loop.operands, loop.outputs))
    return {i for i, (first, last) in pairs if last.shape and first.dims[0] in (0, 1) and last.dims[0] != first.dims[0]}


def _with_front_axis(x: Value) -> Value:
    return to_tflite.node("EXPAND_DIMS", x, np.int32(0), like=x.type.with_shape((1, *x.dims)))


def _without_front_axis(x: Value) -> Value:
    return to_tflite.node("SQUEEZE", x, squeeze_dims=(0,), like=x.type.with_shape(x.dims[1:]))
