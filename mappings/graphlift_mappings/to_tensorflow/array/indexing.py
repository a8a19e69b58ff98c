"""Reading and writing elements by index."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import as_rows, divided_at, unwrapped, with_batch_coordinates
from graphlift_mappings.to_tensorflow.array.shapes import index

node = to_tensorflow.node

_SCATTERS = {"replace": "Update", "add": "Add", "subtract": "Sub", "max": "Max", "min": "Min"}


@to_tensorflow.op(ops.gather, to="GatherV2")
def gather(x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Value:
    if indices.shape == () and indices.static is not None and (axis >= 0 or x.shape is not None):
        # As TensorFlow itself writes `x[:, i]`: it counts from the end, and its shape inference sees through it.
        axis = axis if axis >= 0 else normal_axis(axis, x.rank)
        begin, whole = np.array([0] * axis + [indices.static.item()]), (1 << axis) - 1
        bounds = begin, begin + 1, np.ones_like(begin)
        return node("StridedSlice", x, *bounds, begin_mask=whole, end_mask=whole, shrink_axis_mask=1 << axis)
    indices = unwrapped(indices, ops.shape(x)[axis]) if wrap else indices
    return node("GatherV2", x, index(indices), np.int32(axis), batch_dims=batch_dims)


def _coordinates(x: Value, indices: Value, wrap: bool, first: int = 0) -> Value:
    return index(unwrapped(indices, ops.shape(x)[first : first + ops.shape(indices)[-1]]) if wrap else indices)


@to_tensorflow.op(ops.gather_nd, to="GatherNd")
def gather_nd(x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> Value:
    return node("GatherNd", x, with_batch_coordinates(_coordinates(x, indices, wrap, batch_dims), batch_dims))


@to_tensorflow.op(ops.scatter_nd, to="TensorScatterUpdate")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Value:
    if reduction == "divide":
        return divided_at(x, indices, updates, wrap)
    dtype = INT32 if x.dtype == BOOL else dtypes.widened(x.dtype)
    if reduction != "replace" and dtype != x.dtype:
        wide = ops.scatter_nd(x.astype(dtype), indices, updates.astype(dtype), reduction=reduction, wrap=wrap)
        return wide.astype(x.dtype)
    if reduction != "multiply" and indices.rank > 1 and indices.dims[-1] != 0:
        return node(f"TensorScatter{_SCATTERS[reduction]}", x, _coordinates(x, indices, wrap), updates)
    table, rows, updates = as_rows(x, indices, updates, wrap)
    if reduction == "multiply":
        table = table * ops.segment_reduce(updates, rows, ops.shape(table)[0], reduction=reduction)
    else:
        table = ops.scatter_nd(table, rows[:, None], updates, reduction=reduction, wrap=False)
    return ops.reshape(table, ops.shape(x))
