"""Reading and writing elements by index."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32, INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import as_rows, divided_at, flat, flat_positions, move_axis, vector

node = to_onnx.node

# ONNX's name for each reduction, and the opset that it came with.
_REDUCTIONS = {
    "replace": (None, 0),
    "add": ("add", 16),
    "multiply": ("mul", 16),
    "max": ("max", 18),
    "min": ("min", 18),
}


def _index(indices: Value) -> Value:
    return indices if indices.dtype == INT32 else indices.astype(INT64)


@to_onnx.op(ops.gather, to="Gather")
def gather(x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Value:
    if x.dtype == dtypes.STRING and (x.shape is None or normal_axis(axis, x.rank) < x.rank - 1):
        # ONNX Runtime copies only the first string of each slice.
        return node("Gather", flat(x), ops.gather(flat_positions(x), indices, axis=axis, batch_dims=batch_dims))
    if not batch_dims:
        return node("Gather", x, _index(indices), axis=axis)
    axis = normal_axis(axis, x.rank)
    picked = ops.gather_nd(move_axis(x, axis, batch_dims), indices[..., None], batch_dims=batch_dims)
    passed = range(indices.rank, indices.rank + axis - batch_dims)
    others = [i for i in range(picked.rank) if i not in passed]
    return ops.transpose(picked, perm=[*others[:batch_dims], *passed, *others[batch_dims:]])


@to_onnx.op(ops.gather_nd, to="GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> Value:
    if indices.shape and indices.shape[-1] == 0:
        repeated = ops.expand_dims(x, list(range(batch_dims, indices.rank - 1)))
        return ops.broadcast(repeated, vector(ops.shape(indices)[:-1], ops.shape(x)[batch_dims:]))
    return node("GatherND", x, indices.astype(INT64), batch_dims=batch_dims or None)


@to_onnx.op(ops.gather_elements, to="GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int, wrap: bool) -> Value:
    return node("GatherElements", x, _index(indices), axis=axis)


@to_onnx.op(ops.scatter_nd, to="ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Value:
    if reduction == "replace" and not (indices.shape and indices.shape[-1] == 0):
        return node("ScatterND", x, indices.astype(INT64), updates)
    if reduction == "divide":
        return divided_at(x, indices, updates, wrap)
    if reduction == "subtract":
        reduction, updates = "add", 0 - updates
    # ONNX Runtime's ScatterND spreads the updates over threads, which race where an index repeats.
    table, rows, updates = as_rows(x, indices, updates, wrap)
    places = ops.broadcast(rows[:, None], ops.shape(updates))
    return ops.reshape(ops.scatter_elements(table, places, updates, reduction=reduction), ops.shape(x))


@to_onnx.op(ops.scatter_elements, to="ScatterElements")
def scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int, reduction: str, wrap: bool) -> Any:
    if reduction not in _REDUCTIONS:
        return NotImplemented
    name, since = _REDUCTIONS[reduction]
    # ONNX Runtime takes narrow floats and bools, but has not every reduction for them.
    dtype = x.dtype if name is None else INT32 if x.dtype == BOOL else dtypes.widened(x.dtype)
    inputs = x.astype(dtype), _index(indices), updates.astype(dtype)
    return node("ScatterElements", *inputs, axis=axis, reduction=name, since=since).astype(x.dtype)
