"""The same graph in float64: a referee for rounding errors, and for finite differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import OpError
from graphlift.ir import DType, Graph, Node, Type, Value, dtypes
from graphlift.ir.tracing import as_values
from graphlift.passes.rewriting import emit, replay, rewrite

# Other ops that see narrow dtypes as they are depend on them: bit casts, quantisation.
_INDIFFERENT = (
    ops.cast,
    ops.fill,
    ops.where,
    ops.shape,
    ops.guard,
    ops.compress,
    ops.pad,
    ops.segment_reduce,
    ops.band,
)


def doubled(dtype: DType) -> DType:
    if dtype.kind == "c":
        return np.dtype(np.complex128)
    return dtypes.FLOAT64 if dtypes.kind(dtype) == "f" and dtype.itemsize > 1 else dtype


def _doubled_attribute(attr: Any) -> Any:
    if isinstance(attr, tuple):
        return tuple(map(_doubled_attribute, attr))
    if isinstance(attr, Type):
        return attr.with_dtype(doubled(attr.dtype))
    return doubled(attr) if isinstance(attr, np.dtype) else attr


def _widen(value: Value | None) -> Any:
    return value if value is None or value.type.nest else value.astype(doubled(value.dtype))


def _replay(graph: Graph, arguments: list[Value]) -> list[Value]:
    return [_widen(value) for value in replay(graph, arguments, _visit)]


def _visit(node: Node, inputs: list[Any]) -> list[Value]:
    wide = [_widen(value) for value in inputs]
    if node.op.rebuild:
        return list(node.op.rebuild(_replay, *wide, **node.attrs))
    if node.op in _INDIFFERENT or node.op.traits.containers or not (node.op.traits.raw or node.is_random):
        try:
            attrs = {name: _doubled_attribute(attr) for name, attr in node.attrs.items()}
            return [_widen(value) for value in as_values(node.op(*wide, **attrs))]
        except OpError:
            pass  # it takes no float64, so it keeps its precision
    narrow = [new if old is None or old.type.nest else new.astype(old.dtype) for old, new in zip(node.inputs, inputs)]
    return [_widen(value) for value in emit(node, narrow)]


def in_float64(graph: Graph) -> Graph:
    """`graph` with its floating-point inputs, and all that it computes from them, in double precision."""
    return rewrite(graph, _visit, {name: _doubled_attribute(value.type) for name, value in graph.inputs.items()})
