"""Reading and writing elements by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import BOOL, INT32, INT64, STRING
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import as_rows, count_to, flat, flat_positions, vector, with_batch_coordinates
from graphlift_mappings.to_tflite.array.integers import int32
from graphlift_mappings.to_tflite.array.slicing import MOST_AXES

node = to_tflite.node

_COMBINING = {"add": ops.add, "subtract": ops.subtract, "multiply": ops.multiply}


def _from_the_front(indices: Value, lengths: Value, wrap: bool) -> Value:
    """The kernels take no negative index."""
    if not wrap or indices.dtype.kind == "u" or (indices.static is not None and (indices.static >= 0).all()):
        return indices if indices.dtype == INT64 and indices.static is None else int32(indices)
    places = int32(indices)
    return ops.where(places < 0, places + int32(lengths), places)


@to_tflite.op(ops.gather, to="GATHER")
def gather(x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Any:
    axis = axis if axis >= 0 else normal_axis(axis, x.rank)
    if indices.shape == () and indices.static is not None and x.shape is not None and x.rank <= MOST_AXES:
        begin = np.where(np.arange(x.rank) == axis, indices.static, 0).astype(INT32)
        others = (1 << x.rank) - 1 - (1 << axis)
        masks: dict[str, Any] = {"begin_mask": others, "end_mask": others, "shrink_axis_mask": 1 << axis}
        return node("STRIDED_SLICE", x, begin, begin + 1, np.ones_like(begin), **masks)
    if x.dtype == STRING and x.rank > 1:  # its kernel for strings takes only vectors
        return ops.gather(flat(x), ops.gather(flat_positions(x), indices, axis=axis, batch_dims=batch_dims, wrap=wrap))
    return node("GATHER", x, _from_the_front(indices, ops.shape(x)[axis], wrap), axis=axis, batch_dims=batch_dims)


@to_tflite.op(ops.gather_nd, to="GATHER_ND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> Any:
    if indices.shape and indices.shape[-1] == 0:
        return NotImplemented
    places = _from_the_front(indices, ops.shape(x)[batch_dims : batch_dims + ops.shape(indices)[-1]], wrap)
    return node("GATHER_ND", x, with_batch_coordinates(places, batch_dims))


@to_tflite.op(ops.scatter_nd)
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Value:
    """TensorFlow Lite's own SCATTER_ND only adds into zeros."""
    if updates.type.size == 0:
        return x
    if reduction == "replace" and indices.type.is_static and indices.type.size == indices.length(-1) > 0:
        return _one_update(x, flat(indices), updates, wrap)
    table, rows, updates = as_rows(x, indices, updates, wrap)
    count = ops.shape(table)[0]
    if reduction == "replace":
        # Each row of the result is the last that has its number, among the old rows and then the new.
        numbers, sources = ops.concat(count_to(count), rows), ops.concat(table, updates)
        last = ops.segment_reduce(count_to(ops.shape(numbers)[0]).astype(INT32), numbers, count, reduction="max")
        return ops.reshape(ops.gather(sources, last, wrap=False), ops.shape(x))
    if reduction == "divide":
        table = ops.divide(table, ops.segment_reduce(updates, rows, count, reduction="multiply"))
    else:
        table = _reduced_into(table, rows, updates, reduction)
    return ops.reshape(table, ops.shape(x))


def _one_update(x: Value, place: Value, update: Value, wrap: bool) -> Value:
    depth = place.length(0)
    start = _from_the_front(place, ops.shape(x)[:depth], wrap).astype(INT32)
    block = ops.reshape(update, vector([1] * depth, ops.shape(x)[depth:]))
    return node("DYNAMIC_UPDATE_SLICE", x, block, ops.concat(start, np.zeros(x.rank - depth, INT32)))


def _reduced_into(table: Value, rows: Value, updates: Value, reduction: str) -> Value:
    count, dtype = ops.shape(table)[0], table.dtype
    if dtype == BOOL or dtype != dtypes.widened(dtype):
        wide = INT32 if dtype == BOOL else dtypes.widened(dtype)
        return _reduced_into(table.astype(wide), rows, updates.astype(wide), reduction).astype(dtype)
    found = ops.segment_reduce(updates, rows, count, reduction="add" if reduction == "subtract" else reduction)
    if reduction in _COMBINING:
        return _COMBINING[reduction](table, found)
    # A row without updates gets a finite bound, which must not replace an infinity.
    is_updated = ops.segment_reduce(ops.fill(ops.shape(rows), 1, dtype=INT32), rows, count)[:, None] > 0
    return ops.where(is_updated, (ops.maximum if reduction == "max" else ops.minimum)(table, found), table)
