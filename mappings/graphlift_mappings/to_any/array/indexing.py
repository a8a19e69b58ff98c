"""Reading and writing elements by index, where the target's op takes only the plain case."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import as_rows, divided_at, merge_leading, move_axis, unwrapped, vector


@to_any.op(ops.gather)
def gather(x: Value, indices: Value, *, axis: int, batch_dims: int, wrap: bool) -> Any:
    if not batch_dims:
        return NotImplemented
    axis = normal_axis(axis, x.rank)
    picked = ops.gather_nd(move_axis(x, axis, batch_dims), indices[..., None], batch_dims=batch_dims, wrap=wrap)
    passed = range(indices.rank, indices.rank + axis - batch_dims)
    others = [i for i in range(picked.rank) if i not in passed]
    return ops.transpose(picked, perm=[*others[:batch_dims], *passed, *others[batch_dims:]])


@to_any.op(ops.gather_nd)
def gather_nd(x: Value, indices: Value, *, batch_dims: int, wrap: bool) -> Any:
    """An index with no coordinates picks the whole tensor."""
    if not (indices.shape and indices.shape[-1] == 0):
        return NotImplemented
    repeated = ops.expand_dims(x, list(range(batch_dims, indices.rank - 1)))
    return ops.broadcast(repeated, vector(ops.shape(indices)[:-1], ops.shape(x)[batch_dims:]))


@to_any.op(ops.scatter_nd)
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str, wrap: bool) -> Value:
    if reduction == "divide":
        return divided_at(x, indices, updates, wrap)
    if reduction == "subtract":
        reduction, updates = "add", 0 - updates
    if (depth := _depth(x, indices, updates)) is None:
        table, rows, updates = as_rows(x, indices, updates, wrap)
        places = ops.broadcast(rows[:, None], ops.shape(updates))
        return ops.reshape(ops.scatter_elements(table, places, updates, reduction=reduction), ops.shape(x))
    table, rows = x, indices
    if depth > 1:
        indices = (unwrapped(indices, ops.shape(x)[:depth]) if wrap else indices).astype(dtypes.INT64)
        table, rows = merge_leading(x, depth), indices[..., 0]
        for axis in range(1, depth):
            rows = rows * ops.shape(x)[axis] + indices[..., axis]
    if indices.rank != 2:
        updates = merge_leading(updates, indices.rank - 1)
    places = ops.reshape(rows, [-1] + [1] * (x.rank - depth))
    places = ops.broadcast(places, ops.shape(updates)) if x.rank > depth else places
    table = ops.scatter_elements(table, places, updates, reduction=reduction, wrap=wrap)
    return ops.reshape(table, ops.shape(x)) if depth > 1 else table


def _depth(x: Value, indices: Value, updates: Value) -> int | None:
    """How many coordinates an index has, if the ranks tell and there is one at least."""
    if x.shape is None or indices.shape is None or updates.shape is None:
        return None
    return x.rank - (updates.rank - (indices.rank - 1)) or None
