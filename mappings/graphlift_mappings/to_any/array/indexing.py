"""Reading and writing elements by index, where the target's op takes only the plain case."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.types import normal_axis
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import as_rows, divided_at, move_axis, vector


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
    table, rows, updates = as_rows(x, indices, updates, wrap)
    places = ops.broadcast(rows[:, None], ops.shape(updates))
    return ops.reshape(ops.scatter_elements(table, places, updates, reduction=reduction), ops.shape(x))
