"""Reading and writing elements by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, FLOAT32, INT32, INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import flat, flat_positions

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
def gather(x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Any:
    if x.dtype == dtypes.STRING and (x.shape is None or normal_axis(axis, x.rank) < x.rank - 1):
        # ONNX Runtime copies only the first string of each slice.
        return node("Gather", flat(x), ops.gather(flat_positions(x), indices, axis=axis, batch_dims=batch_dims))
    return NotImplemented if batch_dims else node("Gather", x, _index(indices), axis=axis)


@to_onnx.op(ops.gather_nd, to="GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> Any:
    if indices.shape and indices.shape[-1] == 0:
        return NotImplemented
    return node("GatherND", x, indices.astype(INT64), batch_dims=batch_dims or None)


@to_onnx.op(ops.gather_elements, to="GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int, wrap: bool) -> Value:
    return node("GatherElements", x, _index(indices), axis=axis)


@to_onnx.op(ops.scatter_nd, to="ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Any:
    name, since = _REDUCTIONS.get(reduction, (None, 0))
    if indices.shape and indices.shape[-1] == 0:
        return NotImplemented
    # ONNX Runtime spreads the updates over threads, which race where an index repeats.
    is_safe = name and to_onnx.allows(since) and x.dtype in (FLOAT32, INT32, INT64) and _are_distinct(indices)
    if reduction != "replace" and not is_safe:
        return NotImplemented
    return node("ScatterND", x, indices.astype(INT64), updates, reduction=name, since=since)


def _are_distinct(indices: Value) -> bool:
    if indices.static is None or (indices.static < 0).any():
        return False
    places = indices.static.reshape(-1, indices.length(-1))
    return len(np.unique(places, axis=0)) == len(places)


@to_onnx.op(ops.scatter_elements, to="ScatterElements")
def scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int, reduction: str, wrap: bool) -> Any:
    if reduction not in _REDUCTIONS:
        return NotImplemented
    name, since = _REDUCTIONS[reduction]
    # ONNX Runtime takes narrow floats and bools, but has not every reduction for them.
    wide = INT32 if x.dtype == BOOL else dtypes.widened(x.dtype)
    dtype = wide if name else x.dtype
    inputs = x.astype(dtype), _index(indices), updates.astype(dtype)
    return node("ScatterElements", *inputs, axis=axis, reduction=name, since=since).astype(x.dtype)
