"""The same graph in float16, with the same inputs and outputs."""

from __future__ import annotations

from collections.abc import Container
from functools import cache
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import OpError
from graphlift.ir import Array, DType, Graph, Node, Scope, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes.rewriting import emit, translate

FLOAT16: DType = np.dtype(np.float16)
_WORTH_STORING = 1024  # elements
_STORAGE_ERROR = 1e-3  # of the largest weight, which plain rounding stays below


def has_half_form(node: Node) -> bool:
    """Whether `node` computes float32 numbers by arithmetic that it could as well do in float16."""
    traits = node.op.traits
    if node.op.rebuild or node.is_random or node.has_effect or traits.containers or traits.packed or traits.quantizes:
        return False
    return bool(data_positions(node)) and all(value.dtype == FLOAT32 for value in node.outputs)


def data_positions(node: Node) -> list[int]:
    """Those of its float32 inputs that decide the dtype of its results."""
    return [i for i, x in enumerate(node.inputs) if x is not None and x.dtype == FLOAT32 and node.op.is_data(i)]


def in_float16(graph: Graph, kept: Container[Node] = ()) -> Graph:
    """The nodes in `kept` stay as they are. Others without a half form, such as loops, get weights stored as halves."""

    @cache
    def cast(value: Value, dtype: DType) -> Value:
        if value.is_constant and value.dtype != dtype:
            with np.errstate(over="ignore"):
                return Value.of(value.require().astype(dtype))
        return value.astype(dtype)

    @cache
    def stored(value: Value) -> Value:
        is_weight = value.is_constant and value.dtype == FLOAT32 and value.require().size >= _WORTH_STORING
        return ops.cast(cast(value, FLOAT16), dtype=FLOAT32) if is_weight and _survives(value.require()) else value

    def as_before(node: Node, inputs: list[Any], halved: Container[int] = ()) -> list[Any]:
        wanted = [FLOAT16 if i in halved else x is not None and x.dtype for i, x in enumerate(node.inputs)]
        return [x if x is None or x.type.nest else cast(x, dtype) for x, dtype in zip(inputs, wanted)]

    def visit(node: Node, inputs: list[Any]) -> list[Value]:
        if node.op is ops.shape:
            return emit(node, inputs)
        if node in kept:
            return emit(node, as_before(node, inputs))
        if has_half_form(node):
            try:
                return emit(node, as_before(node, inputs, data_positions(node)))
            except OpError:
                pass  # it takes no float16
        inputs = as_before(node, inputs)
        return emit(node, inputs if node.op.traits.raw else [x if x is None else stored(x) for x in inputs], within)

    def within(node: Node, inputs: list[Any]) -> list[Value]:
        """A node of a loop or a branch. Its casts belong to that subgraph, so they are not shared with others."""
        is_product = node.op.traits.products or node.op is ops.gather
        return emit(node, [stored.__wrapped__(x) if is_product and x is not None else x for x in inputs], within)

    with Scope() as scope:
        inputs = {name: scope.parameter(value) for name, value in graph.inputs.items()}
        new = translate(graph.nodes, dict(zip(graph.inputs.values(), inputs.values())), visit)
        outputs = {name: new.get(old, old) for name, old in graph.outputs.items()}
        outputs = {name: x if x.type.nest else cast(x, graph.outputs[name].dtype) for name, x in outputs.items()}
    names = {name: new.get(old, old) for name, old in graph.names.items()} | outputs
    return Graph(inputs, outputs, scope.effects, names)


def _survives(weights: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.abs(weights.astype(FLOAT16) - weights).max() <= _STORAGE_ERROR * np.abs(weights).max())
