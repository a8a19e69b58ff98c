"""Folding constant scales and shifts into the convolutions and matrix products before them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from graphlift import ops, passes
from graphlift.ir import Array, Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64
from graphlift.ops.control.control_flow import WHILE
from graphlift.passes.idioms import recognize
from graphlift.passes.padding import absorb_padding
from graphlift.passes.rewriting import rewrite, sole_readers
from graphlift.passes.rounding import fragile_values, has_learned_weights
from graphlift.passes.simplifying import simplify

_CONVOLUTIONS = (ops.conv, ops.conv_transpose)
# Adding a larger number rounds so coarsely that it may be meant to: (x + 2**23) - 2**23 is a way to round x.
_LARGEST_SHIFT = 2.0**14
# Scaled further, products could overflow although their sum, which is what the source scales, does not.
_LARGEST_SCALE = 2.0**20
_LIVE_WEIGHT = 2.0**-24  # beside which one that underflows is nothing


class _Affine(NamedTuple):
    """y * scale + shift, each a float64 number or one for each channel."""

    scale: Any = 1.0
    shift: Any = 0.0

    def then(self, other: _Affine) -> _Affine:
        return _Affine(self.scale * other.scale, self.shift * other.scale + other.shift)


class _Fusion(NamedTuple):
    weights: Value
    bias: Value | None
    absorbed: list[Node]


def fuse(graph: Graph) -> Graph:
    """`graph`, which is folded already, with fewer nodes and the same results up to rounding.

    A fused node's result takes the names of the last node folded into it. Those of the steps between are dropped.
    """
    graph = absorb_padding(_with_layers(simplify(recognize(graph))))
    sole, uses = sole_readers(graph), Counter(value for node in graph.walk() for value in node.operands)
    fragile = fragile_values(graph)
    with np.errstate(all="ignore"):
        fusions = {node: found for node in graph.walk() if (found := _fusion(node, sole, uses, fragile))}
    absorbed = {step for fusion in fusions.values() for step in fusion.absorbed}
    changed = {step.outputs[0] for node, fusion in fusions.items() for step in (node, *fusion.absorbed[:-1])}

    def visit(node: Node, inputs: list[Value]) -> Value | None:
        if node in absorbed:
            return next(new for old, new in zip(node.inputs, inputs) if old in changed)
        return _fused(node, inputs[0], fusion.weights, fusion.bias) if (fusion := fusions.get(node)) else None

    names = {name: value for name, value in graph.names.items() if value not in changed}
    return rewrite(Graph(graph.inputs, graph.outputs, graph.effects, names), visit) if fusions else graph


def _with_layers(graph: Graph) -> Graph:
    if not any(node.op is WHILE or node.attrs.get("keep_cells") for node in graph.walk()):  # spares the import
        return graph
    raised = passes.raise_recurrent(graph)
    return graph if raised is graph else simplify(raised)


def _fusion(node: Node, sole: Mapping[Value, Node], uses: Mapping[Value, int], fragile: set[Value]) -> _Fusion | None:
    """New weights and bias for a linear node, which stand for the scales and shifts that follow it too."""
    if node.op not in (*_CONVOLUTIONS, ops.matmul, ops.gemm):
        return None
    (x, w, bias), y = (*node.inputs, None)[:3], node.outputs[0]
    # Narrow dtypes round at every step, too coarsely for a change of order to pass as rounding.
    if y.dtype not in (FLOAT32, FLOAT64) or y.shape is None or x is None or w is None or not w.is_constant:
        return None
    if node.op not in _CONVOLUTIONS and (w.rank != 2 or y.rank < 2):
        return None
    axis = y.rank - 1 if node.attrs.get("channels_last", True) else 1
    start = 0.0 if bias is None else _along(bias, y, y.rank - 1 if node.op is ops.gemm else None)
    if start is None:
        return None
    whole, absorbed = _Affine(1.0, start * node.attrs.get("beta", 1.0)), list[Node]()
    while (reader := sole.get(y)) and (step := _as_affine(reader, y, axis)):
        longer = whole.then(step)
        is_tame = np.all(abs(longer.scale) <= _LARGEST_SCALE) and np.all(abs(step.shift) <= _LARGEST_SHIFT)
        if not is_tame or (uses[w] > 1 and np.any(longer.scale != 1)):  # shared weights would be stored twice
            break
        # A first shift is one more term of the sum, and with learned weights no order of the terms is promised.
        is_bias = bias is None and not absorbed and reader.op in (ops.add, ops.bias_add)
        if y in fragile and not (is_bias and has_learned_weights(node)):
            break
        whole, y = longer, reader.outputs[0]
        absorbed.append(reader)
    # A batch of matrix products takes no bias, so a lone shift is as fused as it gets.
    if not absorbed or (node.op is ops.matmul and y.rank > 2 and len(absorbed) == 1 and np.all(whole.scale == 1)):
        return None
    scale, shift = (np.broadcast_to(numbers, y.length(axis)) for numbers in whole)
    shift = shift.astype(y.dtype)
    weights = w if (scale == 1).all() else _scaled(node, w.require(), scale)
    if weights is None or not np.isfinite(shift).all():
        return None
    return _Fusion(weights, Value.of(shift) if shift.any() else None, absorbed)


def _along(numbers: Value, y: Value, axis: int | None) -> Array | None:
    """A constant as a float64 vector, if it broadcasts against `y` along `axis` alone. With no axis, it is a vector."""
    if not numbers.is_constant:
        return None
    dims = (1,) * (y.rank - numbers.rank) + numbers.dims
    fits = axis is None or (
        len(dims) == y.rank and all(dim == 1 or (i == axis and dim == y.dims[i]) for i, dim in enumerate(dims))
    )
    return numbers.require().astype(FLOAT64).ravel() if fits else None


def _as_affine(node: Node, y: Value, axis: int) -> _Affine | None:
    """What `node` does to `y`, if that is to scale and shift each channel by constants."""
    others, is_first = [value for value in node.operands if value is not y], node.inputs[0] is y
    if node.op in (ops.bias_add, ops.batch_norm):
        along = node.attrs["axis"] % y.rank if node.op is ops.bias_add else y.rank - 1
        along = along if node.attrs.get("channels_last", True) else 1
        if along != axis or not is_first or not all(value.is_constant for value in others):
            return None
        vectors = [value.require().astype(FLOAT64) for value in others]
        if node.op is ops.bias_add:
            return _Affine(shift=vectors[0])
        scale, bias, mean, variance = vectors
        factor = scale / np.sqrt(variance + node.attrs["epsilon"])
        return _Affine(factor, bias - mean * factor)
    if node.op not in (ops.add, ops.subtract, ops.multiply, ops.divide) or (c := _along(others[0], y, axis)) is None:
        return None
    if node.op is ops.subtract:
        return _Affine(shift=-c) if is_first else _Affine(-1.0, c)
    if node.op is ops.divide:
        return _Affine(1 / c) if is_first else None
    return _Affine(shift=c) if node.op is ops.add else _Affine(c)


def _scaled(node: Node, w: Array, scale: Array) -> Value | None:
    """The weights, with those for each channel of the result times its `scale`; None if they leave their range."""
    is_last = node.attrs.get("channels_last", not node.attrs.get("transpose_b"))
    if node.op is ops.conv_transpose:  # a group's channels lie along one axis, and the groups along the other
        groups = node.attrs["groups"]
        scale = np.repeat(scale.reshape(groups, -1), w.shape[-1 if is_last else 0] // groups, axis=0)
        scale = scale.T if is_last else scale
    scale = scale if is_last else scale.reshape(scale.shape + (1,) * (w.ndim - scale.ndim))
    faults: list[str] = []
    with np.errstate(over="call", under="call", call=lambda fault, _: faults.append(fault)):
        scaled = w * scale.astype(w.dtype)
    # Training leaves some channels of a network all but zero, and those may underflow.
    if faults and not (has_learned_weights(node) and _LIVE_WEIGHT <= np.abs(scaled).max() < np.inf):
        return None
    return Value.of(scaled)


def _fused(node: Node, x: Value, w: Value, bias: Value | None) -> Value:
    if node.op is not ops.matmul:
        result: Value = node.op(x, w, bias, **{**node.attrs, **({"beta": 1.0} if node.op is ops.gemm else {})})
        return result
    if bias is None:
        return x @ w
    return ops.gemm(x, w, bias) if x.rank == 2 else x @ w + bias
