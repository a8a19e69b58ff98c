"""Half precision. LiteRT's kernels compute in float32, from weights that a DEQUANTIZE may widen."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.tables import to_tflite
from graphlift.formats.tflite.write.table import op_of
from graphlift.formats.tflite.write.weights import WEIGHTS
from graphlift.ir import Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.tracing import as_values
from graphlift.passes import emit, fold, fragile_values, rewrite

# For each op, the position of the weights that may be halved.
_HALVED = {**dict.fromkeys([*WEIGHTS, "BATCH_MATMUL", "CONV_3D", "CONV_3D_TRANSPOSE"], 1), "GATHER": 0}
_HALF_PRECISION = 2.0**-10


def is_half_network(graph: Graph) -> bool:
    nodes = list(graph.walk())
    return any(node.op.traits.products for node in nodes) and any(_has_half(node) for node in nodes)


def _has_half(node: Node) -> bool:
    return any(value.dtype == np.float16 for value in node.operands)


def in_float32(graph: Graph) -> Graph:
    """`graph` without the rounding to float16 after each op, except where a step downstream could tell."""
    graph = fold(graph, for_file=True)
    fragile, unrounded = fragile_values(graph), dict[Value, Value]()

    def widened(x: Value | None) -> Value | None:
        if x is None or x.dtype != np.float16:
            return x
        if x.is_constant and x not in unrounded:
            unrounded[x] = Value.of(x.require().astype(FLOAT32))
        return unrounded.get(x) if x in unrounded else x.astype(FLOAT32)

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op is ops.cast and _has_half(node) and node.attrs["dtype"] == FLOAT32:
            return widened(inputs[0])
        if not (_has_half(node) and _can_widen(node) and fragile.isdisjoint(node.outputs)):
            return None
        wide = as_values(node.op(*map(widened, inputs), **node.attrs))
        results = [new.astype(old.dtype) for new, old in zip(wide, node.outputs)]
        unrounded.update(zip(results, wide))
        return results

    return rewrite(graph, visit)


def _can_widen(node: Node) -> bool:
    traits = node.op.traits
    if traits.containers or node.is_random or any(value.type.nest for value in node.outputs):
        return False
    return not traits.raw or node.op in (ops.where, ops.pad, ops.shape)


def with_half_weights(graph: Graph, may_round: bool) -> Graph:
    """The weights of products and embeddings as float16, but for those that are too large or too small for it."""

    def visit(node: Node, inputs: list[Any]) -> list[Value] | None:
        position = _HALVED.get(op_of(node))
        if position is None or (half := _halved(inputs[position], may_round)) is None:
            return None
        inputs[position] = to_tflite.node("DEQUANTIZE", half, like=inputs[position].type)
        return emit(node, inputs)

    return rewrite(graph, visit)


def _halved(weights: Value, may_round: bool) -> Value | None:
    if not weights.is_constant or weights.dtype != FLOAT32:
        return None
    exact = weights.require()
    with np.errstate(all="ignore"):
        half = exact.astype(np.float16)
        allowed = _HALF_PRECISION * np.abs(exact).max(initial=0) if may_round else 0
        return Value.of(half) if np.abs(exact - half).max(initial=0) <= allowed < np.inf else None
